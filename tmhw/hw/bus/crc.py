"""The checksum of a model's image."""

from __future__ import annotations

import zlib

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.protocol import WORD
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, select, stage, wire

#: The checksum of any words that end with their own checksum, such as no words followed by a zero.
RESIDUE = zlib.crc32(bytes(4))


def checksum_after(m: Module, checksum: Value, byte: Value) -> Value:
    """The CRC-32 of zlib and Ethernet, one byte further on."""
    # It is an affine function of the last checksum and the byte, so zlib can tell its matrix.
    mixed, constant = wire(m, "mixed", checksum[:8] ^ byte), zlib.crc32(bytes(1))
    effects = [zlib.crc32(bytes([1 << bit])) ^ constant for bit in range(8)]
    terms = [[mixed[i] for i, effect in enumerate(effects) if effect >> bit & 1] for bit in range(WORD)]
    return Cat(Cat(bits).xor() for bits in terms) ^ checksum[8:] ^ constant


class Crc32(Block):
    """The CRC-32 of little-endian words. It adds a byte in each cycle, which takes a third of the logic of a word.

    Members
    -------
    restart : In
        Goes back to the checksum of the words with which every image begins. It wins over `word`.
    word : In
        The next word. It takes five cycles, and is ready in the last of them.
    value : Out
        The checksum of the words so far, between words.
    """

    def __init__(self, beginning: bytes) -> None:
        self.beginning = beginning
        super().__init__(restart=In(1), word=In(stream.Signature(WORD)), value=Out(WORD))

    def circuit(self) -> Module:
        m = Module()
        place = Signal(range(WORD // 8 + 1))
        byte = stage(m, "next_byte", select(place[:2], chunks(self.word.payload, 8)))
        m.d.comb += self.word.ready.eq(place[-1])
        with m.If(self.word.valid):
            m.d.sync += place.eq(Mux(self.word.ready, 0, place + 1))
        with m.If(place.any()):
            m.d.sync += self.value.eq(checksum_after(m, self.value, byte))
        with m.If(self.restart):
            m.d.sync += [self.value.eq(zlib.crc32(self.beginning)), place.eq(0)]
        return m
