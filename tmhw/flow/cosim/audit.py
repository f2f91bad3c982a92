"""The real Verilog as a subject of the audit."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw.estimators.classifier import TsetlinClassifier
from tmhw.estimators.importers import _wrap
from tmhw.flow.bundle.bundle import verilog_of
from tmhw.flow.cores.base import Core, Options
from tmhw.flow.cosim import actions
from tmhw.flow.cosim.actions import Command
from tmhw.flow.cosim.simulator import Build
from tmhw.flow.host import packets
from tmhw.hw.bus.protocol import Flag, Op, header, slot_bits
from tmhw.hw.datapath.datapath import Probe
from tmhw.markov.audit import Experiment


def verilog(experiment: Experiment, simulator: str = "verilator", timeout: float = 300) -> NDArray[Any]:
    """Carry out the experiment on a whole learner core, through its ports."""
    config = experiment.machine.config
    model = _wrap(TsetlinClassifier(), experiment.machine, None, None)
    core = Core(model, Options(), Probe(experiment.vote_bias, experiment.true_negations))
    looks, clauses = len(experiment.bits) // experiment.stride, range(0, config.n_clauses, 2)
    samples = np.packbits(experiment.bits, axis=1, bitorder="little") @ (1 << 8 * np.arange(-(-config.n_features // 8)))
    headers = header(Op.TRAIN, 0, Flag.QUIET) + (experiment.targets.astype(int) << 16)

    def commands() -> Iterator[actions.Line]:
        yield Command.RESET, 0, 0
        for _, write in packets.state(experiment.machine, experiment.active):
            yield from actions.beats(Command.SEND, write)
        reads = [line for c in clauses for line in actions.beats(Command.SEND, [header(Op.READ_CLAUSE), c])]
        for step, (first, second) in enumerate(zip(headers.tolist(), samples.tolist(), strict=True), 1):
            yield from ((Command.SEND, 0, first), (Command.SEND, 1, second))
            yield from reads if step % experiment.stride == 0 else ()
        yield Command.WAIT, looks * len(clauses), 0

    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "core.v"
        source.write_text(verilog_of(core))
        with closing(Build(core, [source], simulator, timeout)) as build, build.start() as link:
            link.send(commands())
            link.report("done")
            words = np.array([link.packet(2 + config.n_literals)[2:] for _ in range(looks * len(clauses))], "<u4")
    return words.view(f"<u{slot_bits(config.state_bits) // 8}")[:, : config.n_literals].reshape(looks, len(clauses), -1)
