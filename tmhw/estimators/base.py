"""What every Tsetlin Machine estimator shares, whatever it predicts: its machine, its input and its passes."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self, TypeVar

import joblib
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from tmhw._util.checks import flag, real, whole
from tmhw._util.locking import LOCK
from tmhw.answers.base import Answers
from tmhw.data.blocks import TableBits
from tmhw.data.booleanizer import Booleanizer, booleanizer_of, describe_input, encoding_of, table_bits
from tmhw.data.columns import Columns, TableLike
from tmhw.data.origin import Origin
from tmhw.data.segments import Segmenting
from tmhw.engine import native
from tmhw.errors import FrozenModelError, InputError
from tmhw.estimators import passes
from tmhw.estimators.importance import column_importances
from tmhw.estimators.weights import Weights, epoch_order
from tmhw.model.config import MAX_SEED, Config
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter
from tmhw.sound.filter_bank import FilterBank

Result = TypeVar("Result")
_FEWEST_FIRST_ROWS = 10


def seed_of(random_state: int | np.random.RandomState | None) -> int:
    """`random_state` as a number. Unless it is one already, each call draws another."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(MAX_SEED, dtype=np.uint32))
    return whole("random_state", random_state, 0, MAX_SEED)


@dataclasses.dataclass(eq=False, repr=False)
class TsetlinEstimator(BaseEstimator):
    """The base of the estimators. Its fields are the parameters that they share, which `TsetlinClassifier` explains."""

    #: What model files call this estimator, and the kind of answers that it gives.
    KIND: ClassVar[str]
    ANSWERS: ClassVar[type[Answers]]
    #: The parameters that go into the machine's `Config`: those that may change between passes, and those that fix
    #: the machine's shape. Together they are called the rule.
    _ADJUSTABLE: ClassVar[tuple[str, ...]] = ("T", "s", "boost_true_positive", "max_literals", "min_weight")
    _STRUCTURAL: ClassVar[tuple[str, ...]] = ("n_clauses", "state_bits", "weighted", "weight_bits", "tolerance")

    n_clauses: int = 500
    T: int | None = None
    s: float = 3.0
    _: dataclasses.KW_ONLY
    state_bits: int = 8
    weighted: bool | None = None
    boost_true_positive: bool = True
    epochs: int | None = None
    weight_bits: int = 12
    min_weight: int = 1
    max_literals: int | None = None
    tolerance: int | None = None
    clause_drop: float = 0.0
    init: str = "boundary"
    calibrate: bool | None = None
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int | None = 10
    booleanizer: Booleanizer | None = None
    n_jobs: int | None = 1
    random_state: int | np.random.RandomState | None = 0
    verbose: bool = False

    # Taking on a machine

    def _hold(self, state: Machine | Voter, booleanizer: Booleanizer, answers: Answers) -> None:
        """Become a fitted estimator that has this state and has made no pass yet."""
        self._model, self._answers = state, answers
        self._attach_kernels()
        self._rule_in_force = self._rule()
        self._passes = 0
        self._origin: Origin | None = None
        self._segmenting: Segmenting | None = None
        self.front_end_ = self._given_front_end()
        self._log_odds_per_vote: list[float] | None = None  # one for each class, or one for all
        self.booleanizer_ = booleanizer
        self._takes_bits = encoding_of(booleanizer).passthrough
        self.validation_scores_: list[float] = []
        describe_input(self, encoding_of(booleanizer))

    def _new_machine(self, config: Config) -> Machine:
        return Machine(config, seed_of(self.random_state), self.init)

    def _attach_kernels(self) -> None:
        self._scorer = native.Scorer(self._model.voter())
        self._trainer = native.Trainer(self._model) if isinstance(self._model, Machine) else None

    def __getstate__(self) -> dict[str, object]:
        return {
            name: value for name, value in super().__getstate__().items() if name not in ("_scorer", "_trainer", LOCK)
        }

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        if "_model" in state:
            self._attach_kernels()

    def __copy__(self) -> Self:
        """Even a shallow copy has automata of its own, since they are trained in place."""
        result, state = type(self).__new__(type(self)), self.__getstate__()
        if isinstance(machine := state.get("_model"), Machine):
            state["_model"] = machine.copy()
        result.__setstate__(state)
        return result

    @contextlib.contextmanager
    def _unchanged_if_refused(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            yield
        except Exception:
            self.__dict__ = before
            raise

    @property
    def _state(self) -> Machine | Voter:
        if "_model" not in vars(self):  # check_is_fitted takes as long as a training step
            check_is_fitted(self)
        return self._model

    @property
    def _machine(self) -> Machine:
        state = self._state
        if not isinstance(state, Machine):
            raise FrozenModelError
        return state

    # Parameters

    def _rule(self) -> dict[str, Any]:
        """The parameters that go into the machine's `Config`, by name."""
        return {name: getattr(self, name) for name in self._ADJUSTABLE + self._STRUCTURAL}

    def _take_rule_of(self, config: Config) -> Self:
        """Set the parameters to those of a machine that was made elsewhere."""
        return self.set_params(**{name: getattr(config, name) for name in self._rule()})

    def _follow_parameters(self) -> None:
        """Take up what `set_params` changed since the last pass."""
        machine, rule = self._machine, self._rule()
        if rule == self._rule_in_force:
            return
        for name in self._STRUCTURAL:
            if rule[name] != self._rule_in_force[name]:
                raise InputError(f"{name} cannot change between passes; call fit to start afresh")
        settled = {name: rule[name] for name in self._ADJUSTABLE if name != "T" or rule["T"] is not None}
        config = dataclasses.replace(machine.config, **settled)
        if abs(config.s / config.effective_s - 1) > 0.01:
            raise InputError(
                f"this machine's {config.draw_bits}-bit draws cannot give s={config.s:g} within 1%; the nearest is "
                f"{config.effective_s:g}. Use that, or call fit to start afresh"
            )
        machine.config = config
        self._trainer, self._rule_in_force = native.Trainer(machine), rule

    def _checked_clause_drop(self) -> float:
        return real("clause_drop", self.clause_drop, 0, 0.99)

    @property
    def _calibrates(self) -> bool:
        return self.T is None if self.calibrate is None else flag("calibrate", self.calibrate)

    def _threads(self) -> int:
        if self.n_jobs in (1, None):
            return 1
        return int(joblib.effective_n_jobs(whole("n_jobs", self.n_jobs, -1024, 1024)))

    # Input

    def _given_front_end(self) -> FilterBank | None:
        return None

    def _given_booleanizer(self) -> Booleanizer:
        if front_end := self._given_front_end():
            return booleanizer_of(front_end.encoding)
        if not isinstance(self.booleanizer, Booleanizer | None):
            raise InputError(f"booleanizer must be a Booleanizer or None; got {self.booleanizer!r}")
        return self.booleanizer or Booleanizer()

    def _first_booleanizer(self, table: Columns, y: ArrayLike) -> Booleanizer:
        """The booleanizer for a first `partial_fit`: the one given if it is fitted, or else one fitted to `table`."""
        given = self._given_booleanizer()
        if hasattr(given, "n_features_in_"):
            return copy.deepcopy(given)
        fitted = clone(given).fit(table, y)
        is_too_small = table.shape[0] < _FEWEST_FIRST_ROWS or len(set(np.ravel(y).tolist())) == 1
        if is_too_small and not encoding_of(fitted).passthrough and given.thresholds is None:
            raise InputError(
                f"the first batch sets the thresholds for good, so it needs {_FEWEST_FIRST_ROWS} rows or more, and not "
                "all of one class. Start with a larger batch, or pass booleanizer=Booleanizer().fit(X)"
            )
        return fitted

    def _samples_of(self, X: TableLike) -> TableLike:
        """X itself, unless a front end makes samples of it."""
        return self.front_end_.table_of(X) if self.front_end_ else X

    def _on_bits(self, X: TableLike, kernel: Callable[[TableBits], Result]) -> Result:
        """Call `kernel` on the bits of X.

        An array of bytes that should already be bits goes straight in, since the kernels check values as they read.
        """
        if "_model" not in vars(self):
            check_is_fitted(self)
        encoding, X = encoding_of(self.booleanizer_), self._samples_of(X)
        if (
            encoding.passthrough
            and type(X) is np.ndarray
            and X.dtype.char in "B?"
            and X.flags.c_contiguous
            and X.shape[1:] in ((encoding.n_bits,), encoding.shape)
            and len(X)
        ):
            try:
                return kernel(X.view(np.uint8).reshape(len(X), -1))
            except native.NotBitsError:
                pass  # the booleanizer finds the column and names it
        return kernel(table_bits(self.booleanizer_, X))

    def _packed(self, X: TableLike) -> TableBits:
        return self._on_bits(X, passes.packed)

    def _sums_of_bits(self, bits: TableBits) -> NDArray[np.int32]:
        return passes.class_sums(self._model.voter(), bits, self._threads())

    # Passes

    def clause_mask(self) -> NDArray[np.bool_]:
        """Which clauses take part in the next pass, as (pools, clauses). A learner core takes the same mask.

        Each bank has a pool of clauses, but a coalesced machine has only one.
        """
        machine, drop = self._machine, self._checked_clause_drop()
        return passes.clause_mask(machine, self._passes, drop)

    def _one_pass(
        self,
        samples: TableBits,
        targets: NDArray[np.int32],
        order: NDArray[np.int64] | None = None,
        progress: Callable[[int], object] | None = None,
    ) -> None:
        assert self._trainer is not None
        active = self.clause_mask() if self.clause_drop else None
        self._passes += 1
        passes.train(self._trainer, samples, targets, order, active, self._threads(), progress)

    def _checked_patience(self) -> int | None:
        """How many epochs without a better score end the training. None means that no number does."""
        stops = flag("early_stopping", self.early_stopping) and self.n_iter_no_change is not None
        return whole("n_iter_no_change", self.n_iter_no_change, 1, 1 << 30) if stops else None

    def _shuffled_passes(
        self,
        epochs: int,
        samples: TableBits,
        targets: NDArray[np.int32],
        weights: Weights,
        score: Callable[[], float] | None,
    ) -> None:
        """Make `epochs` passes. If there is a `score`, its value after each goes into `validation_scores_`.

        With `early_stopping`, the machine ends as it was after the last of the passes that share the best score.
        """
        shuffler = np.random.RandomState(self._machine.seed)  # its stream, unlike Generator's, never changes
        quiet = None if self.verbose else True
        scores, patience, best = self.validation_scores_, self._checked_patience(), None
        with tqdm(total=epochs * len(targets), desc="train", unit=" samples", disable=quiet, delay=1) as bar:
            for _ in range(epochs):
                self._one_pass(samples, targets, epoch_order(len(targets), weights, shuffler), bar.update)
                if not score:
                    continue
                scores.append(score())
                bar.set_postfix(validation=f"{scores[-1]:.4f}", refresh=False)
                if self.early_stopping and scores[-1] == max(scores):
                    best = self._machine.copy(), self._passes
                if patience and len(scores) - 1 - scores.index(max(scores)) >= patience:
                    break
        if best:
            self._model, self._passes = best
            self._attach_kernels()

    # What was learnt

    @property
    def states_(self) -> NDArray[np.unsignedinteger]:
        """Automaton states from 0 to ``2**state_bits - 1``, shaped as `include_` is."""
        states, banks = self._machine.states(), self._machine.config.n_banks
        return states if len(states) == banks else np.broadcast_to(states, (banks, *states.shape[1:]))

    @property
    def include_(self) -> NDArray[np.bool_]:
        """Which literals each clause includes, as (banks, clauses, 2 * bits): the bits, then their negations.

        Clauses that the banks share are repeated for each. With a window, the bits are those seen at one place.
        """
        return self._state.voter().include_bits().view(bool)

    @property
    def weights_(self) -> NDArray[np.int32]:
        """Signed clause weights, as (banks, clauses)."""
        return self._state.weights.copy()

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """How much the clauses rest on each column, by their weights and conditions. The shares add up to 1."""
        voter = self._state.voter()
        if voter.window:
            raise AttributeError("a model with a window has no feature_importances_, since its clauses move")
        return column_importances(voter, encoding_of(self.booleanizer_))

    @property
    def best_epoch_(self) -> int | None:
        """The last epoch with the best validation score, counted from 1. It is None if nothing was scored."""
        check_is_fitted(self)
        scores = self.validation_scores_
        return len(scores) - scores[::-1].index(max(scores)) if scores else None

    @property
    def effective_s_(self) -> float:
        """The s that the sampler really gives."""
        return self._machine.config.effective_s

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
