"""The whole state of a machine that learns."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import one_of, whole
from tmhw.answers.head import ArgmaxHead
from tmhw.errors import InputError
from tmhw.model import lfsr
from tmhw.model.config import MAX_SEED, Config
from tmhw.model.packing import aligned_zeros, pack, read_only, row_bytes, unpack
from tmhw.model.voter import Voter


class Machine:
    """Automata, weights and random streams. Training changes these arrays in place and never replaces them.

    include : (pools, clauses, bytes)
        The top bit of every automaton. It is kept apart because evaluation reads nothing else. It is read-only from
        outside, so that no change can go uncounted.
    planes : (pools, clauses, state_bits - 1, bytes)
        The lower bits, least significant first.
    version : (1,)
        Counts the changes to `include`. Whoever keeps a copy of the clauses compares this before using the copy.
    weights : (banks, clauses)
        Signed by polarity, except in a coalesced machine. Unweighted machines keep magnitude 1.
    streams : (pools, draw_bits + 1)
        LFSR states, in the order of `Config.bank_polynomials`.
    shared_stream : (1,)
        The LFSR state that draws negative classes, or a bandit's choices.
    """

    def __init__(self, config: Config, seed: int = 0, init: str = "boundary") -> None:
        self.config = config
        self.seed = whole("random_state", seed, 0, MAX_SEED)
        banks, clauses, width = config.n_banks, config.n_clauses, row_bytes(config.n_literals)
        self._include = aligned_zeros(config.n_pools, clauses, width)
        self.planes = aligned_zeros(config.n_pools, clauses, config.state_bits - 1, width)
        self.version = np.zeros(1, np.uint64)
        self.weights = np.empty((banks, clauses), np.int32)
        states = lfsr.seed_states(self.seed, config.n_pools * (config.draw_bits + 1) + 1, config.lfsr_degree)
        self.shared_stream = np.array(states[:1], np.uint32)
        self.streams = np.array(states[1:], np.uint32).reshape(config.n_pools, -1)
        self.forget()
        if one_of("init", init, ("boundary", "random")) == "random":
            generator = np.random.RandomState(self.seed)
            for pool in range(config.n_pools):
                coins = generator.randint(2, size=(clauses, config.n_literals), dtype=np.uint8)
                self.set_pool_states(pool, coins.astype(np.uint16) + (config.depth // 2 - 1))

    @property
    def include(self) -> NDArray[np.uint8]:
        return read_only(self._include)

    def writable_include(self) -> NDArray[np.uint8]:
        """`include`, for the kernels. They add to `version` whenever they have written to it."""
        return self._include

    def forget(self) -> None:
        """Put every weight at 1 and every automaton in the last excluding state, which has every lower bit set."""
        self._include[:] = 0
        self.version += 1
        self.planes[:] = pack(np.ones(self.config.n_literals, np.uint8))
        self.weights[:] = self.config.first_weights()

    def states(self) -> NDArray[np.unsignedinteger]:
        """Every automaton's state from 0 to depth - 1: (pools, clauses, literals)."""
        config = self.config
        out: NDArray[np.unsignedinteger] = unpack(self.include, config.n_literals).astype(
            np.uint8 if config.state_bits <= 8 else np.uint16
        )
        for bit in reversed(range(config.state_bits - 1)):
            out <<= 1
            out |= unpack(self.planes[:, :, bit], config.n_literals)
        return out

    def set_states(self, states: NDArray[np.integer]) -> None:
        """Replace every automaton's state."""
        if states.max() >= self.config.depth:
            raise InputError(f"its automaton states are not all from 0 to {self.config.depth - 1}")
        for pool, values in enumerate(states):
            self.set_pool_states(pool, values)

    def set_pool_states(self, pool: int, states: NDArray[np.integer]) -> None:
        """Replace the states of one pool, given as (clauses, literals)."""
        top = self.config.state_bits - 1
        self._include[pool] = pack((states >> top) & 1)
        self.version += 1
        for bit in range(top):
            self.planes[pool, :, bit] = pack((states >> bit) & 1)

    def voter(self) -> Voter:
        """A view for classifying, which follows further training."""
        config = self.config
        clauses = config.n_features, self.include, self.weights
        return Voter(*clauses, config.head, self.version, config.tolerance, config.window)

    def check(self) -> None:
        """Refuse weights and LFSR states that came from outside, if training could never have given them."""
        config, streams = self.config, np.append(self.streams, self.shared_stream)
        magnitudes = np.abs(self.weights.astype(np.int64)) if config.coalesced else self.weights * config.polarity
        for what, values, low, high in [
            ("weight magnitudes", magnitudes, 0 if config.weighted else 1, config.max_weight),
            ("LFSR states", streams, 1, (1 << config.lfsr_degree) - 1),
        ]:
            if values.min() < low or values.max() > high:
                raise InputError(f"its {what} are not all from {low} to {high}")

    def with_banks(self, kept: Sequence[int], banks: int) -> Machine:
        """A machine with so many banks, each with its own pool. The first are this one's `kept`, and the rest blank."""
        result, old = Machine(dataclasses.replace(self.config, head=ArgmaxHead(banks)), self.seed), list(kept)
        for name in ("_include", "planes", "weights", "streams"):
            getattr(result, name)[: len(old)] = getattr(self, name)[old]
        result.shared_stream[:] = self.shared_stream
        return result

    def copy(self) -> Machine:
        return copy.copy(self)  # __setstate__ copies the arrays

    def __setstate__(self, state: dict[str, object]) -> None:
        # An unpickled array may be unaligned, or a read-only memory map.
        for name, value in state.items():
            if isinstance(value, np.ndarray):
                own = aligned_zeros(value.nbytes).view(value.dtype).reshape(value.shape)
                own[...] = value
                value = own
            setattr(self, name, value)


def first_difference(expected: Machine, got: Machine) -> str | None:
    """The first automaton, weight or stream in which two machines differ, in words; None if they are equal."""
    parts: list[tuple[str, NDArray[Any], NDArray[Any]]] = [
        ("automaton at bank {}, clause {}, literal {}", expected.states(), got.states()),
        ("weight at bank {}, clause {}", expected.weights, got.weights),
        ("LFSR at bank {}, stream {}", expected.streams, got.streams),
        ("shared LFSR", expected.shared_stream, got.shared_stream),
    ]
    for place, ours, theirs in parts:
        if not np.array_equal(ours, theirs):
            index = np.unravel_index((ours != theirs).argmax(), ours.shape)
            return f"{place.format(*index)}: expected {ours[index]}, got {theirs[index]}"
    return None
