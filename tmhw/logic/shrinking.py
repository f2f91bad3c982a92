"""Making a trained model smaller, for a frozen core: shorter clauses, fewer of them and narrower weights."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

import joblib
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from tqdm import tqdm

from tmhw._util.checks import flag, whole
from tmhw.answers.head import classifying_head
from tmhw.data.columns import Columns, TableLike
from tmhw.data.splitting import Groups, Splitter
from tmhw.errors import InputError
from tmhw.estimators import passes
from tmhw.estimators.classifier import TsetlinClassifier, log_odds_per_vote
from tmhw.estimators.defaults import usual_epochs
from tmhw.estimators.importers import frozen_like
from tmhw.estimators.weights import row_weights
from tmhw.logic import fuzzy_cut
from tmhw.logic.places import WindowedSamples, packed_samples
from tmhw.logic.rules import merged_clauses
from tmhw.logic.weight_fit import SharedWeightFit, WeightFit
from tmhw.model import fuzzy
from tmhw.model.conjunctions import PackedSamples, Term, count
from tmhw.model.trained import trained_model
from tmhw.model.voter import Voter
from tmhw.model.window import Window

#: The share of clauses that one round of pruning keeps. The weights are fitted again before the next.
_KEPT_A_ROUND = 0.8
#: About this many places, over all rows, show which literals of a convolutional clause matter.
_PLACES_TO_CUT_BY = 1_500_000

_IncludeAndWeights = tuple[NDArray[np.bool_], NDArray[np.int32]]


@dataclass(frozen=True)
class Summary:
    """A model's size, counting only clauses that can change a sum, and its accuracy."""

    clauses: int
    literals: int
    largest_weight: int
    accuracy: float


@dataclass(frozen=True)
class Shrunk:
    model: TsetlinClassifier
    before: Summary
    after: Summary


def shrink(
    model: TsetlinClassifier,
    X: TableLike,
    y: ArrayLike,
    *,
    max_literals: int | None = None,
    keep: int | None = None,
    weight_bits: int | None = None,
    powers_of_two: bool = False,
    fine_tune: bool = True,
    validation: tuple[TableLike, ArrayLike] | None = None,
    groups: Groups = None,
    verbose: bool = False,
) -> Shrunk:
    """A smaller model that classifies but cannot be trained on, and what that cost. `model` is left as it is.

    There are three steps. First each clause is cut to the `max_literals` literals that best keep its behaviour on X.
    Then only the `keep` most useful clauses stay, counted over all classes. Last, the magnitudes of the weights are
    rounded to `weight_bits` bits, of which only one is set if `powers_of_two` is true. Cutting fuzzy clauses
    also lowers the model's tolerance, to the one that suits the shorter clauses best. A coalesced model keeps its one
    pool: a clause counts once, and stays or goes with all its weights.

    With `fine_tune`, the weights are fitted to X and y after each change. Accuracy is measured on `validation` if it
    is given. Otherwise it is that of a rehearsal, in which a like model learns from three quarters of the rows, is
    shrunk in the same way, and is scored on the rest. Rows with the same value in `groups` stay together there.
    """
    trained = trained_model(model)
    trained.answers.classifying_head("shrink")
    rows = trained.bits(X)
    labels = trained.answers.numbers(y, len(rows))
    steps = max_literals, keep, weight_bits, powers_of_two, fine_tune, verbose
    result = frozen_like(model, *_shrunk(model, trained.voter, rows, labels, *steps))
    voters = trained.voter, trained_model(result).voter
    if validation:
        scores = [np.mean(one.predict(validation[0]) == np.ravel(validation[1])) for one in (model, result)]
    else:
        taught, scored = Splitter(Columns.of(X), labels, groups=groups).hold_out(0.25, 0)
        twin = trained.voter  # A model that has no automata cannot be trained again.
        if trained.can_learn:
            epochs = model.epochs or usual_epochs(len(taught), twin.n_banks)
            weights = row_weights(model.class_weight, None, np.ravel(y), trained.answers.labels)
            twin = passes.twin_of(
                trained.machine,
                passes.packed(rows),
                labels,
                weights,
                taught,
                epochs,
                joblib.effective_n_jobs(model.n_jobs),
            )
            twin = twin if any(merged_clauses(twin, trained.encoding)) else trained.voter
        rehearsed = twin, _shrunk(model, twin, rows[taught], labels[taught], *steps)[0]
        scores = [np.mean(v.head.decide(passes.class_sums(v, rows[scored])) == labels[scored]) for v in rehearsed]
    return Shrunk(result, *(_summary(model, voter, float(score)) for voter, score in zip(voters, scores, strict=True)))


