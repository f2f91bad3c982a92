"""Turning NumPy's values into those that JSON can hold."""

from __future__ import annotations

from typing import Any

#: A JSON object, whose values have to be checked by whoever reads them.
JsonObject = dict[str, Any]


def plain(value: object) -> object:
    """`value` in JSON's types."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return [plain(item) for item in value] if isinstance(value, list | tuple | set | range) else value
