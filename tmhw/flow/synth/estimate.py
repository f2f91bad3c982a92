"""How a learning core's need for block RAM changes with its folding, estimated without building each circuit."""

from __future__ import annotations

from tmhw.flow.synth.parts import Memory, Part, blocks_for
from tmhw.hw.datapath.geometry import Folding, Geometry


def _folded_memories(geometry: Geometry) -> list[Memory]:
    """The memories whose shapes follow the folding: the automata, and each column's include bits and weights."""
    depth = geometry.rows * geometry.words
    includes = Memory(geometry.lanes, depth, True)
    weights = Memory(1 + geometry.weight_bits * geometry.config.weighted, geometry.rows, False)
    automata = Memory(geometry.lanes * geometry.config.state_bits, depth * geometry.columns, True)
    return [automata, *[includes, weights] * geometry.columns]


def best_folding(geometry: Geometry, brams: float, part: Part) -> tuple[Folding, float]:
    """The fastest folding that fits the part, or else the one that needs least, and the block RAM that it needs.

    `brams` is what the core needs at the folding of `geometry`.
    """
    unfolded = brams - blocks_for(_folded_memories(geometry), part.family)
    foldings = {
        Folding.choose(geometry.config, lanes, columns)
        for lanes in range(1, min(geometry.lanes, 256) + 1)
        for columns in (1, 2, 4)
    }
    needs = {
        folding: unfolded + blocks_for(_folded_memories(Geometry(geometry.config, folding)), part.family)
        for folding in foldings
    }
    fitting = [folding for folding, need in needs.items() if need <= part.brams]
    if fitting:
        best = max(fitting, key=lambda folding: (folding.lanes * (1 + folding.clauses_per_cycle), folding.lanes))
    else:
        best = min(needs, key=needs.__getitem__)
    return best, needs[best]
