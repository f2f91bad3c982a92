"""Which of a module's values are declared, and under what names. The others are written out where they are used."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tmhw.hw.verilog.names import Namespace
from tmhw.hw.verilog.netlist import Bits, Module, Node, Op, is_constant

# The size of an expression is the number of names and constants in it. The same limits hold for how deeply
# expressions nest, which bounds the recursion of every tool that reads them.
_LARGEST_REPEATED = 3  # A condition this small is clearer written twice than named.
_LARGEST_INLINED = 16
_LARGEST_CHOICE = 48  # A chain of `?:` or of `if` has a line for each choice, so it stays readable for longer.

#: A value that must be declared, but has no name, is called after what it is a part of, and one of these words.
_WORDS = {
    Op.ADD: "sum",
    Op.SUBTRACT: "difference",
    Op.MULTIPLY: "product",
    Op.SHIFT_LEFT: "shifted",
    Op.SHIFT_RIGHT: "shifted",
    Op.MUX: "choice",
    Op.IF: "default",
    Op.NOT: "inverse",
    Op.REGISTER: "register",
}


@dataclass(eq=False, slots=True)
class Net:
    """The output of a node, an input port or an output of an instance. With no `name`, it is not declared."""

    bits: Bits
    node: Node | None = None
    name: str = ""
    hint: str = ""  #: The name that it gets if it turns out to need one.
    lowest: int = 0  #: The index of its first bit, which is not 0 if the signal's lower bits were pruned.
    is_port: bool = False
    #: The net behind each part of each of the node's operands, which is None for a constant.
    operands: list[Net | None] = field(default_factory=list)
    uses: int = 0
    is_sliced: bool = False
    size: int = 1
    depth: int = 0


class Run(NamedTuple):
    """A part of a value: `copies` times some neighbouring bits of one net, or a constant if there is no net."""

    net: Net | None
    bits: Bits
    copies: int = 1


class Nets:
    """The nets of a pruned module. Making them adds a COPY node to the module for each alias that is used."""

    def __init__(self, module: Module, names: Namespace) -> None:
        self._module, self._names = module, names
        self._net_of: dict[int, Net] = {}
        self.all: list[Net] = []
        for port in module.ports:
            if port.is_input:
                self._add(Net(port.bits, name=port.name, is_port=True))
        for instance in module.instances:
            for pin, bits in instance.outputs.items():
                self._add(Net(bits, hint=f"{instance.name}_{pin}"))
        for node in module.nodes:
            self._add(Net(node.output, node))

        self._use_aliases(self._name_after_signals())
        self._name_after_ports()
        self._count_uses()
        self._name_the_rest()

    def of(self, bits: Bits) -> Net | None:
        """The net that is exactly `bits`."""
        net = self._net_of.get(bits[0])
        return net if net and net.bits == bits else None

    def runs(self, bits: Bits) -> Iterator[Run]:
        """`bits` in as few parts as can be, lowest first."""
        start = 0
        while start < len(bits):
            first, stop = bits[start], start + 1
            net = self._net_of.get(first)
            if net is None:
                while stop < len(bits) and bits[stop] not in self._net_of:
                    stop += 1
            elif bits[stop : stop + 1] == (first,):
                while stop < len(bits) and bits[stop] == first:
                    stop += 1
                yield Run(net, (first,), stop - start)
                start = stop
                continue
            else:
                while stop < len(bits) and bits[stop] == bits[stop - 1] + 1 <= net.bits[-1]:
                    stop += 1
            yield Run(net, bits[start:stop])
            start = stop

    def unread(self) -> Bits:
        read = {bit for _, bits in self._readers() for bit in bits}
        return tuple(bit for net in self.all for bit in net.bits if bit not in read)

    def _add(self, net: Net) -> None:
        self.all.append(net)
        self._net_of.update(dict.fromkeys(net.bits, net))

    def _outer_readers(self) -> Iterator[tuple[str, Bits]]:
        """The values that leave the module's own logic, and the names under which they do."""
        for port in self._module.ports:
            if not port.is_input:
                yield port.name, port.bits
        for instance in self._module.instances:
            for pin, bits in instance.inputs.items():
                yield f"{instance.name}_{pin}", bits

    def _readers(self) -> Iterator[tuple[Node | None, Bits]]:
        yield from ((None, bits) for _, bits in self._outer_readers())
        yield from ((node, bits) for node in self._module.nodes for bits in node.inputs)

    def _whole_nets_in(self, bits: Bits) -> Iterator[tuple[Net, int]]:
        """Each net that lies wholly inside `bits` and has no name yet, and its place there."""
        place = 0
        for run in self.runs(bits):
            if run.net and not run.net.name and len(run.bits) == len(run.net.bits):
                yield run.net, place
            place += len(run.bits) * run.copies

    def _hint_at_parts(self, name: str, bits: Bits) -> None:
        for net, place in self._whole_nets_in(bits):
            span = f"{place + len(net.bits) - 1}_{place}" if len(net.bits) > 1 else f"{place}"
            net.hint = net.hint or (name if len(net.bits) == len(bits) else f"{name}_{span}")

    def _name_after_signals(self) -> dict[Bits, str]:
        """A signal that is a single net names it. The other signals, which slice or join nets, are returned."""
        aliases: dict[Bits, str] = {}
        # The narrowest come first, so that a field wins over its struct.
        for name, bits in sorted(self._module.signals, key=lambda signal: len(signal[1])):
            inside = list(self._whole_nets_in(bits))
            if inside and len({self._net_of[bit] for bit in bits if bit in self._net_of}) == 1:
                net, place = inside[0]
                net.name, net.lowest = self._names.claim(name), place
            elif not is_constant(bits) and not self.of(bits):
                aliases.setdefault(bits, name)
                self._hint_at_parts(name, bits)
        return aliases

    def _use_aliases(self, aliases: dict[Bits, str]) -> None:
        """Where an operand is exactly a signal that slices or joins nets, declare that signal and use its name."""
        module, copies = self._module, dict[Bits, Bits]()
        nodes: list[Node] = []

        def through_alias(bits: Bits) -> Bits:
            if bits in aliases and bits not in copies:
                copy = Node(Op.COPY, (bits,), module.new_bits(len(bits)))
                nodes.append(copy)
                self._add(Net(copy.output, copy, self._names.claim(aliases[bits])))
                copies[bits] = copy.output
                if bits in module.enumerations:
                    module.enumerations[copy.output] = module.enumerations[bits]
            return copies.get(bits, bits)

        for node in module.nodes:
            node.inputs = tuple(map(through_alias, node.inputs))
            nodes.append(node)
        for instance in module.instances:
            instance.inputs = {pin: through_alias(bits) for pin, bits in instance.inputs.items()}
        module.nodes = nodes

    def _name_after_ports(self) -> None:
        for port in self._module.ports:
            net = self.of(port.bits)
            if net and not net.name:
                net.name, net.is_port = port.name, True

    def _count_uses(self) -> None:
        for node, bits in self._readers():
            operands = self._net_of[node.output[0]].operands if node else []
            for net, part, _ in self.runs(bits):
                operands.append(net)
                if net:
                    net.uses += 1
                    net.is_sliced |= len(part) < len(net.bits)

    def _name_the_rest(self) -> None:
        declared = {net for net in self.all if not net.node or net.node.op is Op.REGISTER or net.name}
        logic = [self._net_of[node.output[0]] for node in self._module.nodes if node.op is not Op.REGISTER]
        for net in logic:
            inlined = [operand for operand in net.operands if operand and operand not in declared]
            net.size = len(net.operands) + sum(operand.size - 1 for operand in inlined)
            net.depth = 1 + max((operand.depth for operand in inlined), default=0)
            if not _can_be_inlined(net):
                declared.add(net)

        for name, bits in self._outer_readers():
            self._hint_at_parts(name, bits)
        owners = self._owners(logic)
        for net in self.all:
            if net in declared and not net.name:
                word = _WORDS.get(net.node.op) if net.node else None
                word = word or ("condition" if len(net.bits) == 1 else "term")
                net.name = self._names.claim(net.hint or f"{owners.get(net, '')}_{word}")

    def _owners(self, logic: list[Net]) -> dict[Net | None, str]:
        """For each net, the name of something whose value it goes into."""
        owners: dict[Net | None, str] = {}
        for name, bits in self._outer_readers():
            owners.update(dict.fromkeys((run.net for run in self.runs(bits)), name))
        registers = [net for net in self.all if net.node and net.node.op is Op.REGISTER]
        for net in [*registers, *reversed(logic)]:
            owners.update(dict.fromkeys(net.operands, net.name or net.hint or owners.get(net, "")))
        return owners


def _can_be_inlined(net: Net) -> bool:
    assert net.node
    if net.is_sliced:  # Verilog cannot take a part of an expression.
        return False
    if net.uses > 1:
        return len(net.bits) == 1 and max(net.size, net.depth) <= _LARGEST_REPEATED and not net.hint
    if net.node.op is Op.IF:
        return net.depth <= _LARGEST_CHOICE
    return max(net.size, net.depth) <= (_LARGEST_CHOICE if net.node.op is Op.MUX else _LARGEST_INLINED)
