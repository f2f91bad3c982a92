"""What the LFSR's degree and the comparison's width cost, beside an ideal generator."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from tmhw.answers.head import ArgmaxHead
from tmhw.engine import native, spec
from tmhw.markov import audit
from tmhw.model.config import Config
from tmhw.model.machine import Machine

_MACHINE: dict[str, Any] = {"n_features": 64, "head": ArgmaxHead(10), "n_clauses": 40, "T": 10, "s": 5.0}
_EPOCHS = 8


def table(steps: int, seeds: range) -> Iterator[dict[str, Any]]:
    """Held-out accuracy on the 8x8 digits, with its standard error, and the audit's distance on "vote-margin"."""
    X, y = load_digits(return_X_y=True)
    splits = [train_test_split((X > 7).astype(np.uint8), y, test_size=0.3, random_state=seed) for seed in seeds]
    settings = [(degree, 8) for degree in (6, 8, 12, 16, 24)] + [(31, bits) for bits in (2, 3, 4, 6, 8, 12)]
    for setting in [*settings, None]:
        sampler: dict[str, Any] = dict(zip(("lfsr_degree", "draw_bits"), setting or (), strict=False))
        config, scores = Config(**_MACHINE, **sampler), []
        for seed, (X_train, X_test, y_train, y_test) in zip(seeds, splits, strict=True):
            machine = Machine(config, seed)
            order = np.random.RandomState(seed).permutation(np.tile(np.arange(len(y_train)), _EPOCHS))
            if setting:
                native.Trainer(machine).train(native.pack_samples(X_train), y_train, order)
            else:
                _train_ideally(machine, X_train[order], y_train[order], np.random.default_rng(seed))
            scores.append(np.mean(native.class_sums(machine.voter(), X_test).argmax(axis=1) == y_test))
        yield {
            "lfsr_degree": config.lfsr_degree if setting else "ideal",
            "draw_bits": config.draw_bits if setting else "ideal",
            "effective_s": config.effective_s if setting else config.s,
            "accuracy": float(np.mean(scores)),
            "error": float(np.std(scores, ddof=1) / np.sqrt(len(scores))),
            "distance": audit.distance(*audit.dwell("vote-margin", audit.engine, steps, **sampler))
            if setting
            else None,
        }


def _train_ideally(machine: Machine, X: NDArray[Any], y: NDArray[Any], rng: np.random.Generator) -> None:
    """The specification's rules on an unweighted machine, with every draw from NumPy's PCG64."""
    config, sign = machine.config, machine.config.polarity
    states = machine.states().astype(np.int16)
    for literal, label in zip(spec.literals(X), y, strict=True):
        for bank, target in [(label, 1), ((label + rng.integers(1, config.n_banks)) % config.n_banks, 0)]:
            outputs = spec.clause_outputs(spec.includes(states[bank], config.depth), literal, learning=True)
            chosen = rng.random(len(sign)) * 2 * config.T < config.head.voting_error(sign @ outputs, target, config.T)
            one, two = chosen & spec.gets_type_i(sign, target), chosen & ~spec.gets_type_i(sign, target)
            rare = rng.random((one.sum(), len(literal))) < 1 / config.s
            states[bank, one] = spec.type_i(states[bank, one], literal, outputs[one, None], rare, config.depth, True)
            states[bank, two] = spec.type_ii(states[bank, two], literal, outputs[two, None], config.depth)
    machine.set_states(states)
