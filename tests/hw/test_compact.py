"""The compact learner against the engine."""

from collections import Counter

import numpy as np
import pytest
from faults import plant
from support import (
    classifier_of,
    cosimulate,
    long,
    make_bundle,
    mixed_table,
    quick_then_long,
    random_config,
    small_iris,
    windowed_config,
    worn_machine,
    worn_regressor,
)

import tmhw
from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.cosim import verify
from tmhw.flow.formal.prove import prove
from tmhw.flow.synth import fitting
from tmhw.hw.compact.design import CompactDesign
from tmhw.hw.compact.dice import Dice
from tmhw.hw.compact.layout import spram_lanes
from tmhw.hw.compact.matcher import Matcher
from tmhw.hw.compact.store import Store
from tmhw.hw.datapath.geometry import Folding, Geometry

KINDS = {
    "strict": lambda seed: random_config(seed),
    "fuzzy": lambda seed: random_config(seed, tolerance=1 + seed % 7),
    "coalesced": lambda seed: random_config(seed, coalesced=True),
    "window": lambda seed: windowed_config(seed),
    "coalesced window": lambda seed: windowed_config(seed, coalesced=True),
}


def model_of(kind, seed):
    if kind == "regressor":
        return worn_regressor(seed, tolerance=[None, 3][seed % 2])
    return classifier_of(worn_machine(KINDS[kind](seed), seed))


@pytest.mark.parametrize("kind", [*KINDS, "regressor"])
@pytest.mark.parametrize("seed", quick_then_long(1, 12))
def test_it_equals_the_engine_over_a_sweep(kind, seed, tmp_path):
    seed += len(kind)
    options = {"lanes": 1 << seed % 4, "preload": seed % 3 != 0, "images": seed % 7 != 6}
    report = cosimulate(
        model_of(kind, seed), tmp_path, 4 if seed == len(kind) else 60, simulator=None, core="compact", **options
    )
    assert report["mismatches"] == 0, report


@pytest.mark.parametrize("state_bits", [8, *map(long, (3, 6, 11))])
def test_it_equals_the_engine_in_spram(state_bits, monkeypatch, tmp_path):
    def in_spram(config, *_):
        return CompactDesign(Geometry(config, Folding(spram_lanes(state_bits), 1)), in_spram=True)

    monkeypatch.setattr(fitting, "compact_design", in_spram)
    model = classifier_of(worn_machine(random_config(2, state_bits=state_bits, n_features=11, n_clauses=2), 0))
    assert cosimulate(model, tmp_path, 4, core="compact")["mismatches"] == 0
    assert "huge" in (tmp_path / "core.v").read_text()


@pytest.mark.parametrize("bus", ["wishbone", "axi-lite", "axi-stream"])
@pytest.mark.long
def test_its_input_stage_on_each_bus(bus, tmp_path):
    frame, y = mixed_table()
    model = tmhw.TsetlinClassifier(2, 2, epochs=1, booleanizer=tmhw.Booleanizer(2)).fit(
        frame.assign(same=1), y == "big"
    )
    report = cosimulate(model, tmp_path, 10, bus != "wishbone", None, core="compact", raw="s9", raw_scale=4, bus=bus)
    assert report["mismatches"] == 0, report


@pytest.mark.long
def test_its_input_stage_under_a_window(tmp_path):
    X = np.random.RandomState(0).randint(99, size=(30, 6, 2))
    model = tmhw.TsetlinClassifier(4, 3, window=(2,), dilation=2, epochs=1, booleanizer=tmhw.Booleanizer(3))
    assert cosimulate(model.fit(X, X[:, 0, 0] % 3), tmp_path, 10, core="compact", raw="u8")["mismatches"] == 0


@pytest.mark.parametrize("kind", [*KINDS, "regressor"])
def test_its_memories_are_those_that_it_lists(kind):
    core = core_for(model_of(kind, 1), CoreOptions("compact", lanes=2, preload=False))
    assert Counter(core.memories) == Counter(core.design.shared_memories)


def test_its_lemmas_are_proved(tmp_path):
    proof = prove(*read_bundle(make_bundle(small_iris(n_clauses=2), tmp_path, core="compact")))
    assert not proof.refutation and len(proof.proved) == 4


FAULTS = {
    "a draw that is never rare": (Dice, "rare", lambda rare: 0),
    "always the first place": (Matcher, "wanted", lambda wanted: 0),
    "no clause over its budget": (Matcher, "verdict.over_budget", lambda over: 0),
    "a weight that stays": (Store, "found.weight", lambda weight: 1),
}


@pytest.mark.long
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(fault, monkeypatch, tmp_path):
    monkeypatch.setattr(verify, "_search", lambda *arguments: verify.Mismatch(0, "not searched for"))
    plant(monkeypatch, *FAULTS[fault])
    model = classifier_of(worn_machine(windowed_config(0, coalesced=True, max_literals=1, s=3.9, n_clauses=4), 0))
    assert cosimulate(model, tmp_path, 20, core="compact")["mismatches"] == 1


@pytest.mark.long
def test_a_part_gets_the_fast_learner_if_that_fits_and_otherwise_the_compact_one(cli):
    def made(clauses, part, status=0):
        small_iris(n_clauses=clauses, epochs=1).save("model.npz")
        return cli.json("verilog", "model.npz", "-o", "core", "--part", part, status=status)

    fast, small, large = made(4, "ice40-up5k"), made(4, "ice40-hx1k", status=1), made(600, "ice40-up5k")
    assert [one["core"] for one in (fast, small, large)] == ["learner", "compact", "compact"]
    assert "sprams" in large and "sprams" not in small and not made(2000, "ice40-up5k", status=1)["memory_fits"]
    assert fast["predictions_a_second"] > 20 * small["predictions_a_second"]
