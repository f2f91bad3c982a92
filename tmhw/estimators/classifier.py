"""The scikit-learn estimator."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import operator
from collections.abc import Iterator
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import assert_all_finite, check_is_fitted
from tqdm import tqdm

from tmhw._util.checks import real, whole
from tmhw._util.files import StrPath
from tmhw._util.json_values import plain
from tmhw.data.booleanizer import Booleanizer, describe_input
from tmhw.data.columns import Columns, is_whole_array
from tmhw.data.encoding import Encoding
from tmhw.data.read.dataset import Origin
from tmhw.engine import native
from tmhw.errors import InputError
from tmhw.model import modelfile
from tmhw.model.config import MAX_SEED, Config
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter, decide

#: Parameters that may change between passes, and those that fix the machine's shape.
_ADJUSTABLE = ("T", "s", "boost_true_positive", "max_literals", "min_weight")
_STRUCTURAL = ("n_clauses", "state_bits", "weighted", "weight_bits", "bank_per_class")
_RULE = operator.attrgetter(*_ADJUSTABLE, *_STRUCTURAL)


class TsetlinClassifier(ClassifierMixin, BaseEstimator):
    """A Tsetlin Machine that takes raw columns. The same seed and data give the same bits on any CPU or core.

    Parameters
    ----------
    n_clauses : int
        Clauses in each bank, an even number. Two classes share one bank; more have a bank each.
    T : int
        The vote margin: feedback fades out as a bank's vote reaches it.
    s : float
        Specificity: automata forget with probability 1/s, so a larger s gives longer clauses.
    state_bits : int
        Bits of one automaton, 1 to 16.
    weighted : bool
        Learn an integer weight for each clause, from `min_weight` (0 or 1) to ``2**weight_bits - 1``.
    boost_true_positive : bool
        Give Type Ia feedback always, not with probability (s-1)/s.
    epochs : int
        Shuffled passes that `fit` makes.
    max_literals : int or None
        A clause with more literals than this only forgets under Type I feedback.
    clause_drop : float
        The share of clauses that sit out each pass.
    init : "boundary" or "random"
        Automata start in the last excluding state, or on either side of the boundary at random.
    bank_per_class : bool
        Give two classes a bank each too.
    booleanizer : Booleanizer or None
        How raw columns become bits; None is ``Booleanizer()``. `fit` works on a copy, kept as `booleanizer_`.
    n_jobs : int or None
        Threads; -1 for all cores. It never changes a result.
    random_state : int, RandomState or None
    verbose : bool
        Show a progress bar on a terminal.
    """

    def __init__(
        self,
        n_clauses: int = 100,
        T: int = 15,
        s: float = 3.0,
        *,
        state_bits: int = 8,
        weighted: bool = False,
        boost_true_positive: bool = True,
        epochs: int = 30,
        weight_bits: int = 12,
        min_weight: int = 1,
        max_literals: int | None = None,
        clause_drop: float = 0.0,
        init: str = "boundary",
        bank_per_class: bool = False,
        booleanizer: Booleanizer | None = None,
        n_jobs: int | None = 1,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.n_clauses = n_clauses
        self.T = T
        self.s = s
        self.state_bits = state_bits
        self.weighted = weighted
        self.boost_true_positive = boost_true_positive
        self.epochs = epochs
        self.weight_bits = weight_bits
        self.min_weight = min_weight
        self.max_literals = max_literals
        self.clause_drop = clause_drop
        self.init = init
        self.bank_per_class = bank_per_class
        self.booleanizer = booleanizer
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    # Learning

    def fit(self, X: Any, y: Any, validation: tuple[Any, Any] | None = None) -> TsetlinClassifier:
        """Start afresh and make `epochs` shuffled passes.

        With `validation=(X, y)`, `validation_scores_` gets the accuracy after each. After Ctrl-C the model
        stays as far as it had come.
        """
        epochs = whole("epochs", self.epochs, 0, 1 << 30)
        table = Columns.of(X)
        y = _checked_labels(y)
        with self._unchanged_if_refused():
            self._start(np.unique(y), clone(self._template()).fit(table))
            samples = self._packed(table)
            labels = self._class_numbers(y, len(samples))
            held_out = validation and self._checked_validation(validation)
        shuffler = np.random.RandomState(self._machine.seed)  # its stream, unlike Generator's, never changes
        quiet = None if self.verbose else True
        with tqdm(total=epochs * len(labels), desc="train", unit=" samples", disable=quiet, delay=1) as bar:
            for _ in range(epochs):
                self._one_pass(samples, labels, shuffler.permutation(len(labels)), bar.update)
                if held_out:
                    self.validation_scores_.append(float(np.mean(self._predict_bits(held_out[0]) == held_out[1])))
                    bar.set_postfix(accuracy=f"{self.validation_scores_[-1]:.4f}", refresh=False)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> TsetlinClassifier:
        """Make one pass in the order given.

        The first call needs `classes`. It fits the booleanizer on its X, unless that one is fitted already.
        """
        if "_model" not in vars(self):
            if classes is None:
                raise InputError("classes must be passed on the first call to partial_fit")
            _checked_labels(y)
            with self._unchanged_if_refused():
                table = Columns.of(X)
                self._start(np.unique(_checked_labels(classes)), self._first_booleanizer(table))
                return self.partial_fit(X, y)
        if classes is not None and not np.array_equal(np.unique(classes), np.unique(self.classes_)):
            raise InputError(f"classes={classes!r} is not the same as on the first call: {self.classes_!r}")
        self._follow_parameters()
        samples = self._packed(X)
        self._one_pass(samples, self._class_numbers(y, len(samples)))
        return self

    def clause_mask(self) -> NDArray[np.bool_]:
        """Which clauses take part in the next pass, as (banks, clauses). A learner core takes the same mask."""
        machine = self._machine
        drop = real("clause_drop", self.clause_drop, 0, 0.99)
        return np.random.RandomState([machine.seed, self._passes]).random_sample(machine.weights.shape) >= drop

    @contextlib.contextmanager
    def _unchanged_if_refused(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            yield
        except Exception:
            self.__dict__ = before
            raise

    def _template(self) -> Booleanizer:
        if not isinstance(self.booleanizer, Booleanizer | None):
            raise InputError(f"booleanizer must be a Booleanizer or None; got {self.booleanizer!r}")
        return self.booleanizer or Booleanizer()

    def _first_booleanizer(self, table: Columns) -> Booleanizer:
        template = self._template()
        if hasattr(template, "n_features_in_"):
            return copy.deepcopy(template)
        fitted = clone(template).fit(table)
        if table.shape[0] == 1 and not fitted._encoding.passthrough and template.thresholds is None:
            raise InputError(
                "one row cannot set the thresholds; start with a larger batch, or pass booleanizer=Booleanizer().fit(X)"
            )
        return fitted

    def _checked_validation(self, pair: Any) -> tuple[native.Bits, NDArray[Any]]:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"validation must be a pair (X, y); got {type(pair).__name__}")
        bits, labels = self._bits(pair[0]), np.asarray(pair[1]).ravel()
        if len(bits) != len(labels):
            raise InputError(f"validation has {len(bits):,} rows but {len(labels):,} labels")
        if self._numbers.keys().isdisjoint(labels.tolist()):
            raise InputError(f"no validation label is among the classes {self.classes_}")
        return bits, labels

    def _start(self, classes: NDArray[Any], booleanizer: Booleanizer) -> None:
        if len(classes) < 2:
            raise InputError(f"a classifier needs at least two classes; got one class, {classes.tolist()[0]!r}")
        real("clause_drop", self.clause_drop, 0, 0.99)
        config = Config(booleanizer._encoding.n_bits, len(classes), **self._rule())
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(MAX_SEED, dtype=np.uint32)
        self._adopt(Machine(config, seed, self.init), booleanizer, classes)

    def _adopt(self, model: Machine | Voter, booleanizer: Booleanizer, classes: NDArray[Any]) -> TsetlinClassifier:
        self._model = model
        self._attach_kernels()
        self._rule_in_force = self._rule()
        self._passes = 0
        self._origin: Origin | None = None
        self._numbers = {label: number for number, label in enumerate(classes.tolist())}
        self.booleanizer_ = booleanizer
        self.classes_ = classes
        self.validation_scores_: list[float] = []
        describe_input(self, booleanizer._encoding)
        return self

    def _attach_kernels(self) -> None:
        self._scorer = native.Scorer(self._model.voter())
        self._trainer = native.Trainer(self._model) if isinstance(self._model, Machine) else None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name not in ("_scorer", "_trainer")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_model" in state:
            self._attach_kernels()

    def _rule(self) -> dict[str, Any]:
        return dict(zip(_ADJUSTABLE + _STRUCTURAL, _RULE(self), strict=True))

    def _follow_parameters(self) -> None:
        """Take up what `set_params` changed since the last pass."""
        machine, rule = self._machine, self._rule()
        if rule == self._rule_in_force:
            return
        for name in _STRUCTURAL:
            if rule[name] != self._rule_in_force[name]:
                raise InputError(f"{name} cannot change between passes; call fit to start afresh")
        config = dataclasses.replace(machine.config, **{name: rule[name] for name in _ADJUSTABLE})
        if abs(config.s / config.effective_s - 1) > 0.01:
            raise InputError(
                f"this machine's {config.draw_bits}-bit draws cannot give s={config.s:g} within 1%; the nearest is "
                f"{config.effective_s:g}. Use that, or call fit to start afresh"
            )
        machine.config = config
        self._trainer, self._rule_in_force = native.Trainer(machine), rule

    def _one_pass(self, samples: native.Bits, labels: NDArray[Any], order: Any = None, progress: Any = None) -> None:
        assert self._trainer is not None
        active = self.clause_mask() if self.clause_drop else None
        self._passes += 1
        try:
            self._trainer.train(samples, labels, order, active, self._threads(), progress)
        finally:
            self._scorer.changed()

    def _class_numbers(self, y: Any, count: int) -> NDArray[np.int32]:
        labels = np.asarray(y)
        if labels.ndim != 1:
            labels = column_or_1d(labels, warn=True)
        if len(labels) != count:
            raise InputError(f"X and y have inconsistent numbers of samples: {count:,} and {len(labels):,}")
        try:
            return np.array([self._numbers[label] for label in labels.tolist()], np.int32)
        except KeyError as error:
            raise InputError(f"y holds {error.args[0]!r}, which is not among the classes {self.classes_}") from None

    # Classifying

    def class_sums(self, X: Any) -> NDArray[np.int32]:
        """Each bank's weighted vote, not clamped, as (samples, banks)."""
        return self._on_bits(X, lambda bits: native.class_sums(self._model.voter(), bits, self._threads()))

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the largest sum, ties going to the first. With one bank: the second class at 0 or more."""
        if type(X) is np.ndarray and "_model" in self.__dict__ and self.booleanizer_._encoding.passthrough:
            winner = self._scorer.winner(X)
            if winner >= 0:
                return self.classes_[winner : winner + 1].copy()
        return self._labels_of(self.class_sums(X))

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The sums that decide. For two classes, one score that is positive exactly when the second wins."""
        sums, clamp = self.class_sums(X).astype(np.float64), self._model.voter().sum_clamp
        if sums.shape[1] == 1:
            return sums[:, 0] + 0.5
        sums = sums if clamp is None else sums.clip(-clamp, clamp)
        return sums[:, 1] - sums[:, 0] - 0.5 if sums.shape[1] == 2 else sums

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A softmax of ``2 * decision_function / T``: it ranks as the votes do, but is not calibrated.

        Learning settles where a vote v stands for probability (T + v) / 2T. This has that value and slope at 0.
        """
        scores = self.decision_function(X) * 2 / self._rule_in_force["T"]
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros_like(scores), scores / self._model.voter().n_banks])
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def _predict_bits(self, bits: native.Bits) -> NDArray[Any]:
        return self._labels_of(native.class_sums(self._model.voter(), bits, self._threads()))

    def _labels_of(self, sums: NDArray[Any]) -> NDArray[Any]:
        return self.classes_[decide(sums, self._model.voter().sum_clamp)]

    def _packed(self, X: Any) -> native.Bits:
        return self._on_bits(X, native.pack_samples)

    def _on_bits(self, X: Any, kernel: Any) -> NDArray[Any]:
        """`kernel(bits)`. Bytes that should be bits go straight in, and the kernel checks them as it reads."""
        if "_model" not in vars(self):
            check_is_fitted(self)
        encoding = self.booleanizer_._encoding
        direct = encoding.passthrough and type(X) is np.ndarray and X.dtype.char in "B?" and X.flags.c_contiguous
        if direct and X.shape[1:] == (encoding.n_bits,) and len(X):
            try:
                return kernel(X.view(np.uint8))
            except native.NotBitsError:
                pass  # the booleanizer finds the column and names it
        return kernel(self.booleanizer_.transform(X))

    def _threads(self) -> int:
        if self.n_jobs in (1, None):
            return 1
        return int(joblib.effective_n_jobs(whole("n_jobs", self.n_jobs, -1024, 1024)))

    # The model

    @property
    def _machine(self) -> Machine:
        if "_model" not in vars(self):  # check_is_fitted takes as long as a training step
            check_is_fitted(self)
        if not isinstance(self._model, Machine):
            raise FrozenModelError(
                "this model cannot be trained on: it is coalesced, shrunk or otherwise only clauses and weights, with "
                "no automata. It can classify, and become a frozen core (--core frozen)"
            )
        return self._model

    def _logic(self) -> tuple[Voter, Encoding, list[Any]]:
        check_is_fitted(self)
        return self._model.voter(), self.booleanizer_._encoding, self.classes_.tolist()

    def _bits(self, X: Any) -> native.Bits:
        return self.booleanizer_.transform(X)

    @property
    def states_(self) -> NDArray[Any]:
        """Automaton states from 0 to ``2**state_bits - 1``, as (banks, clauses, 2 * bits)."""
        return self._machine.states()

    @property
    def include_(self) -> NDArray[np.bool_]:
        """Which literals each clause includes, as (banks, clauses, 2 * bits): the bits, then their negations."""
        check_is_fitted(self)
        return self._model.voter().include_bits().view(bool)

    @property
    def weights_(self) -> NDArray[np.int32]:
        """Signed clause weights, as (banks, clauses)."""
        check_is_fitted(self)
        return self._model.weights.copy()

    @property
    def effective_s_(self) -> float:
        """The s that the sampler really gives."""
        return self._machine.config.effective_s

    def save(self, path: StrPath) -> None:
        """Write everything that classifying, further training and hardware need. `tmhw.load` reads it."""
        check_is_fitted(self)
        metadata, arrays = modelfile.store_model(self._model)
        parameters = self.get_params(deep=False) | {"booleanizer": self.booleanizer is not None}
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = None
        dtype = self.classes_.dtype
        metadata |= {
            "parameters": {name: plain(value) for name, value in parameters.items()},
            "booleanizer": self.booleanizer_._to_json(),
            "classes": {"values": plain(self.classes_), "dtype": "U" if dtype.kind == "U" else dtype.str},
            "origin": self._origin and dataclasses.asdict(self._origin),
            "rule_in_force": {name: plain(value) for name, value in self._rule_in_force.items()},
            "passes": self._passes,
            "validation_scores": self.validation_scores_,
        }
        modelfile.write(path, "classifier" if isinstance(self._model, Machine) else "frozen", metadata, arrays)

    @classmethod
    def _read(cls, reader: modelfile.Reader) -> TsetlinClassifier:
        stored = reader.metadata
        model = modelfile.read_voter(reader) if stored["kind"] == "frozen" else modelfile.read_machine(reader)
        booleanizer = Booleanizer._from_json(stored["booleanizer"])
        dtype = np.dtype(stored["classes"]["dtype"])
        if dtype.kind not in "biufUO" or dtype.itemsize > 8:
            raise InputError(f"its classes have the type {dtype}")
        classes, voter = np.array(stored["classes"]["values"], dtype), model.voter()
        if booleanizer._encoding.n_bits != voter.n_features or classes.shape != (voter.n_classes,):
            raise InputError("its encoding or its classes do not fit its clauses")
        template = clone(booleanizer) if stored["parameters"]["booleanizer"] else None
        self = cls(**stored["parameters"] | {"booleanizer": template})
        self._adopt(model, booleanizer, classes)
        self._rule_in_force = {name: stored["rule_in_force"][name] for name in self._rule_in_force}
        self._passes = whole("passes", stored["passes"], 0, MAX_SEED)
        self._origin = stored["origin"] and Origin.checked(stored["origin"], len(booleanizer._encoding.columns))
        self.validation_scores_ = [float(score) for score in stored["validation_scores"]]
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class FrozenModelError(InputError, AttributeError):
    """Automata were asked of a model that has none. As an AttributeError it lets `hasattr` work."""


def _checked_labels(y: Any) -> NDArray[Any]:
    if y is None:
        raise InputError("TsetlinClassifier requires y to be passed, but the target y is None")
    if is_whole_array(y, 1):
        return y
    labels = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    if labels.dtype == object and len({isinstance(label, str) for label in labels}) > 1:
        raise InputError("y has missing labels, or mixes text and numbers")
    if type_of_target(labels, input_name="y", raise_unknown=True) not in ("binary", "multiclass"):
        raise InputError("Unknown label type: continuous. y must hold classes: whole numbers or text")
    return labels
