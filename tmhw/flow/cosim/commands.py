"""A test of a core as plain data: what to do at its ports, and what must come back.

The cocotb bench imports this file inside the simulator, so it imports nothing that is slow to load.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from tmhw.flow.host.packets import Packet


class Command(enum.IntEnum):
    """A bench reads lines of three hexadecimal numbers: one of these, and two operands."""

    END = 0
    SEND = 1  # The operands are TLAST and TDATA.
    EXPECT = 2  # The operands are TLAST and TDATA. Only a self-checking bench heeds it.
    WAIT = 3  # Wait until all is sent and this many packets have come back in all, and then so many cycles more.
    WRITE = 4  # The operands are a register's address and its new value.
    READ = 5  # The operands are a register's address and the value expected.
    RESET = 6
    STALL = 7  # The operands are the chance of a pause on each stream, in percent, and a seed.
    PINS = 8  # The second operand is what is expected: `error`, then any `has_model` and `alarm`, from bit 0.
    INTERRUPT = 14  # Wait until `irq` has this level. Only a core on a memory-mapped bus has one.


Line = tuple[int, int, int]


Describe: TypeAlias = "Callable[[Packet, Packet], str]"


@dataclass(frozen=True)
class Send:
    """A packet and the reply that it must get, if any.

    `describe(expected, got)` puts a wrong reply into words. `step` counts the sample packets sent so far. The cycles
    between the replies to two `timed` packets give the core's rate.
    """

    packet: Packet
    reply: Packet | None = None
    describe: Describe | None = None
    step: int = 0
    timed: bool = False


@dataclass(frozen=True)
class Control:
    """Any other command, with its two operands. It waits for all replies so far.

    `register` names what is read or written. A `refused` access must be answered with an error.
    """

    command: Command
    first: int = 0
    second: int = 0
    register: str = ""
    refused: bool = False


Action = Send | Control


def beats(command: Command, packet: Packet) -> Iterator[Line]:
    """A line for each word of a packet."""
    return ((command, i == len(packet) - 1, word) for i, word in enumerate(packet))


def lines(actions: Iterable[Action]) -> Iterator[Line]:
    """The commands for these actions, ending with a wait in which nothing more may come."""
    replies = 0
    for action in actions:
        if isinstance(action, Send):
            replies += action.reply is not None
            yield from beats(Command.EXPECT, action.reply or [])
            yield from beats(Command.SEND, action.packet)
        else:
            yield Command.WAIT, replies, 0
            yield action.command, action.first, action.second
    yield Command.WAIT, replies, 100
    yield Command.END, 0, 0


def text(commands: Iterable[Line]) -> Iterator[str]:
    """The lines as a bench reads them."""
    return (f"{int(command):x} {int(first):x} {int(second):x}\n" for command, first, second in commands)
