"""A test of a core as plain data: what to do at its ports, and what must come back."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from tmhw.flow.host.packets import Packet


class Command(enum.IntEnum):
    """A bench reads lines of three hexadecimal numbers: one of these, and two operands."""

    END = 0
    SEND = 1  # TLAST, TDATA
    EXPECT = 2  # TLAST, TDATA; only a self-checking bench heeds it
    WAIT = 3  # until all is sent and this many packets have come back in all; then so many cycles more
    WRITE = 4  # address, value
    READ = 5  # address, expected value
    RESET = 6
    STALL = 7  # the chance of a pause on each stream, in percent; a seed


Line = tuple[int, int, int]


@dataclass(frozen=True)
class Send:
    """A packet and its reply, if it has one. `differs(expected, got)` puts a wrong reply into words."""

    packet: Packet
    reply: Packet | None = None
    differs: Callable[[Packet, Packet], str] | None = None
    step: int = 0
    timed: bool = False


@dataclass(frozen=True)
class Control:
    """Any other command. It waits for all replies so far."""

    command: Command
    a: int = 0
    b: int = 0
    name: str = ""


Action = Send | Control


def beats(command: Command, packet: Packet) -> Iterator[Line]:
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
            yield action.command, action.a, action.b
    yield Command.WAIT, replies, 100
    yield Command.END, 0, 0


def text(commands: Iterable[Line]) -> Iterator[str]:
    return (f"{int(command):x} {int(a):x} {int(b):x}\n" for command, a, b in commands)
