"""From bus words to a sample's bits, with the optional input stage."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.data.raw import RawInput
from tmhw.hw.bus.protocol import WORD, words_for
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, chunks, index_bits, is_last, pulses, stage, wrapped
from tmhw.model.window import Window


def column_tests(raw: RawInput, index: int, code: Value) -> list[Value]:
    """One column's bits, from its code in the low bits of `code`."""
    column = raw.encoding.columns[index]
    value = code[: raw.bits].as_signed() if raw.signed else code[: raw.bits]
    tests = [above(value, bound) for bound in raw.bounds[index]]
    tests += [value == place for place in range(len(column.categories or ()))]
    if column.missing:
        absent = value == raw.missing
        tests = [*(test & ~absent for test in tests), absent]
    return tests


def sample_words(n_features: int, raw: RawInput | None, window: Window | None = None) -> int:
    """Words of a packet that hold one sample. Under a window, each row of bits begins a new word."""
    if raw:
        return len(raw.encoding.columns)
    return window.rows * words_for(window.row_bits) if window else words_for(n_features)


class SampleBuffer(Block):
    """Gathers a sample's bits from the words of a packet.

    A word holds 32 bits of the sample or, if the core has an input stage, the raw code of one column.

    Members
    -------
    word : In
        The sample's next word.
    last : Out
        The next word completes the sample.
    sample : Out
        The bits. They are whole from the cycle after the last word until the next sample's first.
    """

    def __init__(self, n_features: int, raw: RawInput | None, words: int | None = None) -> None:
        self.raw, self.words = raw, words or sample_words(n_features, raw)
        super().__init__(word=In(pulses(WORD)), last=Out(1), sample=Out(n_features))

    def circuit(self) -> Module:
        m = Module()
        word, count = self.word, self.words
        index = Signal(index_bits(count))
        m.d.comb += self.last.eq(is_last(index, count))
        with m.If(word.valid):
            m.d.sync += index.eq(Mux(self.last, 0, index + 1))
        if self.raw is None:
            parts = [word.payload[: len(part)] for part in chunks(self.sample, WORD)]
        else:
            parts = [Cat(column_tests(self.raw, column, word.payload)) for column in range(count)]
        held = [stage(m, f"part_{i}", part, word.valid & (index == i)) for i, part in enumerate(parts) if len(part)]
        m.d.comb += self.sample.eq(Cat(held))
        return m


class RowBuffer(Block):
    """Gathers a sample that a window moves over, one row at a time.

    Every row has the same thresholds, so the input stage of the first serves them all.

    Members
    -------
    word : In
        The sample's next word.
    last : Out
        The next word completes the sample.
    whole, row, bits : Out
        `whole` is high in the cycle after a row's last word. The other two are then that row's number and its bits.
    """

    def __init__(self, window: Window, raw: RawInput | None) -> None:
        self.window, self.raw = window, raw
        row = {"whole": Out(1), "row": Out(index_bits(window.rows)), "bits": Out(window.row_bits)}
        super().__init__(word=In(pulses(WORD)), last=Out(1), **row)

    def circuit(self) -> Module:
        m = Module()
        window = self.window
        words = sample_words(window.n_features, self.raw, window) // window.rows
        m.submodules.one_row = one_row = SampleBuffer(window.row_bits, self.raw, words)
        wiring.connect(m, wiring.flipped(self.word), one_row.word)
        arriving = Signal.like(self.row)
        ends = self.word.valid & one_row.last
        with m.If(ends):
            m.d.sync += arriving.eq(wrapped(arriving, window.rows))
        m.d.sync += [self.whole.eq(ends), self.row.eq(arriving)]
        m.d.comb += [self.bits.eq(one_row.sample), self.last.eq(one_row.last & is_last(arriving, window.rows))]
        return m
