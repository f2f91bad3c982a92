"""From a block to one Verilog-2005 file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import amaranth
from amaranth.hdl import Fragment

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.ram import Ram
from tmhw.hw.lib.spram import Spram
from tmhw.hw.verilog.hierarchy import name_instances, name_modules, netlist_of
from tmhw.hw.verilog.memories import MemoryModules
from tmhw.hw.verilog.netlist import Module
from tmhw.hw.verilog.printer import PortAttributes, module_text
from tmhw.hw.verilog.pruning import prune

#: The warnings of `verilator -Wall` that the file turns off for itself, and why each is harmless.
WAIVERS = {
    "DECLFILENAME": "all of the core's modules are in one file, so only the top one can have the file's name",
}


def to_verilog(block: Block, name: str, banner: str = "", attributes: PortAttributes | None = None) -> str:
    """The block as the module `name`, with all that is in it. The same block always gives the same text.

    `attributes` go on the ports of the top module.
    """
    memories = MemoryModules(name)
    top = netlist_of(block, name, memories)
    prune(top)
    name_modules(top)
    name_instances(top)

    modules = top.with_descendants()
    instance_names: defaultdict[Module | str, list[str]] = defaultdict(list, {top: [name]})
    for instance in (instance for module in modules for instance in module.instances):
        instance_names[instance.module].append(instance.name)
    texts = [module_text(module, instance_names[module], attributes if module is top else None) for module in modules]
    texts += [memories.text_of(module) for module in memories.names if module in instance_names]

    comments = [*banner.splitlines(), ""] if banner else []
    comments += ["The instances, and their modules:", f"  {name}", *_outline(top, 2)]
    head = "".join(f"// {line}".rstrip() + "\n" for line in comments) + "\n`timescale 1ns / 1ps\n"
    waivers = "".join(f"/* verilator lint_off {waiver} */\n" for waiver in WAIVERS)
    return "\n".join([head + waivers, *texts, waivers.replace("lint_off", "lint_on")])


def _outline(module: Module, depth: int) -> Iterator[str]:
    """A line for each kind of instance in the module, each followed by what is inside it."""
    groups = defaultdict(list)
    for instance in module.instances:
        groups[instance.module].append(instance.name)
    for child, names in groups.items():
        listed = ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more"
        yield f"{'  ' * depth}{listed}: {child.name if isinstance(child, Module) else child}"
        if isinstance(child, Module):
            yield from _outline(child, depth + 1)


class _Inventory:
    """An Amaranth "platform" that only lists the memories."""

    def __init__(self) -> None:
        self.rams: list[Ram] = []

    def instantiate(self, block: Block) -> amaranth.Module:
        return block.circuit()

    def module_for(self, ram: Ram) -> str:
        self.rams.append(ram)
        return "ram"

    def module_for_spram(self, ram: Spram) -> str:
        return "spram"


def rams_of(block: Block) -> list[Ram]:
    """Every memory in a block, apart from the SPRAMs."""
    inventory = _Inventory()
    Fragment.get(block, inventory)
    return inventory.rams
