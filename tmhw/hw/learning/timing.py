"""How many cycles a learner or a bandit takes, with no stalls. The tests hold these to the simulated core."""

from __future__ import annotations

from tmhw.hw.datapath.sampler import Sampler
from tmhw.hw.learning.design import BusDesign


def _evaluation(design: BusDesign, banks: int) -> int:
    return banks * design.geometry.groups * design.geometry.words


def result_latency(design: BusDesign) -> int:
    """From the last beat of a sample, on an idle core, to the last beat of its result.

    A bandit takes as many cycles more as the number of the arm that it picks.
    """
    return design.sample_words + _evaluation(design, design.geometry.config.n_banks) + (19 if design.replay else 15)


def prediction_interval(design: BusDesign) -> int:
    """Between the results of a learner's predictions, back to back and without sums."""
    return max(_evaluation(design, design.geometry.config.n_banks) + 6, design.sample_words + 2)


def longest_step(design: BusDesign) -> int:
    """At most this between training steps that give no result. A single bank takes it when every clause changes."""
    g = design.geometry
    banks = 1 if design.replay else min(2, g.config.n_banks)
    learning = g.config.n_clauses * g.words + 3 + (Sampler.swap_cycles(g) + 3 if g.config.n_banks > 1 else 0)
    return max(_evaluation(design, banks) + 6 + banks * learning, design.sample_words + 2)


def clearing(design: BusDesign) -> int:
    """At most this after reset, before the first packet is acted on."""
    g = design.geometry
    return g.rows * g.columns * g.words + g.config.n_banks * (g.config.draw_bits + 1 + Sampler.swap_cycles(g)) + 8


def longest_silence(design: BusDesign) -> int:
    """A generous bound on the cycles that can pass with no transfer: a queue full of the slowest packets."""
    g = design.geometry
    steps = 1 + (design.replay.replays if design.replay else 0)
    slowest = max(steps * (longest_step(design) + 16) + result_latency(design), 8 * g.words * g.lanes + 100)
    return clearing(design) + 2 * max(packet.length for packet in design.packets) * slowest
