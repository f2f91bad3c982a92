"""What the benches test, at awkward sizes. As a program, it writes one of them to FOLDER/dut.v."""

import sys
from pathlib import Path

import tmhw
from tmhw._util.files import write_text
from tmhw.bandit import TsetlinBandit
from tmhw.data.read import dataset
from tmhw.flow.bundle.write import write_bundle
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.hw.bandit import chooser, history
from tmhw.hw.bus import axilite, receiver
from tmhw.hw.datapath import automata, sampler, selector, vote
from tmhw.hw.datapath import banks as bank
from tmhw.hw.datapath import pool as clauses
from tmhw.hw.datapath.geometry import Folding, Geometry
from tmhw.hw.learning.design import BusDesign
from tmhw.hw.lib import fifo, lfsr
from tmhw.hw.verilog.emit import to_verilog
from tmhw.model.config import Config
from tmhw.model.lfsr import polynomials

CONFIG = Config(n_features=7, n_classes=3, n_clauses=6, T=5, s=3.9, state_bits=3, weighted=True, weight_bits=3)
GEOMETRY = Geometry(CONFIG, Folding(lanes=5, clauses_per_cycle=4))
DESIGN = BusDesign(GEOMETRY)
SMALL_POLYNOMIAL = polynomials(8)[0]

BLOCKS = {
    "lfsr": lambda: lfsr.Lfsr(SMALL_POLYNOMIAL, 37, 11, start=1),
    "sampler": lambda: sampler.Sampler(GEOMETRY),
    "selector": lambda: selector.Selector(GEOMETRY),
    "automata": lambda: automata.Automata(8, 3, boost=False),
    "banks": lambda: bank.Banks(GEOMETRY),
    "clauses": lambda: clauses.Clauses(GEOMETRY),
    "vote": lambda: vote.Vote(GEOMETRY),
    "argmax": lambda: vote.Argmax(GEOMETRY),
    "chooser": lambda: chooser.Chooser(GEOMETRY),
    "history": lambda: history.History(3, 5, 8),
    "fifo": lambda: fifo.Fifo(8, 5, reserve=1),
    "receiver": lambda: receiver.Receiver(DESIGN),
    "registers": lambda: axilite.RegisterFile(DESIGN.registers),
}


def core(kind):
    data = dataset.for_training(dataset.IRIS, dataset.ReadOptions())
    model = tmhw.TsetlinClassifier(6, 4, epochs=3, weighted=True, booleanizer=tmhw.Booleanizer(3)).fit(data.X, data.y)
    if kind == "bandit":
        model = TsetlinBandit(3, n_clauses=6, T=4, history=9, replays=2, epsilon=0.2, booleanizer=model.booleanizer_)
    return core_for(model, CoreOptions(kind, "dut"))


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    if name in BLOCKS:
        write_text(folder / "dut.v", to_verilog(BLOCKS[name](), "dut"))
    else:
        write_bundle(core(name), folder)
