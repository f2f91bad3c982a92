"""Making a trained model smaller, for a frozen core, and measuring what that costs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, TypeVar

import joblib
import numpy as np
from numpy.typing import ArrayLike, NDArray
from tqdm import tqdm

from tmhw._util.checks import flag, one_of, whole
from tmhw.data.columns import Columns, TableLike
from tmhw.data.raw import RawInput
from tmhw.data.splitting import Fold, Groups, Splitter
from tmhw.errors import InputError, require
from tmhw.estimators import passes
from tmhw.estimators.classifier import TsetlinClassifier, log_odds_per_vote, rows_for_least_lead, set_least_lead
from tmhw.estimators.defaults import usual_epochs
from tmhw.estimators.regressor import TsetlinRegressor
from tmhw.estimators.supervised import SupervisedEstimator, frozen_like
from tmhw.estimators.weights import row_weights
from tmhw.logic.descent import Rows
from tmhw.logic.moves import sources_of_moves
from tmhw.logic.pruning import Pruning, Smaller, pruned
from tmhw.logic.rules import merged_clauses
from tmhw.model.trained import trained_model
from tmhw.model.voter import Voter

Estimator = TypeVar("Estimator", TsetlinClassifier, TsetlinRegressor)

MAX_LUTS = 1_000_000
#: The width of a streaming core's weights under a budget, unless another is given.
_STREAMING_WEIGHT_BITS = 4


@dataclass(frozen=True)
class Summary:
    """A model's size, counting only clauses that can change a sum, and its accuracy. A regressor's is its R²."""

    clauses: int
    literals: int
    largest_weight: int
    accuracy: float


@dataclass(frozen=True)
class Shrunk(Generic[Estimator]):
    model: Estimator
    before: Summary
    after: Summary
    #: Under a budget, the LUTs that the model's frozen core is estimated to take at most.
    luts: int | None = None


def shrink(
    model: Estimator,
    X: TableLike,
    y: ArrayLike,
    *,
    luts: int | None = None,
    lut_inputs: int = 6,
    shifts: int = 0,
    raw: str | None = None,
    raw_scale: float | None = None,
    max_literals: int | None = None,
    keep: int | None = None,
    weight_bits: int | None = None,
    powers_of_two: bool = False,
    fine_tune: bool = True,
    validation: tuple[TableLike, ArrayLike] | None = None,
    groups: Groups = None,
    verbose: bool = False,
) -> Shrunk[Estimator]:
    """A smaller model that predicts but cannot be trained on, and what that cost. `model` is left as it is.

    With `luts`, it is the most accurate one found whose whole frozen core takes at most that many LUTs of `lut_inputs`
    inputs, which is 6 or 4. The heaviest clauses become truth tables of one LUT each, which a descent improves on X
    and y, and which are stored as clauses again. `shifts` also teaches each picture or signal moved by up to so many
    places. With `raw`, such as "u8", and its `raw_scale`, the core's comparators count towards the budget.

    Otherwise, and for a model with a window, there are three steps. First each clause is cut to the `max_literals`
    literals that best keep its behaviour on X. Then only the `keep` most useful clauses stay, counted over all classes,
    or as many as `luts` pays for. Last, the magnitudes of the weights are rounded to `weight_bits` bits, of which only
    one is set if `powers_of_two` is true. Cutting fuzzy clauses also lowers the model's tolerance, to the one that
    suits the shorter clauses best. A coalesced model keeps its one pool: a clause counts once, and stays or goes with
    all its weights. With `fine_tune`, the weights are fitted to X and y after each change.

    Accuracy is measured on `validation` if it is given, which chooses nothing. Otherwise it is that of a rehearsal, in
    which a like model learns from three quarters of the rows, is shrunk in the same way, and is scored on the rest.
    Rows with the same value in `groups` stay together wherever rows are held out.
    """
    trained = trained_model(model)
    if not isinstance(model, SupervisedEstimator):
        raise InputError(f"shrink takes a classifier or a regressor; got a {type(model).__name__}")
    if trained.front_end:
        raise InputError("a model of sound cannot be shrunk; train it with fewer clauses")
    voter, encoding, table = trained.voter, trained.encoding, Columns.of(X)
    if not any(merged_clauses(voter, encoding)):
        raise InputError("this model has no clause that can fire, so there is nothing to shrink")
    steps = Pruning(
        None if max_literals is None else whole("max_literals", max_literals, 1, 1 << 30),
        None if keep is None else whole("keep", keep, 1, 1 << 30),
        None if weight_bits is None else whole("weight_bits", weight_bits, 1, 16),
        flag("powers_of_two", powers_of_two),
        flag("fine_tune", fine_tune),
        _shares_its_pool(model, voter),
        max((isinstance(model, TsetlinClassifier) and log_odds_per_vote(model)) or [7.0]),
    )
    _check_combination(voter, steps, luts, lut_inputs != 6 or raw is not None, whole("shifts", shifts, 0, 100))
    bits = encoding.transform_packed(table, trained.unseen)
    labels = trained.answers.numbers(y, len(bits))
    class_weight = model.class_weight if isinstance(model, TsetlinClassifier) else None
    weights = row_weights(class_weight, None, np.ravel(y), trained.answers.labels)
    threads, seed = joblib.effective_n_jobs(model.n_jobs), trained.machine.seed if trained.can_learn else 0
    splitter = Splitter(table, labels, type(trained.answers), groups)
    bar = tqdm(desc="shrink", unit=" rounds", disable=None if verbose else True, delay=1)
    budget = None
    if luts is not None:
        require("hw", "amaranth")
        from tmhw.logic.budget import Budget, TableSearch, folds_to_try  # It needs the planner of the circuits.

        stage = None if raw is None else RawInput.parse(encoding, raw, raw_scale)
        budget = Budget(whole("luts", luts, 1, MAX_LUTS), int(one_of("lut_inputs", str(lut_inputs), ("4", "6"))), stage)
        steps = steps._replace(fullness=budget.fullness, weight_bits=steps.weight_bits or _STREAMING_WEIGHT_BITS)

    def made_from(start: Voter, part: NDArray[np.intp] | None = None) -> Estimator:
        rejects = isinstance(model, TsetlinClassifier) and model.reject is not None
        if rejects:  # The votes get a new scale, so the least lead is set again, on rows that are kept out.
            rows = np.arange(len(bits)) if part is None else part
            kept, held = _within(
                [rows_for_least_lead(splitter, len(bits))] if part is None else splitter.folds(1), rows
            )[0]
            part, held = rows[kept], rows[held]
        taught = slice(None) if part is None else part
        smaller: Smaller
        if budget is None or voter.window:
            smaller = pruned(start, encoding, bits[taught], labels[taught], steps, bar.update)
            if budget and (fullness := budget.fullness(smaller.voter)) > 1:
                raise budget.too_small(fullness * budget.luts)
        else:
            shares = np.ones(len(bits)) if weights is None else weights / weights.max()
            sources = sources_of_moves(encoding, table.sample_shape, shifts)
            lessons = Rows(bits.take(taught), labels[taught], shares[taught], sources)
            folds = splitter.folds(seed) if part is None else _within(splitter.folds(seed + 1), part)
            del folds[folds_to_try(len(lessons.bits)) :]
            smaller = TableSearch(start, encoding, lessons, budget, seed, threads, bar.update).best(folds)
        made = frozen_like(model, *smaller)
        if rejects and isinstance(made, TsetlinClassifier):
            set_least_lead(made, table.take(held))
        return made

    with bar:
        result = made_from(voter)
        if validation:
            truth = np.ravel(validation[1])
            scores = [_score(one, one.predict(validation[0]), truth) for one in (model, result)]
        else:
            taught, scored = splitter.hold_out(0.25, 0)
            twin = voter  # A model that has no automata cannot be trained again.
            if trained.can_learn:
                epochs = model.epochs or usual_epochs(len(taught), voter.n_banks)
                twin = passes.twin_of(trained.machine, bits, labels, weights, taught, epochs, threads)
                twin = twin if any(merged_clauses(twin, encoding)) else voter
            rehearsed, truth = trained_model(made_from(twin, taught)), np.ravel(y)[scored]
            pairs = (trained.answers, twin), (rehearsed.answers, rehearsed.voter)
            scores = [
                _score(model, answers.predict(passes.class_sums(v, bits, rows=scored)), truth) for answers, v in pairs
            ]
    small = trained_model(result).voter
    estimate = round(budget.fullness(small) * budget.luts) if budget else None
    return Shrunk(result, _summary(model, voter, scores[0]), _summary(model, small, scores[1]), estimate)


def _check_combination(voter: Voter, steps: Pruning, luts: int | None, describes_core: bool, shifts: int) -> None:
    if luts is None and (describes_core or shifts):
        raise InputError("lut_inputs, raw and shifts apply only to a budget; give luts too")
    if luts is not None and steps.keep:
        raise InputError("luts sets the number of clauses, so it cannot be combined with keep")
    if shifts and voter.window:
        raise InputError("shifts cannot be combined with a window, which already moves over the sample")
    shapes_clauses = steps.max_literals or steps.weight_bits or steps.powers_of_two or not steps.fine_tune
    if luts is not None and not voter.window and shapes_clauses:
        raise InputError(
            "with luts, each truth table fills one LUT and casts one vote; leave out max_literals, weight_bits, "
            "powers_of_two and fine_tune"
        )


def _within(folds: list[Fold], part: NDArray[np.intp]) -> list[Fold]:
    """The folds cut down to these rows, and numbered among them."""
    cut = [Fold(*(np.flatnonzero(np.isin(part, side)) for side in fold)) for fold in folds]
    return [fold for fold in cut if all(map(len, fold))] or [Fold(np.arange(len(part)), np.arange(len(part)))]


def _score(model: Estimator, predictions: NDArray[np.generic], truth: NDArray[np.generic]) -> float:
    answers = trained_model(model).answers
    if answers.has_classes:
        sure = np.array([answer is not None for answer in predictions.tolist()])
        return float(np.mean((predictions == truth)[sure])) if sure.any() else 0.0
    return answers.scores(predictions, truth.astype(float)).get("r2", 0.0)


def _summary(model: Estimator, voter: Voter, accuracy: float) -> Summary:
    encoding = trained_model(model).encoding
    clauses = [pair for bank in merged_clauses(voter, encoding) for pair in bank.items()]
    largest = max((abs(weight) for _, weight in clauses), default=0)
    terms = [term for term, _ in clauses]
    counted = set(terms) if _shares_its_pool(model, voter) else terms
    return Summary(len(counted), sum(map(len, counted)), largest, accuracy)


def _shares_its_pool(model: Estimator, voter: Voter) -> bool:
    """Whether a clause counts once however many classes weigh it. In a table's model from plain arrays it does not."""
    return voter.n_pools < voter.n_banks and bool(voter.window or model.get_params().get("coalesced"))
