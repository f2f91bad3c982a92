"""An estimate of what a core that learns takes of a part. No circuit is built, so a search can ask often."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tmhw.flow.synth.memories import mapping_of
from tmhw.flow.synth.parts import Part
from tmhw.hw.compact.design import CompactDesign
from tmhw.hw.learning.design import LearningDesign
from tmhw.hw.lib.ram import Memory

#: The share of a part's logic that a core may be expected to take. A fuller part may not route.
USABLE_LOGIC = 0.9
_COMPACT_FLIP_FLOPS = 550


class Needs(NamedTuple):
    """An estimate of what a core takes. The logic is rough, and errs on the high side."""

    brams: float
    luts: float
    flip_flops: float

    def logic_share(self, part: Part) -> float:
        # An iCE40 cell is a LUT and a flip-flop, and a flip-flop that no LUT feeds takes a cell of its own.
        cells = self.luts + self.flip_flops / 2 if part.family == "ice40" else self.luts
        return max(cells / part.luts, self.flip_flops / part.flip_flops)

    def logic_fits(self, part: Part) -> bool:
        return self.logic_share(part) <= USABLE_LOGIC


def needs_of(design: LearningDesign, part: Part, own_memories: Sequence[Memory] = ()) -> Needs:
    """`own_memories` are those that this kind of core has beside the shared ones.

    The factors for the logic are in an ECP5's four-input LUTs. They were set to stay above what Yosys gives.
    """
    g, config = design.geometry, design.geometry.config
    memories = mapping_of([*design.shared_memories, *own_memories], part)
    if isinstance(design, CompactDesign):
        return Needs(memories.blocks, _compact_luts(design) + memories.luts, _COMPACT_FLIP_FLOPS + memories.flip_flops)
    fuzzy, multiplier = config.tolerance is not None, 0 if part.dsps else 45 * g.margin_bits
    gathered_bits = config.window.row_bits if config.window else config.n_features
    lane = 3.5 * config.draw_bits + 4 * config.state_bits + 3 * g.has_literal_budget + g.columns * (3 if fuzzy else 1)
    column = 60 + 6 * (g.weight_bits + g.output_bits) + multiplier * config.choices_per_clause
    column += 3 * g.weight_bits * g.output_bits * fuzzy
    literal_selectors = 1.4 * config.n_literals * (g.words > 1)
    input_stage = 0.5 * design.raw.bits * gathered_bits if design.raw else 0
    fixed = 1350 + 65 * len(config.bank_polynomials) + 12 * g.sum_bits
    fixed += 31 * config.draw_bits * (g.words > 1) + _seed_luts(design)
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
        luts *= 0.92  # Its adders take one LUT a bit, and its carry cells none.
    return Needs(memories.blocks, luts, flip_flops + memories.flip_flops)


def _compact_luts(design: CompactDesign) -> float:
    g, config, window = design.geometry, design.geometry.config, design.layout.window
    luts: float = (
        890 + 12 * (g.sum_bits + g.lanes + config.state_bits) + 150 * (config.n_banks > 1) + 150 * config.coalesced
    )
    if config.window:
        luts += 150 + window.place_columns * (8 + window.depth)
    if design.raw:
        luts += 3 * design.raw.bits + window.row_bits * (design.raw.bits + 4) / 6 * (not design.threshold_memories)
    luts += 300 * (not config.head.adds_votes)
    return luts + _seed_luts(design) * (g.preload is None and not design.in_spram)


def _seed_luts(design: LearningDesign) -> int:
    """A table of a constant state for each stream."""
    config = design.geometry.config
    return 6 * config.n_pools * len(config.bank_polynomials)
