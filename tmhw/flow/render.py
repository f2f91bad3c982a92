"""Filling in the templates of bundle files, benches and lemmas.

`templates/common` holds what every core has. A kind of core has a folder of its own, whose templates extend those and
fill in their blocks. Users' text reaches a template's output only through the filters here.

Templates know the model as `model`, a `TrainedModel`. Nothing here needs a circuit, or Amaranth.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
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


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("tmhw.flow"),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters |= {"c_string": _c_string, "markdown": _markdown, "number": number_text}
_ENVIRONMENT.filters["c_double"] = lambda value: float(value).hex()
_ENVIRONMENT.globals |= {"version": __version__, "FULL_REWARD": FULL_REWARD}


def render(template: str, folders: Sequence[str], values: Mapping[str, object]) -> str:
    """Fill in the template of this name from the first of `folders` that has one."""
    return _ENVIRONMENT.select_template([f"{folder}/{template}.j2" for folder in folders]).render(values)
