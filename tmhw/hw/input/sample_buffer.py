"""From bus words to a sample's bits, with the optional input stage."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.protocol import WORD, words_for
from tmhw.hw.input.raw_format import RawInput
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, chunks, index_bits, is_last


def column_bits(raw: RawInput, index: int, code: Value) -> Value:
    """One column's bits, from its code in the low bits of `code`."""
    column = raw.encoding.columns[index]
    value = code[: raw.bits].as_signed() if raw.signed else code[: raw.bits]
    tests = [above(value, bound) for bound in raw.bounds[index]]
    tests += [value == place for place in range(len(column.categories or ()))]
    if column.missing:
        absent = value == raw.missing
        tests = [*(test & ~absent for test in tests), absent]
    return Cat(tests)


class SampleBuffer(Block):
    """Gathers a sample from the words given with `take`: 32 bits a word or, with `raw`, one column a word.

    `last` says that the next word completes it.
    """

    def __init__(self, n_features: int, raw: RawInput | None) -> None:
        self.raw = raw
        super().__init__({"data": In(WORD), "take": In(1), "last": Out(1), "sample": Out(n_features)})

    def circuit(self) -> Module:
        m = Module()
        bits = Signal(len(self.sample), reset_less=True)
        count = len(self.raw.encoding.columns) if self.raw else words_for(len(bits))
        index = Signal(index_bits(count))
        m.d.comb += [self.last.eq(is_last(index, count)), self.sample.eq(bits)]
        with m.If(self.take):
            m.d.sync += index.eq(Mux(self.last, 0, index + 1))
        if self.raw is None:
            parts = [self.data[: len(part)] for part in chunks(bits, WORD)]
        else:
            parts = [column_bits(self.raw, i, self.data) for i in range(count)]
        at, updated = 0, []
        for i, part in enumerate(parts):
            if len(part):
                updated.append(Mux(self.take & (index == i), part, bits[at : at + len(part)]))
                at += len(part)
        m.d.sync += bits.eq(Cat(updated))
        return m
