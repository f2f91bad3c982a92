"""All that lies between a microphone's pins and the bits of a sample."""

from __future__ import annotations

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import wire
from tmhw.hw.sound import features, filters
from tmhw.hw.sound.finder import SPAN, Finder
from tmhw.hw.sound.microphone import I2S, Microphone
from tmhw.model.bands import Framing

MEMORIES = (filters.MEMORY, features.MEMORY)


class Ear(Block):
    """A microphone, a filter bank, and the bits of each event or hop. It never waits.

    Members
    -------
    pins : Out
        To the microphone.
    wanted, begins : In, Out
        A sample would be taken; and a pulse as one begins. A span that ends while none is wanted is passed over.
    span, bits : Out
        That sample's frames, until the next begins; and its bits.
    """

    def __init__(self, framing: Framing, cycles_a_clock: int) -> None:
        self.framing, self.cycles_a_clock = framing, cycles_a_clock
        super().__init__(pins=Out(I2S), wanted=In(1), begins=Out(1), span=Out(SPAN), bits=Out(features.BITS))

    def circuit(self) -> Module:
        m = Module()
        m.submodules.microphone = microphone = Microphone(self.cycles_a_clock)
        m.submodules.filters = bank = filters.Filters(self.framing.frame_samples)
        m.submodules.finder = finder = Finder(self.framing)
        m.submodules.features = describer = features.Features(self.framing)
        wiring.connect(m, microphone.pins, wiring.flipped(self.pins))
        wiring.connect(m, microphone.samples, bank.samples)
        for user in (finder, describer):
            wiring.connect(m, bank.levels, user.levels)
        wiring.connect(m, describer.bits, wiring.flipped(self.bits))
        begins = wire(m, "begins", finder.spans.valid & self.wanted)
        m.d.comb += [self.begins.eq(begins), describer.start.eq(begins), describer.length.eq(finder.spans.p.length)]
        with m.If(begins):
            m.d.sync += self.span.eq(finder.spans.payload)
        return m
