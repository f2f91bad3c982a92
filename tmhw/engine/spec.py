"""The specification: what one step does, in plain NumPy. The kernels and the Verilog must equal it bit for bit.

A step has four stages, which have the same names in the kernels and in the circuits:

- The **pool** gives each clause's output. A clause *fires* if that is above 0.
- The **vote** adds up weight times output to one sum for each bank.
- The **head** decides from the sums. In training it says which banks learn, and how far off each is. It is in
  `tmhw.answers.head`, since a model needs it to give an answer at all.
- **Feedback** moves the automata and the weights of the clauses that were chosen.

Equation, table and algorithm numbers are those of Seraj, Sharma and Granmo, "Tsetlin Machine for Solving
Contextual Bandit Problems". States count from 0 here, where the paper counts from 1. Fuzzy clauses, which a
`tolerance` turns on, follow Hnilov's Fuzzy-Pattern Tsetlin Machine, and coalesced machines follow Glimsdal and Granmo.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tmhw.answers.head import Lesson
from tmhw.model import lfsr
from tmhw.model.config import Config
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter
from tmhw.model.window import Window

#: An array or, where it broadcasts, a NumPy scalar. The Markov analysis applies these same functions to both.
Array = Any


# The pool


def literals(x: Array) -> Array:
    """The features, then their negations."""
    x = np.asarray(x, bool)
    return np.concatenate([x, ~x], axis=-1)


def literals_by_place(x: Array, window: Window | None) -> Array:
    """What a clause sees of one sample, as (places, literals). Without a window there is one place."""
    return literals(window.views(x) if window else np.asarray(x)[None])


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


def outputs_by_place(include: Array, seen: Array, learning: bool, tolerance: int | None) -> Array:
    """Each clause's output at each place of `seen`, which is a new last axis. The largest is the clause's output."""
    return pool_outputs(include[..., None, :], seen, learning, tolerance)


# The vote


def vote(weights: Array, outputs: Array) -> Array:
    """Equation 4: the sum of each clause's signed weight times its output. It is not clamped."""
    return (weights * outputs).sum(axis=-1)


def distances(include: Array, literal: Array) -> Array:
    """How many of each clause's included literals are false."""
    return (include & ~literal).sum(axis=-1)


def novelty_score(include: Array, literal: Array) -> int:
    """In place of a vote: the distances of the two nearest clauses that are not empty. An only one counts twice."""
    nearest = np.sort(distances(include, literal)[include.any(axis=-1)])[:2]
    return int(nearest[0] + nearest[-1]) if len(nearest) else 0


def class_sums(voter: Voter, X: Array) -> Array:
    """The vote of each bank on each sample when classifying, as (samples, banks)."""
    include = voter.include_bits().astype(bool)
    if not voter.head.adds_votes:
        return np.array([novelty_score(include[0], literals(x)) for x in X]).reshape(len(X), 1)
    seen = (literals_by_place(x, voter.window) for x in X)
    sums = [vote(voter.weights, outputs_by_place(include, at, False, voter.tolerance).max(axis=-1)) for at in seen]
    return np.array(sums).reshape(len(X), voter.n_banks)


# Feedback


def gets_type_i(polarity: Array, up: int) -> Array:
    """Clauses that vote the way in which the sum is pushed get Type I feedback, and the others Type II."""
    return (polarity > 0) == bool(up)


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


def moved_weight(config: Config, weight: int, polarity: int, up: bool) -> int:
    """A firing clause's weight after feedback. A coalesced machine's goes the way of the push, also through zero."""
    if config.coalesced:
        return int(np.clip(weight + (1 if up else -1), -config.max_weight, config.max_weight))
    return polarity * moved_magnitude(config, abs(weight), gets_type_i(polarity, up))


# The random streams


def scaled(word: Array, bound: int) -> Array:
    """A 16-bit draw as a number from 0 to `bound` - 1."""
    return (word * bound) >> lfsr.WORD_BITS


def uniform(polynomial: lfsr.Polynomial, streams: Array, index: int, count: int, bound: int) -> Array:
    """`count` draws from 0 to `bound` - 1, each scaled from 16 bits of `streams[index]`, which advances."""
    words, streams[index] = polynomial.words(int(streams[index]), count)
    return scaled(words, bound)


def rare_events(machine: Machine, pool: int) -> Array:
    """One clause's 1/s events. Bit j of every draw comes from the pool's stream j."""
    config = machine.config
    draws = np.zeros(config.draws_per_clause, np.int64)
    for j, polynomial in enumerate(config.bank_polynomials[:-1]):
        bits, machine.streams[pool, j] = polynomial.bits(int(machine.streams[pool, j]), len(draws))
        draws += bits.astype(np.int64) << j
    return draws[: config.n_literals] < config.threshold


