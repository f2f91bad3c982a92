"""From the `If` and `Switch` statements round a signal's assignments to a tree of two-way choices."""

from __future__ import annotations

import functools
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass

from tmhw.hw.verilog.folding import Builder
from tmhw.hw.verilog.netlist import Bits, Op, is_constant
from tmhw.hw.verilog.rtlil import Assignment, Switch


def statements_in(body: list[Assignment | Switch]) -> Iterator[Assignment | Switch]:
    """Every statement, however deeply it is nested."""
    for statement in body:
        yield statement
        if isinstance(statement, Switch):
            for case in statement.cases:
                yield from statements_in(case.body)


@dataclass
class ChoiceTree:
    """The choices for `target`, a piece of a process's output that each assignment sets wholly or not at all.

    `translate` turns the RTLIL's bits into the netlist's. `enumerated` holds the values, in the RTLIL's bits, whose
    constants have names.
    """

    builder: Builder
    translate: Callable[[Bits], Bits]
    enumerated: Container[Bits]
    target: Bits
    op: Op

    def after(self, body: list[Assignment | Switch], value: Bits = ()) -> Bits:
        """The target's value after the statements, if it was `value` before them."""
        for statement in body:
            if isinstance(statement, Switch):
                value = self._after_switch(statement, value)
            elif statement.target and statement.target[0] <= self.target[0] <= statement.target[-1]:
                start = self.target[0] - statement.target[0]
                value = self.translate(statement.value[start : start + len(self.target)])
        return value

    def _after_switch(self, switch: Switch, before: Bits) -> Bits:
        arms, default = [], before
        for case in switch.cases:
            if not case.patterns:
                default = self.after(case.body, before)
                break
            arms.append((case.patterns, self.after(case.body, before)))

        patterns = [pattern for case_patterns, _ in arms for pattern in case_patterns]
        if len(set(patterns)) == len(patterns) and "-" not in "".join(patterns):
            # No two cases can match at once, so one that gives the default's value need not be tested.
            if len(patterns) == 1 << len(switch.subject) and all(value != default for _, value in arms):
                default = arms[-1][1]
            arms = [arm for arm in arms if arm[1] != default]

        result = default
        for case_patterns, value in reversed(arms):
            if value != result:
                matches = [self._matches(switch.subject, pattern) for pattern in case_patterns]
                condition = functools.reduce(functools.partial(self.builder.bitwise, Op.OR), matches)
                result = self._choose(condition, value, result, before)
        return result

    def _matches(self, subject: Bits, pattern: str) -> Bits:
        tested = self.translate(tuple(bit for bit, digit in zip(subject, pattern, strict=True) if digit != "-"))
        wanted = tuple(int(digit) for digit in pattern if digit != "-")
        if subject in self.enumerated and not is_constant(tested):
            # If it were shared, the test for a state could take the name of some signal that happens to equal it.
            return self.builder.unshared_node(Op.EQUAL, tested, wanted)
        return self.builder.equal(tested, wanted)

    def _choose(self, condition: Bits, then: Bits, otherwise: Bits, before: Bits) -> Bits:
        """Two choices that both fall back on the earlier value become one, so that it is mentioned only once."""
        builder = self.builder
        if before in (then, otherwise):
            inner = builder.operands_of(otherwise if then == before else then, self.op)
            if inner and inner[2] == before:
                outer = builder.invert(condition) if then == before else condition
                return builder.mux(builder.bitwise(Op.AND, outer, inner[0]), inner[1], before, self.op)
        return builder.mux(condition, then, otherwise, self.op)
