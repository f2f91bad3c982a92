"""The Python side of the kernels: choosing a vector path, packing, threads and interruption."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import one_of
from tmhw.answers.head import Head
from tmhw.engine import _portable
from tmhw.errors import InputError
from tmhw.model import bands, lfsr
from tmhw.model.machine import Machine
from tmhw.model.packing import VECTOR_BYTES, aligned_zeros, pack, row_bytes
from tmhw.model.voter import Voter

if TYPE_CHECKING:
    from tmhw.engine._portable import (
        BanditKernel,
        BatchKernel,
        ClausewiseKernel,
        DescentKernel,
        NearestKernel,
        SingleKernel,
        TrainingKernel,
        WindowKernel,
    )

Bits = NDArray[np.uint8]

#: Clause-vectors handled in one native call, at most. It bounds the wait after Ctrl-C to a fraction of a second.
_WORK_PER_CALL = 40_000_000
#: From this many samples on, listing the included literals pays for itself.
_BATCH_FROM = 48
#: The samples that the widest kernels classify at once.
_BATCH = 512


class NotBitsError(InputError):
    """A value other than 0 or 1 reached a kernel. The caller knows the column's name."""


class _Kernels(Protocol):
    """One build of the kernels. `_portable.pyi` declares its contents."""

    TrainingKernel: type[TrainingKernel]
    ClausewiseKernel: type[ClausewiseKernel]
    NearestKernel: type[NearestKernel]
    WindowKernel: type[WindowKernel]
    SingleKernel: type[SingleKernel]
    BatchKernel: type[BatchKernel]
    BanditKernel: type[BanditKernel]
    DescentKernel: type[DescentKernel]

    def pack_false(self, bits: Bits, out: Bits) -> bool: ...
    def band_levels(
        self, samples: NDArray[np.int16], coefficients: NDArray[np.int64], state: NDArray[np.int64], out: Bits
    ) -> None: ...
    def novelty_scores(self, included: Bits, falses: Bits, out: NDArray[np.int32]) -> None: ...


def vector_paths() -> list[str]:
    """The kernel builds that are installed and that this CPU can run, fastest first."""
    return [path for path in _portable.vector_paths() if importlib.util.find_spec(f"{__package__}._{path}")]


@functools.cache
def _load(path: str) -> _Kernels:
    return cast(_Kernels, importlib.import_module(f"{__package__}._{path}"))


def _chosen_path() -> str:
    return one_of("TMHW_VECTOR_PATH", os.environ.get("TMHW_VECTOR_PATH", vector_paths()[0]), vector_paths())


vector_path = _chosen_path()


def _kernels() -> _Kernels:
    return _load(vector_path)


def _table(polynomials: Iterable[lfsr.Polynomial]) -> NDArray[np.int32]:
    return np.array([(polynomial.degree, *polynomial.taps) for polynomial in polynomials], np.int32)


def pack_samples(bits: Bits) -> Bits:
    """Each sample's false literals, packed: the form in which the kernels take samples."""
    shape = (len(bits), row_bytes(2 * bits.shape[1]))
    out = aligned_zeros(*shape) if len(bits) > 16 else np.zeros(shape, np.uint8)
    if len(bits) and not _kernels().pack_false(bits, out):
        raise NotBitsError
    return out


