"""What is known of a core before synthesis: its memory, its cycles, and whether the memory fits the part."""

from __future__ import annotations

import dataclasses
from typing import Any

from tmhw.flow.cores.base import Core
from tmhw.flow.synth.parts import PARTS, Part, blocks_for
from tmhw.hw.datapath.geometry import Folding, Geometry
from tmhw.hw.frozen.core import Frozen
from tmhw.hw.learning import timing
from tmhw.hw.learning.design import BusDesign
from tmhw.hw.verilog.emit import rams_of

Memory = tuple[int, int, bool]


def estimate(core: Core) -> dict[str, Any]:
    """Bits and cycles are exact. `brams` is an estimate of the synthesizer's packing."""
    d, part = core.design, PARTS[core.options.part]
    figures: dict[str, Any] = {"core": core.kind, "name": core.name, "part": core.options.part}
    if core.kind == "frozen":
        queue = Frozen.queue(d)
        memories = [(queue.width, queue.depth, False)]
        figures |= {"clauses": len(d.terms), "literals": sum(map(len, d.terms)), "pipeline": d.pipeline}
        figures |= {"latency_cycles": Frozen.latency(d), "cycles_per_prediction": d.beats}
    else:
        memories = [(ram.width, ram.depth, ram.block) for ram in rams_of(core.component())]
        figures |= dataclasses.asdict(d.geometry.folding) | {"latency_cycles": timing.result_latency(d)}
        if core.kind == "learner":
            figures["cycles_per_prediction"] = timing.prediction_interval(d)
        figures |= {"most_cycles_per_training_step": timing.longest_step(d), "cycles_after_reset": timing.clearing(d)}
    brams = blocks_for(memories, part.family)
    figures |= {"memory_bits": sum(width * depth for width, depth, _ in memories), "brams": brams}
    figures |= {"part_brams": part.brams, "memory_fits": brams <= part.brams}
    if brams > part.brams:
        figures["advice"] = _advice(core, part, brams)
    return figures


def _large_memories(design: BusDesign, folding: Folding) -> list[Memory]:
    g = Geometry(design.geometry.config, folding)
    depth = g.rows * g.words
    columns = [(g.lanes, depth, True), (1 + g.weight_bits * g.config.weighted, g.rows, False)] * g.columns
    return [(g.lanes * g.config.state_bits, depth * g.columns, True), *columns]


def _advice(core: Core, part: Part, brams: float) -> str:
    larger = [name for name, other in PARTS.items() if other.family == part.family and other.brams >= brams]
    other_part = f", or --part {larger[0]}" if larger else ""
    if core.kind == "frozen":
        return f"use a shorter --pipeline{other_part}"
    design = core.design
    now = design.geometry.folding
    fixed = brams - blocks_for(_large_memories(design, now), part.family)
    foldings = {
        Folding.choose(design.geometry.config, lanes, columns)
        for lanes in range(1, min(now.lanes, 256) + 1)
        for columns in (1, 2, 4)
    }
    needs = {folding: fixed + blocks_for(_large_memories(design, folding), part.family) for folding in foldings}
    fitting = [folding for folding, need in needs.items() if need <= part.brams]
    if fitting:
        best = max(fitting, key=lambda folding: (folding.lanes * (1 + folding.clauses_per_cycle), folding.lanes))
        return f"use --lanes {best.lanes} --clauses-per-cycle {best.clauses_per_cycle}{other_part}"
    factor, way_out = min(needs.values()) / part.brams, " or less --history" if design.replay else ", or --core frozen"
    return (
        f"no folding fits; the model needs to be {factor:.1f} times smaller. "
        f"Use fewer --clauses, --bits or --state-bits in training{way_out}{other_part}"
    )
