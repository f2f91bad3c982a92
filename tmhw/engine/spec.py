"""The specification: what one step does, in plain NumPy. The kernels and the Verilog must equal it bit for bit.

Equation, table and algorithm numbers are those of Seraj, Sharma and Granmo, "Tsetlin Machine for Solving
Contextual Bandit Problems". States count from 0 here, where the paper counts from 1.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tmhw.model import lfsr
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter, polarity

Array = Any  # an array or, where it broadcasts, a NumPy scalar


def literals(x: Array) -> Array:
    """The features, then their negations."""
    x = np.asarray(x, bool)
    return np.concatenate([x, ~x], axis=-1)


def includes(states: Array, depth: int) -> Array:
    """The action g(a): the upper half of the states include."""
    return states >= depth // 2


def clause_outputs(include: Array, literal: Array, learning: bool) -> Array:
    """Equation 3. An empty clause is 1 while learning and 0 when classifying."""
    return (~include | literal).all(axis=-1) & (learning | include.any(axis=-1))


def class_sums(voter: Voter, X: Array) -> Array:
    """The weighted vote of Equation 4 for each sample and bank, not clamped."""
    include = voter.include_bits().astype(bool)
    sums = [(voter.weights * clause_outputs(include, literal, learning=False)).sum(axis=1) for literal in literals(X)]
    return np.array(sums).reshape(len(X), voter.n_banks)


def voting_error(vote: Any, y: int, T: float) -> Any:
    """Equation 5. A clause gets feedback with probability error / 2T."""
    vote = np.clip(vote, -T, T)
    return T - vote if y else T + vote


def gets_type_i(sign: Array, y: int) -> Array:
    """Clauses that vote the way of the target get Type I feedback, the others Type II."""
    return (sign > 0) == bool(y)


def type_i(states: Array, literal: Array, output: Any, rare: Any, depth: int, boost: bool) -> Array:
    """Table 1. `rare` is true, for each automaton, with probability 1/s."""
    recognized = output & literal
    type_ia = recognized & (boost | np.logical_not(rare))
    type_ib = ~recognized & rare
    return np.clip(states + type_ia - type_ib, 0, depth - 1)  # Equations 6 and 7


def type_ii(states: Array, literal: Array, output: Any, depth: int) -> Array:
    """Table 2."""
    return states + (output & ~literal & ~includes(states, depth))


def uniform(polynomial: lfsr.Polynomial, streams: Array, index: int, count: int, bound: int) -> Array:
    """`count` draws from 0 to `bound` - 1, each scaled from 16 bits of `streams[index]`, which advances."""
    words, streams[index] = polynomial.words(int(streams[index]), count)
    return words * bound >> lfsr.WORD_BITS


def rare_events(machine: Machine, bank: int) -> Array:
    """One clause's 1/s draws. Bit j of every draw comes from the bank's stream j."""
    config = machine.config
    draws = np.zeros(config.draws_per_clause, np.int64)
    for j, polynomial in enumerate(config.bank_polynomials[:-1]):
        bits, machine.streams[bank, j] = polynomial.bits(int(machine.streams[bank, j]), len(draws))
        draws += bits.astype(np.int64) << j
    return draws[: config.n_literals] < config.threshold


def train_bank(machine: Machine, bank: int, x: Array, y: int, active: Array | None = None) -> None:
    """Algorithm 1 for one bank and one sample. Clauses that are not `active` neither vote nor learn."""
    config = machine.config
    states = machine.states()[bank].astype(np.int64)
    sign = polarity(config.n_clauses)
    weights = np.abs(machine.weights[bank])
    awake = np.ones(config.n_clauses, bool) if active is None else active[bank].astype(bool)
    literal = literals(x)
    include = includes(states, config.depth)
    outputs = clause_outputs(include, literal, learning=True) & awake
    error = voting_error((sign * weights * outputs).sum(), y, config.T)

    # Every clause takes a draw, chosen or not, so that the stream moves the same way whatever the vote.
    draws = uniform(config.bank_polynomials[-1], machine.streams[bank], -1, config.n_clauses, 2 * config.T)
    for j in np.flatnonzero((draws < error) & awake):
        if gets_type_i(sign[j], y):
            # A clause over its literal budget forgets as if it had not fired.
            grows = outputs[j] and include[j].sum() <= (config.max_literals or config.n_literals)
            rare = rare_events(machine, bank)
            states[j] = type_i(states[j], literal, grows, rare, config.depth, config.boost_true_positive)
            if config.weighted and outputs[j] and weights[j] < config.max_weight:
                weights[j] += 1
        else:
            states[j] = type_ii(states[j], literal, outputs[j], config.depth)
            if config.weighted and outputs[j] and weights[j] > config.min_weight:
                weights[j] -= 1
    machine.set_bank_states(bank, states)
    machine.weights[bank] = sign * weights


def train_step(machine: Machine, x: Array, label: int, active: Array | None = None) -> None:
    """One bank learns the label itself. Of several, the labelled bank learns 1 and one other learns 0."""
    config = machine.config
    if config.n_banks == 1:
        train_bank(machine, 0, x, label, active)
        return
    shared = lfsr.shared_polynomial(config.lfsr_degree)
    other = int(uniform(shared, machine.shared_stream, 0, 1, config.n_banks - 1)[0])
    train_bank(machine, label, x, 1, active)
    train_bank(machine, other + (other >= label), x, 0, active)
