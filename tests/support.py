"""What many tests share: seeded machines and data."""

import dataclasses
import itertools
import subprocess
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

import tmhw
from tmhw.answers.head import LevelHead, NearestHead, classifying_head
from tmhw.answers.levels import Levels
from tmhw.data.read import dataset
from tmhw.data.read.options import ReadOptions
from tmhw.engine import native, spec
from tmhw.estimators.importers import classifier_of as classifier_of
from tmhw.estimators.supervised import frozen_like
from tmhw.flow.bundle.write import write_bundle
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.cosim import verify
from tmhw.model.config import Config
from tmhw.model.machine import Machine, first_difference
from tmhw.model.trained import trained_model, with_trained
from tmhw.model.voter import Voter
from tmhw.model.window import Window

ROOT = Path(__file__).parent.parent
RULE = list(tmhw.TsetlinClassifier()._rule())
AWKWARD_FEATURES = [1, 31, 32, 33, 63, 64, 65, 255, 256, 257]
#: These checks of scikit-learn's want a weighted row to give the very model that a repeated row gives.
WEIGHT_CHECKS = dict.fromkeys(
    ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
    "as in SGDClassifier, the model depends on the order in which rows are shown",
)


def long(*values):
    """A case of a test that only `make test-long` runs."""
    return pytest.param(*values, marks=pytest.mark.long)


def quick_then_long(quick, count):
    """The seeds below `count`, of which `make test` runs the first `quick`."""
    return [*range(quick), *map(long, range(quick, count))]


def config_of(n_features, n_classes, *rule, bank_per_class=False, regression=False, **more):
    """A `Config` with the head that an estimator would give so many classes or levels."""
    has_a_bank_each = bank_per_class or more.get("coalesced") or n_classes != 2
    head = LevelHead(n_classes) if regression else classifying_head(n_classes if has_a_bank_each else 1)
    return Config(n_features, head, *rule, **more)


def random_config(seed, **fixed):
    rng = np.random.RandomState(seed)
    chosen = {
        "n_features": int(rng.randint(1, 20)),
        "n_classes": int(rng.choice([2, 2, 3, 5])),
        "n_clauses": int(rng.choice([2, 4, 6, 10, 18])),
        "T": int(rng.choice([1, 3, 8, 40])),
        "s": float(rng.choice([1.0, 1.5, 3.9, 10.0, 77.0])),
        "state_bits": int(rng.choice([1, 2, 3, 4, 8, 9, 16])),
        "weighted": bool(rng.randint(2)),
        "boost_true_positive": bool(rng.randint(2)),
        "weight_bits": int(rng.choice([1, 2, 5, 16])),
        "min_weight": int(rng.randint(2)),
        "max_literals": [None, None, 1, 4][rng.randint(4)],
        "bank_per_class": bool(rng.randint(2)),
    }
    if fixed.get("regression"):
        levels, clauses = int(rng.choice([2, 3, 8, 9, 41, 32768])), int(rng.choice([2, 3, 7, 18, 65]))
        chosen |= {"n_classes": levels, "n_clauses": clauses, "bank_per_class": False}
    if fixed.get("tolerance") is not None:
        chosen["boost_true_positive"] = True  # fuzzy clauses allow nothing else
    return config_of(**chosen | fixed)


def detector_config(seed, **fixed):
    rng = np.random.RandomState(seed)
    sizes = {"n_features": rng.choice([1, 2, 7, 33, 130, 300]), "n_clauses": rng.choice([2, 3, 9, 70]), "T": 2}
    rule = {"s": rng.choice([1.3, 1.6, 2.0, 5.0]), "state_bits": rng.choice([1, 2, 4, 7, 9])}
    return Config(**sizes | rule | fixed, head=NearestHead(), boost_true_positive=False)


def detector_of(machine):
    """A detector of bits that holds this machine."""
    config = machine.config
    blank = tmhw.TsetlinNoveltyDetector(config.n_clauses, epochs=0).fit(np.zeros((1, config.n_features), np.uint8))
    return with_trained(blank, dataclasses.replace(trained_model(blank), state=machine))


