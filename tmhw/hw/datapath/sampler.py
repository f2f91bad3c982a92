"""The feedback sampler: a bank's random streams, and the 1/s events made from them."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In

from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.interfaces import Choices, RareEvents, StreamAccess
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.lfsr import Lfsr
from tmhw.hw.lib.logic import index_bits, stage, wire
from tmhw.hw.lib.ram import Ram
from tmhw.model.lfsr import WORD_BITS


class Sampler(Block):
    """Holds the LFSRs of one bank at a time, while the other banks' states wait in a RAM.

    Members
    -------
    streams : In
        Chooses the bank. A change of bank takes `swap_cycles`, and no draw may be taken until it is present.
    highest_rare : In
        The highest draw that counts as a 1/s event.
    events : In
        The 1/s events, for the banks.
    choices : In
        The draws that choose clauses, for the selector.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        super().__init__(
            streams=In(StreamAccess(geometry)),
            highest_rare=In(geometry.config.draw_bits),
            events=In(RareEvents(geometry)),
            choices=In(Choices(geometry)),
        )

    @staticmethod
    def swap_cycles(geometry: Geometry) -> int:
        """One cycle to notice, one for each state, and the wait for the RAM."""
        config = geometry.config
        return 1 + len(config.bank_polynomials) + Ram.LATENCY if config.n_pools > 1 else 0

    def circuit(self) -> Module:
        m = Module()
        g, config, events, choices = self.geometry, self.geometry.config, self.events, self.choices
        *draw_polynomials, selection_polynomial = config.bank_polynomials
        last_leap = config.draws_per_clause - (g.words - 1) * g.lanes
        draw_bits = []
        for bit, polynomial in enumerate(draw_polynomials):
            m.submodules[f"draw_bit_{bit}"] = lfsr = Lfsr(polynomial, g.lanes, last_leap)
            m.d.comb += [lfsr.leap.eq(events.draw), lfsr.last.eq(events.last_word if g.words > 1 else 1)]
            draw_bits.append(lfsr)
        m.d.comb += events.rare.eq(self._compare(m, [lfsr.bits for lfsr in draw_bits]))

        last_draws = g.last_columns * config.choices_per_clause
        m.submodules.selection = selection = Lfsr(selection_polynomial, len(choices.draws), WORD_BITS * last_draws)
        m.d.comb += [selection.leap.eq(choices.take), selection.last.eq(choices.last_group)]
        m.d.comb += choices.draws.eq(selection.bits)

        chain = [*draw_bits, selection]
        shift, incoming = self._swap(m, chain[0].state)
        for lfsr, new_state in zip(chain, [*(lfsr.state for lfsr in chain[1:]), incoming], strict=True):
            m.d.comb += [lfsr.load.eq(shift), lfsr.new_state.eq(new_state)]
        m.d.comb += self.streams.shift_out.eq(chain[0].state)
        return m

    def _compare(self, m: Module, planes: list[Value]) -> Value:
        """Whether each lane's draw is at most `highest_rare`. `planes` holds the draws' bits, the lowest first.

        About half of the bits are compared in each of two cycles. A six-input LUT takes three bits at first and two
        after that, so the first half is odd.
        """
        lanes = self.geometry.lanes
        first_half = (len(planes) // 2 - 1) | 1 if len(planes) > 1 else 0
        at_most: Value = Const((1 << lanes) - 1, lanes)
        for bit, plane in enumerate(planes):
            if bit == first_half:
                at_most = stage(m, "low_half_at_most", at_most)
            if bit >= first_half:
                plane = stage(m, f"late_bit_{bit}", plane)
            at_most = wire(m, f"at_most_{bit}", Mux(self.highest_rare[bit], at_most | ~plane, at_most & ~plane))
        return at_most

    def _swap(self, m: Module, outgoing: Value) -> tuple[Value, Value]:
        """Shift the resident bank's states out to the RAM while the wanted bank's shift in.

        The results say when the chain of LFSRs shifts, and what enters it.
        """
        config, streams = self.geometry.config, self.streams
        if config.n_pools == 1:
            m.d.comb += streams.present.eq(1)
            return streams.shift, streams.shift_in
        count = len(config.bank_polynomials)
        m.submodules.parked = ram = Ram(config.lfsr_degree, count << len(streams.bank))
        resident = Signal(len(streams.bank))
        reading = Signal()
        index = Signal(index_bits(count))
        moving, moved = stage(m, "moving", reading, reset=True), stage(m, "moved", index)
        with m.If(reading):
            m.d.sync += [index.eq(index + 1), reading.eq(index != count - 1)]
        with m.Elif(moving):
            m.d.sync += resident.eq(streams.bank)
        with m.Elif(streams.want & ~streams.present):
            m.d.sync += [index.eq(0), reading.eq(1)]
        m.d.comb += [ram.r_en.eq(reading), ram.r_addr.eq(Cat(streams.bank, index))]
        m.d.comb += [ram.w_en.eq(moving), ram.w_addr.eq(Cat(resident, moved)), ram.w_data.eq(outgoing)]
        m.d.comb += streams.present.eq(resident == streams.bank)
        return wire(m, "load", streams.shift | moving), wire(m, "incoming", Mux(moving, ram.r_data, streams.shift_in))
