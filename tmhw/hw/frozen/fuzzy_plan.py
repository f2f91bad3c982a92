"""A frozen core's pool of fuzzy clauses before it is a circuit: what is counted, and what the vote is given."""

from __future__ import annotations

import itertools
from collections import Counter

from tmhw.errors import InputError
from tmhw.hw.frozen import compressor
from tmhw.model import fuzzy
from tmhw.model.fuzzy import FuzzyTerm
from tmhw.model.voter import Voter

MAX_COUNTED_CLAUSES = 4_000
MAX_COUNTED_LITERALS = 200_000


class FuzzyPlan:
    """Each bank's sum as a constant, plus weighted input bits, plus weighted `terms`.

    A clause with no more literals than its top never stops at 0. It is linear in its input bits, so it goes into the
    constant and the weights of `linear_bits`. The other distinct clauses are the `terms`.

    The pool has a heap for each term, of its false literals. If there are linear bits, they travel as one more heap,
    which no level changes. The pool's output bits are each term's output, lowest bit first, and then the linear bits.
    """

    def __init__(self, voter: Voter) -> None:
        self.constants = [0] * voter.n_banks
        self._term_weights: list[Counter[FuzzyTerm]] = [Counter() for _ in self.constants]
        self._bit_weights: list[Counter[int]] = [Counter() for _ in self.constants]
        for bank, clauses in enumerate(fuzzy.merge(voter)):
            for literals, weight in clauses.items():
                self._add(bank, fuzzy.reduced(literals, voter.max_output, voter.clause_bits), weight, voter.clause_bits)
        self.terms = list(dict.fromkeys(term for bank in self._term_weights for term in bank if bank[term]))
        self.linear_bits = sorted({bit for bank in self._bit_weights for bit in bank if bank[bit]})
        if not self.terms and not self.linear_bits:
            self.linear_bits = [0]  # The sums are constants, but a step cannot do without ports.
        self._refuse_if_too_large()

        #: The bits of each term's count of false literals.
        self.count_bits = [len(term.literals).bit_length() for term in self.terms]
        #: The first output bit of each term, and then that of the linear bits.
        self.starts = [0, *itertools.accumulate(term.top.bit_length() for term in self.terms)]
        self.output_bits = self.starts[-1] + len(self.linear_bits)
        self.levels, self.columns = compressor.plan([[0] * len(term.literals) for term in self.terms], self.count_bits)
        if self.linear_bits:
            unchanged = compressor.Level([], list(range(len(self.linear_bits))), [0] * len(self.linear_bits))
            self.levels = [[*levels, unchanged] for levels in self.levels]

    @property
    def heap_widths(self) -> list[int]:
        """The bits of each heap before the first level."""
        return [len(term.literals) for term in self.terms] + [len(self.linear_bits)] * bool(self.linear_bits)

    def output_weights(self, bank: int) -> dict[int, int]:
        """What each output bit of the pool counts in a bank's sum, where that is not 0."""
        weights = {
            start + place: self._term_weights[bank][term] << place
            for term, start in zip(self.terms, self.starts, strict=False)
            for place in range(term.top.bit_length())
        }
        weights |= {at: self._bit_weights[bank][bit] for at, bit in enumerate(self.linear_bits, self.starts[-1])}
        return {at: weight for at, weight in weights.items() if weight}

    def extremes(self, bank: int) -> list[int]:
        """Bounds on a bank's sum, from above and from below."""
        reaches = [term.top * weight for term, weight in self._term_weights[bank].items()]
        reaches += self._bit_weights[bank].values()
        return [self.constants[bank] + sum(reach for reach in reaches if reach * sign > 0) for sign in (1, -1)]

    def _add(self, bank: int, term: FuzzyTerm, weight: int, n_bits: int) -> None:
        if len(term.literals) > term.top:
            self._term_weights[bank][term] += weight
            return
        # A plain literal takes away 1 - bit, and a negated one takes away the bit.
        self.constants[bank] += weight * (term.top - sum(literal < n_bits for literal in term.literals))
        for literal in term.literals:
            self._bit_weights[bank][literal % n_bits] += weight if literal < n_bits else -weight

    def _refuse_if_too_large(self) -> None:
        literals = sum(len(term.literals) for term in self.terms)
        if len(self.terms) > MAX_COUNTED_CLAUSES or literals > MAX_COUNTED_LITERALS:
            raise InputError(
                f"the model has {len(self.terms):,} fuzzy clauses with {literals:,} literals to count; a frozen core "
                f"takes {MAX_COUNTED_CLAUSES:,} clauses and {MAX_COUNTED_LITERALS:,} literals. Try tmhw shrink"
            )
