"""From a block, and the blocks inside it, to one netlist module for each that differs from the others."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator

from amaranth import ClockDomain, ClockSignal, Instance, ResetSignal, Signal
from amaranth.back.rtlil import convert
from amaranth.hdl import Fragment

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.ram import Ram
from tmhw.hw.lib.spram import Spram
from tmhw.hw.verilog import rtlil
from tmhw.hw.verilog.docstrings import documentation_of
from tmhw.hw.verilog.lowering import ENUM_VALUE, lower
from tmhw.hw.verilog.memories import MemoryModules
from tmhw.hw.verilog.names import Namespace
from tmhw.hw.verilog.netlist import Module
from tmhw.hw.verilog.ports import PortSignal, control_input, ports_of


def netlist_of(block: Block, name: str, memories: MemoryModules) -> Module:
    """The top module. The modules below it bear their blocks' `module_name` until `name_modules` has run."""
    library = _Library(memories)
    Fragment.get(block, library)
    top = library.latest
    top.name, top.keeps_its_ports = name, True
    return top


def name_modules(top: Module) -> None:
    """Start each module's name with the top's. Unequal blocks of one kind are told apart by their instances' names."""
    modules = top.with_descendants()
    roles: dict[Module | str, str] = {}
    for instance in (instance for module in modules for instance in module.instances):
        is_shared = instance.module in roles
        roles[instance.module] = roles[instance.module].rstrip("0123456789_") if is_shared else instance.name
    variants = defaultdict(list)
    for module in modules[1:]:
        variants[module.name].append(module)

    names = Namespace(["core_ram", "core_block_ram"])
    for kind, group in variants.items():
        for module in group:
            # The proofs find a module that keeps its ports under its plain name.
            is_plain = len(group) == 1 or (module.keeps_its_ports and module is group[0])
            role = [] if is_plain else [word for word in roles[module].split("_") if word not in kind.split("_")]
            # The top's name is the user's, so it is kept exactly as it was given.
            module.name = top.name + names.claim("_".join(["core", kind, *role])).removeprefix("core")


def name_instances(top: Module) -> None:
    """An instance keeps its submodule's name, unless a port outside or inside it has that name too."""
    for module in top.with_descendants():
        names = Namespace(port.name for port in module.ports)
        for instance in module.instances:
            inner_ports = instance.module.ports if isinstance(instance.module, Module) else []
            clashes = any(port.name == instance.name for port in [*module.ports, *inner_ports])
            instance.name = names.claim(f"{instance.name}_block" if clashes else instance.name)


class _Library:
    """The Amaranth "platform" under which each block is converted on its own, and is an `Instance` in its parent."""

    latest: Module  #: The module of the last block to be finished. A block is finished after all those inside it.

    def __init__(self, memories: MemoryModules) -> None:
        self._memories = memories
        self._kinds: dict[str, Module | str] = {}
        #: For each block that is being elaborated, outermost first, the port signals of its submodules so far.
        self._inner_ports: list[list[Signal]] = [[]]

    def instantiate(self, block: Block) -> Instance:
        ports = ports_of(block)
        has_own_clock = block.has_own_clock
        kind = self._convert(block, ports, has_own_clock)
        self._inner_ports[-1] += [port.signal for port in ports]
        controls = [] if has_own_clock else [("i", "clk", ClockSignal()), ("i", "rst", ResetSignal())]
        pins = [
            ("i" if port.is_input else "o", leaf.name, port.signal[leaf.start : leaf.stop])
            for port in ports
            for leaf in port.leaves
        ]
        return Instance(kind, *controls, *pins)

    def module_for(self, ram: Ram) -> str:
        return self._memory(self._memories.name_for(ram), ram)

    def module_for_spram(self, ram: Spram) -> str:
        return self._memory(self._memories.name_for_spram(), ram)

    def _memory(self, kind: str, ram: Ram | Spram) -> str:
        self._kinds[kind] = kind
        self._inner_ports[-1] += [port.signal for port in ports_of(ram)]
        return kind

    def _convert(self, block: Block, ports: list[PortSignal], has_own_clock: bool) -> str:
        """The key of the block's module in `_kinds`. It is a digest, so that equal blocks share one module."""
        circuit = block.circuit()
        if not has_own_clock:
            circuit.domains.sync = domain = ClockDomain()
            ports = [control_input("clk", domain.clk), control_input("rst", domain.rst), *ports]
        self._inner_ports.append([])
        fragment = Fragment.get(circuit, self)
        _label_states(fragment)
        with _unnamed([*(port.signal for port in ports), *self._inner_ports.pop()]):
            text = convert(fragment, ports=[(port.rtlil_name, port.signal, None) for port in ports], emit_src=False)
        del circuit, fragment  # They are the larger part of the memory that a big frozen core takes.

        name = block.module_name or re.sub(r"(?<=.)([A-Z])", r"_\1", type(block).__name__).lower()
        module = Module(name, documentation_of(block), block.keeps_its_ports)
        outside = [(port.is_input, port.signal.init, port.leaves) for port in ports]
        kind = hashlib.sha256(f"{module.name} {module.documentation} {outside} {text}".encode()).hexdigest()
        if kind not in self._kinds:
            lower(rtlil.read(text), ports, self._kinds, module)
            self._kinds[kind] = self.latest = module
        return kind


def _label_states(fragment: Fragment) -> None:
    """Amaranth lists the members of an enum in the RTLIL, but not the states of an `FSM`. Add them in the same form."""
    for machine in fragment.generated.values():
        for value, state in machine.decoding.items():
            machine.state.attrs[f"{ENUM_VALUE}{value:b}"] = str(state)


@contextlib.contextmanager
def _unnamed(signals: list[Signal]) -> Iterator[None]:
    """Keep the names of port signals out of the RTLIL, where those of different submodules could not be told apart."""
    names = [signal.name for signal in signals]
    for signal in signals:
        signal.name = ""
    try:
        yield
    finally:
        for signal, name in zip(signals, names, strict=True):
            signal.name = name
