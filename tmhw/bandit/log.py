"""A log of rounds that some policy played: each one's context, arm, reward and probability."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.files import StrPath
from tmhw.bandit.arms import Arm
from tmhw.data.columns import Columns, TableLike
from tmhw.data.read.options import ReadOptions
from tmhw.data.values import as_numbers, category_text, column_of
from tmhw.errors import InputError

if TYPE_CHECKING:
    from tmhw.data.read.logs import Rounds


class Log:
    """Rounds in the order in which they were played.

    Parameters
    ----------
    contexts : table or None
        A row for each round: bits, or raw values for a bandit that has a booleanizer.
    arms, rewards : sequences
        The arm that was played in each round, and what it earned.
    probabilities : sequence or None
        The chance that this arm had of being played. None says that all arms in the log had the same chance, which
        `evaluate` believes only if the rounds bear it out.
    """

    def __init__(
        self,
        contexts: TableLike | None,
        arms: Iterable[Arm],
        rewards: ArrayLike,
        probabilities: ArrayLike | None = None,
    ) -> None:
        self.arms = [arm.item() if isinstance(arm, np.generic) else arm for arm in arms]
        self.contexts = Columns.of(np.zeros((len(self.arms), 1), np.uint8) if contexts is None else contexts)
        self._n_arms = len(set(self.arms))  # A slice keeps that of the whole log.
        self.rewards = _numbers(rewards, "reward")
        self.probabilities = None if probabilities is None else _numbers(probabilities, "probability")
        chances = np.ones(len(self.arms)) if self.probabilities is None else self.probabilities
        counts = [self.contexts.shape[0], len(self.arms), len(self.rewards), len(chances)]
        if len(set(counts)) > 1:
            raise InputError(
                "the log has {:,} contexts, {:,} arms, {:,} rewards and {:,} probabilities".format(*counts)
            )
        if np.isnan(self.rewards).any():
            raise InputError(f"row {np.isnan(self.rewards).argmax()} of the log has no reward")
        if not (sound := (chances > 0) & (chances <= 1)).all():
            row = sound.argmin()
            raise InputError(f"a probability must be above 0 and at most 1; row {row} has {chances[row]:g}")

    @classmethod
    def read(
        cls, path: StrPath, arm: str | None = None, reward: str | None = None, probability: str | None = None
    ) -> Log:
        """The log in a table with a header. All columns but these three are the context.

        The defaults are a column named arm, action or recommendation, one named reward or click, and one named
        probability or propensity, if there is such a column.
        """
        from tmhw.data.read import logs  # Arrow is slow to import, and playing does not need it

        return log_of(logs.read(Path(path), ReadOptions(), logs.Roles(arm, reward, probability)), path)

    def __len__(self) -> int:
        return len(self.arms)

    def __getitem__(self, rows: slice) -> Log:
        """Some of the rounds, as in `log[:1000]`."""
        kept = np.arange(len(self))[rows]
        probabilities = None if self.probabilities is None else self.probabilities[kept]
        part = Log(self.contexts.take(kept), self.arms[rows], self.rewards[kept], probabilities)
        part._n_arms = self._n_arms
        return part


def log_of(rounds: Rounds, path: StrPath) -> Log:
    """The log in these rounds, which were read from `path`."""
    are_numbers = all(re.fullmatch(r"(0|-?[1-9]\d{0,15})(\.0*)?", arm) for arm in set(rounds.arms.tolist()))
    arms = [int(arm.partition(".")[0]) if are_numbers else arm for arm in rounds.arms.tolist()]
    try:
        return Log(rounds.contexts, arms, rounds.rewards, rounds.probabilities)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _numbers(values: ArrayLike, name: str) -> NDArray[np.float64]:
    return as_numbers(column_of(np.ravel(values).tolist()), name)


def chances_in(log: Log) -> NDArray[np.float64]:
    """The log's probabilities or, if it has none, equal ones."""
    return np.full(len(log), 1 / log._n_arms) if log.probabilities is None else log.probabilities


def arms_as(log: Log, names: Sequence[Arm]) -> list[Arm]:
    """Each round's arm, spelt as in `names` where it is there. A file does not tell 7 from "7" or "7.0"."""
    keys = Counter(map(_key, names))
    alike = {_key(name): name for name in names if keys[_key(name)] == 1}
    exact = {name: name for name in names}
    spellings = {arm: exact.get(arm, alike.get(_key(arm), arm)) for arm in set(log.arms)}
    return [spellings[arm] for arm in log.arms]


def _key(arm: Arm) -> str:
    return re.sub(r"^(-?\d+)\.0*$", r"\1", category_text(arm) or "").casefold()
