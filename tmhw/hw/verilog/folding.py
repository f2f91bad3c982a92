"""Adding logic to a netlist, without what is constant, trivial or there already."""

from __future__ import annotations

import operator
from collections.abc import Callable

from tmhw.hw.verilog.netlist import (
    COMPARISONS,
    ONE,
    REDUCTIONS,
    ZERO,
    Bits,
    Module,
    Node,
    Op,
    constant,
    is_constant,
    resized,
    value_of,
)

_ARITHMETIC: dict[Op, Callable[[int, int], int]] = {
    Op.ADD: operator.add,
    Op.SUBTRACT: operator.sub,
    Op.MULTIPLY: operator.mul,
}
_ORDERINGS: dict[Op, Callable[[int, int], bool]] = {
    Op.LESS: operator.lt,
    Op.AT_MOST: operator.le,
    Op.GREATER: operator.gt,
    Op.AT_LEAST: operator.ge,
}


class Builder:
    """Each method returns the bits of its result, and adds a node to the module only if it must."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._results: dict[tuple[Op, tuple[Bits, ...], bool], Bits] = {}
        self._drivers: dict[Bits, Node] = {}

    def node(self, op: Op, *inputs: Bits, signed: bool = False) -> Bits:
        """The operation as it stands, shared with an equal one if there is one."""
        key = (op, inputs, signed)
        if key not in self._results:
            self._results[key] = self.unshared_node(op, *inputs, signed=signed)
        return self._results[key]

    def unshared_node(self, op: Op, *inputs: Bits, signed: bool = False) -> Bits:
        width = 1 if op in COMPARISONS or op in REDUCTIONS else len(inputs[-1])
        node = Node(op, inputs, self._module.new_bits(width), signed)
        self._module.nodes.append(node)
        self._drivers[node.output] = node
        return node.output

    def operands_of(self, bits: Bits, op: Op) -> tuple[Bits, ...] | None:
        """The inputs of the node whose whole result is `bits`, if it does `op`."""
        node = self._drivers.get(bits)
        return node.inputs if node and node.op is op else None

    def invert(self, value: Bits) -> Bits:
        if is_constant(value):
            return tuple(1 - bit for bit in value)
        if operands := self.operands_of(value, Op.NOT):
            return operands[0]
        for op, opposite in ((Op.EQUAL, Op.UNEQUAL), (Op.UNEQUAL, Op.EQUAL)):
            if operands := self.operands_of(value, op):
                return self.node(opposite, *operands)
        return self.node(Op.NOT, value)

    def bitwise(self, op: Op, left: Bits, right: Bits) -> Bits:
        """Only the top bits are folded one by one, since holes in the middle would break a vector into pieces."""
        if op is Op.XOR and ONE * len(left) in (left, right):
            return self.invert(right if left == ONE * len(left) else left)
        top: list[int] = []
        for pair in zip(reversed(left), reversed(right), strict=True):
            bit = _folded_bit(op, *sorted(pair))
            if bit is None:
                break
            top.append(bit)
        width = len(left) - len(top)
        return (self.node(op, left[:width], right[:width]) if width else ()) + tuple(reversed(top))

    def reduce(self, op: Op, value: Bits) -> Bits:
        variable = tuple(bit for bit in value if bit > 1)
        if op is Op.ALL and 0 in value:
            return ZERO
        if op is Op.ANY and 1 in value:
            return ONE
        result = self.node(op, variable) if len(variable) > 1 else variable or (ONE if op is Op.ALL else ZERO)
        return self.invert(result) if op is Op.PARITY and value.count(1) % 2 else result

    def negate(self, value: Bits) -> Bits:
        return constant(-value_of(value), len(value)) if is_constant(value) else self.node(Op.NEGATE, value)

    def arithmetic(self, op: Op, left: Bits, right: Bits, signed: bool = False) -> Bits:
        width = len(left)
        if is_constant(left) and is_constant(right):
            return constant(_ARITHMETIC[op](value_of(left), value_of(right)), width)
        if is_constant(left) and op is not Op.SUBTRACT:
            left, right = right, left
        if not any(right):
            return right if op is Op.MULTIPLY else left
        if op is Op.MULTIPLY and is_constant(right) and right.count(1) == 1:
            return resized(ZERO * right.index(1) + left, width)
        # The sign changes no bit of a product, but it lets a synthesizer see how narrow the factors are.
        return self.node(op, left, right, signed=signed and op is Op.MULTIPLY)

    def divide(self, left: Bits, right: Bits, signed: bool) -> tuple[Bits, Bits]:
        """The quotient, rounded down as in Python, and the remainder. Neither means anything if `right` is zero."""
        if not any(right):
            return right, right
        quotient = self.node(Op.DIVIDE, left, right, signed=signed)
        remainder = self.node(Op.REMAINDER, left, right, signed=signed)
        if not signed:
            return quotient, remainder
        signs_differ = self.bitwise(Op.XOR, left[-1:], right[-1:])
        rounded_up = self.bitwise(Op.AND, signs_differ, self.reduce(Op.ANY, remainder))
        return (
            self.arithmetic(Op.SUBTRACT, quotient, resized(rounded_up, len(left))),
            self.mux(rounded_up, self.arithmetic(Op.ADD, remainder, right), remainder),
        )

    def shift(self, op: Op, distance: Bits, value: Bits, signed: bool) -> Bits:
        signed, width = signed and op is Op.SHIFT_RIGHT, len(value)
        if not any(value):
            return value
        if not is_constant(distance):
            return self.node(op, distance, value, signed=signed)
        places = min(value_of(distance), width)
        if op is Op.SHIFT_LEFT:
            return resized(ZERO * places + value, width)
        return resized(value, width + places, signed)[places:]

    def equal(self, left: Bits, right: Bits) -> Bits:
        pairs = [(a, b) for a, b in zip(left, right, strict=True) if a != b]
        if any(a <= 1 and b <= 1 for a, b in pairs):
            return ZERO
        if not pairs:
            return ONE
        if len(pairs) == 1 and min(pairs[0]) <= 1:
            wanted, bit = sorted(pairs[0])
            return (bit,) if wanted else self.invert((bit,))
        left, right = zip(*pairs, strict=True)
        return self.node(Op.EQUAL, left, right)

    def compare(self, op: Op, left: Bits, right: Bits, signed: bool) -> Bits:
        """Linters object to a comparison that the ranges of its operands decide, so none is left."""
        outcomes = {_ORDERINGS[op](a, b) for a in _extremes(left, signed) for b in _extremes(right, signed)}
        if len(outcomes) == 1:
            return ONE if outcomes.pop() else ZERO
        return self.node(op, left, right, signed=signed)

    def mux(self, condition: Bits, then: Bits, otherwise: Bits, op: Op = Op.MUX) -> Bits:
        """A choice of single bits, one of them constant, becomes a gate. That gives X no more often than `?:`."""
        if condition == ONE or then == otherwise:
            return then
        if condition == ZERO:
            return otherwise
        if op is Op.MUX and otherwise == ZERO:
            return self.bitwise(Op.AND, condition, then)
        if op is Op.MUX and then == ONE:
            return self.bitwise(Op.OR, condition, otherwise)
        if op is Op.MUX and then == ZERO:
            return self.bitwise(Op.AND, self.invert(condition), otherwise)
        if op is Op.MUX and otherwise == ONE:
            return self.bitwise(Op.OR, self.invert(condition), then)
        return self.node(op, condition, then, otherwise)


def _folded_bit(op: Op, low: int, high: int) -> int | None:
    """One bit of a bitwise operation, if it takes no gate. `low` is the constant, if either bit is one."""
    if low == high:
        return 0 if op is Op.XOR else low
    if low == 0:
        return 0 if op is Op.AND else high
    if low == 1 and op is not Op.XOR:
        return high if op is Op.AND else 1
    return None


def _extremes(bits: Bits, signed: bool) -> tuple[int, int]:
    """The least and the greatest value that the constants among `bits` allow."""
    least = greatest = 0
    for place, bit in enumerate(bits):
        weight = -(1 << place) if signed and place == len(bits) - 1 else 1 << place
        least += weight * bit if bit <= 1 else min(weight, 0)
        greatest += weight * bit if bit <= 1 else max(weight, 0)
    return least, greatest
