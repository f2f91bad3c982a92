"""Co-simulation: a core's Verilog against the engine, bit for bit."""

from __future__ import annotations

import dataclasses
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from tqdm import tqdm

from tmhw._util.checks import whole
from tmhw._util.files import replacing
from tmhw.flow.cosim import commands
from tmhw.flow.cosim.commands import Action, Command, Control, Send
from tmhw.flow.cosim.pipe import BenchPipe, CoreFault
from tmhw.flow.cosim.scenario import Trial
from tmhw.flow.cosim.simulator import Simulatable, Simulation
from tmhw.flow.host.packets import Integers
from tmhw.model.config import MAX_SEED

USUAL_SAMPLES = 200
MAX_SAMPLES = 1_000_000
#: Words of state that one run of the search for a mismatch may read back.
_SEARCH_WORDS = 40_000


class Verifiable(Simulatable, Protocol):
    """What `verify` needs of a core. `cores.base.Core` describes each member."""

    kind: ClassVar[str]
    rate_name: ClassVar[str]
    steps_per_rate: ClassVar[int]

    def example_inputs(self, count: int, rng: np.random.RandomState) -> Integers: ...
    def example_labels(self, count: int, rng: np.random.RandomState) -> Integers: ...
    def actions(self, trial: Trial) -> Iterator[Action]: ...


class Mismatch(NamedTuple):
    step: int
    what: str


class _Timestamp(NamedTuple):
    step: int
    cycle: int


def trial_for(
    core: Verifiable, samples: int | None, seed: int, inputs: Integers | None = None, labels: Integers | None = None
) -> Trial:
    """A trial of the given rows, shuffled, or else of generated ones. Labels that are not given are drawn at random."""
    rng = np.random.RandomState(whole("seed", seed, 0, MAX_SEED))
    if samples is None:
        samples = USUAL_SAMPLES if inputs is None else len(inputs)
    count = whole("samples", samples, 1, MAX_SAMPLES)
    if inputs is None:
        inputs = core.example_inputs(count, rng)
    rows = np.resize(rng.permutation(len(inputs)), count)
    return Trial(inputs[rows], core.example_labels(count, rng) if labels is None else labels[rows], seed, probe=True)


def verify(
    core: Verifiable,
    sources: Sequence[Path],
    trial: Trial,
    simulator: str | None = None,
    timeout: float = 300,
    waves: Path | None = None,
    cocotb: bool = True,
) -> dict[str, object]:
    """Run the core's scenario on the Verilog in `sources`, and report how it went.

    It stops at the first mismatch, and then searches for the first step after which the state differs. With `waves`,
    the last run leaves a waveform under that name, with the simulator's suffix.
    """
    actions, record = list(core.actions(trial)), waves is not None
    steps = max(action.step for action in actions if isinstance(action, Send))
    with closing(Simulation(core, sources, steps, simulator, timeout, cocotb, record)) as simulation:
        mismatch, times = _run(simulation, actions, record)
        if mismatch and mismatch.step and core.state_words:
            mismatch = _search(simulation, core, trial, mismatch, record)
        report: dict[str, object] = {"core": core.kind, "simulator": simulation.simulator}
        report |= {"samples": len(trial.inputs), "mismatches": int(mismatch is not None)}
        if mismatch:
            report["first_mismatch"] = f"step {mismatch.step}: {mismatch.what}"
        elif len(times) == 2:
            start, end = times
            report[core.rate_name] = round((end.cycle - start.cycle) / (end.step - start.step) * core.steps_per_rate, 2)
        if waves and (found := simulation.waveform()):
            report["waveform"] = str(waves.with_suffix(found.suffix))
            with found.open("rb") as source, replacing(waves.with_suffix(found.suffix)) as target:
                shutil.copyfileobj(source, target)
        return report


def _run(simulation: Simulation, actions: list[Action], waves: bool) -> tuple[Mismatch | None, list[_Timestamp]]:
    with closing(simulation.start()) as pipe:
        pipe.send(commands.lines(actions))
        times: list[_Timestamp] = []
        mismatch = _compare(pipe, tqdm(actions, "verify", unit=" packets", disable=None, delay=1, leave=False), times)
        pipe.close(simulation.timeout if waves else 0)  # A waveform is whole only if the simulator ends by itself.
        return mismatch, times


def _compare(pipe: BenchPipe, actions: Iterable[Action], times: list[_Timestamp]) -> Mismatch | None:
    """Check the bench's reports against the actions, and add the arrival of each timed reply to `times`."""
    step = 0
    try:
        for action in actions:
            if not isinstance(action, Send):
                pipe.report("done")  # This is the wait that comes before every such command.
                if wrong := _wrong_answer(action, pipe.report("done")):
                    return Mismatch(step, wrong)
                continue
            step = action.step or step
            if action.reply is not None and action.describe:
                got = pipe.packet(len(action.reply))
                if len(got) != len(action.reply):
                    return Mismatch(step, f"a reply of {len(action.reply)} words had TLAST in the wrong place")
                if got != action.reply:
                    return Mismatch(step, action.describe(action.reply, got))
                if action.timed:
                    times.append(_Timestamp(step, pipe.cycle))
        pipe.report("done")
    except CoreFault as fault:
        return Mismatch(step, str(fault))
    return None


def _wrong_answer(action: Control, answer: list[int]) -> str | None:
    if action.refused:
        return None if answer[0] else f"register {action.register}: expected a refusal, got none"
    if action.command == Command.PINS:
        wrong = f"pins alarm, has_model and error: expected {action.second:03b}, got {answer[0]:03b}"
        return None if answer == [action.second] else wrong
    expected = {Command.READ: [0, action.second], Command.WRITE: [0]}.get(action.command, [])
    wrong = f"response and value of register {action.register}: expected {expected}, got {answer}"
    return None if answer == expected else wrong


def _search(simulation: Simulation, core: Verifiable, trial: Trial, found: Mismatch, waves: bool) -> Mismatch:
    """Run again and again, with the state read back ever more closely before the mismatch."""
    reads = max(2, _SEARCH_WORDS // core.state_words)
    last_good = 0
    while found.step - last_good > 1:
        checkpoints = set(np.linspace(last_good, found.step, reads + 1).round().astype(int).tolist()) - {last_good}
        actions: list[Action] = []
        for action in core.actions(dataclasses.replace(trial, checkpoints=checkpoints)):
            if isinstance(action, Send) and action.step > found.step:
                break
            actions.append(action)
        earlier = _run(simulation, actions, waves)[0]
        if earlier is None:
            break
        found = earlier
        last_good = max([last_good, *(step for step in checkpoints if step < found.step)])
    return found
