"""The cores of a regressor against the engine."""

import numpy as np
import pytest
from amaranth import Mux
from faults import plant
from support import cosimulate, make_bundle, priced_table, quick_then_long, run, worn_regressor

import tmhw
from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.cosim import verify
from tmhw.flow.formal.prove import prove
from tmhw.hw.datapath.head import LevelHead
from tmhw.hw.datapath.selector import Selector
from tmhw.hw.datapath.vote import Vote
from tmhw.hw.frozen import head as frozen_head
from tmhw.sim import SimulatedCore

X, Y = priced_table()


@pytest.mark.parametrize("seed", quick_then_long(2, 24))
def test_both_cores_equal_the_engine(seed, tmp_path):
    model = worn_regressor(seed, tolerance=[None, None, 2][seed % 3])
    folding = {"lanes": [3, 8, 64][seed % 3], "clauses_per_cycle": [1, 2, 4, 8][seed % 4]}
    assert cosimulate(model, tmp_path, **folding)["mismatches"] == 0
    assert cosimulate(model, tmp_path, core="frozen", pipeline=[None, 0][seed % 2])["mismatches"] == 0


def overshooting():
    """Some of its sums are above its top level, and some of its clauses are empty."""
    return worn_regressor(0, n_features=4, n_classes=6, n_clauses=9, T=5, weighted=True, weight_bits=2, state_bits=2)


FAULTS = {
    "no fault": (Selector, "up", lambda up: up),
    "always Type I": (Selector, "up", lambda up: 1),
    "feedback one count too likely": (Selector, "error", lambda error: error + 1),
    "a target without its lowest bit": (LevelHead, "label", lambda label: label & 6),
    "a top level one short": (LevelHead, "decision.payload", lambda level: Mux(level == 5, 4, level)),
    "empty clauses that count": (Vote, "tallies.payload.vote", lambda vote: vote + 1),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.long
def test_a_fault_in_the_learner_is_caught(fault, monkeypatch, tmp_path):
    monkeypatch.setattr(verify, "_search", lambda *arguments, **options: verify.Mismatch(0, "not searched for"))
    plant(monkeypatch, *FAULTS[fault])
    assert cosimulate(overshooting(), tmp_path, lanes=4)["mismatches"] == (fault != "no fault")


def test_the_frozen_core_is_proved_unless_its_level_is_wrong(monkeypatch, tmp_path):
    proof = prove(*read_bundle(make_bundle(overshooting(), tmp_path / "sound", core="frozen")))
    assert not proof.refutation and "the level is the sum, held within its range" in proof.proved
    monkeypatch.setattr(frozen_head, "held_within", lambda total, top: total[:3])
    assert prove(*read_bundle(make_bundle(overshooting(), tmp_path / "faulty", core="frozen"))).refutation


@pytest.mark.long
def test_a_bundle_learns_from_raw_readings_as_the_model_does(cli, tmp_path):
    model = tmhw.TsetlinRegressor(9, 40, epochs=2, state_bits=4, booleanizer=tmhw.Booleanizer(3)).fit(X, Y)
    folder = make_bundle(model, tmp_path / "core", raw="s16", raw_scale=4)
    with SimulatedCore(folder, "icarus") as core:
        core.load(model)
        core.train(X[:30], Y[:30])
        np.testing.assert_array_equal(core.predict(X[:30]), model.partial_fit(X[:30], Y[:30]).predict(X[:30]))
        np.testing.assert_array_equal(core.read_back().predict(X), model.predict(X))
    X.assign(price=Y).to_csv("t.csv", index=False)
    assert cli.json("verify", folder, "--data", "t.csv", "--samples", 20)["mismatches"] == 0
    assert f"Level n stands for {Y.min():g} + n" in (folder / "README.md").read_text()
    run("verilator", "--lint-only", "-Wall", "tm_core.v", cwd=folder)
    assert "PASS=1" in run("make", cwd=folder)
