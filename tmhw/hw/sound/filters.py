"""The filter bank, which needs no multiplier."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import index_bits, pulses, select, stage, wire
from tmhw.hw.lib.ram import Memory, Ram
from tmhw.hw.sound.microphone import SAMPLES
from tmhw.model.bands import BANDS, COEFFICIENT_BITS, COEFFICIENTS, DROPPED_BITS, GUARD_BITS, STATE_BITS

LEVEL_BITS = 8
LEVELS = pulses(data.StructLayout({"level": LEVEL_BITS, "band": index_bits(BANDS)}))
_TOTAL_BITS = 32
#: A coefficient has two bits above its point, of which the top one is its sign.
_STEPS = COEFFICIENT_BITS + 2
#: A band has four states and a total, in a row of eight words.
MEMORY = Memory(_TOTAL_BITS, 8 * BANDS, True)
CYCLES_A_SAMPLE = BANDS * (2 * (_STEPS + 6) + 3) + 1


class Filters(Block):
    """Takes each sample through one resonator after another. The two products of each are made a bit at a time.

    Members
    -------
    samples : In
        Each must hold until the last band has had it.
    levels : Out
        Those of each frame, from the lowest band up.

    States
    ------
    CLEAR
        Empties the RAM after a reset.
    IDLE
        Waits for a sample.
    READ_OLDER
        Reads the older of a resonator's two states.
    READ_NEWER
        Reads the newer.
    PREPARE
        Adds the older to the resonator's input.
    MULTIPLY
        Adds up both products, from their lowest bits.
    SUBTRACT
        Makes the newest state.
    STORE
        Writes that over the older, and gives the resonator's output.
    READ_TOTAL
        Reads the band's total.
    ADD
        Adds the output's magnitude.
    STORE_TOTAL
        Writes the total, or zero at the end of a frame.
    """

    def __init__(self, frame_samples: int) -> None:
        self.frame_samples = frame_samples
        super().__init__(samples=In(SAMPLES), levels=Out(LEVELS))

    def circuit(self) -> Module:
        m = Module()
        m.submodules.words = words = Ram(MEMORY.width, MEMORY.depth, block=True)
        band, is_second, step = Signal(range(BANDS)), Signal(), Signal(range(_STEPS + 2))
        count, total = Signal(range(self.frame_samples)), Signal(_TOTAL_BITS, reset_less=True)
        value, older = (Signal(signed(STATE_BITS), name=name, reset_less=True) for name in ("value", "older"))
        products = Signal(signed(STATE_BITS + 4), reset_less=True)
        newer = wire(m, "newer", words.r_data[:STATE_BITS].as_signed())
        less_older = wire(m, "less_older", products - older, signed(STATE_BITS + 1))
        magnitude = stage(m, "magnitude", abs(value)[DROPPED_BITS:STATE_BITS])
        term = self._term(m, band, step, value, older, newer)

        # The two states of a resonator change places with each sample.
        of_older, of_newer = (Cat(place, is_second, 0, band) for place in (count[0], ~count[0]))
        of_total = Cat(Const(4, 3), band)
        with m.FSM(name="filter"):
            with m.State("CLEAR"):
                m.d.comb += [words.w_en.eq(1), words.w_addr.eq(Cat(step[:3], band))]
                m.d.sync += [step.eq(step + 1), band.eq(band + step[:3].all())]
                with m.If(step[:3].all() & band.all()):
                    m.next = "IDLE"
            with m.State("IDLE"), m.If(self.samples.valid):
                m.next = "READ_OLDER"
            with m.State("READ_OLDER"):
                m.d.comb += [words.r_en.eq(1), words.r_addr.eq(of_older)]
                with m.If(~is_second):
                    m.d.sync += value.eq(self.samples.payload << GUARD_BITS)
                m.next = "READ_NEWER"
            with m.State("READ_NEWER"):
                m.d.comb += [words.r_en.eq(1), words.r_addr.eq(of_newer)]
                m.d.sync += [older.eq(newer), step.eq(-1)]
                m.next = "PREPARE"
            with m.State("PREPARE"):
                m.d.sync += step.eq(step + 1)
                m.next = "MULTIPLY"
            with m.State("MULTIPLY"):
                m.d.sync += [step.eq(step + 1), products.eq(Mux(step.any(), products + (term << 2) >> 1, 0))]
                with m.If(step == _STEPS):
                    m.next = "SUBTRACT"
            with m.State("SUBTRACT"):
                m.d.sync += products.eq(less_older)
                m.next = "STORE"
            with m.State("STORE"):
                m.d.comb += [words.w_en.eq(1), words.w_addr.eq(of_older), words.w_data.eq(products[:STATE_BITS])]
                m.d.sync += [value.eq(less_older >> 1), is_second.eq(~is_second)]
                m.next = "READ_OLDER"
                with m.If(is_second):
                    m.next = "READ_TOTAL"
            with m.State("READ_TOTAL"):
                m.d.comb += [words.r_en.eq(1), words.r_addr.eq(of_total)]
                m.next = "ADD"
            ends_frame, measuring = stage(m, "ends_frame", count.all()), Signal()
            with m.State("ADD"):
                m.d.sync += total.eq(words.r_data + magnitude)
                m.next = "STORE_TOTAL"
            with m.State("STORE_TOTAL"):
                m.d.comb += [words.w_en.eq(1), words.w_addr.eq(of_total), words.w_data.eq(Mux(ends_frame, 0, total))]
                m.d.sync += [band.eq(band + 1), measuring.eq(ends_frame), self.levels.p.band.eq(band)]
                m.next = "READ_OLDER"
                with m.If(band.all()):
                    m.d.sync += count.eq(count + 1)
                    m.next = "IDLE"
        self._take_logarithm(m, total, measuring)
        return m

    def _term(self, m: Module, band: Value, step: Value, value: Value, older: Value, newer: Value) -> Signal:
        """A cycle after each step, what the bits of that step in the two coefficients add to the products."""
        following = wire(m, "following", step + 1, step.shape())
        q, f = (
            stage(m, name, select(following, select(band, [Const(one, _STEPS) for one in column])))
            for name, column in zip(("q_bit", "f_bit"), zip(*COEFFICIENTS, strict=True), strict=True)
        )
        subtracts, summed = stage(m, "subtracts", following == _STEPS - 1), stage(m, "summed", value + older)
        of_f = wire(m, "of_f", Mux(f, Mux(subtracts, ~newer, newer), 0), signed(STATE_BITS))
        # No q reaches the top bit. So in that step its place is free for the 1 that completes the negation.
        of_q = wire(m, "of_q", Mux(q, summed, 0) | (subtracts & f), signed(STATE_BITS + 1))
        return stage(m, "term", of_q + of_f, shape=signed(STATE_BITS + 2))

    def _take_logarithm(self, m: Module, total: Signal, measuring: Signal) -> None:
        """Shift the total up to its top bit, while the next band's resonators are at work."""
        top = Signal(range(_TOTAL_BITS), reset_less=True)
        m.d.comb += self.levels.valid.eq(measuring & (total[-1] | (top == 0)))
        m.d.comb += self.levels.p.level.eq(Cat(total[-4:-1], top))
        m.d.sync += top.eq(Mux(measuring, top - 1, _TOTAL_BITS - 1))
        with m.If(measuring):
            m.d.sync += [total.eq(total << 1), measuring.eq(~self.levels.valid)]
