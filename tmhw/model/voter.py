"""The part of a model that classifying needs: its clauses and their weights."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import whole
from tmhw.errors import InputError
from tmhw.model.config import MAX_CLASSES, MAX_FEATURES, MAX_LEVELS, MAX_SUM, check_size, checked_tolerance
from tmhw.model.head import Head, LevelHead, classifying_head
from tmhw.model.packing import pack, read_only, unpack
from tmhw.model.window import Window, check_window


@dataclass(frozen=True, eq=False)
class Voter:
    """Which clauses fire, and how they vote."""

    #: The bits of one sample.
    n_features: int
    #: Packed and read-only, as (pools, clauses, bytes). Each bank has a pool of its own, or all share one.
    include: NDArray[np.uint8]
    #: Signed, as (banks, clauses).
    weights: NDArray[np.int32]
    #: See `ArgmaxHead`.
    sum_clamp: int | None = None
    #: The `Machine.version` of the machine that this is a view of. Clauses that belong to no machine never change.
    version: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(1, np.uint64))
    #: A fuzzy clause's output is this less its included literals that are false, but at least 0. None is strict.
    tolerance: int | None = None
    #: A clause fires if it holds at any place of this. None shows it the whole sample.
    window: Window | None = None
    #: See `LevelHead`. A classifier has None.
    levels: int | None = None

    @classmethod
    def from_arrays(
        cls,
        include: NDArray[Any],
        weights: NDArray[Any],
        sum_clamp: int | None = None,
        tolerance: int | None = None,
        window: Window | None = None,
        levels: int | None = None,
    ) -> Voter:
        """Check and pack unpacked include bits and signed weights."""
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
        check_window(window, n_features, tolerance)
        check_size(whole("the number of banks", len(weights), 1, MAX_CLASSES), weights.shape[1], clause_bits)
        if include.dtype.kind not in "biuf" or ((include != 0) & (include != 1)).any():
            raise InputError("include must hold only 0 and 1")
        if weights.dtype.kind not in "iuf" or (weights != np.round(weights)).any():
            raise InputError("weights must be whole numbers")
        tolerance = checked_tolerance(tolerance)
        if np.abs(weights.astype(np.float64)).sum(axis=1).max() * (tolerance or 1) > MAX_SUM:
            scaled = f", each times the tolerance of {tolerance}," if tolerance else ""
            raise InputError(f"the weights of one bank{scaled} must add up to less than 2^31 in magnitude")
        if sum_clamp is not None:
            sum_clamp = whole("sum_clamp", sum_clamp, 1, 1 << 30)
        if levels is not None:
            levels = whole("the number of levels", levels, 2, MAX_LEVELS)
            if len(weights) > 1 or window or sum_clamp:
                raise InputError("a regressor has one bank, and neither a window nor a sum_clamp")
        clauses = n_features, read_only(pack(include != 0)), np.array(weights, np.int32, order="C")
        return cls(*clauses, sum_clamp, tolerance=tolerance, window=window, levels=levels)

    @property
    def head(self) -> Head:
        """What is decided from the sums."""
        return LevelHead(self.levels) if self.levels else classifying_head(self.n_banks, self.sum_clamp)

    @property
    def n_banks(self) -> int:
        """The rows of weights, each of which gives one sum."""
        return len(self.weights)

    @property
    def n_pools(self) -> int:
        """The sets of clauses: one for each bank, or a single one that all banks share."""
        return len(self.include)

    def pool_of(self, bank: int) -> int:
        """The pool whose clauses a bank weighs."""
        return bank if self.n_pools == self.n_banks else 0

    @property
    def n_classes(self) -> int:
        return self.head.n_classes

    @property
    def clause_bits(self) -> int:
        """The bits that one clause looks at: those at one place of the window, or else the whole sample."""
        return self.window.clause_bits if self.window else self.n_features

    @property
    def n_literals(self) -> int:
        return 2 * self.clause_bits

    @property
    def max_output(self) -> int:
        """The largest output of one clause."""
        return self.tolerance or 1

    def voter(self) -> Voter:
        return self

    def include_bits(self) -> NDArray[np.uint8]:
        """Include bits, unpacked: (banks, clauses, literals)."""
        bits = unpack(self.include, self.n_literals)
        return bits if self.n_pools == self.n_banks else np.broadcast_to(bits, (self.n_banks, *bits.shape[1:]))
