"""A circuit as plain data, between Amaranth's RTLIL and our Verilog."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

#: A value, lowest bit first. The numbers 0 and 1 are the constants, and any other is a bit that something drives.
#: The bits of one driver have consecutive numbers.
Bits = tuple[int, ...]
ZERO: Bits = (0,)
ONE: Bits = (1,)


def constant(value: int, width: int) -> Bits:
    return tuple(value >> place & 1 for place in range(width))


def is_constant(bits: Bits) -> bool:
    return all(bit <= 1 for bit in bits)


def value_of(bits: Bits) -> int:
    """The unsigned value of a constant."""
    return sum(bit << place for place, bit in enumerate(bits))


def resized(bits: Bits, width: int, signed: bool = False) -> Bits:
    padding = bits[-1:] if signed and bits else ZERO
    return bits[:width] + padding * (width - len(bits))


class Op(enum.Enum):
    """What a node does. Nothing is ever extended or cut implicitly: operands have the width of the result, except
    that a comparison or a reduction gives one bit, and that a control input has a width of its own.
    """

    COPY = enum.auto()
    NOT = enum.auto()
    AND = enum.auto()
    OR = enum.auto()
    XOR = enum.auto()
    NEGATE = enum.auto()
    ADD = enum.auto()
    SUBTRACT = enum.auto()
    MULTIPLY = enum.auto()
    DIVIDE = enum.auto()  #: Rounds toward zero, as Verilog does.
    REMAINDER = enum.auto()
    EQUAL = enum.auto()
    UNEQUAL = enum.auto()
    LESS = enum.auto()
    AT_MOST = enum.auto()
    GREATER = enum.auto()
    AT_LEAST = enum.auto()
    ALL = enum.auto()
    ANY = enum.auto()
    PARITY = enum.auto()
    SHIFT_LEFT = enum.auto()  #: The inputs are the distance and the value.
    SHIFT_RIGHT = enum.auto()
    MUX = enum.auto()  #: The inputs are the condition, the value if it holds, and the value otherwise.
    IF = enum.auto()  #: A MUX that was an `If` or a `Switch` round an assignment to a register.
    REGISTER = enum.auto()  #: The inputs are the clock and the next value.


#: The first input of these is a control input.
CONTROLLED = frozenset({Op.SHIFT_LEFT, Op.SHIFT_RIGHT, Op.MUX, Op.IF, Op.REGISTER})
#: Each bit of the result depends on the same bit of the operands alone.
BITWISE = frozenset({Op.COPY, Op.NOT, Op.AND, Op.OR, Op.XOR, Op.MUX, Op.IF, Op.REGISTER})
#: Each bit of the result depends on the same and lower bits of the operands.
CARRYING = frozenset({Op.NEGATE, Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.SHIFT_LEFT})
COMPARISONS = frozenset({Op.EQUAL, Op.UNEQUAL, Op.LESS, Op.AT_MOST, Op.GREATER, Op.AT_LEAST})
REDUCTIONS = frozenset({Op.ALL, Op.ANY, Op.PARITY})


@dataclass(eq=False, slots=True)
class Node:
    op: Op
    inputs: tuple[Bits, ...]
    output: Bits
    signed: bool = False


@dataclass(frozen=True)
class Enumeration:
    """The names of a signal's values: the members of an enum, or the states of a state machine."""

    name: str
    width: int
    members: tuple[tuple[int, str], ...]
    is_state_machine: bool = False


@dataclass(eq=False)
class Port:
    name: str
    is_input: bool
    bits: Bits
    member: str  #: The member of the block's signature that the port is, or is a part of.
    enumeration: Enumeration | None = None


@dataclass(eq=False)
class Instance:
    """`module` is a name alone if its Verilog is written by hand. The pins are keyed by the names of its ports."""

    name: str
    module: Module | str
    inputs: dict[str, Bits]
    outputs: dict[str, Bits]
    parameters: dict[str, int]


@dataclass(frozen=True)
class Documentation:
    """What a block's docstring says. Each of `members` is a tuple of names or patterns, and their description."""

    summary: str
    members: tuple[tuple[tuple[str, ...], str], ...]
    states: tuple[tuple[str, str], ...]


@dataclass(eq=False)
class Module:
    """Each of `nodes` comes after the nodes that it reads, unless those are registers."""

    name: str
    documentation: Documentation
    keeps_its_ports: bool
    ports: list[Port] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    instances: list[Instance] = field(default_factory=list)
    signals: list[tuple[str, Bits]] = field(default_factory=list)  #: The names that the circuit gave to values.
    enumerations: dict[Bits, Enumeration] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=lambda: itertools.count(2))

    def new_bits(self, width: int) -> Bits:
        return tuple(itertools.islice(self._numbers, width))

    def with_descendants(self) -> list[Module]:
        """This module and each one below it, once, parents first."""
        found = {self: None}
        for instance in self.instances:
            if isinstance(instance.module, Module):
                found.update(dict.fromkeys(instance.module.with_descendants()))
        return list(found)
