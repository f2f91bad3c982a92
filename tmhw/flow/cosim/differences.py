"""A wrong reply, in the model's terms."""

from __future__ import annotations

from tmhw.flow.cores.base import Core
from tmhw.flow.host import packets
from tmhw.flow.host.packets import Packet
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, WORD, Op, slot_bits
from tmhw.model.config import Config


def _first(expected: Packet, got: Packet) -> int:
    return next(i for i, pair in enumerate(zip(expected, got, strict=True)) if pair[0] != pair[1])


def of_words(what: str, expected: Packet, got: Packet) -> str:
    i = _first(expected, got)
    return f"{what}, word {i}: expected {expected[i]:#x}, got {got[i]:#x}"


def of_result(core: Core, expected: Packet, got: Packet) -> str:
    (sums, winner), (their_sums, their_winner) = (packets.read_result(core, reply) for reply in (expected, got))
    for bank, (ours, theirs) in enumerate(zip(sums, their_sums, strict=True)):
        if ours != theirs:
            return f"class sum of bank {bank}: expected {ours}, got {theirs}"
    if core.kind == "bandit":
        return "tag and arm: expected {}, got {}".format(
            *(divmod(w, 1 << ARGUMENT_SHIFT) for w in (winner, their_winner))
        )
    return f"class: expected {winner}, got {their_winner}"


def of_state(config: Config, expected: Packet, got: Packet) -> str:
    i, bank = _first(expected, got), expected[0] >> ARGUMENT_SHIFT
    if expected[0] & 0xFF == Op.WRITE_STREAMS and i:
        place = "shared LFSR" if i == len(expected) - 1 else f"LFSR at bank {bank}, stream {i - 1}"
        return f"{place}: expected {expected[i]:#x}, got {got[i]:#x}"
    place = f"bank {bank}, clause {expected[1] & 0xFFFF}"
    if i == 0 or (i == 1 and (expected[1] ^ got[1]) & 0xFFFF):
        return of_words(f"reply for bank {bank}", expected, got)
    if i == 1:
        return f"weight at {place}: expected {expected[1] >> ARGUMENT_SHIFT}, got {got[1] >> ARGUMENT_SHIFT}"
    slot = slot_bits(config.state_bits)
    ours, theirs = ([word >> at & (1 << slot) - 1 for at in range(0, WORD, slot)] for word in (expected[i], got[i]))
    at = _first(ours, theirs)
    return f"automaton at {place}, literal {(i - 2) * len(ours) + at}: expected {ours[at]}, got {theirs[at]}"
