"""The specification: what one step does, in plain NumPy. The kernels and the Verilog must equal it bit for bit.

A step has four stages, which have the same names in the kernels and in the circuits:

- The **pool** gives each clause's output. A clause *fires* if that is above 0.
- The **vote** adds up weight times output to one sum for each bank.
- The **head** decides from the sums. In training it says which banks learn, and how far off each is. It is in
  `tmhw.model.head`, since a model needs it to give an answer at all.
- **Feedback** moves the automata and the weights of the clauses that were chosen.

Equation, table and algorithm numbers are those of Seraj, Sharma and Granmo, "Tsetlin Machine for Solving
Contextual Bandit Problems". States count from 0 here, where the paper counts from 1. Fuzzy clauses, which a
`tolerance` turns on, follow Hnilov's Fuzzy-Pattern Tsetlin Machine.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tmhw.model import lfsr
from tmhw.model.config import Config
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter

#: An array or, where it broadcasts, a NumPy scalar. The Markov analysis applies these same functions to both.
Array = Any


# The pool


def literals(x: Array) -> Array:
    """The features, then their negations."""
    x = np.asarray(x, bool)
    return np.concatenate([x, ~x], axis=-1)


def includes(states: Array, depth: int) -> Array:
    """The action g(a): an automaton in the upper half of its states includes its literal."""
    return states >= depth // 2


def clause_outputs(include: Array, literal: Array, learning: bool) -> Array:
    """Equation 3. An empty clause is 1 while learning and 0 when classifying."""
    return (~include | literal).all(axis=-1) & (learning | include.any(axis=-1))


def fuzzy_outputs(include: Array, literal: Array, tolerance: int) -> Array:
    """The tolerance less the included literals that are false, but at least 0. An empty clause gives the tolerance."""
    return np.maximum(0, tolerance - (include & ~literal).sum(axis=-1))


def pool_outputs(include: Array, literal: Array, learning: bool, tolerance: int | None) -> Array:
    """The outputs of strict clauses if `tolerance` is None, and otherwise those of fuzzy ones."""
    if tolerance is None:
        return clause_outputs(include, literal, learning)
    return fuzzy_outputs(include, literal, tolerance)


# The vote


def vote(weights: Array, outputs: Array) -> Array:
    """Equation 4: the sum of each clause's signed weight times its output. It is not clamped."""
    return (weights * outputs).sum(axis=-1)


def class_sums(voter: Voter, X: Array) -> Array:
    """The vote of each bank on each sample when classifying, as (samples, banks)."""
    include = voter.include_bits().astype(bool)
    outputs = (pool_outputs(include, literal, learning=False, tolerance=voter.tolerance) for literal in literals(X))
    sums = [vote(voter.weights, output) for output in outputs]
    return np.array(sums).reshape(len(X), voter.n_banks)


# Feedback


def gets_type_i(polarity: Array, target: int) -> Array:
    """Clauses that vote the way of the target get Type I feedback, and the others Type II."""
    return (polarity > 0) == bool(target)


def type_i(states: Array, literal: Array, output: Array, rare: Array, depth: int, boost: bool) -> Array:
    """Table 1. `rare` is true, for each automaton, with probability 1/s."""
    recognized = output & literal
    type_ia = recognized & (boost | np.logical_not(rare))
    type_ib = ~recognized & rare
    return np.clip(states + type_ia - type_ib, 0, depth - 1)  # Equations 6 and 7


def fuzzy_type_i(states: Array, literal: Array, within_budget: Array, depth: int) -> Array:
    """Type I for a fuzzy clause that fires. It takes no draws, and leaves the included false literals alone."""
    up = literal & within_budget
    down = ~literal & ~includes(states, depth)
    return np.clip(states + up - down, 0, depth - 1)


def type_ii(states: Array, literal: Array, output: Array, depth: int) -> Array:
    """Table 2, which holds for fuzzy clauses too. `output` is whether the clause fires."""
    return states + (output & ~literal & ~includes(states, depth))


def moved_magnitude(config: Config, magnitude: int, is_type_i: bool) -> int:
    """The magnitude of a firing clause's weight after feedback: Type I raises it and Type II lowers it."""
    if is_type_i:
        return magnitude + (magnitude < config.max_weight)
    return magnitude - (magnitude > config.min_weight)


# The random streams


def uniform(polynomial: lfsr.Polynomial, streams: Array, index: int, count: int, bound: int) -> Array:
    """`count` draws from 0 to `bound` - 1, each scaled from 16 bits of `streams[index]`, which advances."""
    words, streams[index] = polynomial.words(int(streams[index]), count)
    return (words * bound) >> lfsr.WORD_BITS


def rare_events(machine: Machine, bank: int) -> Array:
    """One clause's 1/s events. Bit j of every draw comes from the bank's stream j."""
    config = machine.config
    draws = np.zeros(config.draws_per_clause, np.int64)
    for j, polynomial in enumerate(config.bank_polynomials[:-1]):
        bits, machine.streams[bank, j] = polynomial.bits(int(machine.streams[bank, j]), len(draws))
        draws += bits.astype(np.int64) << j
    return draws[: config.n_literals] < config.threshold


def chosen_clauses(machine: Machine, bank: int, error: int) -> Array:
    """Which clauses get feedback. Each takes a draw, so the stream moves the same way whatever the error is."""
    config = machine.config
    low, high = config.head.vote_range(config.T)
    return uniform(config.bank_polynomials[-1], machine.streams[bank], -1, config.n_clauses, high - low) < error


# A training step


def train_bank(machine: Machine, bank: int, x: Array, target: int, active: Array | None = None) -> None:
    """Algorithm 1 for one bank and one sample. Clauses that are not `active` neither vote nor learn."""
    config, weights = machine.config, machine.weights[bank]
    pool, polarity = config.pool_of(bank), config.polarity
    states = machine.states()[pool].astype(np.int64)
    awake = np.ones(config.n_clauses, bool) if active is None else active[bank].astype(bool)
    literal, include = literals(x), includes(states, config.depth)

    outputs = pool_outputs(include, literal, learning=True, tolerance=config.tolerance) * awake
    fires = outputs > 0
    error = int(config.head.voting_error(vote(weights, outputs), target, config.T))  # Equation 5

    for j in np.flatnonzero(chosen_clauses(machine, bank, error) & awake):
        is_type_i = gets_type_i(polarity[j], target)
        within_budget = include[j].sum() <= (config.max_literals or config.n_literals)
        if is_type_i and fires[j] and config.tolerance is not None:
            states[j] = fuzzy_type_i(states[j], literal, within_budget, config.depth)
        elif is_type_i:
            # A strict clause over its literal budget forgets as if it had not fired.
            grows, rare = fires[j] & within_budget, rare_events(machine, bank)
            states[j] = type_i(states[j], literal, grows, rare, config.depth, config.boost_true_positive)
        else:
            states[j] = type_ii(states[j], literal, fires[j], config.depth)
        if config.weighted and fires[j]:
            weights[j] = polarity[j] * moved_magnitude(config, abs(int(weights[j])), is_type_i)
    machine.set_pool_states(pool, states)


def train_step(machine: Machine, x: Array, label: int, active: Array | None = None) -> None:
    """Learn from one labelled sample. The head says which banks learn, and towards what."""
    shared = lfsr.shared_polynomial(machine.config.lfsr_degree)

    def draw(bound: int) -> int:
        return int(uniform(shared, machine.shared_stream, 0, 1, bound)[0])

    for bank, target in machine.config.head.lessons(label, draw):
        train_bank(machine, bank, x, target, active)
