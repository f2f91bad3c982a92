# amaranth: UnusedElaboratable=no
"""The real Verilog as a subject of the audit.

The book's machine differs from a learner in two ways, which the subclasses here add. The rest is the product's circuit.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from amaranth import Cat, Const, Value

from tmhw.estimators.importers import classifier_of
from tmhw.flow.cores.learner import LearnerCore
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cosim import commands
from tmhw.flow.cosim.commands import Command
from tmhw.flow.cosim.simulator import Simulation
from tmhw.flow.host import packets
from tmhw.flow.host.packets import Integers
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, Flag, Op, header, slot_bits
from tmhw.hw.datapath.datapath import Datapath, SeparatePlan
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.learning.design import LearnerDesign
from tmhw.markov.audit import Experiment


class _BookDatapath(Datapath):
    """The datapath, with the experiment's literals and its bias on the vote."""

    def __init__(self, plan: _BookPlan) -> None:
        self.experiment = plan.experiment
        super().__init__(plan)

    def literals_of(self, sample: Value) -> Value:
        return Cat(sample, Const(-1, len(sample))) if self.experiment.true_negations else super().literals_of(sample)

    def learning_vote(self, vote: Value) -> Value:
        return vote + self.experiment.vote_bias


@dataclass(frozen=True)
class _BookPlan(SeparatePlan):
    experiment: Experiment

    def circuit(self) -> Datapath:
        return _BookDatapath(self)


@dataclass(frozen=True)
class _BookDesign(LearnerDesign):
    experiment: Experiment = field(kw_only=True)

    @property
    def datapath(self) -> _BookPlan:
        return _BookPlan(self.geometry, self.experiment)


class _BookCore(LearnerCore):
    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        super().__init__(classifier_of(experiment.machine), CoreOptions())

    def make_design(self, geometry: Geometry, seed: int) -> LearnerDesign:
        return _BookDesign(geometry, seed, experiment=self.experiment)


def verilog(experiment: Experiment, simulator: str = "verilator", timeout: float = 300) -> Integers:
    """Carry out the experiment on a whole learner core, through its ports, as a `markov.audit.Subject`."""
    core, config = _BookCore(experiment), experiment.machine.config
    looks, clauses = len(experiment.bits) // experiment.stride, range(0, config.n_clauses, 2)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "core.v"
        source.write_text(core.verilog())
        simulation = Simulation(core, [source], len(experiment.bits), simulator, timeout)
        with closing(simulation), closing(simulation.start()) as pipe:
            pipe.send(_commands(experiment, clauses))
            pipe.report("done")
            words = np.array([pipe.packet(2 + config.n_literals)[2:] for _ in range(looks * len(clauses))], "<u4")
    return words.view(f"<u{slot_bits(config.state_bits) // 8}")[:, : config.n_literals].reshape(looks, len(clauses), -1)


def _commands(experiment: Experiment, clauses: range) -> Iterator[commands.Line]:
    """Load the machine, train it, and read these clauses after every stride. An experiment's sample is one word."""
    sample_bytes = np.packbits(experiment.bits, axis=1, bitorder="little")
    samples = sample_bytes @ (1 << 8 * np.arange(sample_bytes.shape[1]))
    headers = header(Op.TRAIN, 0, Flag.QUIET) + (experiment.targets.astype(int) << ARGUMENT_SHIFT)
    reads = [line for clause in clauses for line in commands.beats(Command.SEND, [header(Op.READ_CLAUSE), clause])]
    yield Command.RESET, 0, 0
    for _, write in packets.state(experiment.machine, experiment.active):
        yield from commands.beats(Command.SEND, write)
    for step, (first, second) in enumerate(zip(headers.tolist(), samples.tolist(), strict=True), 1):
        yield from ((Command.SEND, 0, first), (Command.SEND, 1, second))
        if step % experiment.stride == 0:
            yield from reads
    yield Command.WAIT, len(samples) // experiment.stride * len(clauses), 0
