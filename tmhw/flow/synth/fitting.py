"""Whether a core that learns will fit a part, and at which folding. No circuit is built, so a search can ask often."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tmhw.flow.synth.memories import Memory, mapping_of
from tmhw.flow.synth.parts import Part
from tmhw.hw.bus.protocol import WORD
from tmhw.hw.datapath.geometry import Folding, Geometry
from tmhw.hw.learning.design import LearnerDesign, LearningDesign
from tmhw.hw.lib.logic import index_bits
from tmhw.hw.lib.ram import slice_widths
from tmhw.model.config import Config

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
    """The memories that every core that learns has. A test holds this list to the circuit."""
    g, config = design.geometry, design.geometry.config
    about_a_clause = 1 + g.weight_bits * config.weighted
    automata = slice_widths(g.lanes * config.state_bits, g.stored_words)
    memories = [
        Memory(WORD, 1 << index_bits(design.queue_words + 3), False),  # the receiver's queue
        Memory(WORD + 1, 1 << index_bits(2 * config.n_banks + 4), False),  # the queue of replies
        *[Memory(g.lanes, g.rows * g.words, True)] * g.columns,  # the pool's include bits
        *[Memory(about_a_clause, g.rows, False)] * g.columns,  # the vote's weights
        Memory(2 * g.columns, 2 * max(2, g.groups), False),  # the clauses' activity
        *[Memory(width, g.stored_words, True) for width in automata],
        Memory(about_a_clause, g.rows * g.columns, False),  # the banks' weights
    ]
    if config.n_banks > 1:
        memories.append(Memory(config.lfsr_degree, len(config.bank_polynomials) << g.bank_index_bits, False))
    if g.has_literal_budget:
        memories.append(Memory(1, g.rows * g.columns, False))
    return [memory._replace(depth=max(2, memory.depth)) for memory in memories]


def needs_of(design: LearningDesign, part: Part, own_memories: Sequence[Memory] = ()) -> Needs:
    """`own_memories` are those that this kind of core has beside the shared ones.

    The factors for the logic are in an ECP5's four-input LUTs. They were set to stay above what Yosys gives.
    """
    g, config = design.geometry, design.geometry.config
    memories = mapping_of([*shared_memories(design), *own_memories], part.family)
    fuzzy = config.tolerance is not None
    lane = 3.5 * config.draw_bits + 4 * config.state_bits + 3 * g.has_literal_budget + g.columns * (3 if fuzzy else 1)
    column = 60 + 6 * (g.weight_bits + g.output_bits) + (0 if part.dsps else 45 * g.margin_bits)
    column += 3 * g.weight_bits * g.output_bits * fuzzy
    literal_selectors = 1.4 * config.n_literals * (g.words > 1)
    input_stage = 0.5 * design.raw.bits * config.n_features if design.raw else 0
    fixed = 1000 + 65 * len(config.bank_polynomials) + 12 * g.sum_bits
    luts = fixed + g.lanes * lane + g.columns * column + literal_selectors + input_stage + memories.luts
    if part.family == "ice40":
        luts *= 0.87  # Its adders take one LUT a bit, and its carry cells none.
    flip_flops = 1200 + 2 * config.n_features + g.lanes * (12 + config.state_bits + 2 * g.columns) + 90 * g.columns
    return Needs(memories.blocks, luts, flip_flops + memories.flip_flops)


def foldings_of(design: LearningDesign) -> Iterator[LearningDesign]:
    """The design at each folding up to the default one, the fastest first."""
    config = design.geometry.config
    usual = Folding.choose(config)
    foldings = {Folding.choose(config, lanes, columns) for lanes in range(1, usual.lanes + 1) for columns in (1, 2, 4)}

    def slowness(folding: Folding) -> tuple[int, int, int]:
        # Evaluating takes a cycle for each word of each group, and about one clause in eight gets feedback.
        g = Geometry(config, folding)
        return g.words * (8 * g.groups + config.n_clauses), folding.clauses_per_cycle, folding.lanes

    for folding in [usual, *sorted(foldings - {usual}, key=slowness)]:
        yield dataclasses.replace(design, geometry=Geometry(config, folding))


def fitting_folding(
    design: LearningDesign, part: Part, own_memories: Sequence[Memory] = (), ram_share: float = 1.0
) -> Folding | None:
    """The fastest folding at which the design fits the part, taking at most `ram_share` of its block RAM."""
    for folded in foldings_of(design):
        needs = needs_of(folded, part, own_memories)
        if needs.brams <= ram_share * part.brams and needs.logic_fits(part):
            return folded.geometry.folding
    return None


def fastest_folding(config: Config, part: Part, ram_share: float = 1.0) -> Folding | None:
    """`fitting_folding` for the learner core of a machine."""
    return fitting_folding(LearnerDesign(Geometry(config, Folding.choose(config))), part, ram_share=ram_share)
