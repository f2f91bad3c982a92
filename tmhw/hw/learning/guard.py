"""No model, no answer: what a core knows about the model that it holds."""

from __future__ import annotations

import enum

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import pulses, stage
from tmhw.hw.lib.ram import Ram


class Standing(enum.Enum):
    """A memory that has lost its contents reads as zeros, so 0 must mean that there is no model."""

    DAMAGED = 0  #: An image has begun, and has not ended soundly.
    BLANK = 1
    OWN = 2  #: It has been trained from blank, or written packet by packet.
    WHOLE = 3  #: It came with the configuration or in a sound image, and has at most been trained since.


class Guard(Block):
    """Keeps the standing of the model, and lets replies through only while there is one. Otherwise they are all ones.

    In a preloaded core the standing must outlast a reset, as the model does, so a copy of it is in a memory. The block
    RAM of an iCE40 reads as zeros for about 3 microseconds after configuration. So after a reset a core first
    waits, for a number of cycles that takes longer than that at any clock rate up to 340 MHz.

    Members
    -------
    spoilt : In
        An image has begun, or has been refused. This wins over the other three.
    sound : In
        An image has ended with the right checksum.
    edited : In
        A clause or a weight is written.
    trained : In
        A training step has ended.
    unguarded : In
        A word of a reply.
    guarded : Out
        What the host gets for it, from the next cycle until the next word.
    awake : Out
        The memories can be read.
    answers, damaged, whole : Out
        The core has a model; or what it has is a part of an image; or it has a model that a checksum vouches for.
    """

    LATENCY = 1
    WAKING_CYCLES = 1 << 10
    keeps_its_ports = True

    def __init__(self, first: Standing, reply_bits: int) -> None:
        self.first = first
        events = dict.fromkeys(("spoilt", "sound", "edited", "trained"), In(1))
        states = dict.fromkeys(("awake", "answers", "damaged", "whole"), Out(1))
        super().__init__(**events, unguarded=In(pulses(reply_bits)), guarded=Out(reply_bits), **states)

    def circuit(self) -> Module:
        m = Module()
        is_preloaded = self.first == Standing.WHOLE
        standing = Signal(Standing, init=Standing.DAMAGED if is_preloaded else self.first)
        waited = Signal(range(self.WAKING_CYCLES + 1))
        with m.If(~self.awake):
            m.d.sync += waited.eq(waited + 1)
        with m.Elif(self.spoilt):
            m.d.sync += standing.eq(Standing.DAMAGED)
        with m.Elif(self.sound):
            m.d.sync += standing.eq(Standing.WHOLE)
        with m.Elif((self.edited & ~self.damaged) | (self.trained & (standing == Standing.BLANK))):
            m.d.sync += standing.eq(Standing.OWN)
        m.d.comb += [
            self.awake.eq(waited[-1]),
            self.answers.eq((standing == Standing.OWN) | self.whole),
            self.damaged.eq(standing == Standing.DAMAGED),
            self.whole.eq(standing == Standing.WHOLE),
            self.guarded.eq(stage(m, "word", Mux(self.answers, self.unguarded.payload, -1), self.unguarded.valid)),
        ]
        if is_preloaded:
            m.submodules.copy = copy = Ram(Standing, 2, contents=[Standing.WHOLE.value] * 2)
            m.d.comb += [copy.r_en.eq(~self.awake), copy.w_en.eq(self.awake), copy.w_data.eq(standing)]
            with m.If(~self.awake & stage(m, "has_read", 1, reset=True)):
                m.d.sync += standing.eq(copy.r_data)
        return m