def _shrunk(
    model: TsetlinClassifier,
    voter: Voter,
    rows: NDArray[np.uint8],
    labels: NDArray[np.int32],
    max_literals: int | None,
    keep: int | None,
    weight_bits: int | None,
    powers_of_two: bool,
    fine_tune: bool,
    verbose: bool,
) -> tuple[Voter, float | None]:
    """The smaller voter, and the log-odds of one vote if its weights have a new scale."""
    encoding, head = trained_model(model).encoding, trained_model(model).answers.classifying_head("shrink")
    samples, shared = packed_samples(rows, voter.window), _shares_its_pool(model, voter)
    budget = None if max_literals is None else whole("max_literals", max_literals, 1, 1 << 30)
    target = 1 << 30 if keep is None else whole("keep", keep, 1, 1 << 30)
    bits = None if weight_bits is None else whole("weight_bits", weight_bits, 1, 16)
    clauses: dict[tuple[int, Term], float] = {}
    tolerance = voter.tolerance
    cut = functools.cache(_cutter(rows, samples, voter.window))
    for bank, merged in enumerate(merged_clauses(voter, encoding)):
        for term, weight in merged.items():
            key = bank, cut(term, budget) if budget and tolerance is None else term
            clauses[key] = clauses.get(key, 0) + weight
    if not clauses:
        raise InputError("this model has no clause that can fire, so there is nothing to shrink")
    rescaled = False  # Cutting fuzzy clauses leaves weights that are no longer whole.
    if tolerance and budget and any(len(term) > budget for _, term in clauses):
        clauses, tolerance = fuzzy_cut.cut(clauses, tolerance, budget, rows)
        rescaled = True

    if shared:
        terms = dict.fromkeys(term for _, term in clauses)
        clauses = {(bank, term): clauses.get((bank, term), 0) for term in terms for bank in range(voter.n_banks)}
        outputs = _outputs([(0, term) for term in terms], samples, 1, tolerance)
    else:
        outputs = _outputs(list(clauses), samples, voter.n_banks, tolerance)
    keys, fitter = list(clauses), SharedWeightFit if shared else WeightFit
    fit = fitter(outputs, labels, np.array(list(clauses.values()), float), head, max(log_odds_per_vote(model) or [7.0]))
    del outputs  # Pruning replaces it, and it can be large.
    tune = flag("fine_tune", fine_tune)
    with tqdm(desc="shrink", unit=" rounds", disable=None if verbose else True, delay=1) as bar:
        while True:
            if tune:
                fit.tune()
            if fit.n_clauses <= target:
                break
            fit.prune(max(target, int(fit.n_clauses * _KEPT_A_ROUND)))
            bar.update()
    if tune or bits or flag("powers_of_two", powers_of_two) or rescaled:
        top = bits or max(8 * (tune or rescaled), int(np.abs(voter.weights).max()).bit_length())
        levels = [0, *(1 << bit for bit in range(top))] if powers_of_two else range(1 << top)
        weights, scale = fit.quantize(np.array(levels), tune)
    else:
        weights, scale = np.array(list(clauses.values()))[fit.kept], None
    if scale is not None:  # A clamp on the old sums means nothing for the new ones.
        head = classifying_head(voter.n_banks)
    left = {keys[i]: int(w) for i, w in zip(fit.kept, weights, strict=True) if w}
    arrays = _one_pool(left, voter) if shared else _pool_for_each_bank(left, voter)
    return Voter.from_arrays(*arrays, head, tolerance, voter.window), scale


def _summary(model: TsetlinClassifier, voter: Voter, accuracy: float) -> Summary:
    encoding = trained_model(model).encoding
    clauses = [pair for bank in merged_clauses(voter, encoding) for pair in bank.items()]
    largest = max((abs(weight) for _, weight in clauses), default=0)
    terms = [term for term, _ in clauses]
    counted = set(terms) if _shares_its_pool(model, voter) else terms
    return Summary(len(counted), sum(map(len, counted)), largest, accuracy)


def _shares_its_pool(model: TsetlinClassifier, voter: Voter) -> bool:
    """Whether a clause counts once however many classes weigh it. In a table's model from plain arrays it does not."""
    return voter.n_pools < voter.n_banks and bool(model.coalesced or voter.window)


def _cutter(rows: NDArray[np.uint8], samples: PackedSamples, window: Window | None) -> Callable[[Term, int], Term]:
    """What cuts a strict clause to a budget. Under a window it looks at every place, so it takes only some rows."""
    if window is None:
        return functools.partial(_cut, samples=samples)
    return WindowedSamples(rows[:: 1 + len(rows) * window.n_places // _PLACES_TO_CUT_BY], window).cut


def _cut(term: Term, budget: int, samples: PackedSamples) -> Term:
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


def _pool_for_each_bank(clauses: dict[tuple[int, Term], int], like: Voter) -> _IncludeAndWeights:
    banks = [[(term, w) for (at, term), w in clauses.items() if at == bank] for bank in range(like.n_banks)]
    weights = np.zeros((like.n_banks, max(1, *map(len, banks))), np.int32)
    include = np.zeros((*weights.shape, like.n_literals), bool)
    for bank, members in enumerate(banks):
        for j, (term, weight) in enumerate(members):
            include[bank, j, list(term)], weights[bank, j] = True, weight
    return include, weights
