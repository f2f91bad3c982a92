"""The part of a model that classifying needs: its clauses and their weights."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import whole
from tmhw.answers.head import MAX_CLASSES, Head, classifying_head
from tmhw.errors import InputError
from tmhw.model.config import MAX_FEATURES, MAX_SUM, ClauseShape, check_size, checked_tolerance
from tmhw.model.packing import pack, read_only, unpack
from tmhw.model.window import Window, check_window


@dataclass(frozen=True, eq=False)
class Voter(ClauseShape):
    """Which clauses fire, and how they vote."""

    n_features: int
    #: Packed and read-only, as (pools, clauses, bytes). Each bank has a pool of its own, or all share one.
    include: NDArray[np.uint8]
    #: Signed, as (banks, clauses).
    weights: NDArray[np.int32]
    head: Head
    #: The `Machine.version` of the machine that this is a view of. Clauses that belong to no machine never change.
    version: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(1, np.uint64))
    tolerance: int | None = None
    window: Window | None = None

    @classmethod
    def from_arrays(
        cls,
        include: NDArray[Any],
        weights: NDArray[Any],
        head: Head | None = None,
        tolerance: int | None = None,
        window: Window | None = None,
    ) -> Voter:
        """Check and pack unpacked include bits and signed weights. The head is by default a plain classifier's."""
        if include.ndim != 3 or weights.ndim != 2 or include.shape[2] % 2 or 0 in include.shape:
            raise InputError(
                "include must be shaped (banks, clauses, 2 * bits) and weights (banks, clauses); "
                f"got {include.shape} and {weights.shape}"
            )
        if include.shape[0] not in (1, len(weights)) or include.shape[1] != weights.shape[1]:
            raise InputError(f"include {include.shape} and weights {weights.shape} differ in banks or clauses")
        clause_bits = include.shape[2] // 2
        if window and window.clause_bits != clause_bits:
            raise InputError(f"the window shows a clause {window.clause_bits} bits, but include has {clause_bits}")
        n_features = whole("the number of input bits", window.n_features if window else clause_bits, 1, MAX_FEATURES)
        check_size(whole("the number of banks", len(weights), 1, MAX_CLASSES), weights.shape[1], clause_bits)
        if include.dtype.kind not in "biuf" or ((include != 0) & (include != 1)).any():
            raise InputError("include must hold only 0 and 1")
        if weights.dtype.kind not in "iuf" or (weights != np.round(weights)).any():
            raise InputError("weights must be whole numbers")
        tolerance = checked_tolerance(tolerance)
        if np.abs(weights.astype(np.float64)).sum(axis=1).max() * (tolerance or 1) > MAX_SUM:
            scaled = f", each times the tolerance of {tolerance}," if tolerance else ""
            raise InputError(f"the weights of one bank{scaled} must add up to less than 2^31 in magnitude")
        head = head or classifying_head(len(weights))
        if head.n_outputs != len(weights):
            raise InputError(f"its head reads {head.n_outputs} sums, but it has {len(weights)} banks of weights")
        check_window(window, n_features, tolerance, head)
        clauses = n_features, read_only(pack(include != 0)), np.array(weights, np.int32, order="C")
        return cls(*clauses, head, tolerance=tolerance, window=window)

    @property
    def n_pools(self) -> int:
        """The sets of clauses: one for each bank, or a single one that all banks share."""
        return len(self.include)

    def pool_of(self, bank: int) -> int:
        """The pool whose clauses a bank weighs."""
        return bank if self.n_pools == self.n_banks else 0

    def voter(self) -> Voter:
        return self

    def include_bits(self) -> NDArray[np.uint8]:
        """Include bits, unpacked: (banks, clauses, literals)."""
        bits = unpack(self.include, self.n_literals)
        return bits if self.n_pools == self.n_banks else np.broadcast_to(bits, (self.n_banks, *bits.shape[1:]))
