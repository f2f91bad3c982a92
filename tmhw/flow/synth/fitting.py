"""Whether a core that learns will fit a part, and at which folding."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from tmhw.flow.synth.needs import USABLE_LOGIC, needs_of
from tmhw.flow.synth.parts import Part
from tmhw.hw.coalesced.tiling import Tiling
from tmhw.hw.datapath.geometry import Folding, Geometry
from tmhw.hw.learning.design import LearningDesign, learner_design
from tmhw.hw.lib.ram import Memory
from tmhw.model.config import Config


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
