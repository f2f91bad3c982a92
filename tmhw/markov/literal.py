"""One literal on its own: the closed form, the literal game, and what they advise."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from tmhw._util.checks import real, whole
from tmhw.engine import spec
from tmhw.errors import InputError
from tmhw.markov.transitions import moved

_MAX_STATE_BITS = 16

#: A number, an array of numbers or a SymPy expression. The formulas here use only arithmetic, so any of them will do.
Quantity = Any


def cases(
    p_y: Quantity, p_l_given_y: Quantity, p_not_l_given_not_y: Quantity
) -> dict[tuple[tuple[int, ...], int], Quantity]:
    """A literal's statistics as observations."""
    return {
        ((1,), 1): p_y * p_l_given_y,
        ((0,), 1): p_y * (1 - p_l_given_y),
        ((1,), 0): (1 - p_y) * (1 - p_not_l_given_not_y),
        ((0,), 0): (1 - p_y) * p_not_l_given_not_y,
    }


def _rates(statistics: tuple[Quantity, ...], s: Quantity, boost: bool) -> tuple[list[Quantity], list[Quantity]]:
    """The chances of a step up and of a step down, each for an excluding and an including state."""
    up: list[Quantity] = [0, 0]
    down: list[Quantity] = [0, 0]
    for included, (((literal,), y), p), rare in itertools.product((0, 1), cases(*statistics).items(), (True, False)):
        state = np.array([1 + included])  # of four, so that neither end is in the way
        output = bool(spec.clause_outputs(spec.includes(state, 4), np.array([literal], bool), learning=True))
        step = int((moved(state, 4, literal, output, y, rare, boost) - state)[0])
        if step:
            (up if step > 0 else down)[included] += p * (1 / s if rare else 1 - 1 / s)
    return up, down


def single_literal(
    p_y: Quantity,
    p_l_given_y: Quantity,
    p_not_l_given_not_y: Quantity,
    s: Quantity,
    depth: int = 4,
    *,
    boost: bool = True,
) -> Quantity:
    """The stationary distribution of a rule's only automaton: Table 2.1, at any even depth.

    Numbers give an array. If an argument is a SymPy expression, the result is a list of expressions.
    """
    if whole("depth", depth, 2, 1 << _MAX_STATE_BITS) % 2:
        raise InputError(f"depth must be even; got {depth}")
    given = (p_y, p_l_given_y, p_not_l_given_not_y)
    symbolic = any(hasattr(value, "free_symbols") for value in (*given, s))
    for name, value in zip(("p_y", "p_l_given_y", "p_not_l_given_not_y", "s"), (*given, s), strict=True):
        if isinstance(value, Real) or not symbolic:
            real(name, value, *((1, 1e12) if name == "s" else (0, 1)))
    up, down = _rates(given, s, boost)
    # A state's weight is the product of every step up below it and every step down above it.
    half, k = depth // 2, np.arange(depth)
    rates = [*up, *down]
    powers = [k.clip(0, half), (k - half).clip(0), (half - 1 - k).clip(0), (depth - 1 - k).clip(0, half)]
    if symbolic:
        import sympy

        factors = [sympy.factor(rate) for rate in rates]
        weights = [math.prod(f ** int(power[i]) for f, power in zip(factors, powers, strict=True)) for i in k]
        return [weight / sum(weights) for weight in weights]
    logs = sum(special.xlogy(power, rate) for rate, power in zip(rates, powers, strict=True))
    if np.isneginf(logs).all():
        raise InputError("this automaton never moves down, so where it dwells depends on where it starts; use Chain")
    return special.softmax(logs)


def literal_game(
    n_literals: int = 2,
) -> dict[tuple[tuple[int, ...], tuple[int, ...], int], tuple[bool, tuple[int, ...]]]:
    """Table 2.4: from (memorized, literal values, y) to the rule's value and each automaton's pull, +1, -1 or 0."""
    patterns = list(itertools.product((0, 1), repeat=whole("n_literals", n_literals, 1, 6)))
    game = {}
    for memorized, y, literals in itertools.product(patterns, (1, 0), patterns[::-1]):
        output = bool(spec.clause_outputs(np.array(memorized, bool), np.array(literals, bool), learning=True))
        states = np.array(memorized) + 1
        pulls = (
            moved(state, 4, value, output, y, True, True) - state for state, value in zip(states, literals, strict=True)
        )
        game[memorized, literals, y] = output, tuple(map(int, pulls))
    return game


@dataclass(frozen=True)
class Advice:
    """`include` is what a very deep automaton mostly does, and `best_chance` how surely.

    `state_bits` is the fewest that do it with the wanted chance, or None if none do. Above `flip_s` the deep
    automaton mostly includes the literal; it is None if no s from 1 to 10^6 changes that.
    """

    include: bool
    best_chance: float
    state_bits: int | None
    flip_s: float | None


def advise(
    p_y: float, p_l_given_y: float, p_not_l_given_not_y: float, s: float, chance: float = 0.99, *, boost: bool = True
) -> Advice:
    """How many state bits a literal needs. It assumes that the literal is alone in its rule, with no vote margin."""
    wanted = real("chance", chance, 0.5, 1)

    def included(s: float, bits: int = _MAX_STATE_BITS) -> float:
        pi: NDArray[Any] = single_literal(p_y, p_l_given_y, p_not_l_given_not_y, s, 1 << bits, boost=boost)
        return float(pi[len(pi) // 2 :].sum())

    chances = np.array([included(s, bits) for bits in range(1, _MAX_STATE_BITS + 1)])
    include = bool(chances[-1] >= 0.5)
    right = chances if include else 1 - chances
    flips = included(1) < 0.5 < included(1e6)
    flip = (
        math.exp(optimize.brentq(lambda x: included(math.exp(x)) - 0.5, 0, math.log(1e6), xtol=1e-6)) if flips else None
    )
    return Advice(include, float(right[-1]), next((i + 1 for i, p in enumerate(right) if p >= wanted), None), flip)
