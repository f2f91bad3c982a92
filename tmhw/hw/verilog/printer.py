"""The text of one Verilog module."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from tmhw.hw.verilog.expressions import Expressions, literal
from tmhw.hw.verilog.layout import INDENT, LINE_LENGTH, comment, statement
from tmhw.hw.verilog.names import Namespace
from tmhw.hw.verilog.netlist import Instance, Module, Op, Port
from tmhw.hw.verilog.nets import Net, Nets
from tmhw.hw.verilog.registers import always_blocks

#: For some ports of a module, the names and values of their Verilog attributes.
PortAttributes = Mapping[str, Mapping[str, str]]


def module_text(module: Module, outer_names: Iterable[str], attributes: PortAttributes | None = None) -> str:
    """`outer_names` are those of the module's own instances, which Verilator does not let a signal in it hide."""
    return _Printer(module, outer_names, attributes or {}).text()


def _range(width: int, lowest: int = 0) -> str:
    return f"[{lowest + width - 1}:{lowest}]" if width > 1 else ""


def _is_register(net: Net) -> bool:
    return net.node is not None and net.node.op is Op.REGISTER


def _declaration(net: Net) -> str:
    return " ".join(filter(None, ["reg" if _is_register(net) else "wire", _range(len(net.bits), net.lowest), net.name]))


class _Printer:
    def __init__(self, module: Module, outer_names: Iterable[str], attributes: PortAttributes) -> None:
        self.module, self.attributes = module, attributes
        taken = [*(port.name for port in module.ports), *(instance.name for instance in module.instances)]
        self.names = Namespace([*taken, *outer_names])
        self.nets = Nets(module, self.names)
        self.expressions = Expressions(module, self.nets, self.names)

    def text(self) -> str:
        inner = [net for net in self.nets.all if net.name and not net.is_port]
        paragraphs = [
            [f"{INDENT}{_declaration(net)};" for net in inner if _is_register(net)],
            [f"{INDENT}{_declaration(net)};" for net in inner if net.node is None],
            list(self._logic()),
            *always_blocks(self.module, self.expressions),
            *map(self._instance, self.module.instances),
            list(self._outputs()),
            self._unused(),
        ]
        # Only now is it known which named constants are in use.
        body = "\n\n".join("\n".join(lines) for lines in [*self._constants(), *paragraphs] if lines)
        head = [*comment(self.module.documentation.summary), f"module {self.module.name} (", *self._ports(), ");"]
        return "\n".join([*head, body, "endmodule\n"])

    def _ports(self) -> Iterator[str]:
        """The ports keep the order of the signature, and a comment starts each group."""
        ports = self.module.ports
        column = max((len(_range(len(port.bits))) for port in ports), default=0)
        previous, described = None, set()
        for port in ports:
            description = self._description_of(port)
            if description != previous and port is not ports[0]:
                yield ""
            if description not in described:
                yield from comment(description, 1)
            previous = description
            described.add(description)
            for name, value in self.attributes.get(port.name, {}).items():
                yield f'{INDENT}(* {name} = "{value}" *)'
            net = self._net_named_after(port)
            words = ["input " if port.is_input else "output", "reg " if net and _is_register(net) else "wire"]
            words += [_range(len(port.bits)).ljust(column), port.name] if column else [port.name]
            yield INDENT + " ".join(words) + ("" if port is ports[-1] else ",")

    def _description_of(self, port: Port) -> str:
        """An entry that names the port's member wins over one that matches it by a pattern."""
        entries = self.module.documentation.members
        exact = (text for names, text in entries if port.member in names)
        matching = (text for names, text in entries if any(fnmatchcase(port.member, name) for name in names))
        return next(exact, "") or next(matching, "")

    def _net_named_after(self, port: Port) -> Net | None:
        net = self.nets.of(port.bits)
        return net if net and net.name == port.name else None

    def _constants(self) -> Iterator[list[str]]:
        legend = dict(self.module.documentation.states)
        for enumeration, named in self.expressions.constants.items():
            kind = "states" if enumeration.is_state_machine else "values"
            lines = comment(f"The {kind} of {enumeration.name}.", 1)
            start = " ".join(filter(None, [f"{INDENT}localparam", _range(enumeration.width)]))
            column = max(map(len, named.values()))
            for value, name in sorted(named.items()):
                line = f"{start} {name.ljust(column)} = {literal(value, enumeration.width)};"
                meaning = legend.get(dict(enumeration.members)[value], "")
                if meaning and len(beside := f"{line}  // {meaning}") <= LINE_LENGTH:
                    lines.append(beside)
                else:
                    lines += [*comment(meaning, 1), line]
            yield lines

    def _logic(self) -> Iterator[str]:
        for node in self.module.nodes:
            net = self.nets.of(node.output)
            if net and net.name and not _is_register(net):
                target = f"assign {net.name}" if net.is_port else _declaration(net)
                value = self.expressions.operation(node, self.module.enumerations.get(node.output))
                yield from statement(f"{target} = {value.verilog};", 1)

    def _instance(self, instance: Instance) -> list[str]:
        child, pins = instance.module, instance.inputs | instance.outputs
        if isinstance(child, Module):
            kind, enumerations = child.name, {port.name: port.enumeration for port in child.ports}
        else:
            kind, enumerations = child, dict.fromkeys(pins)
        if instance.parameters:
            kind += " #(" + ", ".join(f".{name}({value})" for name, value in instance.parameters.items()) + ")"
        lines = [f"{INDENT}{kind} {instance.name} ("]
        for count, (pin, enumeration) in enumerate(enumerations.items(), 1):
            value = self.expressions.value(pins[pin], enumeration)
            lines += statement(f".{pin}({value.verilog}){',' if count < len(pins) else ''}", 2)
        return [*lines, f"{INDENT});"]

    def _outputs(self) -> Iterator[str]:
        for port in self.module.ports:
            if not port.is_input and not self._net_named_after(port):
                value = self.expressions.value(port.bits, port.enumeration)
                yield from statement(f"assign {port.name} = {value.verilog};", 1)

    def _unused(self) -> list[str]:
        unread = self.nets.unread()
        if not unread:
            return []
        # Verilator does not report a signal with "unused" in its name, and the zero lets synthesis drop the gate.
        gathered = self.expressions.value((*unread, 0)).verilog
        return [
            *comment("Nothing needs these bits.", 1),
            *statement(f"wire {self.names.claim('unused')} = &{gathered};", 1),
        ]
