"""The packets of the learner and the bandit. The circuits, the drivers and the datasheet all read this file.

A packet is 32-bit words, with TLAST on the last. The first is the header: an opcode in bits 7:0, flags in 15:8
and an argument in 31:16.
"""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass

from tmhw.hw.datapath.geometry import Geometry
from tmhw.model.config import FULL_REWARD

WORD = 32
ARGUMENT_SHIFT = 16


class Op(enum.IntEnum):
    PREDICT = 0x01
    TRAIN = 0x02
    DECIDE = 0x03
    REWARD = 0x04
    REMEMBER = 0x05
    FORGET = 0x06
    READ_HISTORY = 0x07
    # Bit 4 marks the packets of the state port, and among those bit 0 the reads.
    WRITE_CLAUSE = 0x10
    READ_CLAUSE = 0x11
    MASK_CLAUSE = 0x12
    WRITE_STREAMS = 0x14
    READ_STREAMS = 0x15


STATE_BIT = 4


class Flag(enum.IntFlag):
    SUMS = 1 << 8
    QUIET = 1 << 9
    DROP = 1 << 10


class Error(enum.IntFlag):
    OPCODE = 1
    SHORT = 2
    LONG = 4
    RANGE = 8
    TAG = 16
    RESET = 32


ERROR_MEANINGS = {
    Error.OPCODE: "a header had an unknown opcode, or a flag that its opcode does not take",
    Error.SHORT: "TLAST came too early",
    Error.LONG: "TLAST came too late",
    Error.RANGE: "a label, bank, clause, weight, state, reward or raw value was out of range, or an LFSR state zero",
    Error.TAG: "a reward named no pending decision (bandit only)",
    Error.RESET: "the core has been reset, so its model went back to blank",
}


def bit_of(flag: enum.IntFlag) -> int:
    return flag.bit_length() - 1


def header(op: Op, argument: int = 0, flags: int = 0) -> int:
    return op | int(flags) | int(argument) << ARGUMENT_SHIFT


def words_for(bits: int) -> int:
    return -(-bits // WORD)


def slot_bits(state_bits: int) -> int:
    """Bits that one automaton takes in a packet."""
    return 8 if state_bits <= 8 else 16


def automata_per_shift(g: Geometry) -> int:
    """Automata that the state port moves in a cycle: they must not straddle a bus word or a RAM word."""
    return math.gcd(g.lanes, g.config.n_literals, WORD // slot_bits(g.config.state_bits))


@dataclass(frozen=True)
class Packet:
    """One kind of packet. `length` counts the header; its argument must be below `arguments`."""

    op: Op
    length: int
    argument: str
    arguments: int
    flags: Flag
    body: str
    reply: str = "none"


def state_packets(g: Geometry) -> list[Packet]:
    config, none = g.config, Flag(0)
    slot, banks = slot_bits(config.state_bits), config.n_banks
    clause = f"clause in 15:0 and weight magnitude in 31:16; then {config.n_literals} states of {slot} bits each"
    streams = f"the bank's {config.draw_bits + 1} LFSR states, then the shared one"
    return [
        Packet(Op.WRITE_CLAUSE, 2 + words_for(slot * config.n_literals), "bank", banks, Flag.DROP, clause),
        Packet(Op.READ_CLAUSE, 2, "bank", banks, none, "clause", "the WRITE_CLAUSE packet that restores it"),
        Packet(Op.MASK_CLAUSE, 2, "bank", banks, Flag.DROP, "clause; only its DROP flag changes"),
        Packet(Op.WRITE_STREAMS, config.draw_bits + 3, "bank", banks, none, streams),
        Packet(Op.READ_STREAMS, 1, "bank", banks, none, "none", "the WRITE_STREAMS packet that restores them"),
    ]


def learner_packets(g: Geometry, sample_words: int) -> list[Packet]:
    reply = "with SUMS, each bank's class sum; then the class"
    return [
        Packet(Op.PREDICT, 1 + sample_words, "0", 1, Flag.SUMS, "sample", reply),
        Packet(
            Op.TRAIN, 1 + sample_words, "label", g.config.n_classes, Flag.SUMS | Flag.QUIET, "sample",
            "as for PREDICT, from before the update; none with QUIET",
        ),
    ]  # fmt: skip


def bandit_packets(g: Geometry, sample_words: int) -> list[Packet]:
    arms, none, reward = g.config.n_banks, Flag(0), f"reward from 0 to {FULL_REWARD}"
    decision = "with SUMS, each arm's vote; then the arm in 15:0 and a tag in 31:16"
    entry = "the number of entries; then that entry's reward and context bits, or zeros"
    return [
        Packet(Op.DECIDE, 1 + sample_words, "0", 1, Flag.SUMS, "sample", decision),
        Packet(Op.REWARD, 2, "tag", 1 << 16, none, reward),
        Packet(Op.REMEMBER, 2 + words_for(g.config.n_features), "arm", arms, none, f"{reward}; then context bits"),
        Packet(Op.FORGET, 1, "arm", arms, none, "none"),
        Packet(Op.READ_HISTORY, 2, "arm", arms, none, "age of an entry, 0 for the newest", entry),
    ]
