"""A core's two streams as registers, on no bus in particular."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.port_map import PORT_REGISTERS, RECEIVE, SEND, SEND_LAST
from tmhw.hw.bus.ports import CoreCircuit, RegisterAccess, beat
from tmhw.hw.bus.protocol import WORD, words_for
from tmhw.hw.bus.register_file import RegisterFile
from tmhw.hw.bus.slicer import Slicer
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import index_bits, is_last, stage, wire


class PortRegisters(RegisterFile):
    """The registers of the memory-mapped port that a host can read."""

    def __init__(self) -> None:
        super().__init__([register for register in PORT_REGISTERS if register.access != "wo"])


class MappedPort(Block):
    """Puts a core's packets and its registers in one address space. No access waits for the core.

    A word that finds no room is dropped, and a read that finds no reply gives 0. Each sets a bit in PORT_ERRORS.
    A beat of more than 32 bits goes as several words, lowest first.

    Members
    -------
    access : In
        From the bus.
    read : In
        High in the one cycle in which the bus takes `read_data`.
    refused : In
        High when the bus ends an access that was not accepted.
    requests : Out
        To the core.
    replies : In
        From the core.
    registers : Out
        To the core's own registers.
    error : In
        The core's error.
    irq : Out
        High while a cause that IRQ_ENABLE names holds. It comes from a register.
    """

    def __init__(self, core: CoreCircuit) -> None:
        self.request_bits, self.reply_bits = core.request_bits, core.reply_bits
        self.with_registers = core.with_registers
        members = {
            "access": In(RegisterAccess()),
            "read": In(1),
            "refused": In(1),
            "requests": Out(stream.Signature(beat(core.request_bits))),
            "replies": In(stream.Signature(beat(core.reply_bits))),
        }
        if core.with_registers:
            members["registers"] = Out(RegisterAccess())
        super().__init__({**members, "error": In(1), "irq": Out(1)})

    def circuit(self) -> Module:
        m = Module()
        access, words = self.access, self.replies
        m.submodules.own_registers = own = PortRegisters()
        if self.reply_bits > WORD:
            m.submodules.slicer = slicer = Slicer(self.reply_bits, WORD)
            wiring.connect(m, wiring.flipped(self.replies), slicer.wide)
            words = slicer.narrow

        ends = wire(m, "ends_packet", access.write_index == SEND_LAST.index)
        sent = wire(m, "sent", access.write & (ends | (access.write_index == SEND.index)))
        room = wire(m, "room", ~self.requests.valid)
        cut_short = self._gather(m, wire(m, "kept", sent & room), ends)
        received = wire(m, "received", self.read & (access.read_index == RECEIVE.index))
        causes = wire(m, "causes", Cat(room, words.valid, self.error | own.port_errors.any()))
        m.d.comb += [
            words.ready.eq(received),
            own.receive.eq(Mux(words.valid, words.p.data, 0)),
            own.port.eq(Cat(room, words.valid, words.valid & words.p.last, self.error)),
            own.set_port_errors.eq(Cat(sent & ~room, received & ~words.valid, self.refused, cut_short)),
        ]
        m.d.sync += self.irq.eq((causes & own.irq_enable).any())

        # No address is in both files, and a file gives 0 for an address that it lacks.
        files = [own.access, self.registers] if self.with_registers else [own.access]
        for file in files:
            m.d.comb += [
                file.read_index.eq(access.read_index),
                file.write.eq(access.write),
                file.write_index.eq(access.write_index),
                file.write_data.eq(access.write_data),
            ]
        m.d.comb += [
            access.read_data.eq(own.access.read_data | (self.registers.read_data if self.with_registers else 0)),
            access.read_accepted.eq(Cat(file.read_accepted for file in files).any()),
            access.write_accepted.eq(Cat(sent, *(file.write_accepted for file in files)).any()),
        ]
        return m

    def _gather(self, m: Module, kept: Signal, ends: Signal) -> Signal:
        """Add the logic that makes beats of the words. The result is high when a packet ends in mid-beat."""
        count, requests = words_for(self.request_bits), self.requests
        turn = Signal(index_bits(count))
        final = wire(m, "final_word", is_last(turn, count))
        word = self.access.write_data
        parts = [stage(m, f"word_{i}", word, kept & (turn == i) if count > 1 else kept) for i in range(count)]
        m.d.comb += [requests.p.data.eq(Cat(parts)), requests.p.last.eq(stage(m, "last", ends, kept))]
        with m.If(kept):
            m.d.sync += [requests.valid.eq(final | ends), turn.eq(Mux(final | ends, 0, turn + 1))]
        with m.Elif(requests.ready):
            m.d.sync += requests.valid.eq(0)
        return wire(m, "cut_short", kept & ends & ~final)
