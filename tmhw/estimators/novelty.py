"""The scikit-learn novelty detector."""

from __future__ import annotations

import copy
import dataclasses
import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OutlierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tmhw._util.checks import whole
from tmhw._util.files import StrPath
from tmhw._util.json_values import plain
from tmhw._util.locking import LOCK, one_at_a_time
from tmhw.answers.alarms import Alarms
from tmhw.answers.head import NearestHead
from tmhw.data.booleanizer import Booleanizer, booleanizer_of, booleanizer_to_json, describe_input, encoding_of
from tmhw.data.columns import Columns, TableLike
from tmhw.data.encoding import Encoding
from tmhw.data.splitting import Groups, Splitter
from tmhw.engine import native
from tmhw.errors import InputError
from tmhw.estimators import storage
from tmhw.estimators.base import seed_of
from tmhw.model import modelfile
from tmhw.model.config import MAX_DETECTOR_BITS, MAX_T, Config
from tmhw.model.machine import Machine
from tmhw.model.trained import TrainedModel, trained_model, training_copy, with_trained
from tmhw.sound.filter_bank import FilterBank, clips_in, settled_front_end
from tmhw.sound.lessons import lessons_from

_USUAL_THRESHOLDS = 64
#: `fit` makes about so many steps, but at least one pass and at most so many.
_USUAL_STEPS, _MOST_EPOCHS = 6000, 20
#: `partial_fit` chooses the thresholds afresh until it has seen so many rows.
_ROWS_FOR_THRESHOLDS = 200
#: The bits of so many rows are in memory at a time.
_BLOCK = 2048


