"""A core's name, which becomes an identifier in Verilog, C and Tcl, and part of file names."""

from __future__ import annotations

import re

from tmhw.errors import InputError
from tmhw.flow import yosys
from tmhw.hw.verilog.names import BUILT_IN_CLASSES, KEYWORDS

# Verilator refuses a top module that has a signal of its own name, and C has its own meaning for some headers.
_TAKEN = frozenset({"aclk", "aresetn", "error", "clk", "rst", "std", "math", "stddef", "stdint"})
# Verilator reserves the first two. The others are headers of the C library, which the driver's own would hide.
_TAKEN_BY_TOOLS = BUILT_IN_CLASSES | {"TOP", "verilator", "features", "stdio", "stdlib"}
#: The commonest of the vendors' primitives. Yosys lists the others, if it is installed.
_PRIMITIVE = re.compile(r"SB_[A-Z0-9_]+|TRELLIS_[A-Z0-9_]+|LUT[1-6]|FD[RSCP]E|[IO]?BUFG?|GND|VCC")


def checked_name(name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,63}", name):
        raise InputError(
            f"a core's name must be a letter, then up to 63 letters and digits with single underscores; got {name!r}"
        )
    if name in KEYWORDS or name in _TAKEN or name.startswith(("s_axi", "m_axi")):
        raise _taken(name, "is a Verilog keyword or otherwise taken")
    return name


def check_tools_take(name: str, verilog: str) -> None:
    """Refuse a name on which some tool would fail. Stored manifests may hold such a name, so opening does not ask."""
    if len(name) > 64:
        raise InputError(f"a core's name may have up to 64 characters; {name!r} has {len(name)}")
    if name in _TAKEN_BY_TOOLS or _PRIMITIVE.fullmatch(name) or name in yosys.primitives():
        raise _taken(name, "is reserved by a simulator, a synthesis tool or the C library")
    top = verilog.partition(f"\nmodule {name}")[2].partition("\nendmodule")[0]
    if re.search(rf"(?m)^\s*(input|output|wire|reg)\b[^/=\n]*\b{name}\b", top):
        raise _taken(name, "is taken by a signal of this core")


def _taken(name: str, reason: str) -> InputError:
    return InputError(f"{name!r} {reason}; try --name my_{name}")
