"""Whether a core that learns will fit a part, and at which folding."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from tmhw.errors import InputError
from tmhw.flow.synth.needs import USABLE_LOGIC, needs_of
from tmhw.flow.synth.parts import Part
from tmhw.hw.coalesced.tiling import Tiling
from tmhw.hw.compact.design import CompactDesign
from tmhw.hw.compact.layout import LANES, spram_lanes
from tmhw.hw.datapath.geometry import Folding, Geometry
from tmhw.hw.learning.design import LearningDesign, learner_design
from tmhw.hw.lib.ram import Memory
from tmhw.hw.lib.spram import Spram
from tmhw.model.config import Config
from tmhw.model.machine import Machine


def foldings_of(design: LearningDesign) -> list[LearningDesign]:
    """The design at each folding up to the default one, the fastest first."""
    config = design.geometry.config
    usual = Folding.choose(config)
    columns = (1,) if config.coalesced else (1, 2, 4)
    foldings = {Folding.choose(config, lanes, count) for lanes in range(1, usual.lanes + 1) for count in columns}
    tilings: set[Tiling | None] = {None}
    if config.window:
        most = Tiling.choose(config.window).places
        tilings = {Tiling.choose(config.window, places) for places in range(1, most + 1)}

    def slowness(folded: LearningDesign) -> tuple[bool, int, int, int]:
        # About one clause in eight gets feedback.
        g, tiling = folded.geometry, folded.tiling
        evaluating = g.groups * (tiling.tiles if tiling else g.words)
        return g.folding != usual and not tiling, 8 * evaluating + config.n_clauses * g.words, g.columns, g.lanes

    folded = (
        dataclasses.replace(design, geometry=dataclasses.replace(design.geometry, folding=f), tiling=t)
        for f in foldings
        for t in tilings
    )
    return sorted(folded, key=slowness)


def fitting_design(
    design: LearningDesign,
    part: Part,
    own_memories: Sequence[Memory] = (),
    ram_share: float = 1.0,
    logic_share: float = USABLE_LOGIC,
) -> LearningDesign | None:
    """The design at the fastest folding that fits the part, taking at most these shares of it."""
    for folded in foldings_of(design):
        needs = needs_of(folded, part, own_memories)
        if needs.brams <= ram_share * part.brams and needs.logic_share(part) <= logic_share:
            return folded
    return None


def fastest_folding(config: Config, part: Part, ram_share: float = 1.0) -> Folding | None:
    """The folding of `fitting_design` for the learner core of a machine."""
    design = fitting_design(learner_design(Geometry(config, Folding.choose(config))), part, ram_share=ram_share)
    return design.geometry.folding if design else None


def compact_design(
    config: Config, part: Part, lanes: int | None = None, preload: bool | None = None, machine: Machine | None = None
) -> CompactDesign:
    """A compact learner with its automata in block RAM, where they can be preloaded, or else in the part's SPRAM."""
    if lanes not in (None, *LANES):
        raise InputError(f"the --lanes of a compact core must be one of {', '.join(map(str, LANES))}; got {lanes}")
    in_blocks = CompactDesign(Geometry(config, Folding(lanes or 1, 1), None if preload is False else machine))
    if preload or not part.sprams or needs_of(in_blocks, part).brams <= part.brams:
        return in_blocks
    most = spram_lanes(config.state_bits)
    return CompactDesign(Geometry(config, Folding(min(lanes or most, most), 1)), in_spram=True)


def has_room_for_automata(design: CompactDesign) -> bool:
    return not design.in_spram or design.layout.depth <= Spram.DEPTH


def compact_fits(config: Config, part: Part, ram_share: float = 1.0) -> bool:
    design = compact_design(config, part)
    needs = needs_of(design, part)
    in_spram_share = design.layout.depth / Spram.DEPTH * design.in_spram
    return needs.brams <= ram_share * part.brams and in_spram_share <= ram_share and needs.logic_fits(part)
