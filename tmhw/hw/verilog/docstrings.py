"""The comments of a Verilog module, from its block's docstring.

Whatever comes before the first section heads the module. Two sections, in NumPy's style, are read as well::

    Members
    -------
    s_axis_tdata, s_axis_tlast : In
        This stands above those ports. A name may end in `*`, and base classes' entries count too.

    States
    ------
    IDLE
        This stands beside the state's `localparam`.
"""

from __future__ import annotations

import inspect
import re

from tmhw.hw.verilog.netlist import Documentation

_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}$", re.MULTILINE)
_ENTRY = re.compile(r"^(\S.*)((?:\n(?: .*)?$)*)", re.MULTILINE)


def documentation_of(block: object) -> Documentation:
    owners = [block, *(base for base in type(block).__mro__[1:] if not base.__module__.startswith("amaranth"))]
    docstrings = [inspect.cleandoc(owner.__doc__ or "") for owner in owners]
    return Documentation(
        summary=_HEADING.split(docstrings[0])[0].strip(),
        members=tuple(entry for docstring in docstrings for entry in _entries(docstring, "Members")),
        states=tuple(
            (name, text) for docstring in docstrings for names, text in _entries(docstring, "States") for name in names
        ),
    )


def _entries(docstring: str, heading: str) -> list[tuple[tuple[str, ...], str]]:
    """The names and the description of each entry in a section."""
    parts = _HEADING.split(docstring)
    section = dict(zip(parts[1::2], parts[2::2], strict=True)).get(heading, "")
    return [
        (tuple(name.strip() for name in first_line.partition(":")[0].split(",")), " ".join(description.split()))
        for first_line, description in _ENTRY.findall(section)
    ]
