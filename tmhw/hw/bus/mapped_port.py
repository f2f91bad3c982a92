"""A core's two streams as registers, on no bus in particular."""

from __future__ import annotations

from amaranth import Cat, Module, Mux
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.port_map import PORT_REGISTERS, RECEIVE, SEND, SEND_LAST
from tmhw.hw.bus.ports import RegisterAccess, beat
from tmhw.hw.bus.register_file import RegisterFile
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import stage, wire


class PortRegisters(RegisterFile):
    """The registers of the memory-mapped port that a host can read."""

    def __init__(self) -> None:
        super().__init__([register for register in PORT_REGISTERS if register.access != "wo"])


class MappedPort(Block):
    """Puts a core's packets and its registers in one address space. No access waits for the core.

    A word that finds no room is dropped, and a read that finds no reply gives 0. Each sets a bit in PORT_ERRORS.

    Members
    -------
    access : In
        From the bus.
    read : In
        High in the one cycle in which the bus takes `read_data`.
    refused : In
        High when the bus ends a write that was not accepted.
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

    keeps_its_ports = True

    def __init__(self, with_registers: bool) -> None:
        self.with_registers = with_registers
        words = stream.Signature(beat())
        bus = {"access": In(RegisterAccess()), "read": In(1), "refused": In(1)}
        registers = {"registers": Out(RegisterAccess())} if with_registers else {}
        super().__init__(**bus, requests=Out(words), replies=In(words), **registers, error=In(1), irq=Out(1))

    def circuit(self) -> Module:
        m = Module()
        access, requests, words = self.access, self.requests, self.replies
        m.submodules.own_registers = own = PortRegisters()

        ends = wire(m, "ends_packet", access.write_index == SEND_LAST.index)
        sent = wire(m, "sent", access.write & (ends | (access.write_index == SEND.index)))
        room = wire(m, "room", ~requests.valid)
        kept = wire(m, "kept", sent & room)
        m.d.sync += requests.valid.eq(kept | (requests.valid & ~requests.ready))
        m.d.comb += [
            requests.p.data.eq(stage(m, "word", access.write_data, kept)),
            requests.p.last.eq(stage(m, "last", ends, kept)),
        ]

        received = wire(m, "received", self.read & (access.read_index == RECEIVE.index))
        causes = wire(m, "causes", Cat(room, words.valid, self.error | own.port_errors.any()))
        m.d.comb += [
            words.ready.eq(received),
            own.receive.eq(Mux(words.valid, words.p.data, 0)),
            own.port.eq(Cat(room, words.valid, words.valid & words.p.last, self.error)),
            own.set_port_errors.eq(Cat(sent & ~room, received & ~words.valid, self.refused)),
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
            access.write_accepted.eq(Cat(sent, *(file.write_accepted for file in files)).any()),
        ]
        return m
