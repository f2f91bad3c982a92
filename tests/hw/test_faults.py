"""Each deliberate fault in a block must make verification fail."""

import dataclasses

import numpy as np
import pytest
from amaranth import Cat, Mux
from faults import miswire, plant
from support import classifier_of, config_of, cosimulate, make_bundle, random_config, small_iris, worn_machine
from verilog_faults import wrap

from tmhw.bandit import TsetlinBandit
from tmhw.engine import spec
from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.cosim import verify
from tmhw.hw.bandit.history import HistoryRam
from tmhw.hw.bus.receiver import Receiver
from tmhw.hw.bus.register_file import RegisterFile
from tmhw.hw.coalesced.matcher import TileMatcher
from tmhw.hw.coalesced.places import Patch, PlaceFinder
from tmhw.hw.coalesced.selector import CoalescedSelector
from tmhw.hw.coalesced.teacher import Teacher
from tmhw.hw.coalesced.vote import CoalescedVote
from tmhw.hw.coalesced.weights import Weights
from tmhw.hw.datapath.automata import Automata, Feedback, FuzzyAutomata
from tmhw.hw.datapath.banks import Banks
from tmhw.hw.datapath.head import ArgmaxHead
from tmhw.hw.datapath.pool import FuzzyPool, Pool
from tmhw.hw.datapath.sampler import Sampler
from tmhw.hw.datapath.selector import Selector
from tmhw.hw.datapath.vote import Vote
from tmhw.hw.frozen.core import FrozenCircuit
from tmhw.hw.input.sample_buffer import RowBuffer
from tmhw.hw.learning.guard import Guard
from tmhw.hw.learning.learner import LearnerSequencer
from tmhw.hw.learning.state_port import StatePort
from tmhw.hw.lib.fifo import Fifo
from tmhw.hw.lib.lfsr import Lfsr
from tmhw.model.config import Config
from tmhw.model.machine import Machine
from tmhw.model.trained import trained_model
from tmhw.model.window import Window


def with_config(**changes):
    """For a block that is built from a geometry: believe in other parameters."""
    return lambda geometry: [dataclasses.replace(geometry, config=dataclasses.replace(geometry.config, **changes))]


class LowLimit(Config):
    """Its weights are as wide as those of two bits, but their limit is one short."""

    max_weight = 2


def without_a_tap(polynomial, *rest):
    low, _, high = polynomial.taps
    return dataclasses.replace(polynomial, taps=(low, low, high)), *rest


def one_more_argument(packets, *rest):
    return [dataclasses.replace(packet, arguments=packet.arguments + 1) for packet in packets], *rest


def wrapped_at_zero(updated, automata):
    """Two-bit automata that are told to go down from state 0 land on state 3."""
    low, high = automata.old[: automata.lanes], automata.old[automata.lanes :]
    wraps = Mux(automata.feedback == Feedback.FORGET, ~low & ~high & automata.rare, 0)
    return updated | Cat(wraps, wraps)


LEARNER = {
    "lost LFSR taps": (miswire, Lfsr, without_a_tap),
    "a draw compared upside down": (plant, Sampler, "events.rare", lambda rare: ~rare),
    "two banks that share their streams": (plant, Sampler, "streams.bank", lambda bank: bank & 2),
    "feedback one count too likely": (plant, Selector, "error", lambda error: error + 1),
    "an automaton that wraps": (plant, Automata, "updated", wrapped_at_zero),
    "no Type II": (plant, Automata, "feedback", lambda kind: Mux(kind == Feedback.REJECT, Feedback.NONE, kind)),
    "a weight below its floor": (miswire, Banks, with_config(min_weight=0)),
    "a budget one too large": (miswire, Banks, with_config(max_literals=2)),
    "empty clauses that vote": (plant, Vote, "outputs.payload.classifying", lambda _, vote: vote.outputs.p.learning),
    "dropped clauses that learn": (plant, Vote, "written.payload.dropped", lambda dropped: 0),
    "votes against that count for": (plant, Vote, "tallies.payload.sum", abs),
    "ties that go high": (plant, ArgmaxHead, "tallies.payload.sum", lambda total, head: total + head.tallies.p.bank),
    "the wrong other class": (plant, ArgmaxHead, "draw", lambda draw: ~draw),
    "freeze ignored": (plant, LearnerSequencer, "freeze", lambda freeze: 0),
    "a label out of range let through": (miswire, Receiver, one_more_argument),
    "a queue that overruns": (plant, Fifo, "read.ready", lambda ready: 1),
    "a clause's first word not looked at": (plant, Pool, "literals", lambda literals: literals | 0b1111),
    "a wrong seed after reset": (miswire, StatePort, lambda geometry, seed: (geometry, seed + 1)),
    "an answer from a damaged model": (plant, Guard, "spoilt", lambda spoilt: 0),
    "a refused image that never came": (plant, Receiver, "refused_image", lambda refused: 1),
    "a register that takes no write": (plant, RegisterFile, "margin", lambda margin: 3),
}


