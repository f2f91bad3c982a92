"""Small pieces of logic that many blocks use."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Iterable
from typing import TypeVar

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.hdl import ShapeLike, ValueCastable, ValueLike
from amaranth.lib import stream

T = TypeVar("T")


def index_bits(count: int) -> int:
    """Bits that number `count` things. Never zero, since some tools reject a zero-width net."""
    return max(1, (count - 1).bit_length())


def _shape_of(value: ValueLike) -> ShapeLike:
    """A struct or an enum keeps its layout."""
    return value.shape() if isinstance(value, ValueCastable) else Value.cast(value).shape()


def wire(m: Module, name: str, value: ValueLike, shape: ShapeLike | None = None) -> Signal:
    """`value` under a name that shows in the Verilog and in a waveform."""
    signal = Signal(_shape_of(value) if shape is None else shape, name=name)
    m.d.comb += signal.eq(value)
    return signal


def stage(
    m: Module,
    name: str,
    value: ValueLike,
    when: ValueLike | None = None,
    *,
    reset: bool = False,
    shape: ShapeLike | None = None,
) -> Signal:
    """A register that takes `value` in every cycle, or only in those in which `when` is high.

    Only control signals need `reset`, because data counts only when a valid bit says so.
    """
    signal = Signal(_shape_of(value) if shape is None else shape, name=name, reset_less=not reset)
    with contextlib.nullcontext() if when is None else m.If(when):
        m.d.sync += signal.eq(value)
    return signal


def delayed(m: Module, name: str, value: ValueLike, cycles: int, *, reset: bool = False) -> Signal:
    """`value` as it was `cycles` cycles ago. The registers are called name_1, name_2 and so on."""
    for cycle in range(1, cycles + 1):
        value = stage(m, f"{name}_{cycle}", value, reset=reset)
    return value


def transfers(port: stream.Interface) -> Value:
    """Whether a payload passes in this cycle."""
    return port.valid & port.ready


def pulses(payload: ShapeLike) -> stream.Signature:
    """A stream whose receiver cannot stall it: each payload is valid for one cycle."""
    return stream.Signature(payload, always_ready=True)


def tree(combine: Callable[[T, T], T], items: Iterable[T]) -> T:
    """Reduce in a balanced tree, keeping the order."""
    level = list(items)
    while len(level) > 1:
        level = [combine(*level[i : i + 2]) if i + 1 < len(level) else level[i] for i in range(0, len(level), 2)]
    return level[0]


def total(values: Iterable[Value]) -> Value:
    """The sum, as a tree of adders."""
    return tree(operator.add, values)


def one_hot_select(selects: Iterable[Value], choices: Iterable[ValueLike]) -> Value:
    """The choice whose select is high, or zero if none is. At most one select may be high."""
    return tree(operator.or_, (Mux(chosen, choice, 0) for chosen, choice in zip(selects, choices, strict=True)))


def select(index: Value, choices: Iterable[ValueLike]) -> Value:
    """`choices[index]` as a tree of two-way multiplexers. An index past the end gives any of them."""
    level = [Value.cast(choice) for choice in choices]
    for bit in index:
        level = [Mux(bit, level[i + 1], level[i]) if i + 1 < len(level) else level[i] for i in range(0, len(level), 2)]
    return level[0]


def chunks(value: Value, width: int) -> list[Value]:
    """`value` in pieces, lowest first. The last may be short."""
    return [value[at : at + width] for at in range(0, len(value), width)]


def is_last(counter: Value, count: int) -> Value:
    """Whether a counter that runs from 0 to `count` - 1 is at its end."""
    return Const(1) if count == 1 else counter == count - 1


def wrapped(counter: Value, count: int) -> Value:
    """The next value of a counter that runs from 0 to `count` - 1 and round again."""
    return Const(0) if count == 1 else Mux(counter == count - 1, 0, counter + 1)


def above(value: Value, bound: int) -> Value:
    """`value > bound` as AND and OR gates, which take fewer LUTs than the subtractor that `>` would ask for."""
    width = len(value)
    flip = 1 << (width - 1) if value.shape().signed else 0  # flipping the sign bit makes the order unsigned
    bound += flip
    if not 0 <= bound < (1 << width) - 1:
        return Const(bound < 0)
    bits = [~bit if flip >> i & 1 else bit for i, bit in enumerate(value)]
    lowest_zero = (~bound & (bound + 1)).bit_length() - 1  # the bits below it cannot make `value` the larger
    result = bits[lowest_zero]
    for i in range(lowest_zero + 1, width):
        result = bits[i] & result if bound >> i & 1 else bits[i] | result
    return result


def held_within(value: Value, top: int) -> Value:
    """A signed value, held from 0 to `top`."""
    magnitude = value[:-1]
    return Mux(value[-1], 0, Mux(above(magnitude, top), top, magnitude[: top.bit_length()]))


def clamped(value: Value, limit: int | None) -> Value:
    """`value` held within plus and minus `limit`, if there is one."""
    return value if limit is None else Mux(value > limit, limit, Mux(value < -limit, -limit, value))
