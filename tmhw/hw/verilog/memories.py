"""The Verilog modules of the memories. Blank ones share two, and each preloaded one has its own."""

from __future__ import annotations

from collections.abc import Iterator

import jinja2

from tmhw.hw.lib.ram import Ram

#: Contents are written in constants of about this many bits. Tools limit a constant's size, and are slow on many lines.
_BITS_A_LINE = 2048


class MemoryModules:
    """Names the module of each memory in a core, and then writes those modules."""

    def __init__(self, core: str) -> None:
        self._core = core
        self._examples: dict[str, Ram | None] = {}

    @property
    def names(self) -> list[str]:
        return list(self._examples)

    def name_for(self, ram: Ram) -> str:
        name = f"{self._core}_block_ram" if ram.block else f"{self._core}_ram"
        if ram.contents is not None:
            name += f"_preloaded_{sum('_preloaded_' in other.removeprefix(self._core) for other in self._examples)}"
        self._examples.setdefault(name, ram)
        return name

    def name_for_spram(self) -> str:
        self._examples[name := f"{self._core}_ram_single_port"] = None
        return name

    def text_of(self, name: str) -> str:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("tmhw.hw.verilog", ""), keep_trailing_newline=True, trim_blocks=True
        )
        if (ram := self._examples[name]) is None:
            return templates.get_template("spram.v.j2").render(module=name)
        runs = None if ram.contents is None else list(_runs(ram))
        return templates.get_template("ram.v.j2").render(module=name, ram=ram, runs=runs)


def _runs(ram: Ram) -> Iterator[tuple[int, int, str]]:
    """The contents in runs of words: the first address, the number of words, and all their bits as a constant."""
    words, count = ram.contents or [], max(1, _BITS_A_LINE // ram.width)
    for first in range(0, len(words), count):
        run = words[first : first + count]
        bits = sum(word << place * ram.width for place, word in enumerate(run))
        yield first, len(run), f"{len(run) * ram.width}'h{bits:x}"
