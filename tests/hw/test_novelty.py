"""A novelty detector's cores, and cores that can be unsure."""

import dataclasses

import numpy as np
import pytest
from support import (
    classifier_of,
    cosimulate,
    detector_config,
    detector_of,
    long,
    make_bundle,
    quick_then_long,
    random_config,
    windowed_config,
    worn_machine,
)

import tmhw
from tmhw.engine import native
from tmhw.flow.bundle import check
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.formal.prove import prove
from tmhw.hw.verilog.emit import rams_of
from tmhw.sim import SimulatedCore

pytestmark = pytest.mark.tool
SEEDS = quick_then_long(1, 9)


def small_detector(seed):
    shape = {"n_features": [5, 1, 12, 34][seed % 4], "n_clauses": [5, 2, 3, 8, 7][seed % 5]}
    return detector_of(worn_machine(detector_config(seed, **shape), seed))


def unsure_classifier(config, seed):
    """Its least lead is the median one, so that it is unsure on many random samples and sure on many."""
    machine = worn_machine(config, seed)
    bits = np.random.RandomState(0).randint(2, size=(99, config.n_features), dtype=np.uint8)
    lead = int(np.median(config.head.lead(native.class_sums(machine.voter(), bits)))) + 1
    machine.config = dataclasses.replace(config, head=dataclasses.replace(config.head, least_lead=lead))
    return classifier_of(machine)


def is_proved(model, folder, **options):
    core = core_for(model, CoreOptions(**options))
    (folder / "core.v").write_text(core.verilog())
    return not prove(core, folder / "core.v").refutation


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.long
def test_the_compact_core_equals_the_engine_and_the_watch(seed, tmp_path):
    options = {"lanes": 1 << seed % 4, "preload": seed % 3 == 1, "images": seed != 5}
    options["bus"] = ["axi-stream", "wishbone", "axi-lite"][seed // 3]
    report = cosimulate(small_detector(seed), tmp_path, 50, simulator="verilator", **options)
    assert report["core"] == "compact" and report["mismatches"] == 0, report


@pytest.mark.parametrize("seed", SEEDS)
def test_the_frozen_core_equals_the_engine_and_is_proved(seed, tmp_path):
    assert cosimulate(model := small_detector(seed), tmp_path, 40, core="frozen")["mismatches"] == 0
    assert is_proved(model, tmp_path, core="frozen")


def test_a_blank_core_learns_sets_its_level_and_watches_by_itself(tmp_path):
    rng = np.random.RandomState(0)
    X = (rng.normal(50, 4, (700, 2)) + 40 * rng.randint(2, size=(700, 1))).round()
    booleanizer = tmhw.Booleanizer(140, strategy="spread")  # So many thresholds lie in a RAM.
    model = tmhw.TsetlinNoveltyDetector(6, 0.05, booleanizer).fit(X[:50])
    options = {"raw": "s12", "part": "ice40-hx8k", "learn_samples": 60, "level_samples": 200}
    with pytest.raises(tmhw.InputError, match="--no-preload"):
        core_for(model, CoreOptions(**options))
    held = core_for(model, CoreOptions(raw="s12"))
    built = sorted((ram.width, ram.depth) for ram in rams_of(held.circuit()) if ram.depth > 2)
    assert held.design.threshold_memories and built == sorted(
        ram[:2] for ram in held.design.shared_memories if ram.depth > 2
    )
    make_bundle(model, tmp_path, preload=False, **options)
    assert not check.faults_in(core_for(model, CoreOptions(preload=False, **options)), tmp_path, 60)
    with SimulatedCore(tmp_path, "verilator") as core:
        assert set(core.watch(X[:260])) == {None} and core.read("PHASE") == 2 and core.read("ERRORS") == 32
        verdicts, image = core.watch(np.vstack([X[260:], [[50, 90]]])), core.read_image()
    assert 0.01 < np.mean(verdicts[:-1] == -1) < 0.1 and verdicts[-1] == -1
    restored = held.model_in(image)
    assert (
        restored.voter.head.decide(native.class_sums(restored.voter, restored.bits(X[260:]))) == (verdicts[:-1] < 0)
    ).all()


def test_the_fast_learner_refuses_a_detector():
    with pytest.raises(tmhw.InputError, match="--core compact"):
        core_for(small_detector(0), CoreOptions("learner"))


@pytest.mark.parametrize("n_classes", [long(2), 5])
@pytest.mark.parametrize("core", ["learner", "compact", "frozen", "streaming"])
def test_every_core_is_unsure_where_the_engine_is(core, n_classes, tmp_path):
    shape = {"n_classes": n_classes, "n_clauses": 6, "weighted": True, "bank_per_class": False}
    config = (
        windowed_config(3, **shape)
        if core == "streaming"
        else random_config(1, n_features=4, tolerance=3, boost_true_positive=True, **shape)
    )
    model, core = unsure_classifier(config, 0), core.replace("streaming", "frozen")
    report = cosimulate(model, tmp_path, 8 if core == "compact" else 20, core=core)
    assert report["mismatches"] == 0, report
    assert core != "frozen" or is_proved(model, tmp_path, core=core)
    make_bundle(model, tmp_path / "bundle", core=core)
    assert not check.faults_in(core_for(model, CoreOptions(core)), tmp_path / "bundle", 60)
