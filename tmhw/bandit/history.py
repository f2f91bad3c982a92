"""What each arm has seen: a ring of contexts and rewards."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tmhw.engine import native
from tmhw.errors import InputError
from tmhw.model import modelfile
from tmhw.model.config import FULL_REWARD
from tmhw.model.packing import row_bytes, unpack

MAX_HISTORY = 1 << 16
MAX_HISTORY_BYTES = 1 << 32


class History:
    """The last `capacity` contexts and rewards of each arm.

    `seen` counts the entries that each arm has ever been given, and its entry number i sits at i % capacity. Contexts
    are packed as the kernels take them, and a reward of 1 is stored as `FULL_REWARD`.
    """

    def __init__(self, arms: int, capacity: int, n_features: int) -> None:
        width = row_bytes(2 * n_features)
        if arms * capacity * width > MAX_HISTORY_BYTES:
            raise InputError(f"a history of {capacity:,} for {arms} arms would take over {MAX_HISTORY_BYTES:,} bytes")
        self.n_features, self.capacity = n_features, capacity
        self.contexts = np.zeros((arms, capacity, width), np.uint8)
        self.rewards = np.zeros((arms, capacity), np.uint16)
        self.seen = np.zeros(arms, np.int64)

    def counts(self) -> NDArray[np.int64]:
        return np.minimum(self.seen, self.capacity)

    def entries(self, arm: int) -> tuple[native.Bits, NDArray[np.uint16]]:
        """An arm's contexts, unpacked, and rewards, oldest first."""
        places = np.arange(self.seen[arm] - self.counts()[arm], self.seen[arm]) % self.capacity
        return 1 - unpack(self.contexts[arm, places], self.n_features), self.rewards[arm, places]

    def replace(self, arm: int, contexts: native.Bits, rewards: NDArray[np.integer]) -> None:
        """Make these unpacked contexts and rewards, oldest first, the whole history of an arm."""
        self.seen[arm] = len(rewards)
        self.contexts[arm, : len(rewards)], self.rewards[arm, : len(rewards)] = native.pack_samples(contexts), rewards

    def keep(self, count: int) -> None:
        """Forget all but each arm's newest entries."""
        for arm in range(len(self.seen)):
            contexts, rewards = self.entries(arm)
            self.replace(arm, contexts[-count:], rewards[-count:])

    def with_arms(self, kept: Sequence[int], arms: int) -> History:
        """A history for so many arms. The first are those of this one at the positions `kept`, and the rest empty."""
        result = History(arms, self.capacity, self.n_features)
        for new, old in enumerate(kept):
            result.replace(new, *self.entries(old))
        return result

    def store(self) -> modelfile.Arrays:
        contexts, rewards = zip(*map(self.entries, range(len(self.seen))), strict=True)
        packed = np.concatenate([np.packbits(bits, axis=1, bitorder="little") for bits in contexts])
        return {"history_counts": self.counts(), "history_contexts": packed, "history_rewards": np.concatenate(rewards)}

    def read(self, reader: modelfile.Reader) -> None:
        counts = reader.array("history_counts", "<i8", self.seen.shape)
        if counts.min() < 0 or counts.max() > self.capacity:
            raise InputError("its history is longer than its settings allow")
        total = int(counts.sum())
        packed = reader.array("history_contexts", "u1", (total, -(-self.n_features // 8)))
        rewards = reader.array("history_rewards", "<u2", (total,))
        if rewards.max(initial=0) > FULL_REWARD:
            raise InputError("its history holds a reward above 1")
        for arm, (size, end) in enumerate(zip(counts, counts.cumsum(), strict=True)):
            self.replace(arm, unpack(packed[end - size : end], self.n_features), rewards[end - size : end])