def worn_machine(config, seed):
    """Short clauses, so that many fire; automata and weights at and beside every limit."""
    rng = np.random.RandomState(seed)
    machine = Machine(config, seed)
    shape, half = machine.states().shape, config.depth // 2
    low = rng.choice([0, min(1, half - 1), half // 2, half - 1], shape)
    included = rng.random_sample(shape) < 1.5 / config.n_literals
    machine.set_states(np.where(included, config.depth - 1 - low, low))
    if config.weighted:
        weights = rng.choice([config.min_weight, 1, 1, 2, 3, config.max_weight], machine.weights.shape)
        signs = rng.choice([-1, 1], weights.shape) if config.coalesced else config.polarity
        machine.weights[:] = weights.clip(0, config.max_weight) * signs
    return machine


def random_samples(config, count, seed):
    """Rows near a few prototypes, so that long clauses fire too."""
    rng = np.random.RandomState(seed)
    prototypes = rng.randint(2, size=(3, config.n_features))
    noise = rng.random_sample((count, config.n_features)) < 0.5 / config.n_features
    X = prototypes[rng.randint(3, size=count)] ^ noise
    return X.astype(np.uint8), rng.randint(config.n_classes, size=count)


def assert_trains_like_spec(config, seed, steps=40, active=None):
    start = worn_machine(config, seed)
    X, y = random_samples(config, steps, seed)
    expected = start.copy()
    for x, label in zip(X, y, strict=True):
        spec.train_step(expected, x, label, active)
    sums = spec.class_sums(expected.voter(), X)
    # The specification takes nearly all of the time, so one run of it serves every vector path.
    for path, threads in itertools.product(native.vector_paths(), (1, 2)):
        with mock.patch.object(native, "vector_path", path):
            machine = start.copy()
            native.Trainer(machine).train(native.pack_samples(X), y, active=active, threads=threads)
            assert first_difference(expected, machine) is None, path
            np.testing.assert_array_equal(machine.planes, expected.planes, path)  # the padding too
            np.testing.assert_array_equal(native.class_sums(machine.voter(), X), sums, path)
    return first_difference(start, expected)


def iris():
    data = dataset.for_training(dataset.IRIS, ReadOptions())
    return np.column_stack(data.X.values), data.y


def noisy_xor(count, noise, seed):
    rng = np.random.RandomState(seed)
    X = rng.randint(2, size=(count, 12)).astype(np.uint8)
    return X, (X[:, 0] ^ X[:, 1] ^ (rng.random_sample(count) < noise)).astype(int)


seeds = st.integers(0, 2**31)


def small_iris(**settings):
    X, y = iris()
    usual = {
        "n_clauses": 10,
        "T": 6,
        "epochs": 10,
        "weighted": True,
        "booleanizer": tmhw.Booleanizer(4, strategy="quantile"),
    }
    return tmhw.TsetlinClassifier(**usual | settings).fit(X, y)


def mixed_table(rows=120, seed=0):
    """Numbers, categories and gaps."""
    rng = np.random.RandomState(seed)
    frame = pd.DataFrame(
        {
            "size": rng.randint(-20, 60, rows) / 4,
            "colour": rng.choice(["red", "green", "blue", None], rows),
            "age": np.where(rng.rand(rows) < 0.2, np.nan, rng.randint(0, 30, rows)),
        }
    )
    return frame, np.where(frame["size"] > 6, "big", np.where(frame["colour"] == "red", "red", "rest"))


def worn_regressor(seed, **fixed):
    """A regressor of bits round a `worn_machine`, whose levels stand for -1 to 3."""
    machine = worn_machine(random_config(seed, regression=True, **fixed), seed)
    config = machine.config
    model = tmhw.TsetlinRegressor(2, 1, epochs=0).fit(np.eye(2, config.n_features, dtype=int), [-1, 3])
    return with_trained(model, replace(trained_model(model), state=machine, answers=Levels(config.head, -1, 3)))


def priced_table(rows=120, seed=0):
    """`mixed_table` with a number to predict."""
    frame, _ = mixed_table(rows, seed)
    return frame, (100 + 2.5 * frame["size"] + 12 * (frame["colour"] == "red")).to_numpy()


def cosimulate(model, folder, samples=30, cocotb=False, simulator="icarus", **options):
    core = core_for(model, CoreOptions(**options))
    (folder / "core.v").write_text(core.verilog())
    return verify.verify(core, [folder / "core.v"], verify.trial_for(core, samples, 0), simulator, cocotb=cocotb)


def make_bundle(model, folder, **options):
    write_bundle(core_for(model, CoreOptions(**options)), folder)
    return folder


def run(*command, cwd=None, **options):
    done = subprocess.run(
        [str(part) for part in command], cwd=cwd, capture_output=True, text=True, timeout=1500, **options
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout + done.stderr


def frozen_model(include, weights, window, sum_clamp=None):
    """A classifier of bits that has these clauses under a window, and no automata."""
    voter = Voter.from_arrays(
        np.asarray(include), np.asarray(weights), classifying_head(len(weights), sum_clamp), window=window
    )
    blank = Machine(Config(window.n_features, voter.head, 2, 1, 2.0, window=window))
    return frozen_like(classifier_of(blank), voter)


def random_window(seed):
    """In turn: an image, a dilated one, a signal, a window of one, and a window as large as the sample."""
    rng = np.random.RandomState(seed)
    rows, columns, depth = (int(rng.randint(low, high)) for low, high in [(3, 9), (3, 8), (1, 4)])
    shapes = [
        (rows, columns, depth, rng.randint(1, rows), rng.randint(2, columns), 1),
        (rows + 2, columns + 2, depth, 2, rng.randint(1, 3), rng.randint(2, 5)),
        (4 * rows, 1, 5 * depth - 1, rng.randint(1, 4), 1, rng.randint(1, 4)),
        (rows, 3 * columns, depth, 1, 1, 1),
        (rows - 2, columns, depth, rows - 2, columns, 1),
    ]
    return Window(*shapes[seed % 5], positions=seed % 3 != 2)


def windowed_config(seed, **fixed):
    window = random_window(seed)
    return random_config(seed, **{"n_features": window.n_features, "window": window} | fixed)
