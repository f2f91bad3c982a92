"""Algorithm parameters: everything that changes a result, and nothing that changes only area or speed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import flag, real, whole
from tmhw.answers.head import Head
from tmhw.errors import InputError
from tmhw.model import lfsr
from tmhw.model.window import Window, check_window

MAX_FEATURES = 1 << 20
MAX_CLAUSES = 65_534
MAX_AUTOMATA = 1 << 30
MAX_STATE_BITS = 16
MAX_T = 32_767
#: A score is up to twice this, and T must be able to exceed it.
MAX_DETECTOR_BITS = (MAX_T - 1) // 2
MAX_S = 1000.0
MAX_TOLERANCE = 255
MAX_SUM = (1 << 31) - 1
FULL_REWARD = 1 << 15  #: A reward of 1, in a history and on a bus.
MAX_SEED = (1 << 32) - 1


def draw_bits_for(s: float) -> int:
    """The narrowest comparison, of 8 bits or more, that gives 1/s within 1%."""
    widths = range(8, lfsr.MAX_DRAW_BITS + 1)
    return next(k for k in widths if abs(round((1 << k) / s) * s / (1 << k) - 1) <= 0.01)


def alternating_polarity(n_clauses: int) -> NDArray[np.int32]:
    """+1, -1, +1 and so on: every second clause votes against."""
    return 1 - 2 * (np.arange(n_clauses, dtype=np.int32) % 2)


class ClauseShape:
    """The sizes that follow from a model's input, head and kind of clause. A `Config` and a `Voter` both have them."""

    n_features: int  #: The bits of one sample.
    head: Head  #: What is decided from the sums, and what each of them is taught.
    tolerance: int | None  #: A fuzzy clause's output when none of its literals is false. None is strict.
    window: Window | None  #: A clause fires if it holds at any place of this. None shows it the whole sample.

    @property
    def n_classes(self) -> int:
        """The decisions that the head can make."""
        return self.head.n_classes

    @property
    def n_banks(self) -> int:
        """A bank is one output's row of weights. There is one for each sum."""
        return self.head.n_outputs

    @property
    def clause_bits(self) -> int:
        """The bits that one clause looks at: those at one place of the window, or else the whole sample."""
        return self.window.clause_bits if self.window else self.n_features

    @property
    def n_literals(self) -> int:
        """The automata of one clause: one for each of its bits, then one for the negation of each."""
        return 2 * self.clause_bits

    @property
    def max_output(self) -> int:
        """The largest output of one clause. If it counts its false literals, half of all literals are the most."""
        return self.tolerance or 1 if self.head.adds_votes else self.n_features + 1

    @property
    def counts_failures(self) -> bool:
        """Whether it matters how many of a clause's literals are false, and not just whether any is."""
        return self.tolerance is not None or not self.head.adds_votes


