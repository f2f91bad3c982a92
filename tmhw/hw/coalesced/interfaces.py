"""What passes between the blocks of a coalesced machine's datapath, beside what every datapath has."""

from __future__ import annotations

from amaranth import Shape, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.coalesced.tiling import Tiling
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.lib.logic import pulses
from tmhw.model.lfsr import WORD_BITS

LESSONS = 2  #: In a step. The labelled class's comes first.


def weight_shape(g: Geometry) -> Shape:
    return signed(g.weight_bits + 1)


def tile_matches(tiling: Tiling) -> stream.Signature:
    """At which places of a tile a clause holds. A step gives every clause for the first tile, then for the next."""
    return pulses(data.StructLayout({"places": tiling.places, "first": 1}))


def candidates(g: Geometry) -> stream.Signature:
    """Clauses that at least one lesson has chosen."""
    return stream.Signature(data.StructLayout({"clause": g.row_index_bits, "lessons": LESSONS, "draw": WORD_BITS}))


def place_requests(g: Geometry) -> stream.Signature:
    """A clause that fired, and the draw for its place. The transfer takes place once that place's bits are ready."""
    return stream.Signature(data.StructLayout({"clause": g.row_index_bits, "draw": WORD_BITS}))


class RowReads(wiring.Signature):
    """Reading the sample a row at a time, as the reader sees it.

    Members
    -------
    read, row : Out
        Asks for a row.
    bits : In
        That row, a cycle later.
    """

    def __init__(self, tiling: Tiling) -> None:
        super().__init__({"read": Out(1), "row": Out(tiling.row_index_bits), "bits": In(tiling.window.row_bits)})


class WeightAccess(wiring.Signature):
    """Access to the weights of one clause, as their user sees it.

    Members
    -------
    fetch, clause : Out
        Takes up a clause's weights. They are held from two cycles later.
    bank : Out
        Names one of the weights that are held.
    weight : In
        That weight, a cycle later.
    replace, new_weight : Out
        Changes that weight.
    """

    def __init__(self, g: Geometry) -> None:
        super().__init__(
            {
                "fetch": Out(1),
                "clause": Out(g.row_index_bits),
                "bank": Out(g.bank_index_bits),
                "weight": In(weight_shape(g)),
                "replace": Out(1),
                "new_weight": Out(weight_shape(g)),
            }
        )
