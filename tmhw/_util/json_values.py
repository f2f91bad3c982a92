"""Turning NumPy's values into those that JSON can hold."""

from __future__ import annotations


def plain(value: object) -> object:
    """`value` in JSON's types."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return [plain(item) for item in value] if isinstance(value, list | tuple | set | range) else value
