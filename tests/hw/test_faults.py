"""Each deliberate fault in a block's source must make verification fail."""

import numpy as np
import pytest
from support import break_block, classifier_of, cosimulate, random_config, small_iris, worn_machine

from tmhw.bandit import TsetlinBandit
from tmhw.engine import spec
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.cosim import verify
from tmhw.model.machine import Machine

LEARNER = {
    "a lost LFSR tap": ("lib.lfsr.Lfsr", "(a ^ b) ^ (c ^ d)", "(a ^ b) ^ c"),
    "a draw compared upside down": (
        "datapath.sampler.Sampler",
        "below | ~plane, below & ~plane",
        "below | plane, below & plane",
    ),
    "streams parked under the wrong bank": (
        "datapath.sampler.Sampler",
        "Cat(resident, moved)",
        "Cat(self.bank, moved)",
    ),
    "feedback one count too likely": ("datapath.selector.Selector", "value < self.error", "value <= self.error"),
    "an automaton that wraps": ("datapath.automata.Automata", " & tree(lambda a, b: a | b, planes)", ""),
    "no Type II": ("datapath.automata.Automata", "Mux(self.reject, ~true, 0)", "0"),
    "a weight below its floor": ("datapath.banks.Banks", "above(old, config.min_weight)", "above(old, 0)"),
    "a budget one too large": (
        "datapath.banks.Banks",
        "above(count, config.max_literals)",
        "above(count, config.max_literals + 1)",
    ),
    "empty clauses that vote": ("datapath.pool.Clauses", "~refuted & nonempty", "~refuted"),
    "dropped clauses that learn": ("datapath.pool.Clauses", "~about[0] & exists", "exists"),
    "votes against that count for": ("datapath.vote.Vote", "- total(terms[1::2])", "+ total(terms[1::2])"),
    "ties that go high": ("datapath.vote.Argmax", "value > best", "value >= best"),
    "the label as its own negative class": ("learning.learner.Learner", "label <= drawn", "label < drawn"),
    "freeze ignored": ("learning.learner.Learner", "trains & ~self.freeze", "trains"),
    "a label out of range let through": ("bus.receiver.Receiver", "packet.arguments - 1", "packet.arguments"),
    "a queue that overruns": ("lib.fifo.Fifo", "(~fetched | advance)", "1"),
    "a clause's words not all looked at": ("datapath.pool.Clauses", "refuted & later_word | ", ""),
    "a wrong seed after reset": ("learning.state_port.StatePort", "state ^ state.shift_left(last)", "state"),
    "a register that takes no write": ("bus.axilite.RegisterFile", "Mux(hit, data, value)", "value"),
}


def learner():
    settings = {"n_classes": 3, "n_clauses": 6, "T": 3, "s": 3.9, "state_bits": 2, "weighted": True, "weight_bits": 2}
    return classifier_of(worn_machine(random_config(0, n_features=5, min_weight=1, max_literals=1, **settings), 0))


def test_the_sound_learner_passes(tmp_path):
    assert cosimulate(learner(), tmp_path, cocotb=True, lanes=4)["mismatches"] == 0


@pytest.mark.parametrize("fault", LEARNER)
def test_a_fault_in_the_learner_is_caught(fault, monkeypatch, tmp_path):
    break_block(monkeypatch, *LEARNER[fault])
    assert cosimulate(learner(), tmp_path, cocotb=True, lanes=4)["mismatches"] == 1


def test_a_fault_in_the_frozen_core_is_caught(monkeypatch, tmp_path):
    break_block(monkeypatch, "frozen.core.Frozen", "tready.eq(results.room)", "tready.eq(1)")
    assert cosimulate(small_iris(), tmp_path, samples=2000, cocotb=True, core="frozen")["mismatches"] == 1


def test_a_fault_in_the_bandit_is_caught(monkeypatch, tmp_path):
    break_block(monkeypatch, "bandit.history.History", "behind = head - self.age", "behind = head")
    bandit = TsetlinBandit(2, n_clauses=4, T=4, history=4, replays=2, n_features=5)
    assert cosimulate(bandit, tmp_path, cocotb=True)["mismatches"] == 1


def test_a_mismatch_names_the_first_step_bank_clause_and_literal(monkeypatch, tmp_path):
    """Lane 2 never moves down. The blank machine's first steps show that, long before any class sum does."""
    model = small_iris(weighted=False, s=1.0)
    trial = verify.trial_for(core_for(model, CoreOptions()), 30, 0)
    machine = Machine(model._machine.config, model._machine.seed)
    for step in range(4):
        spec.train_step(machine, trial.inputs[step], trial.labels[step])
        if len(lowered := np.argwhere(machine.states()[:, :, 2] < 127)):
            break
    break_block(monkeypatch, "datapath.automata.Automata", '"down", type_ib)', '"down", type_ib & 0xFFFFFFFB)')
    bank, clause = lowered[0]
    assert cosimulate(model, tmp_path, cocotb=True)["first_mismatch"] == (
        f"step {step + 1}: automaton at bank {bank}, clause {clause}, literal 2: expected 126, got 127"
    )
