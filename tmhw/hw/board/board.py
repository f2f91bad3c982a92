"""A core with all that it needs on a board, apart from the clock."""

from __future__ import annotations

from amaranth import ClockDomain, Const, DomainRenamer, Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.board.bridge import SerialBridge
from tmhw.hw.board.flash import SPI, Keeper, Slots
from tmhw.hw.board.listener import Hearing, Listener
from tmhw.hw.bus.ports import CoreCircuit
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import delayed, stage, wire
from tmhw.hw.sound.microphone import I2S


class BoardCircuit(Block):
    """A core behind a UART. With a flash, it loads its model from there after each reset, and can save it there.

    With a microphone, a listener gives the core what it hears.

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
    microphone : Out
        To the microphone.
    relearn : In
        A button, which makes a detector learn anew what is normal. It may change at any time.
    error, has_model, alarm : Out
        The core's outputs of those names.
    """

    has_own_clock = True
    keeps_its_ports = True

    def __init__(
        self, core: CoreCircuit, cycles_per_bit: int, slots: Slots | None, with_registers: bool, hearing: Hearing | None
    ) -> None:
        self.core, self.cycles_per_bit, self.slots, self.hearing = core, cycles_per_bit, slots, hearing
        self.with_registers = with_registers and core.with_registers
        self.relearns = bool(hearing) and core.with_alarm
        pins = {"rx": In(1), "tx": Out(1)} | ({"flash": Out(SPI)} if slots else {})
        pins |= ({"microphone": Out(I2S)} if hearing else {}) | ({"relearn": In(1)} if self.relearns else {})
        super().__init__(clk=In(1), rst=In(1), reset_asked=Out(1), **pins, error=Out(1), has_model=Out(1), alarm=Out(1))

    def circuit(self) -> Module:
        m, core = Module(), self.core
        m.domains.sync = domain = ClockDomain()
        m.submodules.core = DomainRenamer("core")(core) if self.relearns else core
        m.submodules.bridge = bridge = SerialBridge(self.cycles_per_bit)
        m.d.comb += [domain.clk.eq(self.clk), domain.rst.eq(self.rst), bridge.rx.eq(self.rx), self.tx.eq(bridge.tx)]
        m.d.comb += [self.error.eq(core.error), self.has_model.eq(core.has_model if core.with_images else 1)]
        m.d.comb += [self.reset_asked.eq(bridge.resets), self.alarm.eq(core.alarm if core.with_alarm else 0)]
        if self.with_registers:
            wiring.connect(m, bridge.registers, core.registers)
        wiring.connect(m, bridge.requests, core.requests)
        wiring.connect(m, core.replies, bridge.replies)
        saves, keeping = wire(m, "saves", bridge.saves), Const(0)
        if self.slots:
            m.submodules.keeper = keeper = Keeper(self.slots)
            wiring.connect(m, keeper.pins, wiring.flipped(self.flash))
            m.d.comb += [keeper.save.eq(saves), keeper.has_model.eq(core.has_model), bridge.saved.eq(keeper.saved)]
            self._lend_core(m, bridge, keeper)
            keeping = keeper.busy
        if self.hearing:
            m.submodules.listener = listener = Listener(self.hearing)
            self._connect_listener(m, bridge, listener, bridge.idle & ~keeping)
            with m.If(listener.has_learnt):
                m.d.comb += saves.eq(1)
        return m

    def _lend_core(self, m: Module, bridge: SerialBridge, user: Keeper | Listener) -> None:
        """While `user` is busy, it talks to the core in place of the host."""
        requests, replies = self.core.requests, self.core.replies
        m.d.comb += [user.requests.ready.eq(requests.ready), user.replies.valid.eq(replies.valid)]
        m.d.comb += user.replies.payload.eq(replies.payload)
        with m.If(user.busy):
            m.d.comb += [requests.valid.eq(user.requests.valid), requests.payload.eq(user.requests.payload)]
            m.d.comb += [replies.ready.eq(user.replies.ready), bridge.busy.eq(1)]
            m.d.comb += [bridge.requests.ready.eq(0), bridge.replies.valid.eq(0)]

    def _connect_listener(self, m: Module, bridge: SerialBridge, listener: Listener, is_free: Value) -> None:
        wiring.connect(m, listener.pins, wiring.flipped(self.microphone))
        wiring.connect(m, bridge.orders, listener.orders)
        self._lend_core(m, bridge, listener)
        m.d.comb += [listener.may_start.eq(is_free), listener.reports.ready.eq(bridge.replies.ready)]
        with m.If(listener.reports.valid):
            m.d.comb += [bridge.replies.valid.eq(1), bridge.replies.payload.eq(listener.reports.payload)]
            m.d.comb += bridge.reporting.eq(1)
        if self.relearns:
            # A reset of the core alone makes it blank, while the keeper still knows which slot it may not touch.
            m.domains.core = own = ClockDomain()
            pressed = delayed(m, "pressed", self.relearn, 2)
            blanks = stage(m, "blanks", pressed & is_free & ~listener.busy, reset=True)
            m.d.comb += [own.clk.eq(self.clk), own.rst.eq(self.rst | blanks), listener.relearn.eq(blanks)]
            with m.If(pressed):
                m.d.comb += listener.may_start.eq(0)
            with m.If(listener.is_learning):
                m.d.comb += self.has_model.eq(0)
