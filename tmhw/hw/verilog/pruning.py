"""Removing all that cannot reach an output of the top module: logic, bits of logic, instances and ports.

A node keeps one unbroken range of its bits, and a port is kept or removed as a whole. A module that several instances
share keeps what any of them needs. The few bits that are left unread by these rules end in a module's `unused` wire.
"""

from __future__ import annotations

from collections import defaultdict

from tmhw.hw.verilog.netlist import BITWISE, CARRYING, CONTROLLED, Bits, Instance, Module, Node, Port


def prune(top: Module) -> None:
    modules = top.with_descendants()
    needs = _Needs(modules)
    for port in top.ports:
        needs.keep_port(top, port)
    needs.spread()

    for module in modules:
        module.ports = [port for port in module.ports if port in needs.ports]
        module.nodes = [_narrowed(node, needs.ranges[node]) for node in module.nodes if node in needs.ranges]
        module.instances = [instance for instance in module.instances if instance in needs.instances]
    for instance in (instance for module in modules for instance in module.instances):
        if isinstance(instance.module, Module):
            kept = {port.name for port in instance.module.ports}
            instance.inputs = {pin: bits for pin, bits in instance.inputs.items() if pin in kept}
            instance.outputs = {pin: bits for pin, bits in instance.outputs.items() if pin in kept}


def _inputs_for(node: Node, start: int, stop: int) -> tuple[Bits, ...]:
    """The parts of the inputs that go with the bits from `start` up to `stop` of the output."""
    if node.op not in BITWISE and node.op not in CARRYING:
        return node.inputs
    controls = int(node.op in CONTROLLED)
    return (*node.inputs[:controls], *(operand[start:stop] for operand in node.inputs[controls:]))


def _narrowed(node: Node, kept: range) -> Node:
    return Node(node.op, _inputs_for(node, kept.start, kept.stop), node.output[kept.start : kept.stop], node.signed)


class _Needs:
    """What is needed so far. It only grows, and each bit's inputs are visited once, so the work is linear."""

    def __init__(self, modules: list[Module]) -> None:
        self.ranges: dict[Node, range] = {}
        self.ports: set[Port] = set()
        self.instances: set[Instance] = set()
        self._uses: defaultdict[Module, list[tuple[Module, Instance]]] = defaultdict(list)
        self._waiting: list[tuple[Module, Bits]] = []
        self._drivers = {module: _drivers_in(module) for module in modules}
        self._ports_by_name = {module: {port.name: port for port in module.ports} for module in modules}

    def spread(self) -> None:
        while self._waiting:
            module, bits = self._waiting.pop()
            drivers = self._drivers[module]
            for bit in bits:
                driver = drivers.pop(bit, None)
                if isinstance(driver, Node):
                    self._keep_bit(module, driver, bit - driver.output[0])
                elif isinstance(driver, Port):
                    self.keep_port(module, driver)
                elif driver:
                    self._keep_pin(module, *driver)

    def keep_port(self, module: Module, port: Port) -> None:
        if port in self.ports:
            return
        self.ports.add(port)
        if port.is_input:
            self._waiting += [(parent, instance.inputs[port.name]) for parent, instance in self._uses[module]]
        else:
            self._waiting.append((module, port.bits))

    def _keep_bit(self, module: Module, node: Node, place: int) -> None:
        start = place if node.op in BITWISE else 0
        stop = place + 1 if node.op in BITWISE or node.op in CARRYING else len(node.output)
        old = self.ranges.get(node, range(start, start))
        new = self.ranges[node] = range(min(start, old.start), max(stop, old.stop))
        for low, high in ((new.start, old.start), (old.stop, new.stop)):
            if low < high:
                self._waiting += [(module, bits) for bits in _inputs_for(node, low, high)]

    def _keep_pin(self, parent: Module, instance: Instance, pin: str) -> None:
        child = instance.module
        is_new = instance not in self.instances
        self.instances.add(instance)
        if not isinstance(child, Module):
            self._waiting += [(parent, bits) for bits in instance.inputs.values() if is_new]
            return
        if is_new:
            self._uses[child].append((parent, instance))
            for port in child.ports:
                if port.is_input and port in self.ports:
                    self._waiting.append((parent, instance.inputs[port.name]))
                elif child.keeps_its_ports:
                    self.keep_port(child, port)
        self.keep_port(child, self._ports_by_name[child][pin])


def _drivers_in(module: Module) -> dict[int, Node | Port | tuple[Instance, str]]:
    drivers: dict[int, Node | Port | tuple[Instance, str]] = {}
    for node in module.nodes:
        drivers.update(dict.fromkeys(node.output, node))
    for port in module.ports:
        if port.is_input:
            drivers.update(dict.fromkeys(port.bits, port))
    for instance in module.instances:
        for pin, bits in instance.outputs.items():
            drivers.update(dict.fromkeys(bits, (instance, pin)))
    return drivers
