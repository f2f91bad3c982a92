"""The most accurate truth tables that a budget of LUTs pays for."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tmhw.answers.head import ClassifyingHead, Head, LevelHead, classifying_head
from tmhw.data.encoding import Encoding
from tmhw.data.raw import RawInput
from tmhw.data.splitting import Fold
from tmhw.errors import BudgetError
from tmhw.hw import area
from tmhw.logic.descent import Node, Rows, Style, descend
from tmhw.logic.pruning import Smaller, cut_term, least_lead_of, pool_for_each_bank
from tmhw.logic.rules import merged_clauses
from tmhw.model.conjunctions import PackedSamples, Simplifier, Term
from tmhw.model.truth_tables import disjoint_terms
from tmhw.model.voter import Voter

#: Here a classifier's `worth` is that of a vote times the root of a bank's tables, which suits budgets of any size.
#: The first style is the best on most tables.
_FOR_CLASSES = [
    Style(False, 1.5, 2, 2, 1),
    Style(False, 1.5, 2),
    Style(False, 3, 2.5),
    Style(True, 4, 2),
    Style(True, 1.5, 0),
]
#: Here it is the share of the tables whose votes span the target's range.
_FOR_LEVELS = [
    Style(False, 0.9, 0),
    Style(False, 0.5, 0),
    Style(False, 0.9, 0, 4, 1),
    Style(True, 0.6, 0),
    Style(True, 0.3, 0),
]
_TRIAL_SWEEPS, _FINAL_SWEEPS = 6, 24
#: From this many rows on, one fold chooses the style, and a coarse resolution, which is quicker, loses nothing.
_MANY_ROWS, _COARSE = 5000, 8
#: Below this many rows, a coarse resolution leaves a visit too few of them, so a classifier favours the second style.
_FEW_ROWS = 400
_MOST_STEPS, _MOST_NODES_A_BANK = 256, 2000
#: The share of the budget that an input stage may take.
_FOR_COMPARATORS = 0.4
#: So many rows show which of a clause's literals matter.
_ROWS_TO_CUT_BY = 4096


@dataclass(frozen=True)
class Budget:
    """At most `luts` LUTs of `lut_inputs` inputs, for a whole frozen core with the input stage `raw`."""

    luts: int
    lut_inputs: int
    raw: RawInput | None

    def fullness(self, voter: Voter) -> float:
        return area.luts_of(voter, self.raw, self.lut_inputs) / self.luts

    def too_small(self, least: float) -> BudgetError:
        return BudgetError(
            f"{self.luts:,} LUTs are too few: the streams, sums and decision of this model's core, with next to no "
            f"clauses, take about {math.ceil(least):,}"
        )


def folds_to_try(rows: int) -> int:
    """How many folds of a table with so many rows choose the style."""
    return 1 if rows >= _MANY_ROWS else 4


class TableSearch:
    """Turns one trained voter into truth tables."""

    def __init__(
        self,
        voter: Voter,
        encoding: Encoding,
        rows: Rows,
        budget: Budget,
        seed: int,
        threads: int,
        progress: Callable[[], object],
    ) -> None:
        self.voter, self.encoding, self.rows, self.budget = voter, encoding, rows, budget
        self.seed, self.threads, self.progress = seed, threads, progress
        self.has_levels = isinstance(voter.head, LevelHead)
        self.styles = _FOR_LEVELS if self.has_levels else _FOR_CLASSES
        self.clauses = [
            sorted(bank.items(), key=lambda pair: -abs(pair[1])) for bank in merged_clauses(voter, encoding)
        ]
        self.candidates, self.input_luts = self._affordable_bits()
        self.spare = budget.luts - self.input_luts
        self.samples = PackedSamples(rows.bits[:: 1 + len(rows.bits) // _ROWS_TO_CUT_BY])

    def best(self, folds: Sequence[Fold]) -> Smaller:
        """Try each style on these folds, and descend in the best one's on all rows."""
        styles = [
            style for style in self.styles if self._vote_luts(style, self.voter.n_banks) <= self.spare
        ] or self.styles
        errors = [sum(self._error(style, fold) for fold in folds) for style in styles]
        if not self.has_levels:  # A count of errors varies by about its root, so a smaller gain is no reason to change.
            favourite = 1 if len(self.rows.bits) < _FEW_ROWS else 0
            errors[favourite] -= math.sqrt(errors[favourite] * self.rows.weights.mean())
        style = styles[errors.index(min(errors))]
        count = self._affordable_nodes(style)
        nodes, head = self._descended(style, count, slice(None), _FINAL_SWEEPS)
        # Equal ANDs merge and empty tables go, which now and then makes for a worse tree of counters.
        while self.budget.fullness(voter := self._voter_of(nodes, head)) > 1:
            if len(nodes) == 1:
                raise self.budget.too_small(self.budget.fullness(voter) * self.budget.luts)
            nodes.pop()
        scale = (self.voter.n_classes - 1) / (head.n_classes - 1) if self.has_levels else self._worth(style, count)
        return Smaller(voter, scale)

    def _affordable_bits(self) -> tuple[NDArray[np.intp], int]:
        """The bits that tables may read, and the LUTs that make them. Under an input stage they are the most used."""
        n_bits, raw = self.voter.n_features, self.budget.raw
        if raw is None:
            return np.arange(n_bits), 0
        use = Counter[int]()
        for term, weight in itertools.chain(*self.clauses):
            use.update({literal % n_bits: abs(weight) for literal in term})
        ranked = np.array(sorted(range(n_bits), key=lambda bit: -use[bit]))
        totals = np.cumsum(area.comparator_luts(raw, self.budget.lut_inputs)[ranked])
        spare = self.budget.luts - self._vote_luts(self.styles[0], self.voter.n_banks)
        count = max(1, int(np.count_nonzero(totals <= _FOR_COMPARATORS * spare)))
        return np.sort(ranked[:count]), int(totals[count - 1])

    def _head(self, style: Style, count: int) -> Head:
        if self.has_levels:
            return LevelHead(min(_MOST_STEPS, max(1, round(style.worth * count))) + 1)
        return classifying_head(self.voter.n_banks, None, least_lead_of(self.voter))

    def _worth(self, style: Style, count: int) -> float:
        return style.worth / math.sqrt(count / self.voter.n_banks)

    def _votes(self, style: Style, count: int) -> list[tuple[int, int]]:
        """Each table's bank and vote. Half vote against, but a regressor needs enough more to reach its top."""
        banks = self.voter.n_banks
        against = (count - self._head(style, count).n_classes + 1) // 2 / count if self.has_levels else 0.5
        return [
            (i % banks, -1 if int((i // banks + 1) * against) > int(i // banks * against) else 1) for i in range(count)
        ]

    def _vote_luts(self, style: Style, count: int) -> int:
        weights: list[dict[int, int]] = [{} for _ in range(self.voter.n_banks)]
        for number, (bank, vote) in enumerate(self._votes(style, count)):
            weights[bank][number] = vote
        each = area.clause_luts(self.budget.lut_inputs, self.budget.lut_inputs) if style.ands else 1
        return math.ceil(count * each) + area.luts_after_pool(weights, self._head(style, count), self.budget.lut_inputs)

    def _affordable_nodes(self, style: Style) -> int:
        spare, low = self.spare, self.voter.n_banks
        high = min(self.budget.luts, _MOST_NODES_A_BANK * low)
        if self._vote_luts(style, low) > spare:
            raise self.budget.too_small(self._vote_luts(style, low) + self.input_luts)
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (middle, high) if self._vote_luts(style, middle) <= spare else (low, middle - 1)
        return low

    def _first_nodes(self, style: Style, count: int) -> list[Node]:
        """The heaviest clauses, cut to one LUT. Where they run out, tables start empty."""
        generator, width, n_bits = np.random.RandomState(self.seed), self.budget.lut_inputs, self.voter.n_features
        place_of = {bit: place for place, bit in enumerate(self.candidates.tolist())}
        waiting = {
            (bank, vote): iter([term for term, weight in clauses if weight * vote > 0])
            for bank, clauses in enumerate(self.clauses)
            for vote in (1, -1)
        }
        nodes = []
        for bank, vote in self._votes(style, count):
            term: Term = tuple(literal for literal in next(waiting[bank, vote], ()) if literal % n_bits in place_of)
            term = cut_term(term, width, self.samples)
            inputs = generator.randint(len(place_of), size=width).astype(np.int32)
            inputs[: len(term)] = [place_of[literal % n_bits] for literal in term]
            wanted = sum((literal < n_bits) << place for place, literal in enumerate(term))
            cells = range(wanted, 1 << width, 1 << len(term)) if term else ()
            nodes.append(Node(bank, vote, inputs, sum(1 << cell for cell in cells)))
        return nodes

    def _descended(
        self, style: Style, count: int, part: slice | NDArray[np.intp], sweeps: int
    ) -> tuple[list[Node], Head]:
        nodes, head = self._first_nodes(style, count), self._head(style, count)
        bits, targets, weights, sources = self.rows
        if self.has_levels:
            targets = targets.astype(np.float64) * np.float64((head.n_classes - 1) / (self.voter.n_classes - 1))
        elif len(bits) >= _MANY_ROWS:
            style = style._replace(resolution=min(style.resolution, _COARSE))
        rows = Rows(bits.take(part), targets[part], weights[part], np.ascontiguousarray(sources[:, self.candidates]))
        style = style._replace(worth=self._worth(style, count))
        for _ in itertools.islice(descend(nodes, rows, head, style, self.seed, self.threads), sweeps):
            self.progress()
        return nodes, head

    def _error(self, style: Style, fold: Fold) -> float:
        nodes, head = self._descended(style, self._affordable_nodes(style), fold.trained, _TRIAL_SWEEPS)
        bits = self.rows.bits
        sums = np.hstack([self._sums(nodes, head, bits[block]) for block in bits.blocks(fold.scored)])
        truth = self.rows.targets[fold.scored]
        if isinstance(head, ClassifyingHead):
            return math.fsum(self.rows.weights[fold.scored][head.winner(sums.T) != truth])
        return math.fsum((head.decide(sums.T) / (head.n_classes - 1) - truth / (self.voter.n_classes - 1)) ** 2)

    def _sums(self, nodes: list[Node], head: Head, bits: NDArray[np.uint8]) -> NDArray[np.int32]:
        """The tables' votes on these rows, as (banks, rows)."""
        columns, sums = bits.T.copy(), np.zeros((head.n_outputs, len(bits)), np.int32)
        for node in nodes:
            cells = sum(columns[bit] << place for place, bit in enumerate(self.candidates[node.inputs]))
            sums[node.bank] += np.array([node.vote * (node.table >> cell & 1) for cell in range(64)], np.int32)[cells]
        return sums

    def _voter_of(self, nodes: list[Node], head: Head) -> Voter:
        n_bits = self.voter.n_features
        simplifier = Simplifier(n_bits, self.encoding)
        clauses = [
            ((node.bank, term), node.vote)
            for node in nodes
            for term in disjoint_terms(node.table, self.candidates[node.inputs].tolist(), n_bits)
            if simplifier.shortest(term)  # Others ask what no reading gives, such as x > 2 and x <= 1.
        ]
        return Voter.from_arrays(*pool_for_each_bank(clauses, self.voter), head)
