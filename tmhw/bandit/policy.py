"""The policies of Seraj, Sharma and Granmo, and replay."""

from __future__ import annotations

import copy
import dataclasses
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.checks import one_of, real, whole
from tmhw._util.files import StrPath
from tmhw._util.json_values import JsonObject
from tmhw.bandit.history import FULL_REWARD, MAX_HISTORY, History
from tmhw.bandit.trained import TrainedBandit
from tmhw.data.booleanizer import Booleanizer, booleanizer_from_json, booleanizer_to_json, encoding_of, fitted_copy
from tmhw.data.encoding import Encoding
from tmhw.engine import native
from tmhw.errors import InputError
from tmhw.model import modelfile
from tmhw.model.config import MAX_CLASSES, MAX_SEED, Config
from tmhw.model.machine import Machine
from tmhw.model.trained import TrainedModel, trained_model, training_copy, with_trained

#: Each policy's epsilon, replays and history, unless the user sets them.
_DEFAULTS = {"replay": (0.0, 12, 2048), "epsilon": (0.1, 0, 1), "thompson": (0.0, 0, MAX_HISTORY)}
POLICIES = tuple(_DEFAULTS)
_NO_CLAMP = (1 << 31) - 1


@dataclass(frozen=True)
class _Settings:
    n_arms: int
    policy: str
    epsilon: float
    replays: int
    history: int
    refit: str
    epochs: int
    n_clauses: int
    T: int
    s: float
    state_bits: int
    boost_true_positive: bool
    random_state: int


