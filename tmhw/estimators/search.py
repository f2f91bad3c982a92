"""Choosing an estimator's settings by successive halving, within a budget of counted work.

Each round scores the candidates that are left, and keeps the best third. A round's work is shared among its
candidates. One that needs more than its share is tried in miniature, with fewer clauses and fewer steps.
scikit-learn's own halving can shrink only one resource, and by the same amount for every candidate.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import joblib
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from tqdm import tqdm

from tmhw._util.checks import whole
from tmhw.data.booleanizer import encoding_of
from tmhw.data.columns import TableLike
from tmhw.data.dataset import Places
from tmhw.data.splitting import Fold, Groups, Splitter
from tmhw.estimators.base import seed_of
from tmhw.estimators.defaults import usual_epochs
from tmhw.estimators.search_space import KINDS, Candidate, Settings, Space, memory_bits, step_work
from tmhw.estimators.supervised import SupervisedEstimator
from tmhw.estimators.trials import CHECKPOINTS, Scorer, Trials
from tmhw.estimators.weights import checked_sample_weight, row_weights, rows_with_weight
from tmhw.model.config import Config

#: The work of all rounds together, in the units of `step_work`, is this times the square root of the rows.
_SEARCH_WORK = 4e7
#: A smaller table gets the work of this many rows, since it needs more folds to tell candidates apart.
_LEAST_ROWS = 400
#: From so many rows on, one fold tells candidates apart, and the rounds need only this share of the work.
_MANY_ROWS, _SHARE_FOR_MANY_ROWS = 2000, 0.75
#: The most work that training the winner may take, as a share of that.
_REFIT_SHARE = 0.7
#: It may always take this much for each row, or a large table would get a smaller model than a small one.
_REFIT_WORK_PER_ROW = 4e5
#: For each round, how many rows a candidate should be scored on. Small tables need several folds for that.
_SCORED_ROWS = (250, 800, 2000)
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 15, 120
#: The winner's epochs are compared on at most this many of its training rows.
_MAX_WATCHED_ROWS = 5000


class Found(NamedTuple):
    model: SupervisedEstimator  #: trained on all rows
    settings: Settings  #: those that the search chose
    score: float  #: in the last round


class _Result(NamedTuple):
    candidate: Candidate
    curve: NDArray[np.float64]  #: The mean score over the folds, at each checkpoint.
    epochs: float
    scored_rows: int

    @property
    def score(self) -> float:
        """One checkpoint's score is noisy, so this is the best mean of two in a row."""
        return float((self.curve[1:] + self.curve[:-1]).max() / 2)


