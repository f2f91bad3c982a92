"""Values as plain text for a terminal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

_LONGEST_LIST = 40


def cell(value: object) -> str:
    """A value on one line."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.7g}"
    if isinstance(value, Mapping):
        return "; ".join(f"{cell(name)}: {cell(part)}" for name, part in value.items()) or "-"
    if isinstance(value, list) and len(value) > _LONGEST_LIST:
        return f"{value[:_LONGEST_LIST]} and {len(value) - _LONGEST_LIST:,} more"
    text = "-" if value is None else str(value)
    return text if text.isprintable() else repr(text)


def fields(report: Mapping[str, object]) -> str:
    return "\n".join(f"{name.replace('_', ' ')}: {cell(value)}" for name, value in report.items())


def table(rows: Sequence[Mapping[str, object]]) -> str:
    lines = [[name.replace("_", " ") for name in rows[0]], *([cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
