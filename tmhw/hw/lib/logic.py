"""Small pieces of logic that many blocks use."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from amaranth import Const, Module, Mux, Signal, Value

T = TypeVar("T")


def index_bits(count: int) -> int:
    """Bits that number `count` things. Never zero, since some tools reject a zero-width net."""
    return max(1, (count - 1).bit_length())


def wire(m: Module, name: str, value: Any, shape: Any = None) -> Signal:
    """`value` under a name that shows in a waveform."""
    signal = Signal(Value.cast(value).shape() if shape is None else shape, name=name)
    m.d.comb += signal.eq(value)
    return signal


def stage(m: Module, name: str, value: Any, when: Any = 1, *, reset: bool = False, shape: Any = None) -> Signal:
    """`value` a cycle later. Only control needs `reset`: data counts when its valid bit says so."""
    signal = Signal(Value.cast(value).shape() if shape is None else shape, name=name, reset_less=not reset)
    with m.If(when):
        m.d.sync += signal.eq(value)
    return signal


def tree(combine: Callable[[T, T], T], items: Iterable[T]) -> T:
    """Reduce in a balanced tree, keeping the order."""
    level = list(items)
    while len(level) > 1:
        level = [combine(*level[i : i + 2]) if i + 1 < len(level) else level[i] for i in range(0, len(level), 2)]
    return level[0]


def total(values: Iterable[Value]) -> Value:
    return tree(lambda a, b: a + b, values)


def select(index: Value, choices: Iterable[Any]) -> Value:
    """`choices[index]` as a tree of two-way multiplexers. An index past the end gives any of them."""
    level = [Value.cast(choice) for choice in choices]
    for bit in index:
        level = [Mux(bit, level[i + 1], level[i]) if i + 1 < len(level) else level[i] for i in range(0, len(level), 2)]
    return level[0]


def chunks(value: Value, width: int) -> list[Value]:
    """`value` in pieces, lowest first. The last may be short."""
    return [value[at : at + width] for at in range(0, len(value), width)]


def is_last(counter: Value, count: int) -> Value:
    return Const(1) if count == 1 else counter == count - 1


def wrapped(counter: Value, count: int) -> Value:
    """The next value of a counter that runs from 0 to `count` - 1 and round again."""
    return Const(0) if count == 1 else Mux(counter == count - 1, 0, counter + 1)


def above(value: Value, bound: int) -> Value:
    """`value > bound` as AND and OR gates, which take fewer LUTs than the subtractor that `>` would ask for."""
    width = len(value)
    flip = 1 << (width - 1) if value.shape().signed else 0
    bound += flip
    if not 0 <= bound < (1 << width) - 1:
        return Const(bound < 0)
    bits = [~bit if flip >> i & 1 else bit for i, bit in enumerate(value)]
    lowest_zero = (~bound & (bound + 1)).bit_length() - 1
    result = bits[lowest_zero]
    for i in range(lowest_zero + 1, width):
        result = bits[i] & result if bound >> i & 1 else bits[i] | result
    return result
