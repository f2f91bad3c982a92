"""A reader for the part of RTLIL, the netlist format of Yosys, that `amaranth.back.rtlil` writes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from tmhw.errors import ToolError
from tmhw.hw.verilog.netlist import Bits


@dataclass(eq=False, slots=True)
class Wire:
    """Amaranth's cells read only wires that a cell or an input drives. Any other wire is a second name for a value,
    and its `bits` are those of that value.
    """

    bits: Bits
    direction: str | None
    attributes: dict[str, str]


@dataclass(eq=False, slots=True)
class Cell:
    """The `kind` of a built-in cell starts with a dollar sign. Any other is the name of a module."""

    kind: str
    name: str
    parameters: dict[str, int]
    pins: dict[str, Bits]


@dataclass
class Assignment:
    target: Bits
    value: Bits


@dataclass
class Case:
    """Each pattern is a string of 0, 1 and -, lowest bit first. The default case has no patterns."""

    patterns: list[str]
    body: list[Assignment | Switch]


@dataclass
class Switch:
    """The first case that matches is taken."""

    subject: Bits
    cases: list[Case]


@dataclass(eq=False)
class Process:
    """Statements that drive the one wire `output`. The last assignment to a bit wins."""

    output: Bits
    body: list[Assignment | Switch]


@dataclass
class Design:
    """One module. `wires` are keyed by their RTLIL names: a backslash and a name, or a dollar sign and a number."""

    wires: dict[str, Wire] = field(default_factory=dict)
    cells: list[Cell | Process] = field(default_factory=list)
    bit_count: int = 2


def read(text: str) -> Design:
    return _Reader(text).read_module()


class _Reader:
    def __init__(self, text: str) -> None:
        self.lines: Iterator[list[str]] = filter(None, map(str.split, text.splitlines()))
        self.design = Design()

    def read_module(self) -> Design:
        attributes: dict[str, str] = {}
        for keyword, *words in self.lines:
            if keyword == "attribute":
                attributes[words[0][1:]] = " ".join(words[1:]).strip('"')
                continue
            if keyword == "wire":
                self._read_wire(words, attributes)
            elif keyword == "cell":
                self._read_cell(*words)
            elif keyword == "process":
                self._read_process()
            elif keyword == "connect":
                self.design.wires[words[0]].bits = self._bits(words[1:])
            elif keyword == "end":
                break
            elif keyword != "module":
                raise ToolError(f"the Verilog writer does not support an RTLIL {keyword}: {words[-1]}")
            attributes = {}
        return self.design

    def _read_wire(self, words: list[str], attributes: dict[str, str]) -> None:
        first = self.design.bit_count
        self.design.bit_count += int(words[1])
        direction = words[2] if words[2] in ("input", "output") else None
        self.design.wires[words[-1]] = Wire(tuple(range(first, self.design.bit_count)), direction, attributes)

    def _read_cell(self, kind: str, name: str) -> None:
        cell = Cell(kind.removeprefix("\\"), name.removeprefix("\\"), {}, {})
        for keyword, *words in self.lines:
            if keyword == "end":
                break
            if keyword == "connect":
                cell.pins[words[0][1:]] = self._bits(words[1:])
            elif words[-1] in ("True", "False"):
                cell.parameters[words[-2][1:]] = words[-1] == "True"
            elif words[-1].isdecimal():
                cell.parameters[words[-2][1:]] = int(words[-1])
            else:
                raise ToolError(f"the Verilog writer does not support the cell {kind} with {' '.join(words)}")
        self.design.cells.append(cell)

    def _read_process(self) -> None:
        body, _ = self._read_statements()
        default = body[0]
        assert isinstance(default, Assignment), "Amaranth begins a process by assigning all of its output"
        self.design.cells.append(Process(default.target, body))

    def _read_statements(self) -> tuple[list[Assignment | Switch], list[str]]:
        """The statements up to the next `case` or `end`, and that line."""
        body: list[Assignment | Switch] = []
        while True:
            line = next(self.lines)
            if line[0] == "assign":
                # The target is a wire and a range, or a pair of empty braces: two words in either case.
                body.append(Assignment(self._bits(line[1:3]), self._bits(line[3:])))
            elif line[0] == "switch":
                body.append(self._read_switch(self._bits(line[1:])))
            else:
                return body, line

    def _read_switch(self, subject: Bits) -> Switch:
        switch, line = Switch(subject, []), next(self.lines)
        while line[0] == "case":
            patterns = [word.rstrip(",").partition("'")[2][::-1] for word in line[1:]]
            body, line = self._read_statements()
            switch.cases.append(Case(patterns, body))
        return switch

    def _bits(self, words: list[str]) -> Bits:
        """A concatenation, highest part first, of constants and of wires, each of which a range may follow."""
        bits: list[int] = []
        part = slice(None)
        for word in reversed(words):
            if word[0] == "[":
                high, _, low = word[1:-1].partition(":")
                part = slice(int(low or high), int(high) + 1)
            elif word[0] in "\\$":
                bits += self.design.wires[word].bits[part]
                part = slice(None)
            elif word[0] not in "{}":
                width, _, digits = word.partition("'")
                bits += map(int, digits[::-1][: int(width)])
        return tuple(bits)
