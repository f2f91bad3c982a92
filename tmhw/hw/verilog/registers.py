"""The `always` blocks of a module. Registers that change under the same conditions share one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tmhw.hw.verilog.expressions import Expressions
from tmhw.hw.verilog.layout import INDENT, LINE_LENGTH, statement
from tmhw.hw.verilog.netlist import Bits, Module, Op

_LARGEST_GROUP = 8


class _If(NamedTuple):
    """The conditions round a register's assignments. A branch that is True is an assignment, and None is left out."""

    condition: str
    then: _If | bool
    otherwise: _If | bool | None


def always_blocks(module: Module, expressions: Expressions) -> Iterator[list[str]]:
    groups: defaultdict[tuple[str, _If | bool], list[list[str]]] = defaultdict(list)
    for node in module.nodes:
        if node.op is Op.REGISTER:
            assignments: list[str] = []
            shape = _shape_of(node.inputs[1], node.output, module, expressions, assignments)
            groups[expressions.value(node.inputs[0]).flat, shape].append(assignments)
    for (clock, shape), registers in groups.items():
        for first in range(0, len(registers), _LARGEST_GROUP):
            branches = zip(*registers[first : first + _LARGEST_GROUP], strict=True)
            yield [f"{INDENT}always @(posedge {clock}) begin", *_lines(shape, branches, 2), f"{INDENT}end"]


def _shape_of(value: Bits, register: Bits, module: Module, expressions: Expressions, found: list[str]) -> _If | bool:
    """The conditions under which the register takes `value`. Its assignments are added to `found` in their order."""
    node = expressions.inlined(value)
    if node is None or node.op is not Op.IF:
        source = expressions.value(value, module.enumerations.get(register))
        found.append(f"{expressions.value(register).verilog} <= {source.verilog};")
        return True
    condition, then, otherwise = node.inputs
    if then == register:
        test, then, otherwise = expressions.negation(condition), otherwise, then
    else:
        test = expressions.value(condition)
    return _If(
        test.flat,
        _shape_of(then, register, module, expressions, found),
        None if otherwise == register else _shape_of(otherwise, register, module, expressions, found),
    )


def _lines(shape: _If | bool, branches: Iterator[tuple[str, ...]], depth: int) -> list[str]:
    """`branches` yields, for each branch in turn, the assignments of all the registers in the group."""
    if not isinstance(shape, _If):
        return [line for assignment in next(branches) for line in statement(assignment, depth)]
    arms: list[tuple[str, _If | bool, list[str]]] = []
    rest: _If | bool | None = shape
    while isinstance(rest, _If):
        arms.append(
            (f"{'else if' if arms else 'if'} ({rest.condition})", rest.then, _lines(rest.then, branches, depth + 1))
        )
        rest = rest.otherwise
    if rest:
        arms.append(("else", rest, _lines(rest, branches, depth + 1)))

    if all(then is True and len(body) == 1 and len(head) + len(body[0]) < LINE_LENGTH for head, then, body in arms):
        return [f"{INDENT * depth}{head} {body[0].lstrip()}" for head, _, body in arms]
    lines: list[str] = []
    for head, _, body in arms:
        lines += [*statement(f"{'end ' if lines else ''}{head} begin", depth), *body]
    return [*lines, f"{INDENT * depth}end"]
