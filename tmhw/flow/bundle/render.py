"""The text files of a bundle, from their templates. Users' text reaches them only through the filters here."""

from __future__ import annotations

import json
import re
from typing import Any

import jinja2

from tmhw import __version__
from tmhw.data.encoding import number_text
from tmhw.flow.cores.base import Core
from tmhw.flow.cosim.actions import Command
from tmhw.hw.bus import axilite, protocol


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
_ENVIRONMENT.globals |= {"version": __version__, "protocol": protocol, "Command": Command, "axil": axilite.PORTS}


def render(template: str, core: Core, **more: Any) -> str:
    values = {"core": core, "design": core.design, "name": core.name, "NAME": core.name.upper()}
    return _ENVIRONMENT.get_template(f"{template}.j2").render(values | more)