@dataclass(frozen=True)
class Config(ClauseShape):
    """A Tsetlin Machine's shape and learning rule. `TsetlinClassifier` explains the fields that are its parameters."""

    n_features: int
    head: Head
    n_clauses: int  #: Those of one pool.
    T: int
    s: float
    state_bits: int = 8
    weighted: bool = False
    boost_true_positive: bool = True
    weight_bits: int = 12
    min_weight: int = 1
    max_literals: int | None = None
    draw_bits: int = 0  #: The width of a 1/s draw. 0 stands for `draw_bits_for(s)`.
    lfsr_degree: int = lfsr.DEGREE  #: Only the audit lowers this, to show what a poor generator does.
    tolerance: int | None = None
    coalesced: bool = False  #: All banks weigh one pool, with weights that can change their sign.
    window: Window | None = None

    def __post_init__(self) -> None:
        s = real("s", self.s, 1, MAX_S)
        coalesced = flag("coalesced", self.coalesced)
        if coalesced and self.n_banks == 1:
            raise InputError(
                f"coalesced=True needs several banks to share the clauses; the {self.head.name} head has one"
            )
        checked = {
            "coalesced": coalesced,
            "n_features": whole("the number of input bits", self.n_features, 1, MAX_FEATURES),
            "T": whole("T", self.T, 1, MAX_T),
            "n_clauses": whole("n_clauses", self.n_clauses, 2, MAX_CLAUSES),
            "s": s,
            "state_bits": whole("state_bits", self.state_bits, 1, MAX_STATE_BITS),
            "weighted": flag("weighted", self.weighted) or coalesced,
            "boost_true_positive": flag("boost_true_positive", self.boost_true_positive),
            "weight_bits": whole("weight_bits", self.weight_bits, 1, 16),
            "min_weight": whole("min_weight", self.min_weight, 0, 1),
            "draw_bits": whole("draw_bits", self.draw_bits, 0, lfsr.MAX_DRAW_BITS) or draw_bits_for(s),
            "lfsr_degree": whole("lfsr_degree", self.lfsr_degree, 6, lfsr.DEGREE),
            "tolerance": checked_tolerance(self.tolerance),
        }
        if self.max_literals is not None:
            checked["max_literals"] = whole("max_literals", self.max_literals, 1, 1 << 30)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        object.__setattr__(self, "head", self.head.with_margin(self.T))
        check_window(self.window, self.n_features, self.tolerance, self.head)
        if not self.head.adds_votes:
            whole("the number of a novelty detector's input bits", self.n_features, 1, MAX_DETECTOR_BITS)
            if self.weighted or self.tolerance or self.max_literals or self.boost_true_positive:
                raise InputError("a novelty detector has no weights, tolerance, literal budget or boost")
        if coalesced and self.tolerance is not None:
            raise InputError("fuzzy clauses (tolerance) cannot be combined with coalesced=True")
        if self.n_clauses % 2 and self.has_halves:
            raise InputError(f"n_clauses must be even, since half vote for and half against; got {self.n_clauses}")
        if self.threshold == 0:
            raise InputError(f"s={s:g} is too large for draws of {self.draw_bits} bits: 1/s rounds to 0")
        check_size(self.n_pools, self.n_clauses, self.clause_bits)
        if self.tolerance is not None and not self.boost_true_positive:
            raise InputError(
                "boost_true_positive=False cannot be combined with a tolerance: "
                "the true literals of a fuzzy clause always move up without a draw"
            )
        if self.largest_sum > MAX_SUM:
            raise InputError(
                f"with {self.n_clauses:,} clauses, weight_bits={self.weight_bits} and tolerance={self.tolerance}, a "
                f"sum could reach {self.largest_sum:,}; the limit is {MAX_SUM:,}. Lower one of the three"
            )

    @property
    def bank_per_class(self) -> bool:
        return self.n_banks == self.n_classes

    @property
    def has_halves(self) -> bool:
        """Whether half of a pool's clauses always vote for their bank, and half against."""
        return self.head.has_votes_against and not self.coalesced

    @property
    def n_pools(self) -> int:
        """A pool is a set of `n_clauses` clauses with its random streams. A coalesced machine has only one."""
        return 1 if self.coalesced else self.n_banks

    def pool_of(self, bank: int) -> int:
        """The pool whose clauses a bank weighs."""
        return 0 if self.coalesced else bank

    @property
    def polarity(self) -> NDArray[np.int32]:
        """For each clause of a pool, +1 if it votes for its output and -1 if it votes against."""
        signs = alternating_polarity(self.n_clauses)
        return signs if self.head.has_votes_against else np.abs(signs)

    def first_weights(self) -> NDArray[np.int32]:
        """The blank machine's weights, as (banks, clauses). A coalesced machine's signs form a checkerboard."""
        signs = alternating_polarity(self.n_banks) if self.coalesced else np.ones(self.n_banks, np.int32)
        return np.outer(signs, self.polarity)

    @property
    def depth(self) -> int:
        """States of one automaton, numbered from 0. The upper half include the literal."""
        return 1 << self.state_bits

    @property
    def max_weight(self) -> int:
        return (1 << self.weight_bits) - 1 if self.weighted else 1

    @property
    def largest_sum(self) -> int:
        """The sum when every clause that can vote one way gives its most at the largest weight."""
        if not self.head.adds_votes:
            return 2 * self.n_features
        agreeing = self.n_clauses // 2 if self.has_halves else self.n_clauses
        return agreeing * self.max_weight * self.max_output

    @property
    def threshold(self) -> int:
        """A draw below this is the 1/s event."""
        return round((1 << self.draw_bits) / self.s)

    @property
    def effective_s(self) -> float:
        return (1 << self.draw_bits) / self.threshold

    @property
    def draws_per_clause(self) -> int:
        """The 1/s draws that a Type I feedback consumes, if it takes any: the literals, rounded up to eights."""
        return -(-self.n_literals // 8) * 8

    @property
    def choices_per_clause(self) -> int:
        """The 16-bit draws that a clause takes when its pool learns: one for each lesson, then one for its place."""
        return (2 if self.coalesced else 1) + (self.window is not None)

    @property
    def bank_polynomials(self) -> tuple[lfsr.Polynomial, ...]:
        """A pool's streams in stored order: one for each bit of a draw, then the one that chooses clauses."""
        draws = (lfsr.draw_polynomial(bit, self.lfsr_degree) for bit in range(self.draw_bits))
        return (*draws, lfsr.selection_polynomial(self.lfsr_degree))


def checked_tolerance(tolerance: object) -> int | None:
    """A fuzzy clause's tolerance, or None for strict clauses."""
    return None if tolerance is None else whole("tolerance", tolerance, 1, MAX_TOLERANCE)


def check_size(n_banks: int, n_clauses: int, n_features: int) -> None:
    """Refuse a machine past the limit, before any memory is taken. A clause counts as at least 256 automata."""
    automata = n_banks * n_clauses * max(2 * n_features, 256)
    if automata > MAX_AUTOMATA:
        raise InputError(
            f"{n_banks} banks of {n_clauses:,} clauses on {n_features:,} input bits make {automata:,} automata; "
            f"the limit is {MAX_AUTOMATA:,}. Use fewer clauses or fewer bits"
        )
