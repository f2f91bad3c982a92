"""A frozen core before it is a circuit: the clauses that are left, their compressor trees and the pipeline."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from tmhw._util.checks import whole
from tmhw.data.raw import RawInput
from tmhw.errors import InputError
from tmhw.hw.frozen import compressor
from tmhw.hw.frozen.fuzzy_plan import FuzzyPlan
from tmhw.hw.frozen.head import head_for
from tmhw.hw.frozen.nearest import distance_voter
from tmhw.hw.lib.logic import index_bits
from tmhw.model.conjunctions import Simplifier, total_weights
from tmhw.model.truth_tables import Table, tables_among
from tmhw.model.voter import Voter

MAX_LITERALS = 4_000_000
MAX_HEAP_BITS = 60_000
MAX_SAMPLE_BITS = 65_528
CLASS_BITS = 16
LUT_INPUTS = 6
WIDEST_DMA_BITS = 1024


def beat_width(name: str, chosen: int | None, content_bits: int) -> int:
    """The width of a stream, in whole bytes. By default, a beat is just wide enough for all of its content."""
    if chosen is None:
        return -(-content_bits // 8) * 8
    width = whole(name, chosen, 8, max(WIDEST_DMA_BITS, 1 << index_bits(content_bits)))
    if width % 8:
        raise InputError(f"{name} must be a whole number of bytes; got {chosen}")
    return width


class Addend(NamedTuple):
    """A bit of a bank's first heap: a term, its negation, or with no term the constant 1."""

    term: int | None
    negated: bool
    column: int


def signed_bits(extremes: list[int]) -> int:
    """The width of a sum that reaches these values."""
    return max(2, max(max(extremes), ~min(extremes)).bit_length() + 1)


def first_heap(weights: dict[int, int], constant: int, sum_bits: int) -> list[Addend]:
    """The bits that add up to one bank's sum. -x is (not x) - 1, so negative digits leave a constant."""
    digits = [(term, sign, column) for term, w in weights.items() for sign, column in compressor.signed_digits(w)]
    constant -= sum(1 << column for _, sign, column in digits if sign < 0)
    ones = [Addend(None, False, column) for column in range(sum_bits) if constant >> column & 1]
    addends = ones + [Addend(term, sign < 0, column) for term, sign, column in digits]
    return addends or [Addend(None, False, sum_bits)]