def search(
    model: SupervisedEstimator,
    X: TableLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    fixed: Iterable[str] = (),
    max_memory_bits: int | None = None,
    fits: Callable[[Config], bool] | None = None,
    groups: Groups = None,
    cv: int | list[Fold] | None = None,
    scorer: Scorer | None = None,
    is_thrifty: bool = False,
) -> Found:
    """The best estimator like `model` that is within the limits. The parameters named in `fixed` stay as they are.

    `cv` is a number of folds, or the folds themselves. A search that `is_thrifty` takes a smaller model than the best
    if that scores as well, as far as the folds can tell.
    """
    if max_memory_bits is not None:
        max_memory_bits = whole("max_memory_bits", max_memory_bits, 1, 1 << 62)
    has_front_end = model._given_front_end() is not None
    model = clone(model).set_params(
        booleanizer=None if has_front_end else clone(model._given_booleanizer()),
        random_state=seed_of(model.random_state),
    )
    X, y, sample_weight, groups = model._lessons(X, y, sample_weight, groups)
    table, labels = model._checked_rows(X, y)
    table, answers = model._shaped(table), model._answers_for(labels)
    weights = row_weights(model._class_weight, sample_weight, labels, answers.labels)
    kept = np.arange(len(labels)) if weights is None else rows_with_weight(weights)
    shown = table if len(kept) == len(labels) else table.take(kept)
    shares, places = None if weights is None else weights[kept], Places.of(groups, len(labels))
    if isinstance(cv, list):
        folds = [Fold(*(np.flatnonzero(np.isin(kept, rows)) for rows in fold)) for fold in cv]
    else:
        splitter = Splitter(shown, labels[kept], model.ANSWERS, places.take(kept))
        folds = (
            splitter.folds(seed_of(model.random_state))
            if cv is None
            else splitter.folds(seed_of(model.random_state), cv, repeats=1)
        )
    own_scorer = scorer and (lambda candidate, rows: scorer(candidate, kept[rows]))
    trials = Trials(model, shown, labels[kept], answers, shares, seed_of(model.random_state), folds, own_scorer)

    given = {name: model.get_params()[name] for name in fixed}
    epochs = whole("epochs", given.get("epochs", usual_epochs(len(kept), answers.head.n_outputs)), 1, 1 << 30)
    work = _SEARCH_WORK * math.sqrt(max(len(kept), _LEAST_ROWS))
    booleanizer = trials.booleanizer({})
    is_free = booleanizer.thresholds is None or isinstance(booleanizer.thresholds, Mapping)
    grid = encoding_of(booleanizer).grid if answers.head.takes_a_window else None
    space = Space(
        kinds=KINDS[type(answers)],
        config_of=trials.config,
        fixed=given,
        n_columns=table.shape[1],
        steps=grid[0] if grid and grid[1] == 1 else 0,
        chooses_thresholds=is_free and not has_front_end and not encoding_of(booleanizer).passthrough,
        max_clauses=max(1000, len(kept) // 2),
        max_step_work=max(_REFIT_SHARE * work / len(kept), _REFIT_WORK_PER_ROW) / epochs,
        max_memory_bits=max_memory_bits,
        fits=fits,
    )
    round_work = work * (_SHARE_FOR_MANY_ROWS if len(kept) >= _MANY_ROWS else 1) / len(_SCORED_ROWS)
    best = _halve(trials, space, epochs, round_work, model, cv is not None)
    if is_thrifty:
        best = _smallest_as_good(trials, space, best, epochs, work / 2)

    settings = best.candidate.settings | {"epochs": given.get("epochs", _chosen_epochs(best, epochs))}
    model.set_params(**settings)
    if "epochs" in given:
        model._fit(table, labels, None, sample_weight, places)
    else:
        # The score can move by points from one epoch to the next, so end on one that does well on the training rows.
        watched = np.random.RandomState(trials.seed).permutation(kept)[:_MAX_WATCHED_ROWS]
        own = checked_sample_weight(sample_weight, len(labels))
        validation = table.take(watched), answers.within_reach(labels[watched]), None if own is None else own[watched]
        usual = {name: getattr(model, name) for name in ("early_stopping", "n_iter_no_change")}
        model.set_params(early_stopping=True, n_iter_no_change=None)._fit(
            table, labels, validation, sample_weight, places
        )
        # It is now the very model that a plain fit of this many epochs gives.
        settings["epochs"] = model.best_epoch_
        model.set_params(**usual, epochs=model.best_epoch_).validation_scores_ = []
    return Found(model, {name: settings[name] for name in sorted(settings) if name not in given}, best.score)


def _chosen_epochs(best: _Result, usual: int) -> int:
    """The usual number, unless an earlier checkpoint was better than the last by more than chance."""
    peak = int(best.curve.argmax())
    standard_error = math.sqrt(max(0, best.curve[peak] * (1 - best.curve[peak])) / best.scored_rows)
    if best.curve[peak] - best.curve[-1] > standard_error and best.epochs >= usual / 2:
        return math.ceil(CHECKPOINTS[peak] * best.epochs)
    return usual


def _halve(
    trials: Trials, space: Space, epochs: int, round_work: float, model: SupervisedEstimator, uses_all_folds: bool
) -> _Result:
    folds = [trials.enough_folds(rows) for rows in _SCORED_ROWS]
    if uses_all_folds:
        folds[-1] = trials.folds
    candidates, work = [], 0.0
    for candidate in space.candidates(trials.seed):
        candidates.append(candidate)
        # Add candidates while each can get a fair part of its work. Short memory leaves more to choose from.
        work += _work(candidate, folds[0], epochs) / (8 if space.is_tight else 3)
        if len(candidates) == _MOST_CANDIDATES or (len(candidates) >= _FEWEST_CANDIDATES and work >= round_work):
            break
    counts = [math.ceil(len(candidates) / 3**i) for i in range(len(folds))]
    total = sum(count * len(part) for count, part in zip(counts, folds, strict=True))
    quiet = None if model.verbose else True
    # The kernels release the GIL, so threads run side by side and share one copy of the table.
    parallel = joblib.Parallel(model._threads(), require="sharedmem", return_as="generator")
    with tqdm(total=total, desc="search", unit=" trials", disable=quiet, delay=1) as bar:
        for count, part in zip(counts, folds, strict=True):
            candidates = candidates[:count]
            plans = [_miniature(c, round_work / count / _work(c, part, epochs), epochs) for c in candidates]
            for settings, _ in plans:
                trials.prepare(settings)
            curves = []
            for curve in parallel(joblib.delayed(trials.run)(s, fold, length) for s, length in plans for fold in part):
                curves.append(curve)
                bar.update()
            means = np.reshape(curves, (count, len(part), -1)).cumsum(axis=1)[:, -1] / len(part)
            rows = sum(len(fold.scored) for fold in part)
            results = [_Result(c, mean, plan[1], rows) for c, mean, plan in zip(candidates, means, plans, strict=True)]
            results.sort(key=lambda result: (-result.score, memory_bits(result.candidate.config)))
            candidates = [result.candidate for result in results]
            bar.set_postfix(best=f"{results[0].score:.4f}", refresh=False)
    return results[0]


def _smallest_as_good(trials: Trials, space: Space, best: _Result, epochs: int, work: float) -> _Result:
    """Try the best candidate with fewer clauses and fewer thresholds, the smallest first, while the work lasts."""
    folds = trials.enough_folds(_SCORED_ROWS[-1])
    rows = min(best.scored_rows, len(folds[0].trained) + len(folds[0].scored))
    spread = math.sqrt(abs(best.score * (1 - best.score)) / rows)
    good_enough = best.score - min(spread / 2, trials.answers.negligible_loss)
    for candidate in space.smaller(best.candidate):
        work -= _work(candidate, folds, epochs)
        if work < 0:
            break
        trials.prepare(candidate.settings)
        curve = np.cumsum([trials.run(candidate.settings, fold, epochs) for fold in folds], axis=0)[-1] / len(folds)
        if (result := _Result(candidate, curve, epochs, best.scored_rows)).score >= good_enough:
            return result
    return best


def _work(candidate: Candidate, folds: list[Fold], epochs: int) -> int:
    """The work of trying a candidate at full size. Starting an epoch costs about as much as 30,000 units."""
    return epochs * sum(30_000 + len(fold.trained) * step_work(candidate.config) for fold in folds)


def _miniature(candidate: Candidate, share: float, epochs: int) -> tuple[Settings, float]:
    """The settings and the epochs with which a candidate takes at most about this share of its full work."""
    if share >= 1:
        return candidate.settings, epochs
    n_clauses = candidate.n_clauses
    if not candidate.recipe.fixed.keys() & {"n_clauses", "T"}:  # the two can shrink only together
        n_clauses = min(n_clauses, max(60, 2 * round(n_clauses * share ** (2 / 3) / 2)))
    return candidate.recipe.settings(n_clauses), epochs * min(1, share * candidate.n_clauses / n_clauses)