FUZZY_LEARNER = {
    "a tolerance one too large": (miswire, FuzzyPool, with_config(tolerance=3)),
    "failures in a clause's last word not counted": (plant, FuzzyPool, "literals", lambda literals: literals | 0x300),
    "outputs that count as one bit": (plant, Vote, "outputs.payload.classifying", lambda bits: bits.as_value() & 0x55),
    "no literal budget": (plant, FuzzyAutomata, "over_budget", lambda over_budget: 0),
    "the rule for strict clauses": (lambda monkeypatch: monkeypatch.setattr(FuzzyAutomata, "_moves", Automata._moves),),
    "draws taken by a clause that fired": (plant, Banks, "events.draw", lambda draw, banks: banks.addressing),
    "no forgetting": (plant, FuzzyAutomata, "rare", lambda rare: 0),
}


CONVOLUTIONAL_LEARNER = {
    "a place of each tile not looked at": (plant, TileMatcher, "places", lambda places: places & ~2),
    "the row thermometer stuck at the first band": (plant, TileMatcher, "band", lambda band: 0),
    "always the first place": (plant, PlaceFinder, "requests.payload.draw", lambda draw: 0),
    "the bits of another column": (plant, Patch, "column", lambda column: column & 2),
    "rows in the wrong order": (plant, RowBuffer, "row", lambda row: row ^ 1),
    "feedback one count too likely": (plant, CoalescedSelector, "errors", lambda errors: errors.as_value() + 1),
    "the second lesson forgotten": (plant, Teacher, "candidates.payload.lessons", lambda both: both & -both),
    "a second lesson that does not wait": (plant, Teacher, "banks_idle", lambda idle: 1),
    "a weight with the wrong limit": (
        miswire,
        Teacher,
        lambda g: [dataclasses.replace(g, config=LowLimit(**vars(g.config)))],
    ),
    "a weight that cannot cross zero": (plant, Weights, "access.new_weight", lambda weight: Mux(weight < 0, 0, weight)),
    "dropped clauses that learn": (plant, CoalescedVote, "written.payload.dropped", lambda dropped: 0),
}


def convolutional_learner():
    window = Window(rows=6, columns=5, depth=1, height=2, width=2)
    shape = {"n_features": 30, "n_classes": 3, "n_clauses": 5, "coalesced": True, "window": window}
    return classifier_of(worn_machine(config_of(**shape, T=3, s=3.9, state_bits=3, weight_bits=2, max_literals=4), 0))


def learner(**settings):
    settings |= {"n_classes": 3, "n_clauses": 6, "T": 3, "s": 3.9, "state_bits": 2, "weighted": True, "weight_bits": 2}
    return classifier_of(worn_machine(random_config(0, n_features=5, min_weight=1, max_literals=1, **settings), 0))


@pytest.fixture
def no_search(monkeypatch):
    """Stop at the mismatch. Searching back for its first step takes longer than finding it, and has its own test."""
    monkeypatch.setattr(verify, "_search", lambda *arguments, **options: verify.Mismatch(0, "not searched for"))


def test_the_sound_learner_passes_with_a_fault_that_changes_nothing(monkeypatch, tmp_path):
    plant(monkeypatch, Vote, "tallies.payload.sum", lambda total: total)
    plant(monkeypatch, Selector, "error", lambda error: error)
    assert cosimulate(learner(), tmp_path, lanes=4)["mismatches"] == 0


