"""Making a model smaller with the clauses that it has: shorter ones, fewer of them and narrower weights."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tmhw.answers.head import MAX_LEVELS, ClassifyingHead, LevelHead, classifying_head
from tmhw.data.encoding import Encoding
from tmhw.logic import fuzzy_cut
from tmhw.logic.places import WindowedSamples, packed_samples
from tmhw.logic.rules import merged_clauses
from tmhw.logic.weight_fit import LevelFit, SharedWeightFit, WeightFit
from tmhw.model import fuzzy
from tmhw.model.conjunctions import PackedSamples, Term, count
from tmhw.model.voter import Voter
from tmhw.model.window import Window

#: The share of clauses that one round of pruning keeps. The weights are fitted again before the next.
_KEPT_A_ROUND = 0.8
#: About this many places, over all rows, show which literals of a convolutional clause matter.
_PLACES_TO_CUT_BY = 1_500_000

_IncludeAndWeights = tuple[NDArray[np.bool_], NDArray[np.int32]]


class Smaller(NamedTuple):
    voter: Voter
    #: What one vote stands for, if the weights have a new scale: log-odds, or a regressor's former levels.
    scale: float | None


class Pruning(NamedTuple):
    """The steps to take, as `shrink` describes them."""

    max_literals: int | None
    keep: int | None
    weight_bits: int | None
    powers_of_two: bool
    fine_tune: bool
    #: Whether a clause counts once, however many classes weigh it.
    shared: bool
    #: The most log-odds that one of the model's votes may stand for.
    steepest: float
    #: The share of a budget that a voter takes. Pruning goes on while that is over 1.
    fullness: Callable[[Voter], float] | None = None


def pruned(
    voter: Voter,
    encoding: Encoding,
    rows: NDArray[np.uint8],
    labels: NDArray[np.int32],
    steps: Pruning,
    progress: Callable[[], object],
) -> Smaller:
    """The voter after these steps, with weights that are fitted to the rows."""
    samples, budget, tolerance = packed_samples(rows, voter.window), steps.max_literals, voter.tolerance
    clauses: dict[tuple[int, Term], float] = {}
    cut = functools.cache(_cutter(rows, samples, voter.window))
    for bank, merged in enumerate(merged_clauses(voter, encoding)):
        for term, weight in merged.items():
            key = bank, cut(term, budget) if budget and tolerance is None else term
            clauses[key] = clauses.get(key, 0) + weight
    rescaled = False  # Cutting fuzzy clauses leaves weights that are no longer whole.
    if tolerance and budget and any(len(term) > budget for _, term in clauses):
        clauses, tolerance = fuzzy_cut.cut(clauses, tolerance, budget, rows)
        rescaled = True

    if steps.shared:
        terms = dict.fromkeys(term for _, term in clauses)
        clauses = {(bank, term): clauses.get((bank, term), 0) for term in terms for bank in range(voter.n_banks)}
        outputs = _outputs([(0, term) for term in terms], samples, 1, tolerance)
    else:
        outputs = _outputs(list(clauses), samples, voter.n_banks, tolerance)
    keys, start = list(clauses), np.array(list(clauses.values()), float)
    if isinstance(voter.head, ClassifyingHead):
        fit = (SharedWeightFit if steps.shared else WeightFit)(outputs, labels, start, voter.head, steps.steepest)
    else:
        fit = LevelFit(outputs, labels, start)
    del outputs  # Pruning replaces it, and it can be large.

    def rounded(tune: bool) -> Smaller:
        head, weights, scale = voter.head, start[fit.kept], None
        if steps.fine_tune or steps.weight_bits or steps.powers_of_two or rescaled:
            top = steps.weight_bits or max(
                8 * (steps.fine_tune or rescaled), int(abs(voter.weights).max()).bit_length()
            )
            levels = [0, *(1 << bit for bit in range(top))] if steps.powers_of_two else range(1 << top)
            trial = copy.copy(fit)
            trial.weights = fit.weights.copy()
            if isinstance(trial, LevelFit):
                weights, scale = trial.quantize(np.array(levels), tune, voter.n_classes / (MAX_LEVELS - 1) / trial.unit)
                scale *= trial.unit
                head = LevelHead(max(1, round((voter.n_classes - 1) / scale)) + 1)
            else:  # A clamp on the old sums means nothing for the new ones.
                (weights, scale), head = (
                    trial.quantize(np.array(levels), tune),
                    classifying_head(voter.n_banks, None, least_lead_of(voter)),
                )
        left = {keys[i]: int(w) for i, w in zip(fit.kept, weights, strict=True) if w}
        arrays = _one_pool(left, voter) if steps.shared else pool_for_each_bank(list(left.items()), voter)
        return Smaller(Voter.from_arrays(*arrays, head, tolerance, voter.window), scale)

    while True:
        if steps.fine_tune:
            fit.tune()
        target = steps.keep or fit.n_clauses
        if fit.n_clauses <= target:
            over = steps.fullness(rounded(False).voter) if steps.fullness else 0
            if over <= 1 or fit.n_clauses == 1:
                result = rounded(steps.fine_tune)
                if not steps.fullness or (over := steps.fullness(result.voter)) <= 1 or fit.n_clauses == 1:
                    return result
            target = int(fit.n_clauses / over)
        fit.prune(max(target, int(fit.n_clauses * _KEPT_A_ROUND), 1))
        progress()


def least_lead_of(voter: Voter) -> int:
    """A smaller model keeps this until it gets its own, so that a budget pays for the logic of being unsure."""
    return voter.head.least_lead if isinstance(voter.head, ClassifyingHead) else 0


def _cutter(rows: NDArray[np.uint8], samples: PackedSamples, window: Window | None) -> Callable[[Term, int], Term]:
    """What cuts a strict clause to a budget. Under a window it looks at every place, so it takes only some rows."""
    if window is None:
        return functools.partial(cut_term, samples=samples)
    return WindowedSamples(rows[:: 1 + len(rows) * window.n_places // _PLACES_TO_CUT_BY], window).cut


def cut_term(term: Term, budget: int, samples: PackedSamples) -> Term:
    """Choose literals one at a time, each the one that leaves the clause firing on the fewest samples."""
    if len(term) <= budget:
        return term
    chosen, firing = [], samples.all
    for _ in range(budget):
        best = min((i for i in term if i not in chosen), key=lambda i: count(firing & samples.literals[i]))
        chosen.append(best)
        firing = firing & samples.literals[best]
    return tuple(sorted(chosen))


def _outputs(
    keys: list[tuple[int, Term]], samples: PackedSamples, banks: int, tolerance: int | None
) -> sparse.csc_matrix:
    """A matrix with a column for each clause, which has its output on a sample in row `bank * samples + sample`."""
    rows, values = [], []
    for bank, term in keys:
        output = fuzzy.outputs(samples, term, tolerance)
        firing = np.flatnonzero(output > 0)
        rows.append((firing + bank * samples.rows).astype(np.int32))
        values.append(output[firing].astype(np.uint8))
    starts = np.cumsum([0, *map(len, rows)])
    shape = (banks * samples.rows, len(keys))
    return sparse.csc_matrix((np.concatenate(values, dtype=np.float32), np.concatenate(rows), starts), shape=shape)


def _one_pool(clauses: dict[tuple[int, Term], int], like: Voter) -> _IncludeAndWeights:
    numbers = {term: number for number, term in enumerate(dict.fromkeys(term for _, term in clauses))}
    weights = np.zeros((like.n_banks, max(1, len(numbers))), np.int32)
    include = np.zeros((1, weights.shape[1], like.n_literals), bool)
    for (bank, term), weight in clauses.items():
        include[0, numbers[term], list(term)], weights[bank, numbers[term]] = True, weight
    return include, weights


def pool_for_each_bank(clauses: list[tuple[tuple[int, Term], int]], like: Voter) -> _IncludeAndWeights:
    """The arrays of a voter, from each clause's bank, literals and weight. A bank's clauses stay in this order."""
    banks = [[(term, w) for (at, term), w in clauses if at == bank] for bank in range(like.n_banks)]
    weights = np.zeros((like.n_banks, max(1, *map(len, banks))), np.int32)
    include = np.zeros((*weights.shape, like.n_literals), bool)
    for bank, members in enumerate(banks):
        for j, (term, weight) in enumerate(members):
            include[bank, j, list(term)], weights[bank, j] = True, weight
    return include, weights
