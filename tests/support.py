"""What many tests share: seeded machines and data."""

import numpy as np
from hypothesis import strategies as st

from tmhw.config import Config
from tmhw.data import dataset
from tmhw.model import Machine, polarity

AWKWARD_FEATURES = [1, 31, 32, 33, 63, 64, 65, 255, 256, 257]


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
    return Config(**chosen | fixed)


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
        machine.weights[:] = weights.clip(0, config.max_weight) * polarity(config.n_clauses)
    return machine


def random_samples(config, count, seed):
    """Rows near a few prototypes, so that long clauses fire too."""
    rng = np.random.RandomState(seed)
    prototypes = rng.randint(2, size=(3, config.n_features))
    noise = rng.random_sample((count, config.n_features)) < 0.5 / config.n_features
    X = prototypes[rng.randint(3, size=count)] ^ noise
    return X.astype(np.uint8), rng.randint(config.n_classes, size=count)


def iris():
    data = dataset.for_training(dataset.IRIS, dataset.Options())
    return np.column_stack(data.X.values), data.y


def noisy_xor(count, noise, seed):
    rng = np.random.RandomState(seed)
    X = rng.randint(2, size=(count, 12)).astype(np.uint8)
    return X, (X[:, 0] ^ X[:, 1] ^ (rng.random_sample(count) < noise)).astype(int)


seeds = st.integers(0, 2**31)