def descent_kernel(
    packed: Bits, sources: NDArray[np.int32], weights: NDArray[np.int32], first_row: int, banks: int
) -> DescentKernel:
    """The kernel that improves truth tables on these rows, which have eight bits to a byte, the first of them lowest.

    `weights` is padded with zeros to whole blocks of 256.
    """
    count, width = packed.shape
    rows = np.zeros((len(weights), -(-width // VECTOR_BYTES) * VECTOR_BYTES), np.uint8)
    rows[:count, :width] = packed
    columns = np.empty((8 * width, len(weights) // 8), np.uint8)
    for first in range(0, len(rows), 256):
        block = np.unpackbits(rows[first : first + 256, :width], axis=1, bitorder="little")
        columns[:, first // 8 : first // 8 + 32] = np.packbits(block, axis=0, bitorder="little").T
    return _kernels().DescentKernel(rows, columns, sources, weights, first_row, banks)


class BandFilters:
    """A filter bank that is fed a piece of a signal at a time. Samples that fill no frame wait for the next piece."""

    def __init__(self, frame_samples: int) -> None:
        self._length, self._waiting = frame_samples, np.zeros(0, np.int16)
        self._state, self._coefficients = np.zeros((5, bands.BANDS), np.int64), np.array(bands.COEFFICIENTS, np.int64)

    def levels(self, samples: NDArray[np.int16]) -> NDArray[np.uint8]:
        """Those of the frames that this piece completes, as (frames, bands)."""
        joined = np.concatenate([self._waiting, samples])
        out = np.empty((len(joined) // self._length, bands.BANDS), np.uint8)
        whole, self._waiting = np.split(joined, [len(out) * self._length])
        if len(out):
            _kernels().band_levels(whole, self._coefficients, self._state, out)
        return out


def _winner_under_window(kernel: WindowKernel, voter: Voter, bits: NDArray[np.generic]) -> int:
    if bits.shape != (1, voter.n_features) or bits.dtype != np.uint8:
        return -1
    sums = np.empty((1, voter.n_banks), np.int32)
    return int(voter.head.decide(sums)[0]) if kernel.sums(np.ascontiguousarray(bits, np.uint8), sums) else -1


def _window_work(voter: Voter) -> int:
    """Roughly the vectors that one pool reads to move its window over a sample; 0 without a window."""
    if not voter.window:
        return 0
    return (16 * voter.weights.shape[1] + voter.n_literals) * -(-voter.window.n_places // 256) + voter.n_features // 4


class Scorer:
    """Classifies a sample at a time, and follows any further training of the voter's machine."""

    def __init__(self, voter: Voter) -> None:
        self._kernel: SingleKernel | WindowKernel
        #: Gives the class of an array of one row of bits, or -1 if the array is anything else.
        self.winner: Callable[[NDArray[np.generic]], int]
        self._banks = voter.n_banks
        if voter.window:
            self._kernel = _kernels().WindowKernel(voter)
            self.winner = functools.partial(_winner_under_window, self._kernel, voter)
        else:
            self._kernel = _kernels().SingleKernel(voter)
            self.winner = self._kernel.winner

    def sums(self, bits: Bits, empty_fires: bool = False) -> NDArray[np.int32]:
        out = np.empty((len(bits), self._banks), np.int32)
        if not self._kernel.sums(bits, out, empty_fires):
            raise NotBitsError
        return out


def novelty_scores(detector: Voter, samples: Bits) -> NDArray[np.int32]:
    """The score of each packed sample."""
    _kernels().novelty_scores(detector.include[0], samples, out := np.empty(len(samples), np.int32))
    return out


def class_sums(voter: Voter, bits: Bits, threads: int = 1) -> NDArray[np.int32]:
    """Class sums, (samples, banks), of C-ordered unpacked samples."""
    out = np.empty((len(bits), voter.n_banks), np.int32)
    if not voter.head.adds_votes:
        for first in range(0, len(bits), _BATCH):
            out[first : first + _BATCH, 0] = novelty_scores(voter, pack_samples(bits[first : first + _BATCH]))
        return out
    if len(bits) < _BATCH_FROM and not voter.window:
        return Scorer(voter).sums(bits)
    batch: BatchKernel | WindowKernel
    if voter.window:
        batch = _kernels().WindowKernel(voter)
        size = max(1, min(_WORK_PER_CALL // (voter.n_pools * _window_work(voter)), -(-len(bits) // threads)))
    else:
        batch = _kernels().BatchKernel(voter.include, voter.weights, voter.n_features, voter.tolerance)
        size = _BATCH * max(1, min(_WORK_PER_CALL // voter.include.size, -(-len(bits) // (_BATCH * threads))))
    parts = [slice(first, first + size) for first in range(0, len(bits), size)]
    with ThreadPoolExecutor(threads) as pool:
        valid = (map if threads == 1 else pool.map)(lambda part: batch.sums(bits[part], out[part]), parts)
        if not all(valid):
            raise NotBitsError
    return out


class Trainer:
    """Trains one `Machine` in place, under the configuration it has now, with that one's head unless given another."""

    def __init__(self, machine: Machine, head: Head | None = None) -> None:
        config = machine.config
        self.machine = machine
        polynomials = _table([*config.bank_polynomials, lfsr.shared_polynomial(config.lfsr_degree)])
        in_use, positive = pack(np.ones(config.n_literals, np.uint8)), pack(config.polarity > 0)
        self._kernel = _kernels().TrainingKernel(machine, head or config.head, polynomials, in_use, positive)
        clausewise = config.coalesced or config.window
        self._train = (_kernels().ClausewiseKernel(self._kernel, config) if clausewise else self._kernel).train
        if not config.head.adds_votes:
            self._train = _kernels().NearestKernel(self._kernel).train
        self._all_active = pack(np.ones((config.n_pools, config.n_clauses), np.uint8))
        work = 2 * machine.include[0].size // VECTOR_BYTES + 64 + _window_work(machine.voter())
        self._steps_per_call = max(1, _WORK_PER_CALL // work)

    def bandit_kernel(
        self,
        contexts: Bits,
        rewards: NDArray[np.uint16],
        seen: NDArray[np.int64],
        trend: NDArray[np.int64] | None = None,
    ) -> BanditKernel:
        """The kernel that plays a bandit's rounds on this machine and these rings. Given a trend, it is adaptive."""
        scorer = _kernels().SingleKernel(self.machine.voter())
        return _kernels().BanditKernel(self._kernel, scorer, self._all_active, contexts, rewards, seen, trend)

    def in_parts(
        self, samples: Bits, labels: NDArray[np.integer], parts: NDArray[np.int64], active: NDArray[np.bool_]
    ) -> Iterator[None]:
        """Train on each row of `parts`, which holds sample numbers, and pause after it."""
        mask, numbers = pack(active), labels.astype(np.int32)
        for part in parts:
            self._run(samples, self._kernel.plan(part, numbers), mask, 1)
            yield

    def train(
        self,
        samples: Bits,
        labels: NDArray[np.integer],
        order: NDArray[np.int64] | None = None,
        active: NDArray[np.bool_] | None = None,
        threads: int = 1,
        progress: Callable[[int], object] | None = None,
    ) -> None:
        """One pass over packed samples. Ctrl-C stops it between two steps, with every bank at the same one."""
        rows = np.arange(len(labels)) if order is None else order
        numbers = np.ascontiguousarray(labels, np.int32)
        mask = self._all_active if active is None else pack(active)
        for first in range(0, len(rows), self._steps_per_call):
            part = rows[first : first + self._steps_per_call]
            self._run(samples, self._kernel.plan(part, numbers), mask, threads)
            if progress:
                progress(len(part))

    def _run(self, samples: Bits, steps: NDArray[np.int32], mask: Bits, threads: int) -> None:
        pools = self.machine.config.n_pools
        if threads == 1 or pools == 1 or len(steps) < 32:
            self._train(0, pools, samples, steps, mask)
            return
        waiting = iter(range(pools))  # shared: each pool goes to the thread that asks first

        def work() -> None:
            for pool in waiting:
                self._train(pool, pool + 1, samples, steps, mask)

        # After Ctrl-C in this thread the others finish the remaining pools, and leaving the block waits for them.
        with ThreadPoolExecutor(threads - 1) as executor:
            helpers = [executor.submit(work) for _ in range(min(threads, pools) - 1)]
            work()
            for helper in helpers:
                helper.result()
