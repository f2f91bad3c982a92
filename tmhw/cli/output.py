"""What a command gives back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class Outcome(NamedTuple):
    report: Mapping[str, object]  #: printed with --json
    text: str
    failed: bool = False
