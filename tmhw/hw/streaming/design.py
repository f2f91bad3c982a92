"""A streaming core before it is a circuit: the clauses that are left, and the turn in which each is weighed."""

from __future__ import annotations

from typing import NamedTuple

from tmhw.data.raw import RawInput
from tmhw.errors import InputError
from tmhw.hw.frozen.design import FixedModel, beat_width
from tmhw.hw.lib.logic import index_bits
from tmhw.model.conjunctions import Simplifier, view_encoding
from tmhw.model.voter import Voter

MAX_PIXEL_BITS = 4096
MAX_VIEW_BITS = 60_000
MAX_WEIGHTS = 200_000
#: The most bits that the lanes of one bank may add in a cycle.
MAX_ADDEND_BITS = 60_000


class Turn(NamedTuple):
    """What one lane adds to a sum in one cycle: `weight`, if `term` held at any place."""

    term: int
    weight: int


class StreamingDesign(FixedModel):
    """A frame is `beats` pixels. Its terms are weighed while the next frame arrives, so that may take no longer.

    Each bank therefore has `lanes` lanes, which take `turns` cycles. `schedule[bank][lane]` lists a lane's turns, and
    may end early. Banks that share a pool take the same term in the same turn, so they share the logic that picks it.
    """

    def __init__(
        self,
        voter: Voter,
        raw: RawInput | None = None,
        stream_bits: int | None = None,
        output_width: int | None = None,
        hop: int | None = None,
    ) -> None:
        super().__init__(voter, raw, output_width)
        if voter.window is None:
            raise InputError("a streaming core needs a model with a window")
        self.window = window = voter.window
        self.channels = len(raw.encoding.channels) if raw else window.depth
        self.pixel_bits = self.channels * (raw.bits if raw else 1)
        if self.pixel_bits > MAX_PIXEL_BITS or window.clause_bits > MAX_VIEW_BITS:
            raise InputError(
                f"a streaming core takes at most {MAX_PIXEL_BITS:,} bits a pixel and {MAX_VIEW_BITS:,} under its "
                f"window; this model has {self.pixel_bits:,} and {window.clause_bits:,}"
            )
        self.stream_bits, self.beats = (
            beat_width("stream_bits", stream_bits, self.pixel_bits),
            window.rows * window.columns,
        )
        #: The pixels from the start of one frame to that of the next, in a signal that goes on.
        self.hop = self.beats if hop is None else hop
        #: This is more than 1 only if the stream is narrower than a pixel.
        self.beats_per_pixel = -(-self.pixel_bits // self.stream_bits)

        self.merge_clauses(Simplifier(window.clause_bits, view_encoding(window, raw.encoding if raw else None)))
        self.size_sums(self.extreme_sums())
        shared = range(len(self.terms)) if voter.n_pools == 1 else None
        queues = [[Turn(term, bank.get(term, 0)) for term in shared or bank] for bank in self.weights]
        if (count := sum(map(len, queues))) > MAX_WEIGHTS:
            raise InputError(
                f"the model has {count:,} weights; a streaming core takes {MAX_WEIGHTS:,}. Try tmhw shrink"
            )
        longest = max(1, *map(len, queues))
        self.lanes = -(-longest // self.beats)
        if self.lanes * self.sum_bits > MAX_ADDEND_BITS:
            raise InputError(f"a class sum has more than {MAX_ADDEND_BITS:,} bits to add in a cycle. Try tmhw shrink")
        self.turns = turns = -(-longest // self.lanes)
        self.schedule = [[queue[i * turns : (i + 1) * turns] for i in range(self.lanes)] for queue in queues]

    @property
    def pixel_bits_read(self) -> set[int]:
        """The bits of a pixel that some term reads, under any tap."""
        first_tap = self.window.position_bits
        return {(bit - first_tap) % self.window.depth for bit in self.bits_read if bit >= first_tap}

    @property
    def turn_bits(self) -> int:
        return index_bits(self.turns)

    @property
    def weight_bits(self) -> int:
        """The width of a weight, with its sign."""
        return max((max(w, ~w) for bank in self.weights for w in bank.values()), default=0).bit_length() + 1