def choices(machine: Machine, pool: int) -> Array:
    """Each clause's 16-bit draws: one for each lesson, and then one for its place if there is a window.

    Every clause takes all of its own, so the stream moves the same way whatever the sample is.
    """
    config, count = machine.config, machine.config.n_clauses * machine.config.choices_per_clause
    words, machine.streams[pool, -1] = config.bank_polynomials[-1].words(int(machine.streams[pool, -1]), count)
    return words.reshape(config.n_clauses, -1)


def chosen_clauses(config: Config, draws: Array, error: int) -> Array:
    """Which clauses get feedback in a lesson, given a draw for each."""
    return scaled(draws, config.head.full_error(config.T)) < error


def drawn_place(outputs: Array, draw: int) -> int:
    """One of the places at which a clause fires, all equally likely. If it fires nowhere, the place does not matter."""
    places = np.flatnonzero(outputs)
    return int(places[scaled(draw, len(places))]) if len(places) else 0


# A training step


def clause_feedback(machine: Machine, pool: int, states: Array, literal: Array, fires: Array, is_type_i: bool) -> Array:
    """The states of one clause after Type I or Type II feedback."""
    config = machine.config
    if not is_type_i:
        return type_ii(states, literal, fires, config.depth)
    within_budget = includes(states, config.depth).sum() <= (config.max_literals or config.n_literals)
    if fires and config.tolerance is not None:
        return fuzzy_type_i(states, literal, within_budget, config.depth)
    # A strict clause over its literal budget forgets as if it had not fired.
    grows, rare = fires & within_budget, rare_events(machine, pool)
    return type_i(states, literal, grows, rare, config.depth, config.boost_true_positive)


def train_pool(machine: Machine, x: Array, lessons: Sequence[Lesson], active: Array | None = None) -> None:
    """Algorithm 1 for one sample and the lessons of one pool, of which a coalesced machine has two.

    The pool is evaluated once. Then one clause after another gets the feedback of each lesson that chose it, at one
    place for all lessons. `active` is (pools, clauses), and the clauses that are not active neither vote nor learn.
    """
    config, weights = machine.config, machine.weights
    pool = config.pool_of(lessons[0].output)
    states = machine.states()[pool].astype(np.int64)
    awake = np.ones(config.n_clauses, bool) if active is None else active[pool].astype(bool)
    seen = literals_by_place(x, config.window)

    include, head = includes(states, config.depth), config.head
    by_place = outputs_by_place(include, seen, learning=True, tolerance=config.tolerance)
    fires, draws = (by_place.max(axis=-1) > 0) & awake, choices(machine, pool)
    outputs = outputs_by_place(include, seen, head.counts_empty_clauses, config.tolerance).max(axis=-1) * awake
    shortfalls = [int(head.shortfall(vote(weights[bank], outputs), target, config.T)) for bank, target in lessons]
    chosen = np.stack([chosen_clauses(config, draws[:, i], abs(gap)) & awake for i, gap in enumerate(shortfalls)], 1)

    for j, lesson in np.argwhere(chosen):
        bank, up = lessons[lesson].output, shortfalls[lesson] > 0
        weight, literal = int(weights[bank, j]), seen[drawn_place(by_place[j], draws[j, -1])]
        polarity = (1 if weight >= 0 else -1) if config.coalesced else config.polarity[j]
        states[j] = clause_feedback(machine, pool, states[j], literal, fires[j], gets_type_i(polarity, up))
        if config.weighted and fires[j]:
            weights[bank, j] = moved_weight(config, weight, polarity, up)
    machine.set_pool_states(pool, states)


def train_bank(machine: Machine, bank: int, x: Array, target: int, active: Array | None = None) -> None:
    """One lesson of a bank that has a pool of its own."""
    train_pool(machine, x, [Lesson(bank, target)], active)


def train_nearest(machine: Machine, x: Array, active: Array | None = None) -> None:
    """A novelty detector's step: the first of the nearest active clauses gets Type I feedback as if it had fired.

    An empty clause is at distance 0. It takes its draws but heeds none, so the sample is imprinted on it.
    """
    config, states, literal = machine.config, machine.states()[0].astype(np.int64), literals(x)
    include = includes(states, config.depth)
    awake = np.arange(config.n_clauses) if active is None else np.flatnonzero(active[0])
    if len(awake):
        nearest = awake[distances(include[awake], literal).argmin()]
        rare = rare_events(machine, 0) & include[nearest].any()
        states[nearest] = type_i(states[nearest], literal, True, rare, config.depth, boost=False)
        machine.set_pool_states(0, states)


def train_step(machine: Machine, x: Array, label: int, active: Array | None = None) -> None:
    """Learn from one labelled sample. The head says which banks learn, and towards what."""
    if not machine.config.head.adds_votes:
        train_nearest(machine, x, active)
        return
    shared = lfsr.shared_polynomial(machine.config.lfsr_degree)

    def draw(bound: int) -> int:
        return int(uniform(shared, machine.shared_stream, 0, 1, bound)[0])

    lessons = machine.config.head.lessons(label, draw)
    for of_one_pool in [lessons] if machine.config.coalesced else [[lesson] for lesson in lessons]:
        train_pool(machine, x, of_one_pool, active)
