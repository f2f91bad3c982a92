"""Where a compact learner keeps things, and how many cycles it takes over them."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from amaranth import Shape, signed, unsigned

from tmhw.hw.bus.protocol import WORD
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.lib.logic import index_bits
from tmhw.hw.lib.ram import Memory
from tmhw.hw.lib.spram import Spram
from tmhw.model.config import Config
from tmhw.model.watch import MAX_RANK
from tmhw.model.window import Window

LANES = (1, 2, 4, 8)
_SPRAMS = 4


def spram_slot(state_bits: int) -> int:
    """The bits that an automaton takes in an SPRAM, whose writes go by nibbles."""
    return max(Spram.NIBBLE, 1 << (state_bits - 1).bit_length())


def spram_lanes(state_bits: int) -> int:
    """The automata in a word of all the SPRAMs side by side."""
    return min(LANES[-1], _SPRAMS * Spram.WIDTH // spram_slot(state_bits))


@dataclass(frozen=True)
class Layout:
    """A clause is `words` words of `lanes` automata: those of its bits, and from a new word their negations'.

    The sample lies in a RAM with a word for each bit under the window in a row of places. The word has that bit's
    value at every place of the row. A machine without a window counts as having one place.
    """

    geometry: Geometry
    in_spram: bool = False

    @property
    def config(self) -> Config:
        return self.geometry.config

    @property
    def lanes(self) -> int:
        return self.geometry.lanes

    @functools.cached_property
    def window(self) -> Window:
        return self.config.window or Window(1, 1, self.config.n_features, 1, 1, positions=False)

    # The automata

    @property
    def half_words(self) -> int:
        return -(-self.config.clause_bits // self.lanes)

    @property
    def words(self) -> int:
        return 2 * self.half_words

    @property
    def stored_clauses(self) -> int:
        return self.config.n_pools * self.config.n_clauses

    @property
    def depth(self) -> int:
        return self.stored_clauses * self.words

    @property
    def sprams(self) -> int:
        return -(-self.lanes * spram_slot(self.config.state_bits) // Spram.WIDTH) * self.in_spram

    @property
    def feature_bits(self) -> int:
        """The width of the number of one of a clause's bits. It has at least one bit above those of the lane."""
        return index_bits(max(2, self.half_words) * self.lanes)

    def lane_contents(self, lane: int) -> list[int] | None:
        if self.geometry.preload is None:
            return None
        halves = self.geometry.preload.states().reshape(self.stored_clauses, 2, -1)
        padded = np.pad(halves, [(0, 0), (0, 0), (0, -self.config.clause_bits % self.lanes)])
        return padded.ravel()[lane :: self.lanes].tolist()

    # The weights and the streams

    @property
    def weight_shape(self) -> Shape:
        """A coalesced machine's weights have a sign. Any other's are magnitudes."""
        bits = self.geometry.weight_bits
        return signed(bits + 1) if self.config.coalesced else unsigned(bits)

    @property
    def n_streams(self) -> int:
        """A pool's own. The shared one counts as the next."""
        return len(self.config.bank_polynomials)

    @property
    def stream_bits(self) -> int:
        return index_bits(self.n_streams + 1)

    # The sample

    @property
    def row_words(self) -> int:
        """The words that one row of the sample makes."""
        return self.window.width * self.window.depth

    @property
    def plane_words(self) -> int:
        """Rows that are `dilation` apart follow each other in the RAM, as a window's taps do. They form a plane."""
        return -(-self.window.rows // self.window.dilation) * self.row_words

    @property
    def sample_depth(self) -> int:
        return min(self.window.dilation, self.window.rows) * self.plane_words

    @property
    def memories(self) -> list[Memory]:
        """Every RAM but the queue of requests and the SPRAMs. A test holds this list to the circuit."""
        g, config = self.geometry, self.config
        rams = [
            *[(config.state_bits, self.depth)] * (0 if self.in_spram else self.lanes),
            *[(self.weight_shape.width, config.n_banks * config.n_clauses)] * config.weighted,
            (1, self.stored_clauses),
            *[(1, config.n_pools * WORD << self.stream_bits)] * (1 + self.in_spram),
            (g.output_bits + 1, config.n_clauses) if config.head.adds_votes else (g.margin_bits, MAX_RANK + 1),
            (self.window.place_columns, self.sample_depth),
            (self.feature_bits + 1, config.n_literals),
            *[(config.draw_bits, WORD)] * self.has_delay_line,
        ]
        return [Memory(width, max(2, depth), True) for width, depth in rams]

    @property
    def tapped_draw_bits(self) -> int:
        """The first bits of the streams of the 1/s draws that any of their recurrences reads."""
        return 1 + max(polynomial.taps[-1] for polynomial in self.config.bank_polynomials[:-1])

    @property
    def has_delay_line(self) -> bool:
        """Whether the other bits of those streams are enough to be worth a RAM."""
        return self.config.lfsr_degree - self.tapped_draw_bits >= 4
