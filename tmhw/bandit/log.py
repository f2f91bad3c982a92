"""A log of rounds that some policy played: each one's context, arm, reward and probability."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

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
    contexts : table
        A row for each round: bits, or raw values for a bandit that has a booleanizer.
    arms, rewards : sequences
        The arm that was played in each round, and what it earned.
    probabilities : sequence or None
        The chance that this arm had of being played. None says that all arms in the log had the same chance.
    """

    def __init__(
        self, contexts: TableLike, arms: Iterable[Arm], rewards: ArrayLike, probabilities: ArrayLike | None = None
    ) -> None:
        self.contexts = Columns.of(contexts)
        self.arms = [arm.item() if isinstance(arm, np.generic) else arm for arm in arms]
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
        return Log(self.contexts.take(kept), self.arms[rows], self.rewards[kept], probabilities)


def log_of(rounds: Rounds, path: StrPath) -> Log:
    """The log in these rounds, which were read from `path`."""
    try:
        return Log(rounds.contexts, rounds.arms.tolist(), rounds.rewards, rounds.probabilities)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _numbers(values: ArrayLike, name: str) -> NDArray[np.float64]:
    return as_numbers(column_of(np.ravel(values).tolist()), name)


def doubt_of_equal_chances(log: Log) -> str | None:
    """Why the log's arms cannot have had equal chances, if that is assumed and their counts speak against it."""
    if log.probabilities is None and stats.chisquare(list(Counter(log.arms).values())).pvalue < 1e-4:
        return "it has no probabilities, and its arms were clearly not played with equal chances"
    return None


def chances_in(log: Log) -> NDArray[np.float64]:
    """The log's probabilities or, if it has none, equal ones."""
    return np.full(len(log), 1 / len(set(log.arms))) if log.probabilities is None else log.probabilities


def arms_as(log: Log, names: Sequence[Arm]) -> list[Arm]:
    """Each round's arm, spelt as in `names` where it is there. A file does not tell 7 from "7"."""
    spellings = {str(name): name for name in names}
    return [spellings.get(category_text(arm) or "", arm) for arm in log.arms]