class FixedModel:
    """`terms` are the distinct conjunctions that can fire and that count for something.

    `term_of[bank, clause]` is the term that equals a clause, or -1 if it never fires or its weights cancel.
    `tables` are runs of clauses that vote as one, and are numbered on from the terms. Their clauses are not `alone`.
    `weights` has, for each bank, the weight of each term and table that counts there. A sample is `beats` beats of
    `stream_bits`. A result is `result_beats` beats of `result_beat_bits`.
    """

    terms: list[tuple[int, ...]]
    weights: list[dict[int, int]]
    beats: int
    stream_bits: int
    lut_inputs = LUT_INPUTS

    def __init__(self, voter: Voter, raw: RawInput | None, output_width: int | None = None) -> None:
        #: The model's own head, and the sums in a result. A detector's `voter` gives the distances instead.
        self.head, self.n_sums = voter.head, voter.n_banks
        voter = voter if voter.head.adds_votes else distance_voter(voter)
        self.voter, self.raw, self._output_width = voter, raw, output_width
        self.tables: list[Table] = []
        if output_width is not None and whole("result_bits", output_width, 8, WIDEST_DMA_BITS).bit_count() != 1:
            raise InputError(f"result_bits must be a power of two; got {output_width}")
        literals = sum(int(np.unpackbits(bank).sum()) for bank in voter.include)
        if literals > MAX_LITERALS:
            raise InputError(
                f"the model includes {literals:,} literals; a frozen core takes {MAX_LITERALS:,}. Try tmhw shrink"
            )

    @property
    def class_bits(self) -> int:
        return index_bits(self.head.n_decisions)

    @property
    def result_bits(self) -> int:
        return CLASS_BITS + self.n_sums * self.field_bits

    @property
    def result_beat_bits(self) -> int:
        return self._output_width or self.result_bits

    @property
    def result_beats(self) -> int:
        return -(-self.result_bits // self.result_beat_bits)

    @property
    def slicing_cycles(self) -> int:
        """What it adds to the latency that a result leaves in several beats."""
        return self.result_beats if self.result_beats > 1 else 0

    @property
    def bits_read(self) -> set[int]:
        """The bits that a clause sees and on which some sum depends. An input stage makes no others."""
        in_terms = {literal % self.voter.clause_bits for term in self.terms for literal in term}
        return in_terms.union(*(table.inputs for table in self.tables))

    def merge_clauses(self, simplifier: Simplifier, with_tables: bool = False) -> None:
        voter, shortest = self.voter, simplifier.shortest_clauses(self.voter)
        self.tables = list(tables_among(voter, shortest, simplifier, self.lut_inputs)) if with_tables else []
        alone = np.ones(voter.include.shape[:2], bool)
        for table in self.tables:
            alone[table.pool, list(table.clauses)] = False
        self.alone = np.broadcast_to(alone, voter.weights.shape)
        merged = total_weights(shortest, voter.weights * self.alone)
        kept = dict.fromkeys(literals for bank in merged for literals in bank)
        number: dict[tuple[int, ...] | None, int] = {literals: i for i, literals in enumerate(kept)}
        self.terms = list(kept)
        self.weights = [{number[literals]: weight for literals, weight in bank.items()} for bank in merged]
        self.term_of = np.array([[number.get(literals, -1) for literals in bank] for bank in shortest])
        self.shortest = shortest
        for bank, weights in enumerate(self.weights):
            for output, table in enumerate(self.tables, len(self.terms)):
                if table.pool == voter.pool_of(bank) and (weight := int(voter.weights[bank, table.clauses[0]])):
                    weights[output] = weight

    def factors(self) -> list[list[tuple[int, ...]]]:
        """Each term as LUT-sized conjunctions. The commonest literals come first, so that terms share those."""
        uses = Counter(literal for term in self.terms for literal in term)
        ordered = (sorted(term, key=lambda literal: (-uses[literal], literal)) for term in self.terms)
        size = self.lut_inputs
        return [[tuple(term[i : i + size]) for i in range(0, len(term), size)] for term in ordered]

    def extreme_sums(self) -> list[int]:
        return [sum(w for w in bank.values() if w * sign > 0) for bank in self.weights for sign in (1, -1)]

    def size_sums(self, extremes: list[int]) -> None:
        self.sum_bits = signed_bits(extremes)
        self.field_bits = 16 if self.sum_bits <= 16 else 32


class FrozenDesign(FixedModel):
    """`pipeline` is the number of register stages in the logic: by default, one after every step.

    A fuzzy model has its pool in `fuzzy`, and no `term_of`. Its `terms` are the literals of the clauses that are
    counted. Either way, `weights` says what each output bit of the pool counts in each bank.

    The logic is laid out for four-input LUTs if the part has those and every clause fits one.
    """

    def __init__(
        self,
        voter: Voter,
        raw: RawInput | None = None,
        pipeline: int | None = None,
        stream_bits: int | None = None,
        output_width: int | None = None,
        lut_inputs: int = LUT_INPUTS,
    ) -> None:
        super().__init__(voter, raw, output_width)
        voter = self.voter
        if max(np.unpackbits(pool, axis=-1).sum(axis=-1).max() for pool in voter.include) <= lut_inputs:
            self.lut_inputs = lut_inputs
        self.sample_bits = len(raw.encoding.columns) * raw.bits if raw else voter.n_features
        if self.sample_bits > MAX_SAMPLE_BITS or voter.n_features > MAX_SAMPLE_BITS:
            raise InputError(f"a frozen core takes at most {MAX_SAMPLE_BITS:,} bits a sample")
        self.stream_bits = beat_width("stream_bits", stream_bits, self.sample_bits)
        self.beats = -(-self.sample_bits // self.stream_bits)

        self.fuzzy = None if voter.tolerance is None else FuzzyPlan(voter)
        banks = range(voter.n_banks)
        if self.fuzzy:
            self.terms = [term.literals for term in self.fuzzy.terms]
            self.weights = [self.fuzzy.output_weights(bank) for bank in banks]
            self.output_bits, constants = self.fuzzy.output_bits, self.fuzzy.constants
            extremes = [extreme for bank in banks for extreme in self.fuzzy.extremes(bank)]
        else:
            self.merge_clauses(
                Simplifier(voter.n_features, raw.encoding if raw else None), with_tables=self.head.adds_votes
            )
            self.output_bits, constants = len(self.terms) + len(self.tables), [0] * voter.n_banks
            extremes = self.extreme_sums()
        self.size_sums(extremes if self.head.adds_votes else [2 * extreme for extreme in extremes])
        self.addends = [first_heap(self.weights[bank], constants[bank], self.sum_bits) for bank in banks]
        if max(map(len, self.addends)) > MAX_HEAP_BITS:
            raise InputError(f"a class sum has more than {MAX_HEAP_BITS:,} bits to add. Try tmhw shrink")
        heaps = [[addend.column for addend in bank] for bank in self.addends]
        self.levels, self.columns = compressor.plan(heaps, [self.sum_bits] * voter.n_banks, self.lut_inputs)

        #: The steps in which a detector finds its two least distances.
        self.merges = 0 if self.head.adds_votes else (voter.n_banks - 1).bit_length()
        self.rounds = head_for(self.head).stages + self.merges + bool(self.merges)
        pool_steps = len(self.fuzzy.levels) + 1 if self.fuzzy else 1
        steps = bool(raw) + pool_steps + len(self.levels) + 1 + self.rounds
        self.pipeline = steps if pipeline is None else whole("pipeline", pipeline, 0, steps)
        #: For each step in order, whether a register follows it. They are spread evenly.
        self.registered = [(i + 1) * self.pipeline // steps > i * self.pipeline // steps for i in range(steps)]

    @property
    def bits_read(self) -> set[int]:
        return super().bits_read.union(self.fuzzy.linear_bits if self.fuzzy else ())
