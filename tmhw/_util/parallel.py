"""Independent jobs through joblib: here, on this machine's cores, or on a Dask cluster."""

from __future__ import annotations

import contextlib
import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import joblib
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from tmhw._util.checks import whole
from tmhw._util.signals import unwind_on_signals
from tmhw.errors import ToolError, require

Result = TypeVar("Result")


def run_jobs(
    function: Callable[..., Result], calls: Sequence[tuple[object, ...]], title: str, jobs: int, scheduler: str | None
) -> Iterator[Result]:
    """`function(*call)` for each call, in order, each as soon as it is ready."""
    with contextlib.ExitStack() as stack:
        if scheduler is not None:
            require("dask", "distributed")
            from distributed import Client

            try:
                stack.enter_context(Client(scheduler, timeout=15))
            except (OSError, ValueError) as error:
                raise ToolError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
            stack.enter_context(joblib.parallel_config(backend="dask"))
        workers = -1 if scheduler else whole("jobs", jobs, -1, 4096) or 1
        parallel = joblib.Parallel(workers, return_as="generator", batch_size=1)
        results = parallel(joblib.delayed(_on_one_thread)(function, *call) for call in calls)
        yield from tqdm(results, title, len(calls), disable=None, delay=1)


def _on_one_thread(function: Callable[..., Result], *arguments: object) -> Result:
    if multiprocessing.parent_process():  # A hang-up reaches the workers too, and each must stop its own tools.
        unwind_on_signals()
    with threadpool_limits(1):  # BLAS rounds differently on more threads
        return function(*arguments)
