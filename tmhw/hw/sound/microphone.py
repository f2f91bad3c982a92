"""The master of an I2S microphone."""

from __future__ import annotations

from amaranth import Cat, Module, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import is_last, pulses, stage, wire, wrapped
from tmhw.model.bands import SAMPLE_BITS

I2S = wiring.Signature({"clock": Out(1), "select": Out(1), "data": In(1)})
SAMPLES = pulses(signed(SAMPLE_BITS))
#: The left channel takes half of these, and the right one the other half.
CLOCKS_A_SAMPLE = 64


class Microphone(Block):
    """Gives the microphone its clock, and takes the top 16 bits of the left channel.

    `select` changes as the clock falls, and is low for the left channel. Its top bit comes one clock later.

    Members
    -------
    pins : Out
        To the microphone.
    samples : Out
        Each holds until the next.
    """

    def __init__(self, cycles_a_clock: int) -> None:
        self.cycles_a_clock = cycles_a_clock
        super().__init__(pins=Out(I2S), samples=Out(SAMPLES))

    def circuit(self) -> Module:
        m = Module()
        timer, clocks = Signal(range(self.cycles_a_clock)), Signal(range(CLOCKS_A_SAMPLE), init=CLOCKS_A_SAMPLE - 1)
        falls, latest = wire(m, "falls", is_last(timer, self.cycles_a_clock)), Signal(SAMPLE_BITS, reset_less=True)
        # A bit is steady until after the clock has fallen, so it is taken just before that.
        level = stage(m, "level", self.pins.data)
        m.d.comb += self.pins.select.eq(clocks[-1])
        m.d.sync += [timer.eq(wrapped(timer, self.cycles_a_clock)), self.samples.valid.eq(0)]
        with m.If(timer == self.cycles_a_clock // 2 - 1):
            m.d.sync += self.pins.clock.eq(1)
        with m.If(falls):
            m.d.sync += [self.pins.clock.eq(0), clocks.eq(clocks + 1), latest.eq(Cat(level, latest))]
            with m.If(clocks == SAMPLE_BITS + 1):
                m.d.sync += [self.samples.valid.eq(1), self.samples.payload.eq(latest)]
        return m
