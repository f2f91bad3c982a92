"""The Verilog for a value.

Every operand has the width of its operation and every net is unsigned, so Verilog's rules for extending and cutting
never come into play. A signed operation casts its operands, and casts its result back.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from tmhw.hw.verilog.names import Namespace
from tmhw.hw.verilog.netlist import COMPARISONS, Bits, Enumeration, Module, Node, Op, value_of
from tmhw.hw.verilog.nets import Net, Nets, Run

_PREFIXES = {Op.NOT: "~", Op.NEGATE: "-", Op.ALL: "&", Op.ANY: "|", Op.PARITY: "^"}
_INFIXES = {
    Op.AND: "&",
    Op.OR: "|",
    Op.XOR: "^",
    Op.ADD: "+",
    Op.SUBTRACT: "-",
    Op.MULTIPLY: "*",
    Op.DIVIDE: "/",
    Op.REMAINDER: "%",
    Op.EQUAL: "==",
    Op.UNEQUAL: "!=",
    Op.LESS: "<",
    Op.AT_MOST: "<=",
    Op.GREATER: ">",
    Op.AT_LEAST: ">=",
}
_FOR_ONE_BIT = {Op.NOT: "!", Op.AND: "&&", Op.OR: "||"}
_CHAINING = frozenset({Op.AND, Op.OR, Op.XOR, Op.ADD})

#: Stands between the choices of a chain of `?:`, where a line that is too long is best broken.
CHOICE_BREAK = "\n"


class Text(NamedTuple):
    """Some Verilog, and its outermost operator if it has one."""

    verilog: str
    op: Op | None = None

    def enclosed(self, *unless: Op) -> str:
        """In parentheses, unless it is a single term or its operator is one of those given."""
        return self.flat if self.op is None or self.op in unless else f"({self.flat})"

    @property
    def flat(self) -> str:
        return self.verilog.replace(CHOICE_BREAK, " ")


def literal(value: int, width: int) -> str:
    if width == 1:
        return f"1'b{value}"
    return f"{width}'d{value}" if value < 1024 else f"{width}'h{value:x}"


class Expressions:
    """Writes the values of one module. `constants` gathers the named constants that it has used."""

    def __init__(self, module: Module, nets: Nets, names: Namespace) -> None:
        self._module, self._nets, self._names = module, nets, names
        self.constants: dict[Enumeration, dict[int, str]] = {}

    def value(self, bits: Bits, enumeration: Enumeration | None = None) -> Text:
        """`enumeration` has the names for the constants that the value may take."""
        runs = list(self._nets.runs(bits))
        if len(runs) == 1:
            return self._run(runs[0], enumeration)
        return Text("{" + ", ".join(self._run(run).enclosed(Op.NOT) for run in reversed(runs)) + "}")

    def negation(self, bit: Bits) -> Text:
        node = self.inlined(bit)
        if node and node.op is Op.NOT:
            return self.value(node.inputs[0])
        if node and node.op in (Op.EQUAL, Op.UNEQUAL):
            return self.operation(Node(Op.UNEQUAL if node.op is Op.EQUAL else Op.EQUAL, node.inputs, bit))
        return Text(f"!{self.value(bit).enclosed()}", Op.NOT)

    def inlined(self, bits: Bits) -> Node | None:
        """The node whose whole output is `bits`, if that has no name."""
        net = self._nets.of(bits)
        return net.node if net and not net.name else None

    def operation(self, node: Node, enumeration: Enumeration | None = None) -> Text:
        op, inputs = node.op, node.inputs
        if op is Op.COPY:
            return self.value(inputs[0], enumeration)
        if op in (Op.MUX, Op.IF):
            condition = self.value(inputs[0]).enclosed(Op.NOT)
            then, otherwise = (self.value(bits, enumeration) for bits in inputs[1:])
            rest = otherwise.verilog if otherwise.op is Op.MUX else otherwise.enclosed(Op.NOT)
            return Text(f"{condition} ? {then.enclosed(Op.NOT)} :{CHOICE_BREAK}{rest}", Op.MUX)
        if op in (Op.SHIFT_LEFT, Op.SHIFT_RIGHT):
            distance, value = self.value(inputs[0]).enclosed(), self.value(inputs[1])
            if node.signed:
                return Text(f"$unsigned($signed({value.flat}) >>> {distance})")
            return Text(f"{value.enclosed()} {'<<' if op is Op.SHIFT_LEFT else '>>'} {distance}", op)
        is_logical = len(node.output) == 1 and op in _FOR_ONE_BIT
        if op in _PREFIXES:
            return Text((_FOR_ONE_BIT if is_logical else _PREFIXES)[op] + self.value(inputs[0]).enclosed(), op)
        return self._infix(node, is_logical)

    def _infix(self, node: Node, is_logical: bool) -> Text:
        op, symbol = node.op, (_FOR_ONE_BIT if is_logical else _INFIXES)[node.op]
        left_names, right_names = (
            self._module.enumerations.get(other) if op in COMPARISONS else None for other in reversed(node.inputs)
        )
        left, right = self.value(node.inputs[0], left_names), self.value(node.inputs[1], right_names)
        if node.signed:
            verilog = f"$signed({left.flat}) {symbol} $signed({right.flat})"
            return Text(verilog, op) if op in COMPARISONS else Text(f"$unsigned({verilog})")
        # Parentheses are left out only where no reader has to think about precedence.
        tighter = [Op.NOT, *(COMPARISONS if is_logical else ())]
        chain = [op] if op in _CHAINING else []
        right_chain = chain if is_logical else []
        return Text(f"{left.enclosed(*tighter, *chain)} {symbol} {right.enclosed(*tighter, *right_chain)}", op)

    def _run(self, run: Run, enumeration: Enumeration | None = None) -> Text:
        if run.net is None:
            return Text(self._constant(value_of(run.bits), len(run.bits), enumeration))
        if run.net.name:
            text = Text(_part_of(run.net, run.bits))
        else:
            assert run.net.node
            text = self.operation(run.net.node, enumeration)
        return text if run.copies == 1 else Text(f"{{{run.copies}{{{text.flat}}}}}")

    def _constant(self, value: int, width: int, enumeration: Enumeration | None) -> str:
        member = dict(enumeration.members).get(value) if enumeration and enumeration.width == width else None
        if enumeration is None or member is None:
            return literal(value, width)
        named = self.constants.setdefault(enumeration, {})
        if value not in named:
            is_state = enumeration.is_state_machine or member in dict(self._module.documentation.states)
            prefix = "" if is_state else re.sub(r"(?<=[a-z])(?=[A-Z])", "_", enumeration.name)
            named[value] = self._names.claim(f"{prefix}_{member}".upper())
        return named[value]


def _part_of(net: Net, bits: Bits) -> str:
    if len(bits) == len(net.bits):
        return net.name
    low = net.lowest + bits[0] - net.bits[0]
    return f"{net.name}[{low}]" if len(bits) == 1 else f"{net.name}[{low + len(bits) - 1}:{low}]"
