"""A compact learner's random streams, a bit at a time."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.protocol import WORD
from tmhw.hw.compact.layout import Layout
from tmhw.hw.compact.store import COMMANDS, cursor_layout
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import index_bits, stage, wire
from tmhw.hw.lib.ram import Ram
from tmhw.model import lfsr

#: Moves streams between the store and the registers: the pool's own, or else the shared one.
TRANSFER = data.StructLayout({"start": 1, "saves": 1, "shared": 1})


def product_bits(layout: Layout) -> int:
    """A draw is scaled to 2T, to the number of places, or to the number of other banks."""
    return max(layout.geometry.margin_bits + 1, layout.window.n_places.bit_length(), index_bits(layout.config.n_banks))


def _feedback(polynomial: lfsr.Polynomial, first_bits: Value) -> Value:
    return Cat(first_bits[tap] for tap in (0, *polynomial.taps)).xor()


class Dice(Block):
    """Runs one pool's streams, or the shared one, between loading them from the store and saving them there.

    Only the first few bits of a stream are tapped. For the 1/s draws, the others therefore pass through a RAM. A 16-bit
    draw is multiplied by its bound as it leaves its register, by adding and halving.

    Members
    -------
    transfer : In
        Starts loading or saving the streams of the cursor's pool.
    busy : Out
        It is at that.
    commands, at, stream_bit : Out, In, In
        To and from the store.
    threshold, rare, next_rare : In, Out, In
        `rare` is whether the next 1/s draw is below the register THRESHOLD, and `next_rare` consumes it.
    scaling, bound : In
        While `scaling` is high, it takes one 16-bit draw after another, and scales each to `bound`.
    scaled, scaled_valid : Out
        The result, and a mark on its first cycle, in which no draw is taken. It holds until the next draw begins.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout, product = layout, product_bits(layout)
        store = {"commands": Out(COMMANDS), "at": In(cursor_layout(layout)), "stream_bit": In(1)}
        rare = {"threshold": In(layout.config.draw_bits + 1), "rare": Out(1), "next_rare": In(1)}
        scaled = {"scaling": In(1), "bound": In(product), "scaled": Out(product), "scaled_valid": Out(1)}
        super().__init__(transfer=In(TRANSFER), busy=Out(1), **store, **rare, **scaled)

    def circuit(self) -> Module:
        m = Module()
        config, at, do, degree = self.layout.config, self.at, self.commands, self.layout.config.lfsr_degree
        moving = Signal()
        saves, shared = (stage(m, name, self.transfer[name], self.transfer.start) for name in ("saves", "shared"))
        wanted = wire(m, "wanted", moving & (at.at_shared == shared))
        ends_stream = moving & (~wanted | (at.bit == degree - 1))
        m.d.sync += moving.eq(self.transfer.start | (moving & ~(ends_stream & at.at_shared)))
        arriving = stage(m, "arriving", wanted & ~saves, reset=True)  # The store takes a cycle to give a bit.
        shifting = wire(m, "shifting", arriving | (wanted & saves))

        # To be loaded or saved, the streams form one chain. The shared stream borrows the last register of it.
        selection = Signal(degree, reset_less=True)
        draw = self._draw_streams(m, shifting, selection[0])
        taking = Signal()
        own, borrowed = (
            _feedback(polynomial, selection)
            for polynomial in (config.bank_polynomials[-1], lfsr.shared_polynomial(degree))
        )
        following = Mux(shared, borrowed, own) if config.n_banks > 1 else own
        with m.If(shifting | taking):
            m.d.sync += selection.eq(Cat(selection[1:], Mux(shifting, self.stream_bit & arriving, following)))
        m.d.comb += [
            do.next_bit.eq(wanted),
            do.next_stream.eq(ends_stream),
            do.write_stream.eq(wanted & saves),
            do.stream_bit.eq(wanted & Mux(shared, selection[0], draw[0])),
            self.busy.eq(moving | arriving),
            self.rare.eq(draw < self.threshold),
        ]

        taken = Signal(range(lfsr.WORD_BITS))
        m.d.sync += self.scaled_valid.eq(taking & taken.all())
        with m.If(taking):
            m.d.sync += [taken.eq(taken + 1), taking.eq(~taken.all())]
            m.d.sync += self.scaled.eq((self.scaled + Mux(selection[0], self.bound, 0))[1:])
        with m.Elif(self.scaling & ~self.scaled_valid):
            m.d.sync += [self.scaled.eq(0), taking.eq(1)]
        return m

    def _draw_streams(self, m: Module, shifting: Value, after_last: Value) -> Value:
        """The streams of the 1/s draws, as a queue of draws. The result is the first."""
        layout, config = self.layout, self.layout.config
        steps = wire(m, "steps", shifting | self.next_rare)
        in_registers = layout.tapped_draw_bits if layout.has_delay_line else config.lfsr_degree
        draws = [Signal(config.draw_bits, name=f"draw_{i}", reset_less=True) for i in range(in_registers)]
        following = Cat(
            _feedback(polynomial, Cat(draw[bit] for draw in draws))
            for bit, polynomial in enumerate(config.bank_polynomials[:-1])
        )
        last: Value = wire(m, "last_draw", Mux(shifting, Cat(draws[0][1:], after_last), following))
        if layout.has_delay_line:
            m.submodules.delay_line = ram = Ram(config.draw_bits, WORD, block=True)
            with m.If(steps):
                m.d.sync += ram.w_addr.eq(ram.w_addr + 1)
            m.d.comb += [ram.w_en.eq(steps), ram.w_data.eq(last), ram.r_en.eq(steps)]
            m.d.comb += ram.r_addr.eq(ram.w_addr - (config.lfsr_degree - in_registers - 1))
            last = ram.r_data
        with m.If(steps):
            m.d.sync += [draw.eq(later) for draw, later in zip(draws, [*draws[1:], last], strict=True)]
        return draws[0]
