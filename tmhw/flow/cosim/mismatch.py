"""Putting a wrong reply into words, in the terms of the model."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tmhw.flow.host.packets import Integers, Packet
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, OPCODE_MASK, WORD, Op, slot_bits
from tmhw.model.config import Config


def _first_difference(expected: Packet, got: Packet) -> int:
    return next(i for i, pair in enumerate(zip(expected, got, strict=True)) if pair[0] != pair[1])


def of_words(what: str, expected: Packet, got: Packet) -> str:
    i = _first_difference(expected, got)
    return f"{what}, word {i}: expected {expected[i]:#x}, got {got[i]:#x}"


def of_result(
    read: Callable[[Packet], tuple[Integers, int]],
    expected: Packet,
    got: Packet,
    decision: str = "class",
    show: Callable[[int], object] = int,
) -> str:
    """`read` splits a reply into its sums and its decision, and `show` makes that decision readable."""
    (sums, ours), (their_sums, theirs) = read(expected), read(got)
    for bank, (our_sum, their_sum) in enumerate(zip(sums, their_sums, strict=True)):
        if our_sum != their_sum:
            return f"class sum of bank {bank}: expected {our_sum}, got {their_sum}"
    return f"{decision}: expected {show(ours)}, got {show(theirs)}"


def of_state(config: Config, expected: Packet, got: Packet) -> str:
    """The first automaton, weight or LFSR that differs in the reply to a read of the state."""
    i, bank = _first_difference(expected, got), expected[0] >> ARGUMENT_SHIFT
    if expected[0] & OPCODE_MASK == Op.WRITE_WEIGHTS and i > 1:
        our_weight, their_weight = np.array([expected[i], got[i]], np.uint32).view(np.int32)
        return f"weight at bank {i - 2}, clause {expected[1]}: expected {our_weight}, got {their_weight}"
    if expected[0] & OPCODE_MASK == Op.WRITE_STREAMS and i:
        place = "shared LFSR" if i == len(expected) - 1 else f"LFSR at bank {bank}, stream {i - 1}"
        return f"{place}: expected {expected[i]:#x}, got {got[i]:#x}"
    place = f"bank {bank}, clause {expected[1] & 0xFFFF}"
    if i == 0 or (i == 1 and (expected[1] ^ got[1]) & 0xFFFF):
        return of_words(f"reply for bank {bank}", expected, got)
    if i == 1:
        return f"weight at {place}: expected {expected[1] >> ARGUMENT_SHIFT}, got {got[1] >> ARGUMENT_SHIFT}"
    slot = slot_bits(config.state_bits)
    ours, theirs = ([word >> at & (1 << slot) - 1 for at in range(0, WORD, slot)] for word in (expected[i], got[i]))
    at = _first_difference(ours, theirs)
    return f"automaton at {place}, literal {(i - 2) * len(ours) + at}: expected {ours[at]}, got {theirs[at]}"
