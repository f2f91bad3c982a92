"""Architecture parameters, which change only area and speed, and the sizes that follow from them."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, field

from tmhw._util.checks import whole
from tmhw.errors import InputError
from tmhw.hw.bus.protocol import WORD, slot_bits
from tmhw.hw.lib.logic import index_bits
from tmhw.model.config import Config
from tmhw.model.machine import Machine

MAX_LANES = 4096
MAX_CLAUSES_PER_CYCLE = 64


@dataclass(frozen=True)
class Folding:
    """A cycle updates `lanes` automata of one clause, and evaluates as many literals of `clauses_per_cycle`."""

    lanes: int
    clauses_per_cycle: int

    @classmethod
    def choose(cls, config: Config, lanes: int | None = None, clauses_per_cycle: int | None = None) -> Folding:
        """Check the user's choices and fill in the rest. Lanes that would save no cycle are left out."""
        most = 64 if lanes is None else whole("lanes", lanes, 1, MAX_LANES)
        words = -(-config.n_literals // most)
        parallel = (1 if config.coalesced else 4) if clauses_per_cycle is None else clauses_per_cycle
        if config.coalesced and parallel != 1:
            raise InputError(f"a coalesced learner evaluates one clause a cycle; got clauses_per_cycle={parallel}")
        if whole("clauses_per_cycle", parallel, 1, MAX_CLAUSES_PER_CYCLE) & (parallel - 1):
            raise InputError(f"clauses_per_cycle must be a power of two; got {parallel}")
        return cls(-(-config.n_literals // words), min(parallel, 1 << (config.n_clauses - 1).bit_length()))


@dataclass(frozen=True)
class Geometry:
    """Where things are in the memories.

    A clause is `words` words of `lanes` automata. Clause c is in column c % columns of group c // columns, and
    group g of pool p is row p * groups + g. Word w of a row has the address w * rows + row, which needs no multiplier.
    """

    config: Config
    folding: Folding
    #: The machine that the memories hold when the FPGA is configured. Without one, each reset makes them blank.
    preload: Machine | None = field(default=None, compare=False)
    #: Whether the margin can grow to any value as the core runs.
    growing_margin: bool = False

    @property
    def lanes(self) -> int:
        return self.folding.lanes

    @property
    def columns(self) -> int:
        return self.folding.clauses_per_cycle

    @property
    def column_bits(self) -> int:
        """The low bits of a clause's number that give its column."""
        return self.columns.bit_length() - 1

    @property
    def words(self) -> int:
        return -(-self.config.n_literals // self.lanes)

    @property
    def groups(self) -> int:
        return -(-self.config.n_clauses // self.columns)

    @property
    def rows(self) -> int:
        return self.config.n_pools * self.groups

    @property
    def stored_words(self) -> int:
        """The words of automata in all, with those of the spare columns."""
        return self.rows * self.columns * self.words

    @property
    def last_lanes(self) -> int:
        """Lanes in use in a clause's last word."""
        return self.config.n_literals - (self.words - 1) * self.lanes

    @property
    def last_columns(self) -> int:
        """Columns in use in a bank's last group."""
        return self.config.n_clauses - (self.groups - 1) * self.columns

    @property
    def bank_index_bits(self) -> int:
        return index_bits(self.config.n_banks)

    @property
    def pool_index_bits(self) -> int:
        return index_bits(self.config.n_pools)

    @property
    def group_index_bits(self) -> int:
        return index_bits(self.groups)

    @property
    def column_index_bits(self) -> int:
        """Width of a signal that names a column. Unlike `column_bits`, it is never zero."""
        return index_bits(self.columns)

    @property
    def row_index_bits(self) -> int:
        return index_bits(self.rows)

    @property
    def address_bits(self) -> int:
        """Width of the address of a word within one column."""
        return index_bits(self.rows * self.words)

    @property
    def automata_per_shift(self) -> int:
        """Automata that the state port moves in a cycle. They must not straddle a bus word or a RAM word."""
        return math.gcd(self.lanes, self.config.n_literals, WORD // slot_bits(self.config.state_bits))

    @functools.cached_property
    def polarity_pattern(self) -> tuple[int, ...]:
        """The shortest run of polarities that repeats through a bank. Its length is a power of two."""
        polarity, period = self.config.polarity.tolist(), 1
        while polarity[period:] != polarity[:-period]:
            period *= 2
        return tuple((polarity * 2)[:period])

    @property
    def has_literal_budget(self) -> bool:
        """Whether a clause can include more literals than its budget allows."""
        return self.config.max_literals is not None and self.config.max_literals < self.config.n_literals

    @property
    def output_bits(self) -> int:
        return self.config.max_output.bit_length()

    @property
    def keeps_magnitudes(self) -> bool:
        """Whether a weight is stored with each clause. A coalesced machine keeps its weights apart."""
        return self.config.weighted and not self.config.coalesced

    @property
    def weight_bits(self) -> int:
        return self.config.max_weight.bit_length()

    @property
    def sum_bits(self) -> int:
        """Width of the largest signed sum."""
        return self.config.largest_sum.bit_length() + 1

    @property
    def margin_bits(self) -> int:
        """Width of the T register: room for four times the model's T, and for 255."""
        if not self.config.head.adds_votes:  # It holds the alarm level, which may be just above any score.
            return max(2, (self.config.largest_sum + 1).bit_length())
        return 15 if self.growing_margin else min(15, max(8, self.config.T.bit_length() + 2))

    @property
    def target_bits(self) -> int:
        return index_bits(self.config.head.n_targets)

    @property
    def error_bits(self) -> int:
        """Width of the signed voting error, T plus or minus the vote."""
        return max(self.sum_bits, self.margin_bits + 1, self.target_bits) + 1
