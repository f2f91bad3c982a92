"""Breaking Verilog and its comments into lines."""

from __future__ import annotations

import re
import textwrap

from tmhw.hw.verilog.expressions import CHOICE_BREAK

LINE_LENGTH = 120
INDENT = "  "
_CONTINUATION = "    "
_BRACKET_OR_SPACE = re.compile(r"[(){} ]")


def statement(verilog: str, depth: int) -> list[str]:
    """One statement, `depth` levels in. If it is too long for a line, each choice of a `?:` chain gets its own."""
    margin = INDENT * depth
    if len(margin) + len(verilog) <= LINE_LENGTH:
        return [margin + verilog.replace(CHOICE_BREAK, " ")]
    lines: list[str] = []
    for piece in verilog.split(CHOICE_BREAK):
        start = 0
        while start < len(piece):
            stop = _end_of_line(piece, start, LINE_LENGTH - len(margin))
            lines.append(margin + piece[start:stop])
            start, margin = stop + 1, INDENT * depth + _CONTINUATION
    return lines


def _end_of_line(text: str, start: int, room: int) -> int:
    """Where to break: after a comma or an operator, inside as few brackets as can be, and then as late as can be."""
    if len(text) - start <= room:
        return len(text)
    nesting, places = 0, []
    for mark in _BRACKET_OR_SPACE.finditer(text, start, start + room + 1):
        if mark[0] == " ":
            is_early = mark.start() - start < room // 3
            places.append((is_early, text[mark.start() - 1] not in ",&|^+-?:", nesting, -mark.start()))
        else:
            nesting += 1 if mark[0] in "({" else -1
    return -min(places)[-1] if places else (text + " ").index(" ", start)


def comment(text: str, depth: int = 0) -> list[str]:
    """Paragraphs are filled afresh, except those with a list or a table in them, whose lines stay as they are."""
    margin, lines = INDENT * depth + "// ", list[str]()
    for paragraph in text.split("\n\n") if text else ():
        rows = paragraph.splitlines()
        is_laid_out = any("  " in row or row.startswith(("- ", "* ", "1. ")) for row in rows)
        width = LINE_LENGTH - len(margin)
        lines += ["", *(rows if is_laid_out else textwrap.wrap(paragraph, width, break_on_hyphens=False))]
    return [(margin + line).rstrip() for line in lines[1:]]
