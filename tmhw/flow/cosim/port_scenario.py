"""What `verify` adds to a core's scenario on a memory-mapped bus: the port's own registers, and the interrupt."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator

from tmhw.flow.cosim.commands import Action, Command, Control, Send
from tmhw.flow.host.packets import Packet
from tmhw.hw.bus import port_map
from tmhw.hw.bus.port_map import IRQ_ENABLE, PORT, PORT_ERRORS, RECEIVE, SEND, SEND_LAST, Interrupt, PortError
from tmhw.hw.bus.regmap import Register


def with_port_checks(actions: Iterable[Action]) -> Iterator[Action]:
    """The same actions, with checks of the port after the first packet that gets a reply.

    The checks send that packet again, so it must change nothing in the core. No packet is timed, since the rate would
    be that of the bench's polling.
    """
    checked = False
    for action in actions:
        yield dataclasses.replace(action, timed=False) if isinstance(action, Send) else action
        if not checked and isinstance(action, Send) and action.reply:
            checked = True
            yield from _idle_port()
            yield from _by_interrupts(action.packet, action.reply)
    yield _read(PORT_ERRORS, 0)


def _read(register: Register, expected: int) -> Control:
    return Control(Command.READ, register.address, expected, register.name)


def _write(register: Register, value: int) -> Control:
    return Control(Command.WRITE, register.address, value, register.name)


def _interrupt(level: int) -> Control:
    return Control(Command.INTERRUPT, level)


def _idle_port() -> Iterator[Action]:
    """A read with no reply waiting must end at once, and be reported."""
    yield _read(IRQ_ENABLE, 0)
    yield _read(PORT, port_map.PortStatus.ROOM)
    yield _interrupt(0)
    yield _write(IRQ_ENABLE, Interrupt.REPLY | Interrupt.ERROR)
    yield _read(IRQ_ENABLE, Interrupt.REPLY | Interrupt.ERROR)
    yield _interrupt(0)
    yield _read(RECEIVE, 0)
    yield _read(PORT_ERRORS, PortError.EMPTY)
    yield _interrupt(1)
    yield _write(PORT_ERRORS, PortError.EMPTY)
    yield _interrupt(0)


def _by_interrupts(packet: Packet, reply: Packet) -> Iterator[Action]:
    """Send a packet and take its reply as a host does that never polls."""
    yield _write(IRQ_ENABLE, Interrupt.ROOM)
    for count, word in enumerate(packet, 1):
        yield _interrupt(1)
        yield _write(SEND_LAST if count == len(packet) else SEND, word)
    yield _write(IRQ_ENABLE, Interrupt.REPLY)
    for count, word in enumerate(reply, 1):
        yield _interrupt(1)
        last = port_map.PortStatus.LAST if count == len(reply) else 0
        yield _read(PORT, port_map.PortStatus.ROOM | port_map.PortStatus.REPLY | last)
        yield _read(RECEIVE, word)
    yield _interrupt(0)
    yield _write(IRQ_ENABLE, 0)
