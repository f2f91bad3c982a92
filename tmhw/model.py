"""What a machine knows: `Machine` is the whole learning state, `Voter` only what classifying needs.

Bits are stored packed, first literal in the lowest bit, each clause padded with zeros to `row_bytes`.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import lfsr
from .config import MAX_CLASSES, MAX_FEATURES, MAX_SEED, Config, check_size
from .errors import InputError, one_of, whole

VECTOR_BYTES = 32


def row_bytes(n_literals: int) -> int:
    """Bytes of one packed clause or sample: one vector, or whole cache lines so that no store straddles two."""
    return VECTOR_BYTES if n_literals <= 8 * VECTOR_BYTES else -(-n_literals // 512) * 64


def aligned_zeros(*shape: int) -> NDArray[np.uint8]:
    """Zeroed bytes that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].reshape(shape)


def pack(bits: NDArray[Any]) -> NDArray[np.uint8]:
    """Pack the last axis into padded rows."""
    packed = np.packbits(bits, axis=-1, bitorder="little")
    out = aligned_zeros(*bits.shape[:-1], row_bytes(bits.shape[-1]))
    out[..., : packed.shape[-1]] = packed
    return out


def unpack(packed: NDArray[np.uint8], count: int) -> NDArray[np.uint8]:
    """The first `count` bits of each packed row."""
    return np.unpackbits(packed, axis=-1, count=count, bitorder="little")


def polarity(n_clauses: int) -> NDArray[np.int32]:
    """+1, -1, +1, ...: which way each clause votes."""
    return 1 - 2 * (np.arange(n_clauses, dtype=np.int32) & 1)


def decide(sums: NDArray[Any], sum_clamp: int | None = None) -> NDArray[np.intp]:
    """Class numbers from class sums. One bank: class 1 at a vote of 0 or more. Else the argmax, ties going low."""
    if sums.shape[-1] == 1:
        return (sums[..., 0] >= 0).astype(np.intp)
    return (sums if sum_clamp is None else sums.clip(-sum_clamp, sum_clamp)).argmax(axis=-1)


