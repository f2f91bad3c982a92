"""A C program that calls a bundle's driver on a bus that only prints, and what it must print."""

from __future__ import annotations

import itertools

import numpy as np
from numpy.typing import NDArray

from tmhw.data.columns import Columns
from tmhw.data.values import as_numbers, category_codes
from tmhw.flow.cores.base import Core, DriverCall

_MOST_ROWS, _MOST_READINGS = 40, 20_000


class DriverTrial:
    """The packets that the driver sends must be those that `verify` gives to the simulated core."""

    def __init__(self, core: Core) -> None:
        count = max(2, min(_MOST_ROWS, _MOST_READINGS // len(core.encoding.columns)))
        self.core, self.rows = core, core.example_rows(count, np.random.RandomState(0))
        self.calls: list[DriverCall] = core.driver_calls(self.rows)

    def program(self) -> str:
        columns = zip(self.core.encoding.columns, Columns.of(self.rows).values, strict=True)
        readings = [
            as_numbers(values, column.name) if column.categories is None else _numbered(values, column.categories)
            for column, values in columns
        ]
        rows = [["NAN" if np.isnan(x) else float(x).hex() for x in row] for row in np.column_stack(readings)]
        return self.core.render("driver_trial.c", rows=rows, calls=self.calls)

    def faults(self, printed: str) -> list[str]:
        """The first call that went wrong. Each prints a line: the bytes that it sent, its result, and any sums."""
        for call, line in itertools.zip_longest(self.calls, printed.splitlines()):
            if call is None:
                return ["the C driver prints more than it was asked for"]
            expected = [call.sent.hex(), *map(str, call.results)]
            if line is None or line.split(" ") != expected:
                wrong = "sends other words" if (line or "").split(" ")[0] != expected[0] else "gives another result"
                return [f"in the C driver, {self.core.name}_{call.function} {wrong} than the model needs"]
        return []


def _numbered(values: NDArray[np.generic], categories: tuple[str, ...]) -> NDArray[np.generic]:
    codes = category_codes(values, categories)
    return np.where(codes < 0, np.nan, codes)
