"""A core with all that it needs on a board, apart from the clock."""

from __future__ import annotations

from amaranth import ClockDomain, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.board.bridge import SerialBridge
from tmhw.hw.board.flash import SPI, Keeper, Slots
from tmhw.hw.bus.ports import CoreCircuit
from tmhw.hw.lib.block import Block


class BoardCircuit(Block):
    """A core behind a UART. With a flash, it loads its model from there after each reset, and can save it there.

    Members
    -------
    clk, rst : In
        The clock, and a synchronous reset that is active high.
    reset_asked : Out
        The host has asked for a reset. It gets no answer to that.
    rx, tx : In, Out
        The serial line.
    flash : Out
        To the flash.
    error, has_model, alarm : Out
        The core's outputs of those names.
    """

    has_own_clock = True
    keeps_its_ports = True

    def __init__(self, core: CoreCircuit, cycles_per_bit: int, slots: Slots | None, with_registers: bool) -> None:
        self.core, self.cycles_per_bit, self.slots = core, cycles_per_bit, slots
        self.with_registers = with_registers and core.with_registers
        flash = {"flash": Out(SPI)} if slots else {}
        super().__init__(
            clk=In(1),
            rst=In(1),
            reset_asked=Out(1),
            rx=In(1),
            tx=Out(1),
            **flash,
            error=Out(1),
            has_model=Out(1),
            alarm=Out(1),
        )

    def circuit(self) -> Module:
        m = Module()
        m.domains.sync = domain = ClockDomain()
        m.submodules.core = core = self.core
        m.submodules.bridge = bridge = SerialBridge(self.cycles_per_bit)
        m.d.comb += [domain.clk.eq(self.clk), domain.rst.eq(self.rst), bridge.rx.eq(self.rx), self.tx.eq(bridge.tx)]
        m.d.comb += [self.error.eq(core.error), self.has_model.eq(core.has_model if core.with_images else 1)]
        m.d.comb += [self.reset_asked.eq(bridge.resets), self.alarm.eq(core.alarm if core.with_alarm else 0)]
        if self.with_registers:
            wiring.connect(m, bridge.registers, core.registers)
        wiring.connect(m, bridge.requests, core.requests)
        wiring.connect(m, core.replies, bridge.replies)
        if self.slots:
            m.submodules.keeper = keeper = Keeper(self.slots)
            wiring.connect(m, keeper.pins, wiring.flipped(self.flash))
            m.d.comb += [keeper.save.eq(bridge.saves), keeper.has_model.eq(core.has_model)]
            m.d.comb += [bridge.busy.eq(keeper.busy), bridge.saved.eq(keeper.saved)]
            m.d.comb += [keeper.requests.ready.eq(core.requests.ready), keeper.replies.valid.eq(core.replies.valid)]
            m.d.comb += keeper.replies.payload.eq(core.replies.payload)
            with m.If(keeper.busy):
                m.d.comb += [
                    core.requests.valid.eq(keeper.requests.valid),
                    core.requests.payload.eq(keeper.requests.payload),
                ]
                m.d.comb += [
                    core.replies.ready.eq(keeper.replies.ready),
                    bridge.requests.ready.eq(0),
                    bridge.replies.valid.eq(0),
                ]
        return m
