"""The names of a bandit's arms, and their positions in its machine."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import whole
from tmhw.answers.classes import Classes
from tmhw.answers.head import MAX_CLASSES, ArgmaxHead
from tmhw.errors import InputError

Arm = int | str
_LARGEST_NUMBER = (1 << 63) - 1
_NAMES_SHOWN = 12


def _name(arm: object) -> Arm:
    if isinstance(arm, str) and arm:
        return str(arm)
    if isinstance(arm, Integral) and not isinstance(arm, bool):
        return whole("an arm's number", arm, -_LARGEST_NUMBER, _LARGEST_NUMBER)
    raise InputError(f"an arm is named by text or by a whole number; got {arm!r}")


class Arms:
    """An arm keeps its name when others come and go, though its position may change."""

    def __init__(self, arms: int | Iterable[Arm], retired: Iterable[Arm] = ()) -> None:
        """`arms` are the names, or a count of arms that are numbered from 0."""
        if isinstance(arms, str | bytes) or not isinstance(arms, Iterable):
            arms = range(whole("the number of arms", arms, 2, MAX_CLASSES))
        elif isinstance(arms, set | frozenset):
            arms = sorted(
                arms, key=lambda arm: (isinstance(arm, str), arm)
            )  # the order of a set of strings differs from one process to the next
        self.names, self.retired = tuple(map(_name, arms)), tuple(map(_name, retired))
        whole("the number of arms", len(self.names), 2, MAX_CLASSES)
        name, count = Counter(self.names + self.retired).most_common(1)[0]
        if count > 1:
            raise InputError(f"there is already an arm {name!r}")
        if len({type(name) for name in self.names + self.retired}) > 1:
            raise InputError("the names of arms must be all text or all whole numbers")
        self._positions: dict[Arm, int | None] = {name: position for position, name in enumerate(self.names)}
        self._positions |= dict.fromkeys(self.retired)

    def position(self, arm: object) -> int | None:
        """Where an arm is, or None if it has been retired."""
        name = arm if type(arm) is int or type(arm) is str else _name(arm)
        try:
            return self._positions[name]
        except KeyError:
            shown = ", ".join(map(repr, self.names[:_NAMES_SHOWN])) + ", ..." * (len(self.names) > _NAMES_SHOWN)
            raise InputError(f"there is no arm {name!r}; the arms are {shown}") from None

    def mask(self, available: Iterable[Arm]) -> NDArray[np.uint8]:
        """1 at the position of each of these arms. A retired arm is never available."""
        if isinstance(available, str) or not isinstance(available, Iterable):
            raise InputError(f"available must be a list of arms; got {available!r}")
        mask = np.zeros(len(self.names), np.uint8)
        mask[[position for position in map(self.position, available) if position is not None]] = 1
        if not mask.any():
            raise InputError("available must name at least one arm that has not been retired")
        return mask

    def added(self, arm: Arm) -> Arms:
        return Arms([*self.names, arm], [name for name in self.retired if name != arm])

    def without(self, arm: Arm) -> Arms:
        if self.position(arm) is None:
            raise InputError(f"the arm {arm!r} has already been retired")
        return Arms([name for name in self.names if name != arm], [*self.retired, arm])

    def answers(self) -> Classes:
        names = np.array(self.names, object if isinstance(self.names[0], str) else np.int64)
        return Classes(ArgmaxHead(len(names)), names)
