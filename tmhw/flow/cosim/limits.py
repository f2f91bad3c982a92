"""Values that tell a sound comparison from a faulty one, and the packets that carry them to each field."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tmhw.flow.host.packets import Packet
from tmhw.hw.bus import protocol
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, FLAGS_SHIFT, OPCODE_MASK, WORD, Error, Field, Flag, header

_ARGUMENT_BITS = WORD - ARGUMENT_SHIFT
_FRAME_FLAGS = Flag.BEGIN | Flag.END


class Probe(NamedTuple):
    """A packet that a core must drop, and the bits that it must set in ERRORS."""

    what: str
    packet: Packet
    errors: int


def values_to_try(field: Field, every_bit: bool) -> list[int]:
    """The limits of a field and the values just past them, as far as its width can hold those.

    With `every_bit` there is also, for each bit of each comparison, the value that this bit alone decides: the bits
    above it are as in the bound, and those below it pull the other way.
    """
    least = -(1 << field.width - 1) if field.low < 0 else 0
    values = set()
    for bound in (field.low - 1 - least, field.high - least):
        values |= {bound, bound + 1}
        if every_bit and 0 <= bound < (1 << field.width) - 1:
            values |= {(bound >> bit ^ 1) << bit | (bound >> bit & 1) * ((1 << bit) - 1) for bit in range(field.width)}
    return sorted(value + least for value in values if 0 <= value < 1 << field.width)


def probes(kinds: Sequence[protocol.Packet], every_bit: bool) -> Iterator[Probe]:
    """Packets that try each field of each kind of packet. None of them changes the model.

    Each has the wrong length, and ERRORS names only a packet's first fault. So a value within its limits shows as SHORT
    or LONG, and any other as RANGE or OPCODE.
    """
    for kind in kinds:
        first = header(kind.op, 0, kind.frames)
        for what, words, fault in _beginnings(kind, first, every_bit):
            if len(words) < kind.length:
                yield Probe(f"{kind.name} with {what}", words, (fault or Error.SHORT) | Error.MODEL * bool(kind.frames))
            else:
                yield Probe(f"{kind.name} with {what}", [*words, 0], fault or Error.LONG)
    if every_bit:
        known = {int(kind.op) for kind in kinds}
        near = {op ^ 1 << bit for op in known for bit in range(OPCODE_MASK.bit_length())}
        yield from (Probe(f"the opcode {op:#x}", [op], Error.OPCODE) for op in sorted(near - known))


def _beginnings(kind: protocol.Packet, first: int, every_bit: bool) -> Iterator[tuple[str, Packet, int]]:
    """The words of a packet up to the one that is tried, and the fault that this word has, or 0."""
    for value in values_to_try(Field(0, kind.arguments - 1, width=_ARGUMENT_BITS), every_bit):
        yield f"the argument {value}", [first | value << ARGUMENT_SHIFT], Error.RANGE * (value >= kind.arguments)
    for flag in (1 << bit for bit in range(FLAGS_SHIFT, ARGUMENT_SHIFT) if every_bit):
        # These two flags turn WRITE_STREAMS into another kind of packet.
        if kind.op != protocol.Op.WRITE_STREAMS or not flag & _FRAME_FLAGS:
            yield f"the flag {flag:#x}", [first | flag], 0 if flag & kind.flags else Error.OPCODE
    words = [first]
    for fields in (kind.first_word, kind.later_words)[: kind.length - 1]:
        sound = _word_of({field: field.low for field in fields})
        for field in fields:
            for value in values_to_try(field, every_bit):
                word = _word_of({other: other.low for other in fields} | {field: value})
                what = f"{value} from bit {field.offset} of word {len(words)}"
                yield what, [*words, word], 0 if field.low <= value <= field.high else Error.RANGE
        words = [*words, sound]


def _word_of(values: dict[Field, int]) -> int:
    return sum(value % (1 << field.width) << field.offset for field, value in values.items())


def rare_draws(bits: int, at_once: int) -> Iterator[tuple[int, list[int]]]:
    """Values of THRESHOLD, each with at most `at_once` draws to compare with it.

    Each bit of the highest rare draw is 0 in one value and 1 in another. The draws are that one, and those that differ
    from it in one bit. Random draws would seldom come so close.
    """
    ones = (1 << bits) - 1
    for highest in (0x5555 & ones, 0xAAAA & ones, 0, ones):
        draws = [highest, *(highest ^ 1 << bit for bit in range(bits))]
        yield from ((highest + 1, draws[at : at + at_once]) for at in range(0, len(draws), at_once))
