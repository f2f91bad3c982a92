"""Does a real machine dwell where the exact chain says, and are its 1/s draws fair and independent?"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from tmhw.answers.head import Margin, SignHead
from tmhw.engine import native
from tmhw.markov.chain import Chain
from tmhw.markov.scenarios import scenario
from tmhw.model.config import MAX_T, Config
from tmhw.model.machine import Machine
from tmhw.model.packing import pack, unpack

MAX_DISTANCE = 0.02
#: Standard errors. Among the few thousand statistics of a sound sampler, the largest is about 4.
MAX_Z = 6.0
_SAMPLER_S = 3.9
_STRIDE, _COPIES, _LANES = 16, 8, 32


@dataclass(frozen=True, eq=False)
class Experiment:
    """Train a single bank on each row in turn, and look at its positive clauses after every `stride` steps.

    Negative clauses are dropped, and `vote_bias` is added to the vote. With `true_negations` the second half of the
    literals are always true, so that a rule has only the literals of the book; they then change no clause's output.
    """

    machine: Machine
    bits: NDArray[np.uint8]
    targets: NDArray[Any]
    stride: int
    vote_bias: int
    true_negations: bool

    @property
    def active(self) -> NDArray[np.bool_]:
        return self.machine.config.polarity[None] > 0


@dataclass(frozen=True)
class _BiasedHead(SignHead):
    """Learns as if `bias` were added to every vote, which is the same as moving the vote's range the other way."""

    bias: int

    def vote_range(self, T: Margin) -> tuple[Margin, Margin]:
        return -T - self.bias, T - self.bias


#: Carries out an experiment, and gives the states as (looks, positive clauses, literals).
Subject = Callable[[Experiment], NDArray[Any]]


def engine(experiment: Experiment) -> NDArray[Any]:
    machine, bits = experiment.machine.copy(), experiment.bits
    falses = pack(np.hstack([1 - bits, 0 * bits if experiment.true_negations else bits]))
    trainer, config = native.Trainer(machine, _BiasedHead(experiment.vote_bias)), machine.config
    width, rows = -(-config.n_literals // 8), np.arange(len(bits)).reshape(-1, experiment.stride)
    positive = np.flatnonzero(experiment.active[0])
    planes = np.empty((len(rows), len(positive), config.state_bits, width), np.uint8)
    include = machine.include[0, :, :width]  # a view, which follows the training
    for look, _ in zip(planes, trainer.in_parts(falses, experiment.targets, rows, experiment.active), strict=True):
        look[:, :-1], look[:, -1] = machine.planes[0, positive, :, :width], include[positive]
    return np.einsum("ncbl,b->ncl", unpack(planes, config.n_literals), 1 << np.arange(config.state_bits))


def dwell(name: str, subject: Subject, steps: int, seed: int = 0, **config: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """A scenario's exact distribution, and the subject's over `steps` seeded observations.

    A machine cannot do without its margin. For a scenario that has none it gets one so wide that every rule learns
    half of the time, and the exact chain gets the same. For one rule that only halves the pace.
    """
    case = scenario(name)
    rules, margin, n_literals = case["rules"], case["margin"], len(next(iter(case["observations"]))[0])
    T, copies = (margin // 2, 1) if margin else (MAX_T, _COPIES)
    steps *= 4 if margin else 1  # copies of the rules would share one vote, so there are none to average over
    exact = Chain(**case, _chance=None if margin else lambda votes, y: SignHead().voting_error(votes, y, T) / (2 * T))
    shape = Config(n_literals, SignHead(), 2 * rules * copies, T, case["s"], case["depth"].bit_length() - 1, **config)
    rows = np.array([(*literals, y) for literals, y in case["observations"]], np.uint8)
    drawn = np.random.RandomState(seed).choice(
        len(rows), steps // _STRIDE * _STRIDE, p=list(case["observations"].values())
    )
    states = subject(
        Experiment(Machine(shape, seed), rows[drawn, :-1], rows[drawn, -1], _STRIDE, -T * bool(margin), True)
    )
    settled = states[len(states) // 100 :, :, :n_literals].reshape(-1, len(exact.shape))
    counts = np.bincount(np.ravel_multi_index(tuple(settled.T), exact.shape), minlength=exact.matrix.shape[0])
    return exact.stationary(), counts.reshape(exact.shape) / counts.sum()


def distance(exact: NDArray[Any], measured: NDArray[Any]) -> float:
    """Total variation."""
    return float(np.abs(exact - measured).sum() / 2)


def rare_events(subject: Subject, s: float, steps: int, seed: int = 0, **config: Any) -> NDArray[Any]:
    """The subject's 1/s events, (steps, lanes): the steps down of a clause that includes everything."""
    machine = Machine(Config(_LANES // 2, SignHead(), 2, 1, s, state_bits=16, **config), seed)
    machine.set_states(np.full((1, 2, _LANES), 0xFFFF))
    experiment = Experiment(machine, np.zeros((steps, _LANES // 2), np.uint8), np.ones(steps, np.uint8), 1, -1, False)
    return -np.diff(subject(experiment)[:, 0].astype(int), axis=0, prepend=0xFFFF)


def sampler_scores(events: NDArray[Any], rate: float) -> dict[str, float]:
    """The worst departure, in standard errors, from the `rate` and from independence.

    Pairs are any two lanes up to eight steps apart; triples are any three draws within two steps, in stream order.
    """
    lanes = events.shape[1]
    spread = np.sqrt(rate * (1 - rate))
    z = (events - events.mean()) / spread
    pairs = np.array([z[: len(z) - lag].T @ z[lag:] for lag in range(9)]) / np.sqrt(len(z))
    np.fill_diagonal(pairs[0], 0)
    windows = np.lib.stride_tricks.sliding_window_view(z.ravel(), 2 * lanes + 1)
    parts = np.array_split(windows, -(-len(windows) // 50_000))
    triples = functools.reduce(np.add, ((part[:, 1:] * part[:, :1]).T @ part[:, 1:] for part in parts))
    by_lane = np.append((events.mean(axis=0) - rate) * np.sqrt(len(z)), (events.mean() - rate) * np.sqrt(z.size))
    worst = {"rate": by_lane / spread, "pairs": pairs, "triples": np.triu(triples, 1) / np.sqrt(len(windows))}
    return {name: float(np.abs(values).max()) for name, values in worst.items()}


def audit(
    subject: Subject, names: list[str], steps: int, seed: int = 0
) -> tuple[list[dict[str, Any]], tuple[NDArray[Any], NDArray[Any]]]:
    """A row for each check, with its value, its limit and whether it passed; and the last scenario's `dwell`."""
    dwelt = {
        name: dwell(name, subject, steps, seed) for name in tqdm(names, "audit", disable=None, delay=1, leave=False)
    }
    checks = [(f"dwell: {name}", distance(*pair), MAX_DISTANCE) for name, pair in dwelt.items()]
    events = rare_events(subject, _SAMPLER_S, min(steps, 20_000), seed)
    scores = sampler_scores(events, 1 / Config(1, SignHead(), 2, 1, _SAMPLER_S).effective_s)
    checks += [(f"sampler: {name}", value, MAX_Z) for name, value in scores.items()]
    rows = [
        {"check": name, "value": round(value, 5), "limit": top, "passed": value <= top} for name, value, top in checks
    ]
    return rows, dwelt[names[-1]]