@pytest.mark.parametrize("fault", LEARNER)
def test_a_fault_in_the_learner_is_caught(fault, monkeypatch, tmp_path, no_search):
    way, *details = LEARNER[fault]
    way(monkeypatch, *details)
    assert cosimulate(learner(), tmp_path, lanes=4, preload=False)["mismatches"] == 1


def test_the_sound_fuzzy_learner_passes(tmp_path):
    assert cosimulate(learner(tolerance=2, boost_true_positive=True), tmp_path, lanes=4)["mismatches"] == 0


@pytest.mark.parametrize("fault", FUZZY_LEARNER)
@pytest.mark.long
def test_a_fault_in_the_fuzzy_learner_is_caught(fault, monkeypatch, tmp_path, no_search):
    way, *details = FUZZY_LEARNER[fault]
    way(monkeypatch, *details)
    assert cosimulate(learner(tolerance=2, boost_true_positive=True), tmp_path, lanes=4)["mismatches"] == 1


def test_the_sound_convolutional_learner_passes(tmp_path):
    assert cosimulate(convolutional_learner(), tmp_path, places_per_cycle=8)["mismatches"] == 0


@pytest.mark.parametrize("fault", CONVOLUTIONAL_LEARNER)
@pytest.mark.long
def test_a_fault_in_the_convolutional_learner_is_caught(fault, monkeypatch, tmp_path, no_search):
    way, *details = CONVOLUTIONAL_LEARNER[fault]
    way(monkeypatch, *details)
    assert cosimulate(convolutional_learner(), tmp_path, places_per_cycle=8)["mismatches"] == 1


def test_a_fault_in_the_frozen_core_is_caught(monkeypatch, tmp_path):
    plant(monkeypatch, FrozenCircuit, "requests.ready", lambda ready: 1)
    assert cosimulate(small_iris(), tmp_path, samples=2000, cocotb=True, core="frozen")["mismatches"] == 1


def test_a_fault_in_the_bandit_is_caught(monkeypatch, tmp_path):
    plant(monkeypatch, HistoryRam, "age", lambda age: 0)
    bandit = TsetlinBandit(2, n_clauses=4, T=4, history=4, replays=2, n_features=5)
    assert cosimulate(bandit, tmp_path)["mismatches"] == 1


def test_a_mismatch_names_the_first_step_bank_clause_and_literal(monkeypatch, tmp_path):
    """Lane 2 never moves down. The blank machine's first steps show that, long before any class sum does."""
    model = small_iris(weighted=False, s=1.0)
    trial = verify.trial_for(core_for(model, CoreOptions()), 30, 0)
    trained = trained_model(model).machine
    machine = Machine(trained.config, trained.seed)
    for step in range(4):
        spec.train_step(machine, trial.inputs[step], trial.labels[step])
        if len(lowered := np.argwhere(machine.states()[:, :, 2] < 127)):
            break
    plant(monkeypatch, Automata, "rare", lambda rare: rare & 0xFFFFFFFB)
    bank, clause = lowered[0]
    assert cosimulate(model, tmp_path, cocotb=True, preload=False)["first_mismatch"] == (
        f"step {step + 1}: automaton at bank {bank}, clause {clause}, literal 2: expected 126, got 127"
    )


@pytest.mark.parametrize(
    ("module", "inputs", "outputs"),
    [
        ("trend_keeper", {"miss": "1'b0"}, {}),
        ("trend_keeper", {}, {"changed": "1'b0"}),
        ("bonus", {"counts": "0"}, {}),
        ("history_ram", {"trim": "1'b0"}, {}),
    ],
)
@pytest.mark.long
def test_a_fault_in_the_adaptive_bandit_is_caught(module, inputs, outputs, tmp_path):
    bandit = TsetlinBandit(3, "adaptive", n_clauses=4, T=40, history=4, replays=2, n_features=5)
    core, source = read_bundle(make_bundle(bandit, tmp_path))
    wrap(source, f"tm_core_{module}", inputs, outputs=outputs)
    assert verify.verify(core, [source], verify.trial_for(core, 30, 0), "icarus")["mismatches"] == 1
