"""Letting threads share a model."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

#: The attribute that holds an object's lock. A lock cannot be pickled, so `__getstate__` must leave it out.
LOCK = "_lock"

Owner = TypeVar("Owner")
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def one_at_a_time(
    method: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result]:
    """Make a call of this method wait while another thread is in any such method of the same object."""

    @functools.wraps(method)
    def locked(self: Owner, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        # The lock is made on first use, since scikit-learn lets a constructor set nothing but parameters.
        with self.__dict__.get(LOCK) or self.__dict__.setdefault(LOCK, threading.RLock()):
            return method(self, *arguments, **keywords)

    return locked
