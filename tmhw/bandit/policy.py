"""The bandit that users hold: the policies of Seraj, Sharma and Granmo, replay, and the adaptive policy."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.checks import flag, one_of
from tmhw._util.files import StrPath
from tmhw._util.json_values import JsonObject
from tmhw._util.locking import LOCK, one_at_a_time
from tmhw.bandit.arms import Arm, Arms
from tmhw.bandit.contexts import Context, bits_of_many, bits_of_one
from tmhw.bandit.history import History
from tmhw.bandit.log import Log, arms_as
from tmhw.bandit.settings import DEFAULTS, POLICIES, Settings, reward_units
from tmhw.bandit.trained import TrainedBandit
from tmhw.data.booleanizer import Booleanizer, booleanizer_from_json, booleanizer_to_json, encoding_of, fitted_copy
from tmhw.data.columns import TableLike
from tmhw.data.encoding import Encoding, all_bits
from tmhw.data.origin import Origin
from tmhw.engine import native
from tmhw.errors import InputError
from tmhw.model import modelfile
from tmhw.model.machine import Machine
from tmhw.model.trained import TrainedModel, trained_model, training_copy, with_trained
from tmhw.model.trend import Phase, Trend

_NO_CLAMP = (1 << 31) - 1
_PHASE = Trend._fields.index("phase")
_EPSILON_FOR_A_LOG, _MOST_OFFERS = 0.1, 100_000
_FIXED_SETTINGS = frozenset(field.name for field in dataclasses.fields(Settings)) - {"epsilon"}


class TsetlinBandit:
    """Chooses an arm for a context, and learns from rewards that may come late, out of order or never.

    Parameters
    ----------
    arms : list or int
        The arms' names, or their number. They are then numbered from 0, and `n_arms` says the same.
    policy : "adaptive", "replay", "epsilon" or "thompson"
        All pick the arm with the largest vote, at random among equals. "epsilon" trains once on each reward.
        "replay" then trains on `replays` entries drawn from that arm's history. "adaptive" replays too, but also
        copes with rewards that are noisy or rare, and starts again if it finds that the best arms have changed.
        "thompson" trains every arm on a bootstrap of its history before each choice, and clamps votes to T, as
        p-hat = (T + vote) / 2T does.
    epsilon : float or None
        The chance of a uniform pick instead. None is 0.1 for "epsilon". For the others it is 0, but 0.1 in a
        choice that is asked for its probability, so that the log says something of every arm. It is the only
        parameter that can be set later.
    replays, history : int or None
        How many entries are replayed after each reward, and how many an arm remembers. None is 12 and 2,048 for
        "replay", and 16 and 8,192 for "adaptive". "thompson" remembers 65,536.
    refit : "warm" or "fresh"
        Whether "thompson" trains on from where it was, or from a blank machine.
    epochs : int
        The passes that "thompson" makes over each bootstrap.
    n_clauses, T, s, state_bits, boost_true_positive
        Each arm's weighted machine, as in `TsetlinClassifier`. None is 300 clauses and s = 5 for "adaptive", and 200
        clauses and s = 2 for the others.
    n_features : int or None
        Bits in a context. None takes it from `booleanizer` or from the first context.
    booleanizer : Booleanizer or None
        A fitted one. With it, a context may be a raw row. It names the bits in rules and gives a core its input stage.
    random_state : int
    patience : int or None
        "adaptive" tests the arms once rewards have fallen short by this many whole rewards. None is 12, and 0 is never.
    reward_range : (float, float)
        The lowest and the highest reward.
    """

    # These exist once the bandit has started.
    _machine: Machine
    _history: History

    def __init__(
        self,
        arms: int | Iterable[Arm] = 0,
        policy: str = "adaptive",
        *,
        n_arms: int | Iterable[Arm] | None = None,
        epsilon: float | None = None,
        replays: int | None = None,
        history: int | None = None,
        refit: str = "warm",
        epochs: int = 1,
        n_clauses: int | None = None,
        T: int = 400,
        s: float | None = None,
        state_bits: int = 8,
        boost_true_positive: bool = True,
        n_features: int | None = None,
        booleanizer: Booleanizer | None = None,
        random_state: int = 0,
        patience: int | None = None,
        reward_range: tuple[float, float] = (0.0, 1.0),
    ) -> None:
        given: JsonObject = {"epsilon": epsilon, "replays": replays, "history": history, "n_clauses": n_clauses, "s": s}
        given = {name: value for name, value in (given | {"patience": patience}).items() if value is not None}
        self._arms = Arms(arms if n_arms is None else n_arms)
        self._settings = Settings(
            len(self._arms.names), policy, refit, epochs, T, state_bits, boost_true_positive, random_state,
            reward_range, **DEFAULTS[one_of("policy", policy, POLICIES)] | given,
        )  # fmt: skip
        self._trend = Trend().cells()
        self._explores_for_a_log = epsilon is None
        #: The arms that were available, by packed context, for each choice of a test that did not have them all.
        self._offers: dict[str, list[int]] = {}
        self._origin: Origin | None = None
        self._log_columns: list[str | None] = []  # those of the arm, the reward and the probability in its first log
        self._started = False  # whether the width of a context is known, so that the machine exists
        self._booleanizer = None
        if booleanizer is not None:
            if not isinstance(booleanizer, Booleanizer):
                raise InputError(f"booleanizer must be a fitted Booleanizer or None; got {booleanizer!r}")
            n_features = n_features or len(booleanizer.get_feature_names_out())
            self._booleanizer = fitted_copy(booleanizer, n_features)
        if n_features is not None:
            self._start(n_features)

    @property
    def n_arms(self) -> int:
        return self._settings.n_arms

    @property
    def arms(self) -> list[Arm]:
        """The arms' names or numbers, in the order of `votes` and `probabilities`."""
        return list(self._arms.names)

    @property
    def booleanizer(self) -> Booleanizer | None:
        """The booleanizer that it was given, which is saved with it."""
        return self._booleanizer

    @property
    def epsilon(self) -> float:
        return self._settings.epsilon

    @epsilon.setter
    def epsilon(self, value: float) -> None:
        self._settings, self._explores_for_a_log = dataclasses.replace(self._settings, epsilon=value), False

    @property
    def reward_range(self) -> tuple[float, float]:
        return self._settings.reward_range

    @property
    def restarts(self) -> int:
        """How often "adaptive" has found that the best arms have changed, and has started again."""
        return Trend.of(self._trend).restarts

    def __setattr__(self, name: str, value: object) -> None:
        if name in _FIXED_SETTINGS:
            raise AttributeError(f"a bandit's {name} is fixed when it is made; only epsilon can be set later")
        super().__setattr__(name, value)

    @overload
    def choose(
        self, /, context: Context, available: Iterable[Arm] | None = None, *, return_probability: Literal[False] = False
    ) -> Arm: ...
    @overload
    def choose(
        self, /, context: Context, available: Iterable[Arm] | None = None, *, return_probability: Literal[True]
    ) -> tuple[Arm, float]: ...
    @one_at_a_time
    def choose(
        self, context: Context, available: Iterable[Arm] | None = None, *, return_probability: bool = False
    ) -> Arm | tuple[Arm, float]:
        """The arm to play, among those `available`; and if asked, the chance that this arm had, for a log.

        With a booleanizer, `context` may also be a raw row. Choosing advances the random state.
        """
        mask = None if available is None else self._arms.mask(available)
        bits = self._context(context)
        if not return_probability:
            return self._arms.names[self._choose(bits, mask)]
        with self._exploring_for_a_log(True):
            chances, position = self._probabilities(bits, mask), self._choose(bits, mask)
        return self._arms.names[position], float(chances[position])

    @one_at_a_time
    def choose_many(
        self, contexts: TableLike, available: Iterable[Arm] | None = None, *, return_probability: bool = False
    ) -> list[Arm] | tuple[list[Arm], NDArray[np.float64]]:
        """What `choose` gives for each row in turn."""
        offered, rows = None if available is None else self._arms.mask(available), self._contexts(contexts)
        with self._exploring_for_a_log(return_probability):
            chances = [self._probabilities(row, offered) for row in rows if return_probability]
            positions = [self._choose(row, offered) for row in rows]
        arms = [self._arms.names[position] for position in positions]
        return (arms, np.array(chances)[range(len(rows)), positions]) if return_probability else arms

    @one_at_a_time
    def update(self, context: Context, arm: Arm, reward: float) -> None:
        """Learn that `arm` earned `reward` in this context. A late reward for a retired arm is ignored.

        A reward between the ends of `reward_range` counts as a chance of the highest.
        """
        position, units = self._arms.position(arm), reward_units(reward, self._settings.reward_range)
        self._update(self._context(context), position, units, self._settings.patience)

    @one_at_a_time
    def update_many(self, contexts: TableLike, arms: Iterable[Arm], rewards: ArrayLike) -> None:
        """`update` for each row in turn. If any is at fault, none is learnt."""
        self._update_many(contexts, arms, rewards, self._settings.patience)

    @one_at_a_time
    def warm_start(self, log: Log) -> None:
        """Learn from another policy's rounds, in their order. A drop in that policy's rewards causes no restart."""
        self._trend[:] = Trend.of(self._trend)._replace(phase=Phase.WATCHING, tally=0)
        self._update_many(log.contexts, arms_as(log, self._arms.names + self._arms.retired), log.rewards, patience=0)
        self._trend[:] = Trend.of(self._trend)._replace(rewards=0)  # so that the rate soon becomes this policy's own

    @one_at_a_time
    def votes(self, context: Context) -> NDArray[np.int32]:
        """Each arm's vote, with empty clauses firing. It leaves the random state alone."""
        bits = self._context(context)
        self._check(bits)
        return native.Scorer(self._machine.voter()).sums(bits[None], empty_fires=True)[0]

    @one_at_a_time
    def probabilities(self, context: Context, available: Iterable[Arm] | None = None) -> NDArray[np.float64]:
        """The chance that `choose` would now pick each arm. It leaves the random state alone."""
        return self._probabilities(self._context(context), None if available is None else self._arms.mask(available))

    @one_at_a_time
    def add_arm(self, arm: Arm | None = None) -> Arm:
        """Add a blank arm after the others, and give its name. Among numbered arms, the default is the next number."""
        if arm is None and isinstance(self._arms.names[0], int):
            arm = max(map(int, self._arms.names + self._arms.retired)) + 1
        self._rearrange(self._arms.added(arm), range(self.n_arms))  # type: ignore[arg-type]
        return self._arms.names[-1]

    @one_at_a_time
    def retire_arm(self, arm: Arm) -> None:
        """Remove an arm and all that it has learnt. The others keep their names or numbers."""
        arms = self._arms.without(arm)
        self._rearrange(arms, [position for position in range(self.n_arms) if position != self._arms.position(arm)])

    @one_at_a_time
    def save(self, path: StrPath) -> None:
        """Write everything, so that `tmhw.load` resumes exactly."""
        metadata: JsonObject = {
            "settings": dataclasses.asdict(self._settings),
            "arms": self._arms.names,
            "retired_arms": self._arms.retired,
            "booleanizer": self._booleanizer and booleanizer_to_json(self._booleanizer),
            "trend": Trend.of(self._trend)._asdict(),
            "offers": self._offers,
            "explores_for_a_log": self._explores_for_a_log,
            "log_columns": self._log_columns,
            "origin": self._origin and dataclasses.asdict(self._origin),
        }
        arrays: modelfile.Arrays = {}
        if self._started:
            machine, arrays = modelfile.store_model(self._machine)
            metadata, arrays = metadata | machine, arrays | self._history.store()
        modelfile.write(path, "bandit", metadata, arrays)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("_kernel", LOCK)}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        # An unpickled array may be a read-only memory map, and a shallow copy must not share what it learns.
        self._trend, self._offers = np.array(self._trend), dict(self._offers)
        if self._started:
            self._machine, self._history = self._machine.copy(), copy.deepcopy(self._history)
            self._attach()

    def _start(self, n_features: int) -> None:
        config = self._settings.config(n_features)
        self._history = History(self.n_arms, self._settings.history, config.n_features)
        self._machine = Machine(config, self._settings.random_state)
        self._attach()

    def _attach(self) -> None:
        rings = self._history.contexts, self._history.rewards, self._history.seen
        trend = self._trend if self._settings.adapts else None
        self._kernel = native.Trainer(self._machine).bandit_kernel(*rings, trend)
        self._started = True

    def _rearrange(self, arms: Arms, kept: Sequence[int]) -> None:
        """Take on these arms. The first of them are today's at the positions `kept`, and any others are blank."""
        settings = dataclasses.replace(self._settings, n_arms=len(arms.names))
        if self._started:
            machine = self._machine.with_banks(kept, settings.n_arms)
            self._machine, self._history = machine, self._history.with_arms(kept, settings.n_arms)
            self._attach()
        self._arms, self._settings, self._offers = arms, settings, {}

    @contextlib.contextmanager
    def _exploring_for_a_log(self, is_logged: bool) -> Iterator[None]:
        usual = self._settings
        if is_logged and self._explores_for_a_log and not usual.epsilon:
            self._settings = _with_epsilon_for_a_log(usual)
        try:
            yield
        finally:
            self._settings = usual

    def _choose(self, context: native.Bits, available: native.Bits | None) -> int:
        settings, clamp = self._settings, _NO_CLAMP
        if self._trend[_PHASE]:
            return self._choose_for_a_test(context, available)
        if settings.policy == "thompson":
            self._check(context)
            self._bootstrap()
            clamp = settings.T
        position = self._kernel.choose(context, settings.exploration, clamp, available)
        if position < 0:
            self._check(context)
        return position

    def _probabilities(self, context: native.Bits, available: native.Bits | None) -> NDArray[np.float64]:
        if self._settings.policy == "thompson":
            raise InputError("Thompson sampling refits before each choice, so it defines no action probabilities")
        best, others = self._best_and_others(context, available)
        if self._trend[_PHASE]:
            share, spread = Phase(self._trend[_PHASE]).share_of_others / 8, others if others.any() else best
        else:
            share, spread = self._settings.exploration / (1 << 16), best | others
        return share * spread / spread.sum() + (1 - share) * best / best.sum()

    def _best_and_others(
        self, context: native.Bits, available: native.Bits | None
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        scores = np.empty(self.n_arms, np.int64)
        if not self._kernel.scores(context, scores):
            self._check(context)
        offered = np.ones(self.n_arms, bool) if available is None else available.view(bool)
        best = offered & (scores == scores[offered].max())
        return best, offered & ~best

    def _choose_for_a_test(self, context: native.Bits, available: native.Bits | None) -> int:
        best, others = self._best_and_others(context, available)
        pick, _, side = (self._kernel.draw() for _ in range(3))
        if available is not None and not available.all() and len(self._offers) < _MOST_OFFERS:
            self._offers[np.packbits(context).tobytes().hex()] = available.tolist()
        tries_others = side >> 13 < Phase(self._trend[_PHASE]).share_of_others and others.any()
        arms = np.flatnonzero(others if tries_others else best)
        return int(arms[pick * len(arms) >> 16])

    def _update(self, context: native.Bits, position: int | None, reward: int, patience: int) -> None:
        settings, kernel = self._settings, self._kernel
        if not kernel.takes(context):
            self._check(context)
        if position is None:
            return
        if self._trend[_PHASE]:
            self._test(context, position, reward)
            return
        if settings.adapts and kernel.observe(reward, patience):
            self._trend[:], self._offers = Trend.of(self._trend).after_alarm(patience), {}
        kernel.record(context, position, reward)
        if settings.policy != "thompson":
            kernel.learn(position, True, settings.replays)

    def _test(self, context: native.Bits, position: int, reward: int) -> None:
        """Weigh an outcome for or against a change of the best arms, as `spec.PlainAdaptiveBandit.test` does."""
        offer, trend = self._offers.get(np.packbits(context).tobytes().hex()), Trend.of(self._trend)
        best, _ = self._best_and_others(context, None if offer is None else np.array(offer, np.uint8))
        _, coin, _ = (self._kernel.draw() for _ in range(3))
        self._kernel.record(context, position, reward)
        if (after := trend.after_test(coin >> 1 < reward, best[position])) is None:
            self._machine.forget()
            self._history.keep(trend.kept_entries)
        self._trend[:] = after or trend.restarted()

    def _update_many(self, contexts: TableLike, arms: Iterable[Arm], rewards: ArrayLike, patience: int) -> None:
        positions = [self._arms.position(arm) for arm in arms]
        units = [reward_units(reward, self.reward_range) for reward in np.ravel(rewards).tolist()]
        rows = self._contexts(contexts)
        if not len(rows) == len(positions) == len(units):
            raise InputError(f"there are {len(rows):,} contexts, {len(positions):,} arms and {len(units):,} rewards")
        for context, position, reward in zip(rows, positions, units, strict=True):
            self._update(context, position, reward, patience)

    def _context(self, bits: Context) -> native.Bits:
        """A vector of bytes. The kernels check its length and values as they read it."""
        if type(bits) is np.ndarray and self._started and bits.shape == (self._history.n_features,):
            if bits.dtype.char == "B" and bits.strides == (1,):
                return bits
            if not self._booleanizer and bits.dtype.kind in "biuf" and all_bits(bits):
                return bits.astype(np.uint8)
        context = bits_of_one(bits, self._booleanizer)
        if not self._started:
            self._start(len(context))
        return context

    def _contexts(self, contexts: TableLike) -> native.Bits:
        rows = bits_of_many(contexts, self._booleanizer)
        self._check(self._context(rows[0]))
        return rows

    def _check(self, context: native.Bits) -> None:
        if len(context) != self._machine.config.n_features:
            raise InputError(
                f"this bandit takes contexts of {self._machine.config.n_features} bits; got {len(context)}"
            )
        Encoding.check_bits(context[None])

    def _bootstrap(self) -> None:
        """Algorithm 2: each arm trains on as many entries as it has, drawn with replacement."""
        if self._settings.refit == "fresh":
            self._machine.forget()
        for arm, size in enumerate(self._history.counts().tolist()):
            for _ in range(self._settings.epochs if size else 0):
                self._kernel.learn(arm, False, size)


@functools.lru_cache(8)
def _with_epsilon_for_a_log(settings: Settings) -> Settings:
    return dataclasses.replace(settings, epsilon=_EPSILON_FOR_A_LOG)


def log_columns(bandit: TsetlinBandit) -> list[str | None]:
    """The columns of the arm, the reward and the probability in the file that a bandit learnt from."""
    return bandit._log_columns


def remember_log_columns(bandit: TsetlinBandit, names: Iterable[str | None]) -> None:
    bandit._log_columns = list(names)


def read_bandit(reader: modelfile.Reader) -> TsetlinBandit:
    """The bandit in an open model file."""
    stored = reader.metadata
    booleanizer = stored["booleanizer"] and booleanizer_from_json(stored["booleanizer"])
    n_features = stored.get("config", {}).get("n_features")
    bandit = TsetlinBandit(stored["arms"], **stored["settings"], booleanizer=booleanizer, n_features=n_features)
    bandit._arms = Arms(stored["arms"], stored["retired_arms"])
    if len(bandit.arms) != bandit.n_arms:
        raise InputError("the names of its arms do not fit its settings")
    bandit._trend[:] = Trend(**stored["trend"]).checked()
    bandit._explores_for_a_log = flag("explores_for_a_log", stored["explores_for_a_log"])
    bandit._log_columns = [name and str(name) for name in stored["log_columns"]]
    bandit._offers = {
        key: bandit._arms.mask(np.compress(offer, np.array(bandit.arms, object))).tolist()
        for key, offer in stored["offers"].items()
    }
    if stored["origin"] is not None:
        bandit._origin = Origin.checked(stored["origin"], len(encoding_of(booleanizer).columns))
    if bandit._started:
        machine = modelfile.read_machine(reader)
        # A bandit whose s was changed in a core keeps the width of its draws.
        if machine.config != dataclasses.replace(bandit._machine.config, draw_bits=machine.config.draw_bits):
            raise InputError("its settings do not fit its machine")
        bandit._machine = machine
        bandit._history.read(reader)
        bandit._attach()
    return bandit


@trained_model.register
def _view(bandit: TsetlinBandit) -> TrainedBandit:
    if not bandit._started:
        raise InputError("this bandit has seen no context yet, so its size is unknown; give it n_features")
    machine, booleanizer = bandit._machine, bandit.booleanizer
    return TrainedBandit(
        machine,
        encoding_of(booleanizer) if booleanizer else Encoding.of_bits(machine.config.n_features),
        bandit._arms.answers(),
        bandit._origin,
        booleanizer.unseen if booleanizer else "error",
        history=bandit._history,
        trend=bandit._trend,
        settings=bandit._settings,
    )


@with_trained.register
def _holding(bandit: TsetlinBandit, trained: TrainedModel) -> TsetlinBandit:
    own = _view(bandit)
    if not isinstance(trained, TrainedBandit) or _fixed_parts(trained) != _fixed_parts(own):
        raise InputError("a bandit can only take the machine and history of a bandit with the same settings and input")
    result = copy.deepcopy(bandit)
    if trained.machine is not own.machine:
        result._machine = trained.machine
        result._settings = dataclasses.replace(bandit._settings, T=trained.machine.config.T, s=trained.machine.config.s)
    if trained.history is not own.history:
        result._history = trained.history
    if trained.trend is not own.trend:
        result._trend = trained.trend
    result._origin = trained.origin
    result._attach()
    return result


def _fixed_parts(bandit: TrainedBandit) -> tuple[object, ...]:
    """What a bandit's constructor settles for good. A core can change T and s."""
    play = dataclasses.replace(bandit.settings, T=1, s=1, random_state=0)
    return dataclasses.replace(bandit.machine.config, T=1, s=1), bandit.encoding, bandit.history.contexts.shape, play


@training_copy.register
def _ready_to_train(bandit: TsetlinBandit) -> TsetlinBandit:
    return copy.deepcopy(bandit)  # a new epsilon acts at once, so there is nothing to take up
