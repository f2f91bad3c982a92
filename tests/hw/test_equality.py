"""The emitted Verilog against the engine, which tests/engine holds to the specification."""

import dataclasses

import numpy as np
import pytest
from support import (
    AWKWARD_FEATURES,
    classifier_of,
    config_of,
    cosimulate,
    long,
    mixed_table,
    quick_then_long,
    random_config,
    random_samples,
    windowed_config,
    worn_machine,
)

import tmhw
from tmhw.answers.head import ArgmaxHead
from tmhw.bandit import TsetlinBandit
from tmhw.model.config import alternating_polarity
from tmhw.model.machine import Machine


def assert_equal(model, folder, **options):
    report = cosimulate(model, folder, **options)
    assert report["mismatches"] == 0, report


@pytest.mark.parametrize("folding", range(3))
@pytest.mark.parametrize("seed", quick_then_long(2, 70))
def test_learner_over_a_sweep_of_configurations_and_foldings(seed, folding, tmp_path):
    config = random_config(seed)
    lanes, clauses = [(1 + seed % 4, 1), (5 + seed % 7, 2 << seed % 2), (64, 8)][folding]
    assert_equal(
        classifier_of(worn_machine(config, seed)), tmp_path, samples=20, lanes=lanes, clauses_per_cycle=clauses
    )


@pytest.mark.parametrize("folding", [0, *map(long, (1, 2))])
@pytest.mark.parametrize("features", [n if n in (1, 32, 33, 65) else long(n) for n in AWKWARD_FEATURES])
def test_learner_at_awkward_widths(features, folding, tmp_path):
    config = random_config(features, n_features=features, n_clauses=4, n_classes=2 + features % 2, state_bits=3, T=3)
    lanes = [(24, 64, 200), (64, 200, 24), (200, 24, 64)][features % 3][folding]
    assert_equal(classifier_of(worn_machine(config, features)), tmp_path, samples=10, lanes=lanes)


