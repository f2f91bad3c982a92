"""The checksum of a model's image."""

from __future__ import annotations

import zlib

from amaranth import Cat, Module
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.protocol import WORD
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import pulses, wire

#: The checksum of any words that end with their own checksum, such as no words followed by a zero.
RESIDUE = zlib.crc32(bytes(4))


class Crc32(Block):
    """The CRC-32 of zlib and Ethernet, over little-endian words. It takes a word in each cycle.

    Members
    -------
    restart : In
        Forgets all words so far. It wins over `word`.
    word : In
        The next word.
    value : Out
        The checksum of the words up to the last cycle's.
    """

    def __init__(self) -> None:
        super().__init__(restart=In(1), word=In(pulses(WORD)), value=Out(WORD))

    def circuit(self) -> Module:
        m = Module()
        # The next checksum is an affine function of the last one XOR the word, so zlib can tell its matrix.
        mixed = wire(m, "mixed", self.value ^ self.word.payload)
        effects = [zlib.crc32((1 << bit).to_bytes(4, "little")) ^ RESIDUE for bit in range(WORD)]
        terms = [[mixed[i] for i, effect in enumerate(effects) if effect >> bit & 1] for bit in range(WORD)]
        with m.If(self.restart):
            m.d.sync += self.value.eq(0)
        with m.Elif(self.word.valid):
            m.d.sync += self.value.eq(Cat(Cat(bits).xor() for bits in terms) ^ RESIDUE)
        return m