class TsetlinBandit:
    """Chooses an arm for a context of bits, and learns from rewards that may come late, out of order or never.

    Parameters
    ----------
    n_arms : int
    policy : "replay", "epsilon" or "thompson"
        All pick the arm with the largest vote, at random among equals. "epsilon" trains once on each reward.
        "replay" then trains on `replays` entries drawn from that arm's history. "thompson" trains every arm on a
        bootstrap of its history before each choice, and clamps votes to T, as p-hat = (T + vote) / 2T does.
    epsilon : float or None
        The chance of a uniform pick instead. None is 0.1 for "epsilon" and 0 for the others.
    replays, history : int or None
        How many entries are replayed after each reward, and how many an arm remembers. None is 12 and 2,048 for
        "replay". "thompson" remembers 65,536.
    refit : "warm" or "fresh"
        Whether "thompson" trains on from where it was, or from a blank machine.
    epochs : int
        The passes that "thompson" makes over each bootstrap.
    n_clauses, T, s, state_bits, boost_true_positive
        Each arm's weighted machine, as in `TsetlinClassifier`.
    n_features : int or None
        Bits in a context. None takes it from `booleanizer` or from the first context.
    booleanizer : Booleanizer or None
        The fitted one that makes the contexts. It names the bits in rules and gives a core its input stage.
    random_state : int
    """

    # These exist once the bandit has started.
    _machine: Machine
    _history: History

    def __init__(
        self,
        n_arms: int,
        policy: str = "replay",
        *,
        epsilon: float | None = None,
        replays: int | None = None,
        history: int | None = None,
        refit: str = "warm",
        epochs: int = 1,
        n_clauses: int = 200,
        T: int = 400,
        s: float = 2.0,
        state_bits: int = 8,
        boost_true_positive: bool = True,
        n_features: int | None = None,
        booleanizer: Booleanizer | None = None,
        random_state: int = 0,
    ) -> None:
        usual = _DEFAULTS[one_of("policy", policy, POLICIES)]
        if replays and policy != "replay":
            raise InputError(f"replays belongs to the policy 'replay', not to {policy!r}")
        shape = Config(1, 2, n_clauses, T, s, state_bits, True, boost_true_positive)
        self._settings = _Settings(
            whole("n_arms", n_arms, 2, MAX_CLASSES),
            policy,
            real("epsilon", usual[0] if epsilon is None else epsilon, 0, 1),
            whole("replays", usual[1] if replays is None else replays, 0, 255),
            whole("history", usual[2] if history is None else history, 1, MAX_HISTORY),
            one_of("refit", refit, ("warm", "fresh")),
            whole("epochs", epochs, 1, 1000),
            *(shape.n_clauses, shape.T, shape.s, shape.state_bits, shape.boost_true_positive),
            whole("random_state", random_state, 0, MAX_SEED),
        )
        self._exploration = round(self._settings.epsilon * (1 << 16))
        self._clamp = shape.T if policy == "thompson" else _NO_CLAMP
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
    def booleanizer(self) -> Booleanizer | None:
        """The booleanizer that it was given, which is saved with it."""
        return self._booleanizer

    def choose(self, bits: ArrayLike) -> int:
        """The arm to play. It advances the random state."""
        context = self._context(bits)
        if self._settings.policy == "thompson":
            self._check(context)
            self._bootstrap()
        arm = self._kernel.choose(context, self._exploration, self._clamp)
        if arm < 0:
            self._check(context)
        return arm

    def update(self, bits: ArrayLike, arm: int, reward: float) -> None:
        """Learn that `arm` earned `reward`, from 0 to 1, in this context. A fraction is a chance of a reward."""
        settings = self._settings
        if type(arm) is not int or not 0 <= arm < settings.n_arms:
            arm = whole("arm", arm, 0, settings.n_arms - 1)
        if type(reward) is not float or not 0 <= reward <= 1:
            reward = real("reward", reward.item() if isinstance(reward, np.bool_) else reward, 0, 1)
        context = self._context(bits)
        if not self._kernel.record(context, arm, round(reward * FULL_REWARD)):
            self._check(context)
        if settings.policy != "thompson":
            self._kernel.learn(arm, True, settings.replays)

    def votes(self, bits: ArrayLike) -> NDArray[np.int32]:
        """Each arm's vote, with empty clauses firing. It leaves the random state alone."""
        context = self._context(bits)
        self._check(context)
        return native.Scorer(self._machine.voter()).sums(context[None], empty_fires=True)[0]

    def probabilities(self, bits: ArrayLike) -> NDArray[np.float64]:
        """The chance that `choose` would now pick each arm, for logging. It leaves the random state alone."""
        if self._settings.policy == "thompson":
            raise InputError("Thompson sampling refits before each choice, so it defines no action probabilities")
        votes, epsilon = self.votes(bits), self._exploration / (1 << 16)
        best = votes == votes.max()
        return epsilon / self.n_arms + (1 - epsilon) * best / best.sum()

    def save(self, path: StrPath) -> None:
        """Write everything, so that `tmhw.load` resumes exactly."""
        metadata: JsonObject = {"settings": dataclasses.asdict(self._settings)}
        metadata["booleanizer"] = self._booleanizer and booleanizer_to_json(self._booleanizer)
        arrays: modelfile.Arrays = {}
        if self._started:
            machine, arrays = modelfile.store_model(self._machine)
            metadata, arrays = metadata | machine, arrays | self._history.store()
        modelfile.write(path, "bandit", metadata, arrays)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_kernel"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        if self._started:
            self._history = copy.deepcopy(self._history)  # it may be a read-only memory map
            self._attach()

    def _start(self, n_features: int) -> None:
        s = self._settings
        config = Config(
            n_features, s.n_arms, s.n_clauses, s.T, s.s, s.state_bits, True, s.boost_true_positive, bank_per_class=True
        )
        self._history = History(s.n_arms, s.history, config.n_features)
        self._machine = Machine(config, s.random_state)
        self._attach()

    def _attach(self) -> None:
        history = self._history
        self._kernel = native.Trainer(self._machine).bandit_kernel(history.contexts, history.rewards, history.seen)
        self._started = True

    def _context(self, bits: ArrayLike) -> native.Bits:
        """A vector of bytes. The kernels check its length and values as they read it."""
        if type(bits) is np.ndarray and bits.dtype.char == "B" and bits.strides == (1,) and self._started:
            return bits
        values = np.asarray(bits)
        if values.ndim == 2 and len(values) == 1:
            values = values[0]
        if values.ndim != 1 or not len(values) or values.dtype.kind not in "biuf":
            raise InputError(
                f"a context must be one row of bits, as a Booleanizer makes them; got {values.dtype} {np.shape(bits)}"
            )
        context = Encoding.check_bits(values[None])[0]
        if not self._started:
            self._start(len(context))
        return context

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


def read_bandit(reader: modelfile.Reader) -> TsetlinBandit:
    """The bandit in an open model file."""
    stored = reader.metadata
    booleanizer = stored["booleanizer"] and booleanizer_from_json(stored["booleanizer"])
    n_features = stored.get("config", {}).get("n_features")
    bandit = TsetlinBandit(**stored["settings"], booleanizer=booleanizer, n_features=n_features)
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
        np.arange(bandit.n_arms),
        ignore_unseen=booleanizer is not None and booleanizer.unseen == "ignore",
        history=bandit._history,
        policy=bandit._settings.policy,
        exploration=bandit._exploration,
        replays=bandit._settings.replays,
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
    result._attach()
    return result


def _fixed_parts(bandit: TrainedBandit) -> tuple[object, ...]:
    """What a bandit's constructor settles for good. A core can change T and s."""
    play = bandit.policy, bandit.exploration, bandit.replays
    return dataclasses.replace(bandit.machine.config, T=1, s=1), bandit.encoding, bandit.history.contexts.shape, play


@training_copy.register
def _ready_to_train(bandit: TsetlinBandit) -> TsetlinBandit:
    return copy.deepcopy(bandit)  # its settings cannot change, so there is nothing to take up
