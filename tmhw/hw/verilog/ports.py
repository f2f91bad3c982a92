"""The Verilog ports of a block: one for each member of its signature, or for each field if the member is a struct."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from amaranth import Shape, Signal, Value
from amaranth.hdl import ShapeCastable, ShapeLike
from amaranth.lib import data, wiring

from tmhw.errors import ToolError
from tmhw.hw.verilog.names import identifier
from tmhw.hw.verilog.netlist import Enumeration


@dataclass(frozen=True)
class Leaf:
    """One Verilog port, which is the bits from `start` up to `stop` of a signal."""

    name: str
    start: int
    stop: int
    enumeration: Enumeration | None = None


@dataclass(eq=False)
class PortSignal:
    """One signal of a signature. `member` is the first step of the path to it."""

    member: str
    signal: Signal
    is_input: bool
    leaves: list[Leaf]

    @property
    def rtlil_name(self) -> str:
        """The whole signal is one port of the RTLIL, under a name that no signal of a circuit has."""
        return f"port:{self.leaves[0].name}"

    @property
    def wire_name(self) -> str:
        return f"\\{self.rtlil_name}"


def control_input(name: str, signal: Signal) -> PortSignal:
    """The clock or the reset."""
    return PortSignal(name, signal, True, [Leaf(name, 0, 1)])


def ports_of(component: wiring.Component) -> list[PortSignal]:
    """In the signature's order. A constant, such as `ready` of a stream that is always ready, has no port."""
    ports, taken = [], set()
    for path, member, value in component.signature.flatten(component):
        signal = Value.cast(value)
        if not isinstance(signal, Signal) or not len(signal):
            continue
        words = [str(step) for step in path]
        if words[-1] == "payload" and _struct_of(member.shape) is not None:
            words.pop()
        leaves = list(_leaves(words, member.shape, 0))
        for leaf in leaves:
            if leaf.name in taken:
                raise ToolError(f"two ports of {type(component).__name__} would be named {leaf.name}")
            taken.add(leaf.name)
        ports.append(PortSignal(str(path[0]), signal, member.flow == wiring.In, leaves))
    return ports


def _struct_of(shape: ShapeLike) -> data.StructLayout | None:
    while isinstance(shape, ShapeCastable) and not isinstance(shape, data.Layout):
        shape = shape.as_shape()
    return shape if isinstance(shape, data.StructLayout) else None


def _leaves(words: list[str], shape: ShapeLike, start: int) -> Iterator[Leaf]:
    struct, width = _struct_of(shape), Shape.cast(shape).width
    if struct is not None:
        for name, field in struct:
            yield from _leaves([*words, name], field.shape, start + field.offset)
    elif width:
        yield Leaf(identifier("_".join(words)), start, start + width, _enumeration_of(shape, width))


def _enumeration_of(shape: ShapeLike, width: int) -> Enumeration | None:
    if not isinstance(shape, enum.EnumMeta):
        return None
    members: list[enum.Enum] = list(shape)
    return Enumeration(shape.__name__, width, tuple(sorted((m.value % (1 << width), m.name) for m in members)))
