"""The random streams: Fibonacci linear-feedback shift registers.

A stream is the bit sequence with ``b[n + degree] = b[n] ^ b[n + p] ^ b[n + q] ^ b[n + r]``. Its state is the
next `degree` bits to come out, the first in bit 0. All zeros would lock it, and no other state leads there.

The polynomials are pentanomials because under a trinomial every bit is the XOR of two near neighbours, which
makes triples of draws dependent. Four inputs still fit one LUT. Low taps keep a many-step leap shallow.
"""

from __future__ import annotations

import functools
import hashlib
import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

DEGREE = 31
WORD_BITS = 16  #: Consecutive bits that make one uniform draw for choosing a clause, a class or an arm.
MAX_DRAW_BITS = 16

# Each kind of stream has a fixed place in the table of polynomials, and stored models depend on those places. The
# bits of a 1/s draw come first. A new kind of stream takes the next place: raise `_COUNT`, and append to `_TAPS` what
# `search(DEGREE)` then adds. The kernels run any polynomial, and a little faster if _lfsr.h lists it too.
_SHARED = 16
_SELECTION = 17
_COUNT = 18

#: What `search(DEGREE)` finds. Searching would take as long as a small fit.
_TAPS = (
    (1, 2, 3), (2, 3, 5), (2, 4, 5), (1, 2, 6), (2, 4, 6), (1, 3, 7), (3, 5, 7), (2, 6, 8), (5, 6, 8),
    (5, 7, 8), (1, 3, 9), (1, 5, 9), (4, 5, 9), (4, 8, 9), (5, 6, 10), (1, 9, 10), (1, 2, 11), (3, 4, 11),
)  # fmt: skip


@dataclass(frozen=True)
class Polynomial:
    """``x^degree + x^r + x^q + x^p + 1``, where `taps` is ``(p, q, r)`` in ascending order."""

    degree: int
    taps: tuple[int, int, int]

    def leap(self, state: int, steps: int) -> tuple[int, int]:
        """The next `steps` bits as an integer, the first in bit 0, and the state after them."""
        p, q, r = self.taps
        out = done = 0
        while done < steps:
            count = min(self.degree - r, steps - done)  # so many new bits depend on the state alone
            mask = (1 << count) - 1
            new = (state ^ (state >> p) ^ (state >> q) ^ (state >> r)) & mask
            out |= (state & mask) << done
            state = (state >> count) | (new << (self.degree - count))
            done += count
        return out, state

    def bits(self, state: int, count: int) -> tuple[NDArray[np.uint8], int]:
        """The next `count` bits as an array, and the state after them."""
        out, state = self.leap(state, count)
        packed = np.frombuffer(out.to_bytes(-(-count // 8), "little"), np.uint8)
        return np.unpackbits(packed, count=count, bitorder="little"), state

    def words(self, state: int, count: int) -> tuple[NDArray[np.int64], int]:
        """The next `count` uniform 16-bit draws, and the state after them."""
        out, state = self.leap(state, WORD_BITS * count)
        return np.frombuffer(out.to_bytes(2 * count, "little"), "<u2").astype(np.int64), state

    def is_primitive(self) -> bool:
        """Whether x has order 2^degree - 1, so that the stream visits every state but zero."""
        period = (1 << self.degree) - 1
        return self._power_of_x(period) == 1 and all(self._power_of_x(period // f) != 1 for f in _primes_of(period))

    def _power_of_x(self, exponent: int) -> int:
        modulus = (1 << self.degree) | sum(1 << tap for tap in self.taps) | 1
        value = 1
        for digit in f"{exponent:b}":
            value = int("0".join(f"{value:b}"), 2) << int(digit)  # squaring over GF(2) spreads the bits
            while value >> self.degree:
                value ^= modulus << (value.bit_length() - 1 - self.degree)
        return value


@functools.cache
def _primes_of(number: int) -> tuple[int, ...]:
    for factor in range(2, int(number**0.5) + 1):
        if number % factor == 0:
            return (factor, *_primes_of(number // factor))
    return (number,)


@functools.cache
def polynomials(degree: int = DEGREE) -> tuple[Polynomial, ...]:
    """The polynomials of all the streams."""
    return tuple(Polynomial(degree, taps) for taps in _TAPS) if degree == DEGREE else search(degree)


def search(degree: int) -> tuple[Polynomial, ...]:
    """The first primitive pentanomials, ordered by their highest tap, then the next highest, then the lowest.

    Stored models depend on this order. A low degree, which only the audit uses, has too few and repeats them.
    """
    ordered = ((p, q, r) for r in range(3, degree) for q in range(2, r) for p in range(1, q))
    primitive = filter(Polynomial.is_primitive, (Polynomial(degree, taps) for taps in ordered))
    return tuple(itertools.islice(itertools.cycle(primitive), _COUNT))


def draw_polynomial(bit: int, degree: int = DEGREE) -> Polynomial:
    """The polynomial of the stream that gives bit `bit` of every 1/s draw."""
    return polynomials(degree)[bit]


def selection_polynomial(degree: int = DEGREE) -> Polynomial:
    """The polynomial of a bank's stream that chooses clauses for feedback."""
    return polynomials(degree)[_SELECTION]


def shared_polynomial(degree: int = DEGREE) -> Polynomial:
    """The polynomial of the one stream that belongs to no bank."""
    return polynomials(degree)[_SHARED]


def first_state(seed: int, degree: int = DEGREE) -> int:
    """A dense, non-zero state from any seed."""
    digest = hashlib.sha256(f"tmhw {seed}".encode()).digest()
    return int.from_bytes(digest[:8], "little") % ((1 << degree) - 1) + 1


def seed_shifts(degree: int = DEGREE) -> tuple[int, int, int]:
    """The left, right and left shifts of `next_seed_state`."""
    return degree // 3 + 1, degree // 2 + 2, degree // 6


def next_seed_state(state: int, degree: int = DEGREE) -> int:
    """The start of the next stream: one xorshift step, which is cheap enough for a core to do at reset.

    It is a bijection that fixes zero, so no stream starts locked.
    """
    mask, (left, right, last) = (1 << degree) - 1, seed_shifts(degree)
    state ^= (state << left) & mask
    state ^= state >> right
    return state ^ ((state << last) & mask)


def seed_states(seed: int, count: int, degree: int = DEGREE) -> list[int]:
    """Starting states for `count` streams."""
    states = [first_state(seed, degree)]
    while len(states) < count:
        states.append(next_seed_state(states[-1], degree))
    return states