@dataclass(frozen=True, eq=False)
class Voter:
    """Which clauses fire, and how they vote.

    `include` is packed, (banks, clauses, bytes), or (1, clauses, bytes) when all banks share their clauses.
    `weights` is signed, (banks, clauses).
    """

    n_features: int
    include: NDArray[np.uint8]
    weights: NDArray[np.int32]
    sum_clamp: int | None = None

    @classmethod
    def from_arrays(cls, include: NDArray[Any], weights: NDArray[Any], sum_clamp: int | None = None) -> Voter:
        """Check and pack unpacked include bits and signed weights."""
        if include.ndim != 3 or weights.ndim != 2 or include.shape[2] % 2 or 0 in include.shape:
            raise InputError(
                "include must be shaped (banks, clauses, 2 * bits) and weights (banks, clauses); "
                f"got {include.shape} and {weights.shape}"
            )
        if include.shape[0] not in (1, len(weights)) or include.shape[1] != weights.shape[1]:
            raise InputError(f"include {include.shape} and weights {weights.shape} differ in banks or clauses")
        n_features = whole("the number of input bits", include.shape[2] // 2, 1, MAX_FEATURES)
        check_size(whole("the number of banks", len(weights), 1, MAX_CLASSES), weights.shape[1], n_features)
        if include.dtype.kind not in "biuf" or ((include != 0) & (include != 1)).any():
            raise InputError("include must hold only 0 and 1")
        if weights.dtype.kind not in "iuf" or (weights != np.round(weights)).any():
            raise InputError("weights must be whole numbers")
        if np.abs(weights.astype(np.float64)).sum(axis=1).max() >= 1 << 31:
            raise InputError("the weights of one bank must add up to less than 2^31 in magnitude")
        if sum_clamp is not None:
            sum_clamp = whole("sum_clamp", sum_clamp, 1, 1 << 30)
        return cls(n_features, pack(include != 0), np.array(weights, np.int32, order="C"), sum_clamp)

    @property
    def n_banks(self) -> int:
        return len(self.weights)

    @property
    def n_classes(self) -> int:
        return max(2, self.n_banks)

    def voter(self) -> Voter:
        return self

    def include_bits(self) -> NDArray[np.uint8]:
        """Include bits, unpacked: (banks, clauses, literals)."""
        bits = unpack(self.include, 2 * self.n_features)
        return bits if len(bits) == self.n_banks else np.broadcast_to(bits, (self.n_banks, *bits.shape[1:]))


class Machine:
    """Automata, weights and random streams. Training changes these arrays in place and never replaces them.

    include : (banks, clauses, bytes)
        The top bit of every automaton. It is kept apart because evaluation reads nothing else.
    planes : (banks, clauses, state_bits - 1, bytes)
        The lower bits, least significant first.
    weights : (banks, clauses)
        Signed by polarity. Unweighted machines keep magnitude 1.
    streams : (banks, draw_bits + 1)
        LFSR states, in the order of `Config.bank_polynomials`.
    shared_stream : (1,)
        The LFSR state that draws negative classes, or a bandit's choices.
    """

    def __init__(self, config: Config, seed: int = 0, init: str = "boundary") -> None:
        self.config = config
        self.seed = whole("random_state", seed, 0, MAX_SEED)
        banks, clauses, width = config.n_banks, config.n_clauses, row_bytes(config.n_literals)
        self.include = aligned_zeros(banks, clauses, width)
        self.planes = aligned_zeros(banks, clauses, config.state_bits - 1, width)
        self.weights = np.empty((banks, clauses), np.int32)
        states = lfsr.seed_states(self.seed, banks * (config.draw_bits + 1) + 1, config.lfsr_degree)
        self.shared_stream = np.array(states[:1], np.uint32)
        self.streams = np.array(states[1:], np.uint32).reshape(banks, -1)
        self.forget()
        if one_of("init", init, ("boundary", "random")) == "random":
            generator = np.random.RandomState(self.seed)
            for bank in range(banks):
                coins = generator.randint(2, size=(clauses, config.n_literals), dtype=np.uint8)
                self.set_bank_states(bank, coins.astype(np.uint16) + (config.depth // 2 - 1))

    def forget(self) -> None:
        """Put every weight at 1 and every automaton in the last excluding state, which has every lower bit set."""
        self.include[:] = 0
        self.planes[:] = pack(np.ones(self.config.n_literals, np.uint8))
        self.weights[:] = polarity(self.config.n_clauses)

    def states(self) -> NDArray[np.unsignedinteger[Any]]:
        """Every automaton's state from 0 to depth - 1: (banks, clauses, literals)."""
        config = self.config
        out: Any = unpack(self.include, config.n_literals).astype(np.uint8 if config.state_bits <= 8 else np.uint16)
        for bit in reversed(range(config.state_bits - 1)):
            out <<= 1
            out |= unpack(self.planes[:, :, bit], config.n_literals)
        return out

    def set_states(self, states: NDArray[Any]) -> None:
        """Replace every automaton's state."""
        for bank, values in enumerate(states):
            self.set_bank_states(bank, values)

    def set_bank_states(self, bank: int, states: NDArray[Any]) -> None:
        """Replace the states of one bank, given as (clauses, literals)."""
        top = self.config.state_bits - 1
        self.include[bank] = pack(states >> top & 1)
        for bit in range(top):
            self.planes[bank, :, bit] = pack(states >> bit & 1)

    def voter(self) -> Voter:
        """A view for classifying, which follows further training."""
        return Voter(self.config.n_features, self.include, self.weights, self.config.sum_clamp)

    def copy(self) -> Machine:
        return copy.copy(self)  # __setstate__ copies the arrays

    def __setstate__(self, state: dict[str, Any]) -> None:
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
