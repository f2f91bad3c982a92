"""The estimate of block RAM that `tmhw verilog` prints, beside what Yosys takes, over seeded designs."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from statistics import mean

import numpy as np

import tmhw
from tmhw.bandit import TsetlinBandit
from tmhw.flow.cores.base import Core
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.synth import synth
from tmhw.flow.yosys import Toolchain

PARTS = ["ice40-up5k", "ecp5-25f", "xc7a35t"]


def seeded_core(seed: int, part: str) -> Core:
    """In turn: two strict learners, a fuzzy one, a coalesced one, one with a window, and a bandit."""
    rng = np.random.RandomState(seed)

    def between(low: int, high: int) -> int:
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    classes, clauses, state_bits = between(2, 10), 2 * between(3, 100), between(3, 9)
    shape = (between(6, 14), between(6, 14)) if seed % 6 == 4 else (between(8, 200),)
    options = CoreOptions(part=part, lanes=between(4, 40), clauses_per_cycle=1 if seed % 6 in (3, 4) else 1 << seed % 3)
    if seed % 6 == 5:
        bandit = TsetlinBandit(
            classes, n_clauses=clauses, state_bits=state_bits, history=between(16, 512), n_features=shape[0]
        )
        return core_for(bandit, options)
    kind = [{}, {"weighted": True}, {"tolerance": 5}, {"coalesced": True}, {"coalesced": True, "window": (3, 3)}]
    model = tmhw.TsetlinClassifier(clauses, state_bits=state_bits, epochs=1).set_params(**kind[seed % 6])
    return core_for(model.fit(rng.randint(2, size=(classes, *shape)), np.arange(classes)), options)


def blocks_taken(core: Core, whole_flow: bool) -> float:
    """Unless `whole_flow` is set, Yosys stops once it has chosen the RAM cells, since no later step adds any."""
    with tempfile.TemporaryDirectory() as folder:
        chain = Toolchain(Path(folder))
        (chain.folder / "core.v").write_text(core.verilog())
        command = synth.synth_command(core.part, core.name) + ("" if whole_flow else " -run :map_ffram")
        chain.yosys("read_verilog core.v", command, "tee -q -o stat.json stat -json")
        return synth.resources_in(chain.folder / "stat.json", core.part)["brams"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", type=int, default=30, help="for each family (default: 30)")
    parser.add_argument("--seed", type=int, default=100, help="of the first design (default: 100)")
    parser.add_argument("--whole-flow", action="store_true", help="synthesize the logic too, which is much slower")
    args = parser.parse_args()
    too_low = 0
    for part in PARTS:
        pairs = []
        for seed in range(args.seed, args.seed + args.designs):
            core = seeded_core(seed, part)
            pairs.append((core.brams, blocks_taken(core, args.whole_flow)))
            print(f"{part}, seed {seed}: estimated {pairs[-1][0]:g}, synthesized {pairs[-1][1]:g}", flush=True)
        below = sum(estimate < taken for estimate, taken in pairs)
        excess = mean(estimate / taken - 1 for estimate, taken in pairs)
        print(f"{part}: {below} estimates are too low, and the mean is {excess:.1%} too high", flush=True)
        too_low += below
    raise SystemExit(bool(too_low))


if __name__ == "__main__":
    main()
