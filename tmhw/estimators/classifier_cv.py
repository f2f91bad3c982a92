"""The classifier that chooses its own settings."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import BaseCrossValidator, check_cv
from sklearn.utils import Tags, indexable
from sklearn.utils.validation import check_is_fitted

from tmhw._util.checks import whole
from tmhw._util.files import StrPath
from tmhw.data.booleanizer import Booleanizer, describe_input
from tmhw.data.columns import TableLike
from tmhw.data.splitting import Fold
from tmhw.errors import InputError
from tmhw.estimators.classifier import TsetlinClassifier
from tmhw.estimators.search import search
from tmhw.estimators.supervised import SupervisedEstimator
from tmhw.estimators.trials import Scorer
from tmhw.estimators.weights import ClassWeight
from tmhw.model.trained import trained_model, training_copy, with_trained


@dataclass(eq=False, repr=False)
class TsetlinClassifierCV(ClassifierMixin, BaseEstimator):
    """A `TsetlinClassifier` that chooses its settings on validation folds, and then learns from all rows.

    It chooses between strict and fuzzy clauses, weighted or not, and sets the clauses, T, s, the literal budget, the
    thresholds of a column, the state bits and the epochs. The same seed and data give the same model on any computer.

    Parameters
    ----------
    max_memory_bits : int or None
        The most memory that the model may take in a learner core: ``state_bits + 1`` bits for each automaton, and
        the weights.
    random_state : int, RandomState or None
    scoring : str, callable or None
        What the search makes best, as in scikit-learn. None is accuracy.
    cv : int, a splitter, an iterable of splits, or None
        None and a number of folds keep each of the `groups` of `fit`, and the copies of a row, on one side.
    class_weight : "balanced", dict or None
        As in `TsetlinClassifier`. Candidates are scored with the same weights.
    booleanizer : Booleanizer or None
        How raw columns become bits. The search chooses its `n_bits`, and its `strategy` if memory is short.
    n_jobs : int or None
        Threads; -1 for all cores. It never changes a result.
    verbose : bool
        Show a progress bar on a terminal.

    Attributes
    ----------
    best_estimator_ : TsetlinClassifier
        The chosen model, trained on all rows. Rules, `shrink` and further training take this.
    best_params_ : dict
        The chosen settings, as `set_params` of a `TsetlinClassifier` with a booleanizer takes them.
    best_score_ : float
        The winner's validation score. It was chosen for that score, so use rows of your own to measure it.
    """

    max_memory_bits: int | None = None
    random_state: int | np.random.RandomState | None = 0
    _: KW_ONLY
    scoring: str | Callable[..., float] | None = None
    cv: int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None = None
    class_weight: ClassWeight = None
    booleanizer: Booleanizer | None = None
    n_jobs: int | None = 1
    verbose: bool = False

    def fit(
        self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Search, and train the winner on all rows. Rows with the same value in `groups` are scored only together."""
        own = ("max_memory_bits", "scoring", "cv")
        model = TsetlinClassifier(
            calibrate=True, **{k: v for k, v in self.get_params(deep=False).items() if k not in own}
        )
        cv, scorer = self._folds(X, y, groups), self._scorer(model, X, y, sample_weight)
        found = search(
            model, X, y, sample_weight, max_memory_bits=self.max_memory_bits, groups=groups, cv=cv, scorer=scorer
        )
        self.best_estimator_, self.best_params_, self.best_score_ = found
        self.classes_ = found.model.classes_
        describe_input(self, trained_model(found.model).encoding)
        return self

    def _folds(self, X: TableLike, y: ArrayLike, groups: ArrayLike | None) -> int | list[Fold] | None:
        if self.cv is None or isinstance(self.cv, Integral):
            return None if self.cv is None else whole("cv", self.cv, 2, 1000)
        return [Fold(*map(np.asarray, split)) for split in check_cv(self.cv).split(X, y, groups)]

    def _scorer(self, model: TsetlinClassifier, X: TableLike, y: ArrayLike, weights: ArrayLike | None) -> Scorer | None:
        if self.scoring is None:
            return None
        scorer, (table, labels) = (
            check_scoring(model, self.scoring),
            indexable(np.array(X, object) if isinstance(X, list) else X, np.ravel(y)),
        )

        def score(candidate: SupervisedEstimator, rows: NDArray[np.intp]) -> float:
            counted = {} if weights is None else {"sample_weight": np.broadcast_to(weights, len(labels))[rows]}
            if np.isnan(
                value := scorer(
                    candidate, table.iloc[rows] if hasattr(table, "iloc") else table[rows], labels[rows], **counted
                )
            ):
                raise InputError(f"scoring={self.scoring!r} is not defined on one of the folds; give another cv")
            return float(value)

        return score

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Those of `best_estimator_`."""
        return self._best.feature_importances_

    @property
    def _best(self) -> TsetlinClassifier:
        check_is_fitted(self)
        return self.best_estimator_

    def predict(self, X: TableLike) -> NDArray[Any]:
        """The labels that `best_estimator_` predicts."""
        return self._best.predict(X)

    def decision_function(self, X: TableLike) -> NDArray[np.float64]:
        """See `TsetlinClassifier.decision_function`."""
        return self._best.decision_function(X)

    def predict_proba(self, X: TableLike) -> NDArray[np.float64]:
        """See `TsetlinClassifier.predict_proba`."""
        return self._best.predict_proba(X)

    def save(self, path: StrPath) -> None:
        """Write `best_estimator_`, which is what `tmhw.load` then returns."""
        self._best.save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _refuse(search: TsetlinClassifierCV, *_: object) -> Any:
    raise InputError("this needs a TsetlinClassifier; pass the best_estimator_ of the TsetlinClassifierCV")


for _function in (trained_model, with_trained, training_copy):
    _function.register(TsetlinClassifierCV, _refuse)
