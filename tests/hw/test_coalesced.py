"""The learner of a coalesced machine, with and without a window, against the engine."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    classifier_of,
    config_of,
    cosimulate,
    quick_then_long,
    random_config,
    random_window,
    run,
    seeds,
    windowed_config,
    worn_machine,
)

import tmhw
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.hw.coalesced.tiling import Tiling
from tmhw.model.machine import Machine


def assert_equal_and_clean(model, folder, **options):
    report = cosimulate(model, folder, **{"samples": 12} | options)
    assert report["mismatches"] == 0, report
    run("verilator", "--lint-only", "-Wall", "core.v", cwd=folder)


@pytest.mark.parametrize("seed", quick_then_long(2, 70))
def test_a_window_over_a_sweep_of_shapes_and_foldings(seed, tmp_path):
    config = windowed_config(seed, coalesced=True, n_clauses=[2, 5, 8][seed % 3])
    folding = {"lanes": [7, 64, 24, 200][seed % 4], "places_per_cycle": [1, 2, 100, 7, 12, 3, 20][seed % 7]}
    assert_equal_and_clean(classifier_of(worn_machine(config, seed)), tmp_path, **folding)


@pytest.mark.parametrize("seed", quick_then_long(2, 30))
def test_no_window_over_a_sweep_of_configurations_and_foldings(seed, tmp_path):
    config = random_config(seed, coalesced=True, n_clauses=[7, 2, 16][seed % 3])
    assert_equal_and_clean(classifier_of(worn_machine(config, seed)), tmp_path, lanes=[3, 64, 9, 1][seed % 4])


def test_raw_readings_go_through_the_input_stage(tmp_path):
    rng = np.random.RandomState(0)
    X, y = rng.randint(-40, 40, (30, 9, 2)) * [1, 3], rng.randint(3, size=30)
    settings = {"coalesced": True, "window": (2,), "dilation": 3, "booleanizer": tmhw.Booleanizer(3)}
    assert_equal_and_clean(tmhw.TsetlinClassifier(5, 6, epochs=2, **settings).fit(X, y), tmp_path, raw="s8")


def test_no_overflow_when_every_clause_fires_at_the_largest_weight(tmp_path):
    machine = Machine(config_of(1, 2, 8, T=32_767, s=2, coalesced=True, weight_bits=16))
    machine.set_states(np.tile([255, 0], (1, 8, 1)))
    machine.weights[:] = [[65_535], [-65_535]]
    assert_equal_and_clean(classifier_of(machine), tmp_path)


@given(seeds, st.none() | st.integers(1, 300))
def test_tiles_cover_every_place_in_order_within_the_limit(seed, most):
    window = random_window(seed)
    tiling = Tiling.choose(window, most)
    assert tiling.places <= (most or window.n_places) and (tiling.rows == 1 or tiling.tiles_per_band == 1)
    assert 0 <= tiling.bands * tiling.rows - window.place_rows < tiling.rows
    assert 0 <= tiling.tiles_per_band * tiling.columns - window.place_columns < tiling.columns
    assert Tiling.choose(window, tiling.places) == tiling  # A bundle stores the places, and must get the same tile.


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        (windowed_config(0), {}, "must be coalesced"),
        (windowed_config(0, coalesced=True), {"clauses_per_cycle": 2}, "one clause a cycle"),
        (windowed_config(0, coalesced=True), {"places_per_cycle": 0}, "places_per_cycle"),
        (random_config(0, coalesced=True), {"places_per_cycle": 2}, "only to a model with a window"),
    ],
)
def test_what_is_not_built_is_refused_by_name(config, options, message):
    with pytest.raises(tmhw.InputError, match=message):
        core_for(classifier_of(Machine(config)), CoreOptions(core="learner", **options))
