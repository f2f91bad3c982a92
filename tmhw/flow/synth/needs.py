"""An estimate of what a core that learns takes of a part. No circuit is built, so a search can ask often."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tmhw.flow.synth.memories import Memory, mapping_of
from tmhw.flow.synth.parts import Part
from tmhw.hw.bus.protocol import WORD
from tmhw.hw.coalesced.tiling import Tiling
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.learning.design import LearningDesign
from tmhw.hw.lib.logic import index_bits
from tmhw.hw.lib.ram import slice_widths

#: The share of a part's logic that a core may be expected to take. A fuller part may not route.
_USABLE_LOGIC = 0.9


class Needs(NamedTuple):
    """An estimate of what a core takes. The logic is rough, and errs on the high side."""

    brams: float
    luts: float
    flip_flops: float

    def logic_fits(self, part: Part) -> bool:
        # An iCE40 cell is a LUT and a flip-flop, and a flip-flop that no LUT feeds takes a cell of its own.
        cells = self.luts + self.flip_flops / 3 if part.family == "ice40" else self.luts
        return cells <= _USABLE_LOGIC * part.luts and self.flip_flops <= _USABLE_LOGIC * part.flip_flops


def shared_memories(design: LearningDesign) -> list[Memory]:
    """The memories that any kind of core has for this machine. A test holds this list to the circuit."""
    g, config = design.geometry, design.geometry.config
    about_a_clause = 1 + g.weight_bits * g.keeps_magnitudes
    automata = slice_widths(g.lanes * config.state_bits, g.stored_words)
    memories = [
        Memory(WORD, 1 << index_bits(design.queue_words + 3), False),  # the receiver's queue
        Memory(WORD + 1, 1 << index_bits(2 * config.n_banks + 4), False),  # the queue of replies
        *_pool_memories(g, design.tiling),
        *[Memory(about_a_clause, g.rows, False)] * g.columns,  # the vote's copy of the banks' weights
        Memory(2 * g.columns, g.rows if config.coalesced else 2 * max(2, g.groups), False),  # the clauses' activity
        *[Memory(width, g.stored_words, True) for width in automata],
        Memory(about_a_clause, g.rows * g.columns, False),  # the banks' weights
    ]
    if config.coalesced:
        memories.append(Memory(config.n_banks * (g.weight_bits + 1), g.rows, False))
    if config.n_pools > 1:
        memories.append(Memory(config.lfsr_degree, len(config.bank_polynomials) << g.pool_index_bits, False))
    if g.has_literal_budget:
        memories.append(Memory(1, g.rows * g.columns, False))
    return [memory._replace(depth=max(2, memory.depth)) for memory in memories]


def _pool_memories(g: Geometry, tiling: Tiling | None) -> list[Memory]:
    if tiling is None:
        return [Memory(g.lanes, g.rows * g.words, True)] * g.columns  # the include bits
    return [
        Memory(g.config.n_literals + 1, g.rows, True),  # the include bits
        Memory(tiling.window.row_bits, 2 * max(2, tiling.window.rows), False),  # two samples
        Memory(tiling.places, tiling.tiles * g.rows, False),  # where each clause held
        *[Memory(1, g.rows, False)] * (tiling.tiles > 1),  # whether it held in an earlier tile
    ]


def needs_of(design: LearningDesign, part: Part, own_memories: Sequence[Memory] = ()) -> Needs:
    """`own_memories` are those that this kind of core has beside the shared ones.

    The factors for the logic are in an ECP5's four-input LUTs. They were set to stay above what Yosys gives.
    """
    g, config = design.geometry, design.geometry.config
    memories = mapping_of([*shared_memories(design), *own_memories], part.family)
    fuzzy, multiplier = config.tolerance is not None, 0 if part.dsps else 45 * g.margin_bits
    gathered_bits = config.window.row_bits if config.window else config.n_features
    lane = 3.5 * config.draw_bits + 4 * config.state_bits + 3 * g.has_literal_budget + g.columns * (3 if fuzzy else 1)
    column = 60 + 6 * (g.weight_bits + g.output_bits) + multiplier * config.choices_per_clause
    column += 3 * g.weight_bits * g.output_bits * fuzzy
    literal_selectors = 1.4 * config.n_literals * (g.words > 1)
    input_stage = 0.5 * design.raw.bits * gathered_bits if design.raw else 0
    fixed = 1000 + 65 * len(config.bank_polynomials) + 12 * g.sum_bits
    luts = fixed + g.lanes * lane + g.columns * column + literal_selectors + input_stage + memories.luts
    flip_flops = 1200 + 2 * gathered_bits + g.lanes * (12 + config.state_bits + 2 * g.columns) + 90 * g.columns
    if config.coalesced:
        luts += 200 + config.n_banks * (4 * g.sum_bits + 3 * g.weight_bits)
        flip_flops += 200 + config.n_banks * (2 * g.sum_bits + g.weight_bits)
    if tiling := design.tiling:
        window = tiling.window
        under_tile = tiling.lines * (tiling.columns + window.column_span - 1) * window.depth
        luts += 300 + 1.3 * tiling.places * window.clause_bits + under_tile * (tiling.tiles_per_band - 1)
        flip_flops += 300 + tiling.lines * window.row_bits + under_tile + tiling.places * (window.height + 2)
        flip_flops += 5 * window.clause_bits
    if part.family == "ice40":
        luts *= 0.87  # Its adders take one LUT a bit, and its carry cells none.
    return Needs(memories.blocks, luts, flip_flops + memories.flip_flops)
