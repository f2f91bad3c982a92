"""Co-simulation: a core's Verilog against the engine, bit for bit."""

from __future__ import annotations

import dataclasses
import shutil
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from tmhw._util.checks import whole
from tmhw._util.files import replacing
from tmhw.flow.cores.base import Core
from tmhw.flow.cosim import actions, stimulus
from tmhw.flow.cosim.actions import Action, Command, Send
from tmhw.flow.cosim.link import CoreFault, Link
from tmhw.flow.cosim.scripts import Trial, script
from tmhw.flow.cosim.simulator import Build

USUAL_SAMPLES = 200
MAX_SAMPLES = 1_000_000
#: Words of state that one search run may read back.
_SEARCH_WORDS = 40_000


class Mismatch(NamedTuple):
    step: int
    what: str


def trial_for(
    core: Core, samples: int | None, seed: int, inputs: NDArray[Any] | None = None, labels: NDArray[Any] | None = None
) -> Trial:
    """The given rows, shuffled, or generated ones. Labels that are not given are drawn at random."""
    rng = np.random.RandomState(whole("seed", seed, 0, 1 << 31))
    count = whole(
        "samples", (USUAL_SAMPLES if inputs is None else len(inputs)) if samples is None else samples, 1, MAX_SAMPLES
    )
    if inputs is None:
        inputs = stimulus.generate(core, count, rng)
    rows = np.resize(rng.permutation(len(inputs)), count)
    return Trial(inputs[rows], rng.randint(len(core.labels), size=count) if labels is None else labels[rows], seed)


def verify(
    core: Core,
    sources: Sequence[Path],
    trial: Trial,
    simulator: str | None = None,
    timeout: float = 300,
    waves: Path | None = None,
    cocotb: bool = True,
) -> dict[str, Any]:
    """Stops at the first mismatch, and then searches for the first step after which the state differs.

    With `waves`, the last run leaves a waveform under that name, with the simulator's suffix.
    """
    with closing(Build(core, sources, simulator, timeout, cocotb, waves is not None)) as build:
        mismatch, times = _run(build, list(script(core, trial)), waves is not None)
        if mismatch and mismatch.step and core.has_registers:
            mismatch = _search(build, core, trial, mismatch, waves is not None)
        report = {"core": core.kind, "simulator": build.simulator, "samples": len(trial.inputs)}
        report["mismatches"] = int(mismatch is not None)
        if mismatch:
            report["first_mismatch"] = f"step {mismatch.step}: {mismatch.what}"
        elif len(times) == 2:
            (first, start), (last, end) = times
            name = {"learner": "training_sample", "frozen": "prediction", "bandit": "round"}[core.kind]
            report[f"cycles_per_{name}"] = round(
                (end - start) / (last - first) * (2 if core.kind == "bandit" else 1), 2
            )
        if waves and (found := build.waveform()):
            report["waveform"] = str(waves.with_suffix(found.suffix))
            with found.open("rb") as source, replacing(waves.with_suffix(found.suffix)) as target:
                shutil.copyfileobj(source, target)
        return report


def _run(build: Build, steps: list[Action], waves: bool) -> tuple[Mismatch | None, list[tuple[int, int]]]:
    with build.start() as link:
        link.send(actions.lines(steps))
        times: list[tuple[int, int]] = []
        mismatch = _compare(link, tqdm(steps, "verify", unit=" packets", disable=None, delay=1, leave=False), times)
        link.close(build.timeout if waves else 0)  # a waveform is whole only when the simulator ends by itself
        return mismatch, times


def _compare(link: Link, steps: Iterable[Action], times: list[tuple[int, int]]) -> Mismatch | None:
    step = 0
    try:
        for action in steps:
            if not isinstance(action, Send):
                link.report("done")
                answer = link.report("done")
                expected = {Command.READ: [0, action.b], Command.WRITE: [0]}.get(action.command, [])
                if answer != expected:
                    return Mismatch(
                        step, f"response and value of register {action.name}: expected {expected}, got {answer}"
                    )
                continue
            step = action.step or step
            if action.reply is not None and action.differs:
                got = link.packet(len(action.reply))
                if len(got) != len(action.reply):
                    return Mismatch(step, f"a reply of {len(action.reply)} words had TLAST in the wrong place")
                if got != action.reply:
                    return Mismatch(step, action.differs(action.reply, got))
                if action.timed:
                    times.append((step, link.cycle))
        link.report("done")
    except CoreFault as fault:
        return Mismatch(step, str(fault))
    return None


def _search(build: Build, core: Core, trial: Trial, found: Mismatch, waves: bool) -> Mismatch:
    """Run again with the state read back ever more closely before the mismatch."""
    reads = max(2, _SEARCH_WORDS * 4 // (core.voter.weights.size * (2 * core.voter.n_features + 16)))
    good = 0
    while found.step - good > 1:
        checkpoints = set(np.linspace(good, found.step, reads + 1).round().astype(int).tolist()) - {good}
        steps: list[Action] = []
        for action in script(core, dataclasses.replace(trial, checkpoints=checkpoints)):
            if isinstance(action, Send) and action.step > found.step:
                break
            steps.append(action)
        earlier = _run(build, steps, waves)[0]
        if earlier is None:
            break
        found = earlier
        good = max([good, *(step for step in checkpoints if step < found.step)])
    return found
