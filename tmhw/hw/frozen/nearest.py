"""A frozen novelty detector. Each clause's distance is added up like a bank's sum. The two least make the score."""

from __future__ import annotations

import numpy as np
from amaranth import Cat, Module, Mux, Value

from tmhw.answers.head import MAX_CLASSES
from tmhw.errors import InputError
from tmhw.hw.lib.logic import chunks, wire
from tmhw.model.voter import Voter

MAX_LITERALS = 100_000


def distance_voter(detector: Voter) -> Voter:
    """A voter with a bank for each clause that is not empty, whose sum is the number of that one's false literals."""
    clauses = detector.include_bits()[0]
    clauses = clauses[clauses.any(axis=1)] if clauses.any() else clauses[:1]
    if clauses.sum() > MAX_LITERALS or len(clauses) > MAX_CLASSES:
        raise InputError(
            f"this detector includes {clauses.sum():,} literals in {len(clauses):,} clauses; a frozen core takes "
            f"{MAX_LITERALS:,} in {MAX_CLASSES:,}. Train it with fewer --clauses or --bits"
        )
    # A literal is false where its negation is true. An only clause counts twice.
    weights = np.roll(clauses, detector.n_features, axis=1).repeat(1 + (len(clauses) == 1), axis=0)
    used = np.flatnonzero(weights.any(axis=0)) if weights.any() else np.arange(1)
    return Voter.from_arrays((used[:, None] == np.arange(detector.n_literals))[None], weights[:, used])


def merged_widths(widths: list[int], sum_bits: int) -> list[int]:
    """A port holds one distance, or two in rising order. These are the ports after neighbours have been merged."""
    return [2 * sum_bits] * (len(widths) // 2) + widths[len(widths) // 2 * 2 :]


def merge_pairs(sum_bits: int, m: Module, ports: list[Value]) -> list[Value]:
    """The two least distances of each two ports."""
    merged: list[Value] = []
    for first, second in zip(ports[0::2], ports[1::2], strict=False):
        (a, *after_a), (b, *after_b) = chunks(first, sum_bits), chunks(second, sum_bits)
        swaps = wire(m, f"swaps_{len(merged)}", b < a)
        next_least = wire(m, f"loser_{len(merged)}", Mux(swaps, a, b))
        if after_a:  # The last port of an odd number may hold just one.
            rival = wire(m, f"rival_{len(merged)}", Mux(swaps, after_b[0] if after_b else a, after_a[0]))
            next_least = Mux(rival < next_least, rival, next_least)
        merged.append(Cat(Mux(swaps, b, a), next_least))
    return merged + ports[2 * len(merged) :]


def add_two_least(sum_bits: int, m: Module, ports: list[Value]) -> list[Value]:
    return [(ports[0][:sum_bits] + ports[0][sum_bits:])[:sum_bits]]