@pytest.mark.parametrize("seed", quick_then_long(2, 60))
def test_fuzzy_learner_over_a_sweep_of_configurations_and_foldings(seed, tmp_path):
    tolerance, features = [1, 2, 3, 4, 7, 255][seed % 6], [3, 19, 8, 70, 33][seed % 5]
    config = random_config(seed, n_features=features, tolerance=tolerance, boost_true_positive=True)
    machine, rng = worn_machine(config, seed), np.random.RandomState(seed)
    # Clauses of every length up to twice what fails them, so that outputs cover their whole range.
    lengths = rng.uniform(0, 4 * tolerance, (*machine.weights.shape, 1))
    states = machine.states()
    machine.set_states(
        np.where(rng.random_sample(states.shape) < lengths / config.n_literals, config.depth // 2, states)
    )
    lanes, clauses = [(2, 1), (9, 4), (64, 8), (31, 2)][seed % 4]
    assert_equal(classifier_of(machine), tmp_path, samples=20, lanes=lanes, clauses_per_cycle=clauses)


def test_learner_whose_memory_is_one_word_deep(tmp_path):
    """Every step then updates the same address, back to back, and the RAM model gives X on a collision."""
    assert_equal(
        classifier_of(Machine(config_of(1, 2, 2, T=30, s=2.0, state_bits=2))), tmp_path, samples=100, cocotb=True
    )


@pytest.mark.parametrize("core", ["learner", "frozen"])
def test_no_overflow_when_one_polarity_fires_at_the_largest_weight(core, tmp_path):
    machine = Machine(config_of(1, 2, 16, T=32_767, s=2, weighted=True, weight_bits=16))
    machine.set_states(np.tile([[255, 0], [0, 255]], (1, 8, 1)))
    machine.weights[:] = 65_535 * alternating_polarity(16)
    assert_equal(classifier_of(machine), tmp_path, core=core)


@pytest.mark.parametrize("core", ["learner", "frozen"])
def test_clamped_sums_tie_as_in_software(core, tmp_path):
    config = dataclasses.replace(
        random_config(1, n_classes=5, n_clauses=10, weighted=True), head=ArgmaxHead(5, sum_clamp=1)
    )
    assert_equal(classifier_of(worn_machine(config, 1)), tmp_path, core=core)


@pytest.mark.parametrize("seed", quick_then_long(8, 14))
def test_frozen_over_a_sweep_of_models_pipelines_and_widths(seed, tmp_path):
    rng = np.random.RandomState(seed)
    features, banks, clauses = [*AWKWARD_FEATURES, 2, 3, 5, 9][seed], rng.choice([1, 2, 3, 7]), rng.choice([1, 7, 60])
    include = rng.random_sample((banks if seed % 3 else 1, clauses, 2 * features)) < 1.2 / features
    limit = rng.choice([2, 8, 5000])
    model = tmhw.from_arrays(include, rng.randint(-limit, limit, (banks, clauses)))
    assert_equal(model, tmp_path, samples=100, pipeline=[None, 0, 2][seed % 3], stream_bits=8 if seed % 2 else None)


@pytest.mark.parametrize("kept", [0, 1])
def test_frozen_with_empty_clauses_and_classes_with_none_left(kept, tmp_path):
    include = np.zeros((3, 2, 2), bool)
    include[0, 0], include[1, 0, 0] = True, kept
    assert_equal(tmhw.from_arrays(include, np.ones((3, 2), int)), tmp_path)
    assert "[-1:0]" not in (tmp_path / "core.v").read_text()


@pytest.mark.parametrize("core", ["learner", "frozen", "bandit"])
@pytest.mark.parametrize(("raw", "strategy"), [("s9", "quantile"), long("s32", "distinct"), long("u8", "quantile")])
def test_input_stage_equals_software_at_every_threshold(core, raw, strategy, tmp_path):
    X, y = mixed_table()
    X["size"] += 5 * raw.startswith("u")
    model = tmhw.TsetlinClassifier(6, 4, epochs=3, booleanizer=tmhw.Booleanizer(5, strategy=strategy)).fit(X, y)
    if core == "bandit":
        model = TsetlinBandit(3, n_clauses=4, T=4, history=4, replays=1, booleanizer=model.booleanizer_)
    assert_equal(model, tmp_path, core=core, raw=raw, raw_scale=4)


@pytest.mark.parametrize("seed", quick_then_long(1, 6))
def test_bandit_with_history_loaded(seed, tmp_path):
    config = random_config(seed, n_features=[1, 5, 33][seed % 3], n_clauses=4)
    policy = (
        {"policy": "epsilon"} if seed == 5 else {"history": [1, 4, 7][seed % 3], "replays": seed, "epsilon": seed / 8}
    )
    bandit = TsetlinBandit(config.n_classes, n_clauses=4, T=config.T, s=config.s, random_state=seed, **policy)
    for bits, arm in zip(*random_samples(config, 12, seed), strict=True):
        bandit.update(bits, arm, 0.7)
    assert_equal(bandit, tmp_path, pending=2 << seed % 3, lanes=3 + 9 * seed, clauses_per_cycle=1 << seed % 3)


@pytest.mark.long
def test_learner_whose_automata_are_in_narrow_slices_of_block_ram(tmp_path):
    config = random_config(1, n_features=60, n_classes=5, n_clauses=50, state_bits=9)
    assert_equal(classifier_of(worn_machine(config, 1)), tmp_path, samples=4, lanes=8, clauses_per_cycle=2)
    assert "tm_core_sliced_ram" in (tmp_path / "core.v").read_text()


@pytest.mark.parametrize("seed", quick_then_long(1, 18))
def test_learner_that_starts_blank_over_a_sweep(seed, tmp_path):
    config = [
        random_config(seed, weighted=True),
        windowed_config(seed, coalesced=True),
        random_config(seed, tolerance=3),
    ][seed % 3]
    options = {"lanes": [5, 64, 2, 16][seed % 4], "preload": False}
    assert_equal(classifier_of(worn_machine(config, seed)), tmp_path, samples=10, **options)


@pytest.mark.parametrize("seed", quick_then_long(1, 12))
def test_adaptive_bandit(seed, tmp_path):
    rng, arms = np.random.RandomState(seed), ["news", "sport", "arts", "cats", "dogs"][: 2 + seed % 4]
    policy = {
        "history": 1 + 5 * (seed % 4 != 3),
        "replays": (2 + seed) % 3,
        "epsilon": 0.2,
        "patience": [1, 16, 0][seed % 3],
    }
    shape = {"n_clauses": 4 + 2 * (seed % 3), "T": 3 + seed, "state_bits": 2 + seed % 5, "n_features": 5 + 9 * seed}
    bandit = TsetlinBandit(arms, "adaptive", **policy, **shape, reward_range=(-seed, 3), random_state=seed)
    bandit.update_many(rng.randint(2, size=(9, shape["n_features"])), rng.choice(arms, 9), rng.randint(4, size=9))
    options = {"lanes": 3 + 4 * seed, "clauses_per_cycle": 1 << seed % 3, "preload": seed % 2 == 1}
    assert_equal(bandit, tmp_path, samples=60 if seed % 4 == 2 else 12, **options)


def test_bandit_that_starts_blank(tmp_path):
    bandit, rng = TsetlinBandit(3, n_clauses=4, T=4, history=5, replays=2, n_features=35), np.random.RandomState(0)
    for step in range(9):  # One arm's ring goes round, one is partly full, and one stays empty.
        bandit.update(rng.randint(2, size=35), int(step % 4 > 0), step % 2)
    assert_equal(bandit, tmp_path, samples=10, preload=False)
