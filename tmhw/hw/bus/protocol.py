"""The form of a packet. The circuits, the drivers and the datasheet all read this file, so it needs no Amaranth.

A packet is 32-bit words, with TLAST on the last. The first is the header: an opcode in bits 7:0, flags in 15:8
and an argument in 31:16.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass

from tmhw.model.config import Config

WORD = 32
OPCODE_MASK = 0xFF
FLAGS_SHIFT = 8
ARGUMENT_SHIFT = 16
MARGIN_FIELD_BITS = 15  #: In the word of an image that holds MARGIN, with THRESHOLD above it.
#: Every word of every reply, while a core has no model. No result and no header can be this.
NO_ANSWER = (1 << WORD) - 1


class Op(enum.IntEnum):
    PREDICT = 0x01
    TRAIN = 0x02
    DECIDE = 0x03
    REWARD = 0x04
    REMEMBER = 0x05
    FORGET = 0x06
    READ_HISTORY = 0x07
    READ_ENTRY = 0x08
    WRITE_TREND = 0x09
    READ_TREND = 0x0A
    WATCH = 0x0B
    WRITE_CLAUSE = 0x10
    READ_CLAUSE = 0x11
    MASK_CLAUSE = 0x12
    WRITE_STREAMS = 0x14
    READ_STREAMS = 0x15
    WRITE_WEIGHTS = 0x16
    READ_WEIGHTS = 0x17
    READ_IMAGE = 0x20


#: For each read of a part of the model, the packet that it is answered with, which restores that part.
RESTORED_BY = {
    Op.READ_CLAUSE: Op.WRITE_CLAUSE,
    Op.READ_STREAMS: Op.WRITE_STREAMS,
    Op.READ_WEIGHTS: Op.WRITE_WEIGHTS,
    Op.READ_ENTRY: Op.REMEMBER,
    Op.READ_TREND: Op.WRITE_TREND,
}


class Flag(enum.IntFlag):
    SUMS = 1 << 8
    QUIET = 1 << 9
    DROP = 1 << 10
    BEGIN = 1 << 11
    END = 1 << 12


class Error(enum.IntFlag):
    OPCODE = 1
    SHORT = 2
    LONG = 4
    RANGE = 8
    TAG = 16
    RESET = 32
    MODEL = 64
    NO_MODEL = 128


ERROR_MEANINGS = {
    Error.OPCODE: "a header had an unknown opcode, or a flag that its opcode does not take",
    Error.SHORT: "TLAST came too early",
    Error.LONG: "TLAST came too late",
    Error.RANGE: "a label, bank, clause, weight, state, reward or raw value was out of range, or an LFSR state zero",
    Error.TAG: "a reward named no pending decision (bandit only)",
    Error.RESET: "the core has been reset",
    Error.MODEL: "an image was cut short, corrupted, or made for another core",
    Error.NO_MODEL: "a sample came while the core had no model",
}


def bit_of(flag: enum.IntFlag) -> int:
    """The number of the bit that a flag or an error sets."""
    return flag.bit_length() - 1


def header(op: Op, argument: int = 0, flags: int = 0) -> int:
    """A packet's first word, as a host makes it."""
    return op | int(flags) | int(argument) << ARGUMENT_SHIFT


def words_for(bits: int) -> int:
    """Words that hold so many bits."""
    return -(-bits // WORD)


def slot_bits(state_bits: int) -> int:
    """Bits that one automaton takes in a packet."""
    return 8 if state_bits <= 8 else 16


def frame_words(config: Config) -> int:
    """The length of WRITE_STREAMS, and of the two packets that frame an image."""
    return 2 + len(config.bank_polynomials)


@dataclass(frozen=True)
class Field:
    """`width` bits of a word, from bit `offset`. A packet is refused unless they are from `low` to `high`.

    A field with a negative `low` is in two's complement.
    """

    low: int
    high: int
    offset: int = 0
    width: int = WORD


@dataclass(frozen=True)
class Packet:
    """One kind of packet. The texts `argument`, `body` and `reply` are for the datasheet."""

    op: Op
    length: int  #: In words, with the header.
    argument: str
    arguments: int  #: The header's argument must be below this.
    flags: Flag  #: Those that it may have.
    body: str
    reply: str = "none"
    first_word: tuple[Field, ...] = ()  #: The limits on the word after the header.
    later_words: tuple[Field, ...] = ()  #: The limits on each word after that.
    #: BEGIN or END, for the two packets that frame an image. The flag sets them apart from others of their opcode.
    frames: Flag = Flag(0)  # noqa: RUF009
    in_images: bool = False  #: Whether an image may hold it.

    @property
    def name(self) -> str:
        return f"{self.frames.name}_IMAGE" if self.frames else self.op.name
