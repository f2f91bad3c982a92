"""From a packet's bits to the words in which a compact learner keeps its sample."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from tmhw.data.raw import RawInput
from tmhw.hw.bus.receiver import WORDS
from tmhw.hw.compact.layout import Layout
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import index_bits, is_last, pulses, select, stage, wire, wrapped
from tmhw.hw.lib.ram import Memory, Ram

_MOST_TESTS_IN_LOGIC = 256
#: A sample's bits. A row ends at the first `boundary` at or after its last bit, and any bits between are padding.
BITS = data.StructLayout({"valid": 1, "value": 1, "boundary": 1})


def sample_writes(layout: Layout) -> stream.Signature:
    return pulses(data.StructLayout({"address": index_bits(layout.sample_depth), "word": layout.window.place_columns}))


def row_step(m: Module, layout: Layout, moves: Value, restarts: Value) -> Value:
    """How far the next row's words lie from this row's. `moves` goes to the next row, and `restarts` to the first."""
    dilation = layout.window.dilation
    if dilation == 1:
        return Const(layout.row_words)
    plane = Signal(range(dilation))
    with m.If(restarts):
        m.d.sync += plane.eq(0)
    with m.Elif(moves):
        m.d.sync += plane.eq(wrapped(plane, dilation))
    return Mux(is_last(plane, dilation), layout.row_words - (dilation - 1) * layout.plane_words, layout.plane_words)


class Unfolder(Block):
    """Keeps the last bits of a row, and writes a word whenever they cover one tap at every place of a row of places.

    Members
    -------
    bits : In
        The sample.
    complete : Out
        This cycle's boundary ends it.
    writes : Out
        To the RAM of the sample.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        super().__init__(bits=In(BITS), complete=Out(1), writes=Out(sample_writes(layout)))

    def circuit(self) -> Module:
        m = Module()
        window, bits, writes = self.layout.window, self.bits, self.writes
        row, column, channel = (
            Signal(index_bits(count), name=name)
            for name, count in [("row", window.rows), ("column", window.columns), ("channel", window.depth)]
        )
        in_padding = Signal()
        takes = wire(m, "takes", bits.valid & ~in_padding)
        last_channel = is_last(channel, window.depth)
        ends_row = wire(m, "ends_row", takes & last_channel & is_last(column, window.columns))
        leaves_row = wire(m, "leaves_row", bits.boundary & (in_padding | ends_row))
        last_row = is_last(row, window.rows)
        m.d.sync += in_padding.eq((in_padding | ends_row) & ~bits.boundary)
        with m.If(leaves_row):
            m.d.sync += row.eq(wrapped(row, window.rows))

        earlier = Signal((window.place_columns - 1) * window.depth, reset_less=True)
        latest = Cat(earlier, bits.value)
        with m.If(takes):
            m.d.sync += [earlier.eq(latest[1:]), channel.eq(wrapped(channel, window.depth))]
            with m.If(last_channel):
                m.d.sync += column.eq(wrapped(column, window.columns))
        taps = range(window.place_columns - 1, window.columns, window.dilation)
        m.d.comb += [
            self.complete.eq(leaves_row & last_row),
            writes.valid.eq(takes & select(column, [Const(i in taps) for i in range(window.columns)])),
            writes.p.word.eq(latest[:: window.depth]),
        ]

        address = Signal.like(writes.p.address)
        jump = row_step(m, self.layout, ends_row, ends_row & last_row) - self.layout.row_words + 1
        with m.If(ends_row & last_row):
            m.d.sync += address.eq(0)
        with m.Elif(writes.valid):
            m.d.sync += address.eq(address + (Mux(ends_row, jump, 1) if window.dilation > 1 else 1))
        m.d.comb += writes.p.address.eq(channel if window.rows * window.columns == 1 else address)
        return m


class Thresholder(Block):
    """The input stage: makes a column's bits from its raw code, one after another, with one comparator.

    Members
    -------
    codes : In
        A word for each column. Each is taken with the last of its bits.
    bits : Out
        Their bits, with a boundary at the end of each row.
    """

    def __init__(self, raw: RawInput, layout: Layout) -> None:
        self.raw, self.columns = raw, len(raw.encoding.columns) // layout.window.rows
        self.uses_ram = bool(self.memories(raw, layout))
        super().__init__(codes=In(WORDS), bits=Out(BITS))

    @staticmethod
    def memories(raw: RawInput | None, layout: Layout) -> list[Memory]:
        """Many tests are the initial contents of a RAM, if the core is sure to be in an FPGA."""
        if raw is None or not (layout.in_spram or layout.geometry.preload):
            return []
        columns = raw.encoding.columns[: len(raw.encoding.columns) // layout.window.rows]
        tests = sum(max(1, column.n_bits) for column in columns)
        return [Memory(raw.bits + 4, tests, True)] * (tests > _MOST_TESTS_IN_LOGIC)

    def circuit(self) -> Module:
        m = Module()
        raw = self.raw
        code = self.codes.payload[: raw.bits].as_signed() if raw.signed else self.codes.payload[: raw.bits]
        fields = {"bound": code.shape(), "by_equality": 1, "unless_missing": 1, "gives_bit": 1, "ends_column": 1}
        layout, tests = data.StructLayout(fields), []
        for column, bounds in zip(raw.encoding.columns[: self.columns], raw.bounds, strict=False):
            own = [(bound, False, column.missing, True) for bound in bounds]
            own += [(place, True, False, True) for place in range(len(column.categories or ()))]
            own += [(raw.missing, True, False, True)] * column.missing
            own = own or [(0, False, False, False)]
            tests += [dict(zip(fields, (*test, i == len(own)), strict=True)) for i, test in enumerate(own, 1)]

        # The test is looked up in one cycle, made in the next, and handed on in a third.
        number = Signal(index_bits(len(tests)))
        words = [layout.const(test).as_value() for test in tests]
        if self.uses_ram:
            m.submodules.tests = ram = Ram(layout.size, len(words), True, [word.value for word in words])
            m.d.comb += [ram.r_en.eq(1), ram.r_addr.eq(number)]
        test = data.View(layout, ram.r_data if self.uses_ram else stage(m, "test", select(number, words)))
        passes = Mux(test.by_equality, code == test.bound, code > test.bound)
        m.d.comb += self.bits.value.eq(stage(m, "passed", passes & ~(test.unless_missing & (code == raw.missing))))
        waited = Signal(2)
        m.d.sync += waited.eq(Mux(self.codes.valid & ~waited[1], waited + 1, 0))
        with m.If(waited[1]):
            m.d.comb += [self.bits.valid.eq(test.gives_bit), self.codes.ready.eq(test.ends_column)]
            m.d.comb += self.bits.boundary.eq(is_last(number, len(tests)))
            m.d.sync += number.eq(wrapped(number, len(tests)))
        return m
