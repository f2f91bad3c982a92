"""Filling in the templates of bundle files, benches and lemmas.

`templates/common` holds what every core has. A kind of core has a folder of its own, whose templates extend those and
fill in their blocks. Users' text reaches a template's output only through the filters here.

Templates know the model as `model`, a `TrainedModel`. Nothing here needs a circuit, or Amaranth.
"""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

import jinja2

from tmhw import __version__
from tmhw.data.encoding import number_text
from tmhw.model.config import FULL_REWARD


class HasTemplates(Protocol):
    """A core, as far as filling in its templates goes."""

    name: str

    def render(self, template: str, **values: object) -> str: ...


def _c_string(text: object) -> str:
    """Octal escapes for all but plain characters, so that no quote, comment mark or trigraph gets through."""
    data = str(text).encode(errors="replace")
    return '"' + re.sub(rb"[^\w .,<>=+-]", lambda match: b"\\%03o" % match[0][0], data).decode() + '"'


def _markdown(text: object) -> str:
    return "`" + re.sub(r"[`|]", lambda match: f"\\u{ord(match[0]):04x}", json.dumps(text, ensure_ascii=False)) + "`"


def c_type(values: Iterable[int]) -> str:
    """The narrowest of C's integer types that holds all of these."""
    numbers = [0, *values]
    is_signed = min(numbers) < 0
    needed = max(max(numbers), ~min(numbers)).bit_length() + is_signed
    return f"{'u' * (not is_signed)}int{max(8, 1 << (needed - 1).bit_length())}_t"


def c_bytes(values: Sequence[int]) -> int:
    """The size of an array of that type with these values."""
    return max(1, len(values)) * int(re.sub(r"\D", "", c_type(values))) // 8


def _c_list(values: Iterable[int], indent: int = 4) -> str:
    """The lines of an array's contents. C has no empty arrays."""
    numbers = [f"{value}," for value in values] or ["0"]
    each = max(1, (116 - indent) // (1 + max(map(len, numbers))))
    lines = (" ".join(numbers[at : at + each]) for at in range(0, len(numbers), each))
    return textwrap.indent("\n".join(lines), " " * indent)


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("tmhw.flow"),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters |= {"c_string": _c_string, "markdown": _markdown, "number": number_text}
_ENVIRONMENT.filters |= {"c_type": c_type, "c_list": _c_list}
_ENVIRONMENT.filters["c_words"] = lambda words: ", ".join(f"0x{word:X}" for word in words)
_ENVIRONMENT.filters["c_double"] = lambda value: float(value).hex()
_ENVIRONMENT.globals |= {"version": __version__, "FULL_REWARD": FULL_REWARD}


def render(template: str, folders: Sequence[str], values: Mapping[str, object]) -> str:
    """Fill in the template of this name from the first of `folders` that has one."""
    return _ENVIRONMENT.select_template([f"{folder}/{template}.j2" for folder in folders]).render(values)
