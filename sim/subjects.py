"""What the benches test, at awkward sizes. As a program, it writes one of them to FOLDER/dut.v."""

import sys
from pathlib import Path

from amaranth import Module
from amaranth.lib import wiring

from tmhw._util.files import write_text
from tmhw.answers.head import ArgmaxHead
from tmhw.data.read.options import ReadOptions
from tmhw.hw.bandit import chooser, history
from tmhw.hw.bus import axi_lite, receiver, register_file
from tmhw.hw.datapath import automata, banks, head, interfaces, pool, sampler, selector, vote
from tmhw.hw.datapath.geometry import Folding, Geometry
from tmhw.hw.learning.design import LearnerDesign
from tmhw.hw.lib import fifo, lfsr
from tmhw.hw.lib.block import Block
from tmhw.hw.verilog.emit import to_verilog
from tmhw.model.config import Config
from tmhw.model.lfsr import polynomials

CONFIG = Config(7, ArgmaxHead(3), n_clauses=6, T=5, s=3.9, state_bits=3, weighted=True, weight_bits=3)
GEOMETRY = Geometry(CONFIG, Folding(lanes=5, clauses_per_cycle=4))
DESIGN = LearnerDesign(GEOMETRY)
SMALL_POLYNOMIAL = polynomials(8)[0]


class RegistersOnTheBus(Block):
    """The register file behind AXI4-Lite, with the outer ports of both."""

    def __init__(self):
        self.parts = {"bus": axi_lite.AxiLite(), "registers": register_file.RegisterFile(DESIGN.registers)}
        self.outer = [
            (part, name) for part in self.parts.values() for name in part.signature.members if name != "access"
        ]
        super().__init__(**{name: part.signature.members[name] for part, name in self.outer})

    def circuit(self):
        m = Module()
        m.submodules.bus, m.submodules.registers = self.parts.values()
        wiring.connect(m, *(part.access for part in self.parts.values()))
        for part, name in self.outer:
            inner, outer = getattr(part, name), getattr(self, name)
            m.d.comb += inner.eq(outer) if self.signature.members[name].flow == wiring.In else outer.eq(inner)
        return m


BLOCKS = {
    "lfsr": lambda: lfsr.Lfsr(SMALL_POLYNOMIAL, 37, 11, start=1),
    "sampler": lambda: sampler.Sampler(GEOMETRY),
    "selector": lambda: selector.Selector(GEOMETRY),
    "automata": lambda: automata.Automata(8, 3, boost=False),
    "banks": lambda: banks.Banks(GEOMETRY),
    "pool": lambda: pool.StrictPool(GEOMETRY),
    "vote": lambda: vote.Vote(GEOMETRY),
    "head": lambda: head.ArgmaxHead(GEOMETRY),
    "chooser": lambda: chooser.Chooser(GEOMETRY, interfaces.tallies(GEOMETRY)),
    "history": lambda: history.HistoryRam(3, 5, 8),
    "fifo": lambda: fifo.Fifo(8, 5, reserve=1),
    "receiver": lambda: receiver.Receiver(DESIGN.packets, 6),
    "registers": RegistersOnTheBus,
}


def write_core(kind, folder):
    # These take seconds to import, and the bench of a block needs none of them.
    import tmhw
    from tmhw.bandit import TsetlinBandit
    from tmhw.data.read import dataset
    from tmhw.flow.bundle.write import write_bundle
    from tmhw.flow.cores.options import CoreOptions
    from tmhw.flow.cores.registry import core_for

    data = dataset.for_training(dataset.IRIS, ReadOptions())
    model = tmhw.TsetlinClassifier(6, 4, epochs=3, weighted=True, booleanizer=tmhw.Booleanizer(3)).fit(data.X, data.y)
    if kind == "bandit":
        model = TsetlinBandit(3, n_clauses=6, T=4, history=9, replays=2, epsilon=0.2, booleanizer=model.booleanizer_)
    write_bundle(core_for(model, CoreOptions(kind, "dut", preload=False if kind == "learner" else None)), folder)


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    if name in BLOCKS:
        write_text(folder / "dut.v", to_verilog(BLOCKS[name](), "dut"))
    else:
        write_core(name, folder)