@dataclass(eq=False, repr=False)
class TsetlinNoveltyDetector(OutlierMixin, BaseEstimator):
    """Learns what is normal from rows with no labels, and raises an alarm for a row that is unlike all of them.

    Each clause comes to describe one kind of normal row. A row's distance from a clause is the number of the clause's
    literals that are false, and its score is the sum of its two smallest distances.

    Parameters
    ----------
    n_clauses : int
        The kinds of normal row that it can tell apart.
    false_alarm_rate : float
        The share of new normal rows that may raise an alarm, from 0.0002 to 0.5. It takes about 1 / rate rows to reach.
    booleanizer : Booleanizer or None
        None is ``Booleanizer(64, strategy="spread", unseen="ignore")``, with fewer thresholds past 255 columns.
    random_state : int, RandomState or None
    s : float
        A clause keeps a literal that is true on more than 1/s of its rows, so a smaller s gives wider ranges.
    state_bits : int
        Bits of one automaton, 1 to 16.
    epochs : int or None
        Shuffled passes that `fit` makes. None is from 1 for many rows to 20 for few.
    front_end : FilterBank or None
        Makes X a list of recordings of normal sound or vibration.
    """

    KIND, ANSWERS = "novelty", Alarms

    n_clauses: int = 64
    false_alarm_rate: float = 0.01
    booleanizer: Booleanizer | None = None
    random_state: int | np.random.RandomState | None = 0
    _: KW_ONLY
    s: float = 1.6
    state_bits: int = 5
    epochs: int | None = None
    front_end: FilterBank | None = None

    #: The rows of `partial_fit` so far, while they are too few to settle the thresholds.
    _first_rows: Columns | None = field(init=False)
    _steps: int = field(init=False)

    # Learning

    @one_at_a_time
    def fit(self, X: TableLike, y: object = None, *, groups: Groups = None) -> Self:
        """Start afresh. `y` is not used.

        The level is set on the scores that twins give to rows which they have not seen. Rows with the same value in
        `groups` are held out together, so the false alarm rate then holds for a new group.
        """
        seed, front_end = seed_of(self.random_state), self._given_front_end()
        if front_end and not front_end.are_features(X):
            lessons = lessons_from(front_end, clips := clips_in(X), seed, with_noise=False)
            X, groups = lessons.X, lessons.groups(groups, len(clips))
        table = _table(front_end, X)
        alarms, rows = Alarms(NearestHead(), self.false_alarm_rate), table.shape[0]
        scores: list[int] = []
        enough = alarms.rows_to_set_the_level // 4
        for taught, scored in Splitter(table, np.zeros(rows), Alarms, groups).folds(seed, repeats=1):
            if len(scores) >= enough or len(taught) == rows:
                break
            booleanizer, twin = self._taught(table.take(taught), seed, twin_of=table)
            bits = _packed(encoding_of(booleanizer), table.take(scored))
            scores += native.novelty_scores(twin.voter(), bits).tolist()
            if len(taught) + len(scored) == rows and len(scored) >= 2 * enough:
                # With so many rows the twin is as good as any machine, once it has seen the others too.
                native.Trainer(twin).train(
                    bits, np.zeros(len(scored), np.int32), np.random.RandomState(seed).permutation(len(bits))
                )
                self._hold(booleanizer, twin, scores)
                return self
        self._hold(*self._taught(table, seed), scores)
        return self

    @one_at_a_time
    def partial_fit(self, X: TableLike, y: object = None) -> Self:
        """Learn from each row in turn, as a core does. The level follows the scores that the latest rows had before.

        Unless the booleanizer is fitted already, the thresholds are settled by the first 200 rows. Until then each
        call starts again from the first row.
        """
        table = _table(self._given_front_end(), X)
        if "_trained" not in vars(self) or self._first_rows is not None:
            if "_trained" in vars(self):
                self._trained.encoding.transform(table, "ignore")  # This checks the columns.
                table = _joined(self._first_rows, table)
            given = self._given_booleanizer(table)
            is_fitted = hasattr(given, "n_features_in_")
            booleanizer = copy.deepcopy(given) if is_fitted else clone(given).fit(table)
            self._hold(booleanizer, self._blank(encoding_of(booleanizer), seed_of(self.random_state)), [])
            self._first_rows = None if is_fitted or table.shape[0] >= _ROWS_FOR_THRESHOLDS else copy.deepcopy(table)
        machine, scores = self._trained.machine, list(self._recent_scores)
        trainer, bits = native.Trainer(machine), self._trained.encoding.transform(table, self.booleanizer_.unseen)
        first_scored = len(bits) - self._trained_alarms.rows_to_set_the_level
        for start in range(0, len(bits), step := 8):  # A few more rows change a score too little to matter.
            part = bits[start : start + step]
            if start + step > first_scored and self._steps >= machine.config.n_clauses:
                scores += native.class_sums(machine.voter(), part)[:, 0].tolist()
            trainer.train(native.pack_samples(part), np.zeros(len(part), np.int32))
            self._steps += len(part)
        self._set_level(scores[-max(len(self._recent_scores), self._trained_alarms.rows_to_set_the_level) :])
        return self

    def _given_front_end(self) -> FilterBank | None:
        return settled_front_end(self.front_end, self.booleanizer, is_usually_steady=True)

    def _given_booleanizer(self, table: Columns) -> Booleanizer:
        if front_end := self._given_front_end():
            return booleanizer_of(front_end.encoding)
        if not isinstance(self.booleanizer, Booleanizer | None):
            raise InputError(f"booleanizer must be a Booleanizer or None; got {self.booleanizer!r}")
        thresholds = max(1, min(_USUAL_THRESHOLDS, MAX_DETECTOR_BITS // table.shape[1]))
        return self.booleanizer or Booleanizer(thresholds, strategy="spread", unseen="ignore")

    def _blank(self, encoding: Encoding, seed: int) -> Machine:
        shape = encoding.n_bits, NearestHead(), self.n_clauses, MAX_T, self.s, self.state_bits
        return Machine(Config(*shape, boost_true_positive=False), seed)

    def _taught(self, table: Columns, seed: int, twin_of: Columns | None = None) -> tuple[Booleanizer, Machine]:
        """A twin has thresholds of its own, since those at the ends of a range give away the rows that set them."""
        given, rows = self._given_booleanizer(table), table.shape[0]
        booleanizer = given if self.front_end else clone(given).fit(table)
        if twin_of and encoding_of(booleanizer).passthrough:  # The rows that it lacks may hold other values.
            booleanizer.fit(twin_of)
        encoding, shuffler = encoding_of(booleanizer), np.random.RandomState(seed)
        machine = self._blank(encoding, seed)
        samples = _packed(encoding, table)
        epochs = (
            min(_MOST_EPOCHS, math.ceil(_USUAL_STEPS / (twin_of or table).shape[0]))
            if self.epochs is None
            else self.epochs
        )
        trainer = native.Trainer(machine)
        for _ in range(whole("epochs", epochs, 0, 1 << 30)):
            trainer.train(samples, np.zeros(rows, np.int32), shuffler.permutation(rows))
        return booleanizer, machine

    def _hold(self, booleanizer: Booleanizer, machine: Machine, scores: list[int]) -> None:
        encoding, alarms = encoding_of(booleanizer), Alarms(NearestHead(), self.false_alarm_rate)
        self.booleanizer_, self.front_end_ = booleanizer, self._given_front_end()
        self._trained = TrainedModel(machine, encoding, alarms, front_end=self.front_end_)
        self._first_rows = None
        self._steps = machine.config.n_clauses * bool(scores)
        self._set_level(scores)
        describe_input(self, encoding)

    def _set_level(self, scores: list[int]) -> None:
        """A core's register for the level is no wider than a score, so it stops just above the highest one."""
        machine, self._recent_scores = self._trained.machine, scores
        level = min(Alarms(NearestHead(), self.false_alarm_rate).level_for(scores), machine.config.largest_sum + 1)
        machine.config = dataclasses.replace(machine.config, T=level)

    @property
    def _trained_alarms(self) -> Alarms:
        return Alarms(NearestHead(self.level_), self.false_alarm_rate)

    # Scoring

    def class_sums(self, X: TableLike) -> NDArray[np.int32]:
        """Each row's score as a core gives it, shaped (samples, 1). It is 0 or more, and higher for the stranger."""
        check_is_fitted(self)
        table = _table(self.front_end_, X)
        return _scores(self._trained.machine, self._trained.encoding, table, self.booleanizer_.unseen)[:, None]

    def score_samples(self, X: TableLike) -> NDArray[np.float64]:
        """The negative of the score, so that it is higher for what is more normal."""
        return -self.class_sums(X)[:, 0].astype(np.float64)

    def decision_function(self, X: TableLike) -> NDArray[np.float64]:
        """Below 0 for an alarm."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: TableLike) -> NDArray[np.int64]:
        """+1 for a normal row, and -1 for an alarm."""
        sums = self.class_sums(X)
        return self._trained_alarms.predict(sums)

    @property
    def level_(self) -> int:
        """The lowest score that raises an alarm."""
        check_is_fitted(self)
        return self._trained.machine.config.T

    @property
    def offset_(self) -> float:
        """What `decision_function` takes from `score_samples`."""
        return 0.5 - self.level_

    @property
    def states_(self) -> NDArray[np.unsignedinteger]:
        """Automaton states from 0 to ``2**state_bits - 1``, shaped (1, clauses, 2 * bits)."""
        check_is_fitted(self)
        return self._trained.machine.states()

    @one_at_a_time
    def save(self, path: StrPath) -> None:
        """Write everything that scoring, further training and hardware need. `tmhw.load` reads it."""
        trained = trained_model(self)
        metadata, arrays = modelfile.store_model(trained.state)
        parameters = self.get_params(deep=False) | {"booleanizer": self.booleanizer is not None}
        parameters |= {"random_state": trained.machine.seed, "front_end": None}
        metadata |= storage.input_of(trained, booleanizer_to_json(self.booleanizer_))
        metadata |= {"parameters": {name: plain(value) for name, value in parameters.items()}}
        modelfile.write(
            path, self.KIND, metadata | {"steps": self._steps, "recent_scores": self._recent_scores}, arrays
        )

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in super().__getstate__().items() if name != LOCK}

    def __copy__(self) -> Self:
        """Even a shallow copy has automata of its own, since they are trained in place."""
        return copy.deepcopy(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _table(front_end: FilterBank | None, X: TableLike) -> Columns:
    return front_end.table_of(X) if front_end else Columns.of(X)


def _blocks(table: Columns) -> list[Columns]:
    rows = table.shape[0]
    return (
        [table]
        if rows <= _BLOCK
        else [table.take(np.arange(at, min(rows, at + _BLOCK))) for at in range(0, rows, _BLOCK)]
    )


def _packed(encoding: Encoding, table: Columns) -> NDArray[np.uint8]:
    return np.concatenate([native.pack_samples(encoding.encode(part, "ignore")) for part in _blocks(table)])


def _scores(machine: Machine, encoding: Encoding, table: Columns, unseen: str) -> NDArray[np.int32]:
    parts = [native.class_sums(machine.voter(), encoding.transform(part, unseen)) for part in _blocks(table)]
    return np.concatenate(parts)[:, 0]


def _joined(first: Columns | None, second: Columns) -> Columns:
    if first is None:
        return second
    columns = [np.concatenate([first.values[i], second.values[i]]) for i in range(first.shape[1])]
    return dataclasses.replace(first, values=columns)


def read_detector(reader: modelfile.Reader) -> TsetlinNoveltyDetector:
    stored, machine = reader.metadata, modelfile.read_machine(reader)
    booleanizer, trained = storage.read_input(stored, machine, Alarms)
    given = clone(booleanizer) if stored["parameters"]["booleanizer"] else None
    detector = TsetlinNoveltyDetector(**stored["parameters"] | {"booleanizer": given, "front_end": trained.front_end})
    detector.front_end_ = detector._given_front_end()
    detector._trained, detector.booleanizer_, detector._first_rows = trained, booleanizer, None
    detector._steps = whole("steps", stored["steps"], 0, 1 << 62)
    detector._recent_scores = [whole("a score", score, 0, MAX_T) for score in stored["recent_scores"]]
    describe_input(detector, trained.encoding)
    return detector


@trained_model.register(TsetlinNoveltyDetector)
def _as_trained(detector: TsetlinNoveltyDetector) -> TrainedModel:
    alarms = detector._trained_alarms
    return dataclasses.replace(detector._trained, answers=alarms, unseen=detector.booleanizer_.unseen)


@with_trained.register(TsetlinNoveltyDetector)
def _holding(detector: TsetlinNoveltyDetector, trained: TrainedModel) -> TsetlinNoveltyDetector:
    if not isinstance(trained.answers, Alarms) or trained.encoding.n_bits != trained.voter.n_features:
        raise InputError("this model's encoding or its answers do not fit its clauses")
    result = copy.deepcopy(detector)
    if trained.state is not detector._trained.state:  # The scores were those of other clauses.
        result._recent_scores, result._first_rows = [], None
    result._trained = trained.copy() if trained.state is detector._trained.state else trained
    result.booleanizer_ = booleanizer_of(trained.encoding, detector.booleanizer_)
    return result


training_copy.register(TsetlinNoveltyDetector, copy.deepcopy)
