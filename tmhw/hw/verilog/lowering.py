"""From the RTLIL of one block to its netlist."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from tmhw.errors import ToolError
from tmhw.hw.verilog import cells, rtlil
from tmhw.hw.verilog.folding import Builder
from tmhw.hw.verilog.netlist import Bits, Enumeration, Instance, Module, Node, Op, Port, constant, is_constant, resized
from tmhw.hw.verilog.ports import PortSignal
from tmhw.hw.verilog.processes import ChoiceTree, statements_in

#: An attribute whose name is this and a value in binary gives that value's name.
ENUM_VALUE = "enum_value_"
_RAM_OUTPUT = "r_data"


def lower(design: rtlil.Design, ports: list[PortSignal], kinds: Mapping[str, Module | str], module: Module) -> None:
    """Fill in `module`. `kinds` gives the module that each kind of instance in the RTLIL stands for."""
    _Lowering(design, kinds, module).run(ports)


class _Lowering:
    """The RTLIL and the netlist number their bits differently, since folding makes many of the RTLIL's bits equal.
    Every attribute here is keyed by the RTLIL's bits, and `_translate` gives the netlist's.
    """

    def __init__(self, design: rtlil.Design, kinds: Mapping[str, Module | str], module: Module) -> None:
        self.design, self.kinds, self.module = design, kinds, module
        self.builder = Builder(module)
        self.translation = [0, 1] + [-1] * (design.bit_count - 2)
        self.enumerations: dict[Bits, Enumeration] = {}
        #: Where a value is cut into pieces that are assigned apart: its fields, and the ends of partial assignments.
        self.cuts: defaultdict[Bits, set[int]] = defaultdict(set)
        self.next_values: set[Bits] = set()

    def run(self, ports: list[PortSignal]) -> None:
        logic: list[rtlil.Cell | rtlil.Process] = []
        registers, instances = [], []
        for cell in self.design.cells:
            if isinstance(cell, rtlil.Cell) and cell.kind == "$dff" and cell.parameters["CLK_POLARITY"]:
                registers.append(cell)
            elif isinstance(cell, rtlil.Cell) and not cell.kind.startswith("$"):
                instances.append(cell)
            elif isinstance(cell, rtlil.Cell) and "Y" not in cell.pins:
                raise ToolError(f"the Verilog writer does not support the RTLIL cell {cell.kind} in {self.module.name}")
            elif _output_of(cell):
                logic.append(cell)

        # Inputs, registers and instances come first, because logic can read them before it has made their inputs.
        signals = self._note_signals({port.wire_name for port in ports})
        for port in ports:
            self._note_port(port)
        for cell in instances:
            self._note_instance(cell)
        for cell in registers:
            self._note_register(cell)
        for item in self._in_order(logic):
            self._bind(_output_of(item), self._process(item) if isinstance(item, rtlil.Process) else self._cell(item))

        for cell in registers:
            clock, value, output = (self._translate(cell.pins[pin]) for pin in ("CLK", "D", "Q"))
            for piece in self._pieces(cell.pins["D"]):
                self.module.nodes.append(Node(Op.REGISTER, (clock, value[piece]), output[piece]))
        self.module.instances = [self._instance(cell) for cell in instances]
        for port in ports:
            bits = self._translate(self._bits_of(port))
            self.module.ports += [
                Port(leaf.name, port.is_input, bits[leaf.start : leaf.stop], port.member, leaf.enumeration)
                for leaf in port.leaves
            ]
        self.module.signals = [(name, self._translate(bits)) for name, bits in signals]
        for bits, enumeration in self.enumerations.items():
            if not is_constant(self._translate(bits)):
                self.module.enumerations[self._translate(bits)] = enumeration

    def _translate(self, bits: Bits) -> Bits:
        return tuple(map(self.translation.__getitem__, bits))

    def _bind(self, bits: Bits, value: Bits | None = None) -> None:
        """Say what the RTLIL's bits are in the netlist: `value`, or else new bits."""
        for bit, translated in zip(bits, value or self.module.new_bits(len(bits)), strict=True):
            self.translation[bit] = translated

    def _bits_of(self, port: PortSignal) -> Bits:
        return self.design.wires[port.wire_name].bits

    def _note_signals(self, port_wires: set[str]) -> list[tuple[str, Bits]]:
        """The named signals. Amaranth adds a wire `signal.field` for each field, and `signal[0]` for each element."""
        signals = []
        for wire_name, wire in self.design.wires.items():
            if wire_name.startswith(("$", "\\$")) or "[" in wire_name or wire_name in port_wires or not wire.bits:
                continue
            name = _without_numbering(wire_name[1:]).replace("__payload.", ".")
            signals.append((name, wire.bits))
            if "." in wire_name and (whole := self.design.wires.get(wire_name.partition(".")[0])):
                self.cuts[whole.bits].add(whole.bits.index(wire.bits[0]))
            members = [
                (int(key.removeprefix(ENUM_VALUE), 2), member)
                for key, member in wire.attributes.items()
                if key.startswith(ENUM_VALUE)
            ]
            if members:
                enum_name = wire.attributes.get("enum_base_type")
                self.enumerations[wire.bits] = Enumeration(
                    (enum_name or name).rpartition(".")[2], len(wire.bits), tuple(sorted(members)), not enum_name
                )
        return signals

    def _note_port(self, port: PortSignal) -> None:
        wire = self.design.wires[port.wire_name]
        if port.is_input and wire.direction != "input":
            raise ToolError(f"{self.module.name} drives its own input {port.leaves[0].name}")
        if port.is_input:
            self._bind(wire.bits)
        elif wire.direction == "input":  # Amaranth takes an output that nothing drives for an input.
            self._bind(wire.bits, constant(port.signal.init, len(wire.bits)))
        for leaf in port.leaves:
            self.cuts[wire.bits].add(leaf.start)
            if leaf.enumeration:
                self.enumerations[wire.bits[leaf.start : leaf.stop]] = leaf.enumeration

    def _note_instance(self, cell: rtlil.Cell) -> None:
        if cell.kind not in self.kinds:
            raise ToolError(f"the submodule {cell.name} of {self.module.name} must be a Block or a Ram")
        for pin in self._output_pins(cell):
            self._bind(cell.pins[pin])
        child = self.kinds[cell.kind]
        for port in child.ports if isinstance(child, Module) else ():
            if port.enumeration:
                self.enumerations.setdefault(cell.pins[port.name], port.enumeration)

    def _output_pins(self, cell: rtlil.Cell) -> list[str]:
        child = self.kinds[cell.kind]
        return [port.name for port in child.ports if not port.is_input] if isinstance(child, Module) else [_RAM_OUTPUT]

    def _note_register(self, cell: rtlil.Cell) -> None:
        self._bind(cell.pins["Q"])
        self.next_values.add(cell.pins["D"])
        self.cuts[cell.pins["D"]] |= self.cuts[cell.pins["Q"]]

    def _instance(self, cell: rtlil.Cell) -> Instance:
        inputs = {pin: self._translate(bits) for pin, bits in cell.pins.items()}
        outputs = {pin: inputs.pop(pin) for pin in self._output_pins(cell)}
        return Instance(_without_numbering(cell.name), self.kinds[cell.kind], inputs, outputs, cell.parameters)

    def _in_order(self, logic: list[rtlil.Cell | rtlil.Process]) -> Iterator[rtlil.Cell | rtlil.Process]:
        """Each cell after those that it reads. The search keeps its own stack, since a chain may be very long."""
        drivers = {bit: cell for cell in logic for bit in _output_of(cell)}
        entered, finished = set(), set()
        stack = logic[::-1]
        while stack:
            cell = stack[-1]
            if cell in entered:
                stack.pop()
                if cell not in finished:
                    finished.add(cell)
                    yield cell
                continue
            entered.add(cell)
            for source in reversed(dict.fromkeys(map(drivers.get, _inputs_of(cell)))):
                if source in entered and source not in finished:
                    raise ToolError(f"a combinational signal of {self.module.name} depends on its own bits: split it")
                if source and source not in finished:
                    stack.append(source)

    def _cell(self, cell: rtlil.Cell) -> Bits:
        pins = {pin: self._translate(bits) for pin, bits in cell.pins.items() if pin != "Y"}
        if cell.kind in ("$eq", "$ne") and cell.pins["A"] in self.enumerations:
            # Even a single bit is compared in full if its values have names.
            subject, wanted = pins["A"], pins["B"]
            if not is_constant(subject) and len(wanted) <= len(subject) and not cell.parameters["A_SIGNED"]:
                op = Op.EQUAL if cell.kind == "$eq" else Op.UNEQUAL
                return self.builder.node(op, subject, resized(wanted, len(subject)))
        signed = bool(cell.parameters.get("A_SIGNED"))
        return cells.result_of(self.builder, cell.kind, pins, len(cell.pins["Y"]), signed)

    def _process(self, process: rtlil.Process) -> Bits:
        output = process.output
        for statement in statements_in(process.body):
            if isinstance(statement, rtlil.Assignment) and statement.target:
                self.cuts[output] |= {statement.target[0] - output[0], statement.target[-1] + 1 - output[0]}
        op = Op.IF if output in self.next_values else Op.MUX
        trees = (
            ChoiceTree(self.builder, self._translate, self.enumerations, output[p], op) for p in self._pieces(output)
        )
        return tuple(bit for tree in trees for bit in tree.after(process.body))

    def _pieces(self, bits: Bits) -> list[slice]:
        return list(itertools.starmap(slice, itertools.pairwise(sorted(self.cuts[bits] | {0, len(bits)}))))


def _without_numbering(name: str) -> str:
    """Amaranth tells equal names apart by a dollar sign and a number."""
    return re.sub(r"\$\d+", "", name)


def _output_of(cell: rtlil.Cell | rtlil.Process) -> Bits:
    return cell.output if isinstance(cell, rtlil.Process) else cell.pins["Y"]


def _inputs_of(cell: rtlil.Cell | rtlil.Process) -> Iterator[int]:
    if isinstance(cell, rtlil.Cell):
        return itertools.chain.from_iterable(bits for pin, bits in cell.pins.items() if pin != "Y")
    return itertools.chain.from_iterable(
        statement.subject if isinstance(statement, rtlil.Switch) else statement.value
        for statement in statements_in(cell.body)
    )
