"""The feedback sampler: a bank's random streams, and the 1/s events made from them."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.lfsr import Lfsr
from tmhw.hw.lib.logic import index_bits, stage, wire
from tmhw.hw.lib.ram import Ram
from tmhw.model.lfsr import WORD_BITS


class Sampler(Block):
    """The LFSRs of one bank at a time; the other banks' states wait in a RAM.

    Hold `want` with a `bank` until `present`: a change of bank takes `swap_cycles`. Then:

    - `draw` consumes one word's 1/s draws (`last_word` for a clause's last). A cycle later `rare` has, for each
      lane, whether its draw was at most `highest_rare`.
    - `choices` shows a 16-bit draw for each clause of a group, and `choose` consumes them (`last_group` for a
      bank's last).
    - `shift` moves each state to the LFSR before it: the first leaves by `shift_out`, and `shift_in` becomes the last.
    """

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        config = geometry.config
        super().__init__(
            {"want": In(1), "bank": In(index_bits(config.n_banks)), "present": Out(1)}
            | {"draw": In(1), "last_word": In(1), "highest_rare": In(config.draw_bits), "rare": Out(geometry.lanes)}
            | {"choose": In(1), "last_group": In(1), "choices": Out(WORD_BITS * geometry.columns)}
            | {"shift": In(1), "shift_in": In(config.lfsr_degree), "shift_out": Out(config.lfsr_degree)}
        )

    @staticmethod
    def swap_cycles(geometry: Geometry) -> int:
        return geometry.config.draw_bits + 3 if geometry.config.n_banks > 1 else 0

    def circuit(self) -> Module:
        m = Module()
        g, config = self.geometry, self.geometry.config
        last_leap = config.draws_per_clause - (g.words - 1) * g.lanes
        draws = []
        for bit, polynomial in enumerate(config.bank_polynomials[:-1]):
            m.submodules[f"draw_bit_{bit}"] = lfsr = Lfsr(polynomial, g.lanes, last_leap)
            m.d.comb += [lfsr.leap.eq(self.draw), lfsr.last.eq(self.last_word if g.words > 1 else 1)]
            draws.append(lfsr)
        m.submodules.selection = selection = Lfsr(
            config.bank_polynomials[-1], WORD_BITS * g.columns, WORD_BITS * g.last_columns
        )
        m.d.comb += [selection.leap.eq(self.choose), selection.last.eq(self.last_group)]
        m.d.comb += self.choices.eq(selection.bits)
        m.d.comb += self.rare.eq(self._compare(m, [lfsr.bits for lfsr in draws]))

        chain = [*draws, selection]
        shift, incoming = self._swap(m, chain[0].state)
        for lfsr, new_state in zip(chain, [*(lfsr.state for lfsr in chain[1:]), incoming], strict=True):
            m.d.comb += [lfsr.load.eq(shift), lfsr.new_state.eq(new_state)]
        m.d.comb += self.shift_out.eq(chain[0].state)
        return m

    def _compare(self, m: Module, planes: list[Value]) -> Value:
        """draw <= highest_rare in every lane, from the lowest bit up, about half of the bits a cycle.

        A six-input LUT takes three bits at first and two after that, so the first half is odd.
        """
        lanes, half = self.geometry.lanes, (len(planes) // 2 - 1) | 1 if len(planes) > 1 else 0
        below: Value = Const((1 << lanes) - 1, lanes)
        for bit, plane in enumerate(planes):
            if bit == half:
                below = stage(m, "low_half_below", below)
            if bit >= half:
                plane = stage(m, f"late_bit_{bit}", plane)
            below = Mux(self.highest_rare[bit], below | ~plane, below & ~plane)
        return below

    def _swap(self, m: Module, outgoing: Value) -> tuple[Value, Value]:
        """Shift the resident bank's states out to the RAM while the wanted bank's shift in."""
        config = self.geometry.config
        if config.n_banks == 1:
            m.d.comb += self.present.eq(1)
            return self.shift, self.shift_in
        count = config.draw_bits + 1
        m.submodules.parked = ram = Ram(config.lfsr_degree, count << len(self.bank))
        resident = Signal.like(self.bank)
        reading = Signal()
        index = Signal(index_bits(count))
        moving, moved = stage(m, "moving", reading, reset=True), stage(m, "moved", index)
        with m.If(reading):
            m.d.sync += [index.eq(index + 1), reading.eq(index != count - 1)]
        with m.Elif(moving):
            m.d.sync += resident.eq(self.bank)
        with m.Elif(self.want & ~self.present):
            m.d.sync += [index.eq(0), reading.eq(1)]
        m.d.comb += [ram.r_en.eq(reading), ram.r_addr.eq(Cat(self.bank, index))]
        m.d.comb += [ram.w_en.eq(moving), ram.w_addr.eq(Cat(resident, moved)), ram.w_data.eq(outgoing)]
        m.d.comb += self.present.eq(resident == self.bank)
        return wire(m, "load", self.shift | moving), wire(m, "incoming", Mux(moving, ram.r_data, self.shift_in))
