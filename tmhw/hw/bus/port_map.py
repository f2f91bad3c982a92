"""The registers through which a core's packets pass on a memory-mapped bus. The core's own registers lie below them."""

from __future__ import annotations

import enum

from tmhw.hw.bus.regmap import Register


class PortStatus(enum.IntFlag):
    """The bits of PORT."""

    ROOM = 1
    REPLY = 2
    LAST = 4
    ERROR = 8


class PortError(enum.IntFlag):
    """The bits of PORT_ERRORS."""

    FULL = 1
    EMPTY = 2
    REFUSED = 4


class Interrupt(enum.IntFlag):
    """The bits of IRQ_ENABLE."""

    ROOM = 1
    REPLY = 2
    ERROR = 4


SEND = Register("SEND", 0x80, "wo", "The next word of a packet")
SEND_LAST = Register("SEND_LAST", 0x84, "wo", "The last word of a packet")
#: This is the one register that a read changes. It is alone in its 64 bytes, so that no wider bus reads it by the way.
RECEIVE = Register("RECEIVE", 0xC0, "ro", "Reading takes the next word of a reply, or gives 0 if none waits")
PORT = Register(
    "PORT",
    0x8C,
    "ro",
    "Bit 0: a word can be sent. Bit 1: a word of a reply waits. Bit 2: that word ends its packet. Bit 3: `error`",
    high=sum(PortStatus),
)
PORT_ERRORS = Register(
    "PORT_ERRORS",
    0x90,
    "w1c",
    "Bit 0: a word was sent with no room, and dropped. Bit 1: RECEIVE was read with nothing waiting. "
    "Bit 2: a write was refused",
    high=sum(PortError),
)
IRQ_ENABLE = Register(
    "IRQ_ENABLE",
    0x94,
    "rw",
    "What holds `irq` high. Bit 0: room to send. Bit 1: a reply waits. Bit 2: `error`, or any bit of PORT_ERRORS",
    high=sum(Interrupt),
)
PORT_REGISTERS = (SEND, SEND_LAST, PORT, PORT_ERRORS, IRQ_ENABLE, RECEIVE)
