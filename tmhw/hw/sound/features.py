"""From the levels of the latest frames to the bits of a sample."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import index_bits, is_last, pulses, select, stage, wire, wrapped
from tmhw.hw.lib.ram import Memory, Ram
from tmhw.hw.sound.filters import LEVEL_BITS, LEVELS
from tmhw.hw.sound.finder import LENGTH_BITS
from tmhw.model import bands
from tmhw.model.bands import BANDS, Framing

BITS = pulses(data.StructLayout({"value": 1, "ends_frame": 1, "ends_sample": 1}))
MEMORY = Memory(LEVEL_BITS, bands.MAX_FRAMES * BANDS, True)
#: A level takes so many cycles to be read and held.
_READING = 4


def bits_in_a_frame(framing: Framing) -> int:
    return sum(len(framing.bounds_of(feature)) for feature in framing.features)


def cycles_for_a_sample(framing: Framing) -> int:
    """An upper bound."""
    return framing.frames * (2 * _READING * (BANDS + len(framing.features)) + bits_in_a_frame(framing) + 2) + 2


class Features(Block):
    """Keeps the latest frames in a ring. It goes through them twice: for their peak, and then for their bits.

    Members
    -------
    levels : In
        Those of each frame.
    start, length : In
        Begins a sample, which must be done before the next frame ends; and the frames of its span.
    bits : Out
        The sample's.

    States
    ------
    IDLE
        Waits for a span.
    PEAK
        Finds the highest level.
    MEAN
        Adds up the levels of a frame.
    LEVEL
        Takes the first level of a feature.
    LESS
        Subtracts the second.
    COMPARE
        Gives a bit for each of the feature's bounds.
    """

    def __init__(self, framing: Framing) -> None:
        self.framing = framing
        super().__init__(levels=In(LEVELS), start=In(1), length=In(LENGTH_BITS), bits=Out(BITS))

    def circuit(self) -> Module:
        m = Module()
        framing, features = self.framing, self.framing.features
        all_bounds = [framing.bounds_of(feature) for feature in features]
        age, band = Signal(range(bands.MAX_FRAMES), init=framing.frames - 1), Signal(range(BANDS))
        feature, bound = Signal(range(len(features))), Signal(range(max(map(len, all_bounds))))
        peak, mean_before = Signal(LEVEL_BITS), Signal(LEVEL_BITS, reset_less=True)
        total, difference = Signal(LEVEL_BITS + index_bits(BANDS)), Signal(signed(LEVEL_BITS + 1), reset_less=True)
        mean, wanted = total[-LEVEL_BITS:], Signal(range(bands.PEAK + 1))
        asked = stage(m, "asked", wanted)
        heard = self._heard(m, age, asked)
        floor = stage(m, "floor", Mux(peak > bands.DEPTH, peak - bands.DEPTH, 0), shape=LEVEL_BITS)
        held = wire(m, "held", Mux(heard > floor, heard, floor))
        is_oldest = stage(m, "is_oldest", age == framing.frames - 1)
        others = {bands.MEAN: mean, bands.MEAN_BEFORE: Mux(is_oldest, mean, mean_before), bands.PEAK: peak}
        level = stage(m, "level", Mux(asked[-1], select(asked[:2], [others[one] for one in sorted(others)]), held))

        timer, reading = Signal(range(_READING)), Signal()
        m.d.sync += [timer.eq(Mux(reading, timer + 1, 0)), self.bits.valid.eq(0)]
        arrives = wire(m, "arrives", is_last(timer, _READING))
        next_frame = age.eq(Mux(age.any(), age - 1, framing.frames - 1))

        def of_feature(name: str, choices: list[int] | list[Value]) -> Signal:
            return wire(m, name, select(feature, choices))

        first, second = (
            of_feature("first", [one.level for one in features]),
            of_feature("second", [one.less for one in features]),
        )
        last_bound = stage(m, "last_bound", select(feature, [len(bounds) - 1 for bounds in all_bounds]))
        own_bound = self._bound(m, feature, bound, all_bounds)
        with m.FSM(name="describe"):
            with m.State("IDLE"), m.If(self.start):
                m.d.sync += peak.eq(0)
                m.next = "PEAK"
            with m.State("PEAK"):
                m.d.comb += [reading.eq(1), wanted.eq(band)]
                with m.If(arrives):
                    m.d.sync += [band.eq(band + 1), peak.eq(Mux(level > peak, level, peak))]
                    with m.If(band.all()):
                        m.d.sync += next_frame
                        with m.If(~age.any()):
                            m.next = "MEAN"
            with m.State("MEAN"):
                m.d.comb += [reading.eq(1), wanted.eq(band)]
                with m.If(arrives):
                    m.d.sync += [band.eq(band + 1), total.eq(total + level)]
                    with m.If(band.all()):
                        m.next = "LEVEL"
            with m.State("LEVEL"):
                m.d.comb += [reading.eq(1), wanted.eq(first)]
                with m.If(arrives):
                    m.d.sync += difference.eq(level)
                    m.next = "LESS"
            with m.State("LESS"):
                m.d.comb += [reading.eq(1), wanted.eq(second)]
                with m.If(arrives):
                    m.d.sync += difference.eq(difference - level)
                    m.next = "COMPARE"
            with m.State("COMPARE"):
                ends_frame = wire(m, "ends_frame", (bound == last_bound) & is_last(feature, len(features)))
                m.d.sync += [self.bits.valid.eq(1), self.bits.p.value.eq(difference > own_bound), bound.eq(bound + 1)]
                m.d.sync += [self.bits.p.ends_frame.eq(ends_frame), self.bits.p.ends_sample.eq(ends_frame & ~age.any())]
                with m.If(bound == last_bound):
                    m.d.sync += [bound.eq(0), feature.eq(wrapped(feature, len(features)))]
                    m.next = "LEVEL"
                with m.If(ends_frame):
                    m.d.sync += [next_frame, mean_before.eq(mean), total.eq(0)]
                    m.next = "MEAN"
                    with m.If(~age.any()):
                        m.next = "IDLE"
        return m

    def _heard(self, m: Module, age: Value, band: Value) -> Signal:
        """The level of a band so many frames ago, two cycles later. It is 0 in a frame before the span's lead-in."""
        m.submodules.ring = ring = Ram(MEMORY.width, MEMORY.depth, block=True)
        frame, levels = Signal(range(bands.MAX_FRAMES)), self.levels
        m.d.comb += [ring.w_en.eq(levels.valid), ring.w_addr.eq(Cat(levels.p.band, frame))]
        m.d.comb += [ring.w_data.eq(levels.p.level), ring.r_en.eq(1)]
        m.d.comb += ring.r_addr.eq(Cat(band[: len(levels.p.band)], stage(m, "read_frame", frame + ~age)))
        with m.If(levels.valid & levels.p.band.all()):
            m.d.sync += frame.eq(frame + 1)
        filled = stage(m, "filled", self.length + bands.LEAD_IN, self.start)
        return wire(m, "heard", Mux(stage(m, "counts", age < filled), ring.r_data, 0))

    def _bound(self, m: Module, feature: Value, bound: Value, all_bounds: list[list[int]]) -> Signal:
        """Features share a few lists of bounds."""
        lists = list(dict.fromkeys(map(tuple, all_bounds)))
        which = stage(m, "which_bounds", select(feature, [lists.index(tuple(bounds)) for bounds in all_bounds]))
        each = [select(bound, [Const(one, signed(7)) for one in bounds]) for bounds in lists]
        return wire(m, "own_bound", select(which, each))
