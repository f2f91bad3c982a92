"""FPGA parts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tmhw._util.checks import one_of


class RamCell(NamedTuple):
    """One shape of a RAM cell. The costs are those of Yosys's libraries."""

    width: int
    depth: int
    cost: int
    byte: int  #: The fewest bits that can be written alone. Slices of a deep memory share a cell in such units.
    blocks: float = 0
    luts: int = 0


def _blocks_of(bits: int, widths: Iterable[int], cost: int, blocks: float) -> list[RamCell]:
    """The shapes of a block RAM of so many data bits. Widths of nine and more also use its parity bits."""
    return [RamCell(w, bits // (w if w < 9 else w * 8 // 9), cost, min(w, 9), blocks) for w in widths]


_RAMS = {
    "ice40": [RamCell(width, 4096 // width, 64, 1, blocks=1) for width in (2, 4, 8, 16)],
    "ecp5": [*_blocks_of(16_384, (1, 2, 4, 9, 18, 36), 128, 1), RamCell(4, 16, 4, 4, luts=6)],
    "gowin": [*_blocks_of(16_384, (1, 2, 4, 9, 18, 36), 128, 1), RamCell(4, 16, 4, 4, luts=6)],
    "xilinx": [
        *_blocks_of(16_384, (1, 2, 4, 9, 18, 36), 129, 0.5),
        *_blocks_of(32_768, (1, 2, 4, 9, 18, 36, 72), 257, 1),
        *_blocks_of(65_536, (1,), 513, 2),
        RamCell(6, 32, 8, 6, luts=4),
        RamCell(3, 64, 8, 3, luts=4),
    ],
}


@dataclass(frozen=True)
class Part:
    """`brams` are in the vendor's unit: 4 kbit on iCE40, 18 kbit on ECP5 and Gowin, and 36 kbit on 7-series."""

    family: str
    luts: int
    brams: int
    dsps: int
    place: tuple[str, ...] = ()  #: These are nextpnr's arguments. Without them, the part is not routed.
    sprams: int = 0  #: Single-port RAMs of 256 kbit.

    @property
    def lut_inputs(self) -> int:
        return 6 if self.family == "xilinx" else 4

    @property
    def rams(self) -> list[RamCell]:
        """Every kind of RAM that it has, in each shape that the kind can take."""
        return _RAMS[self.family]

    @property
    def flip_flops(self) -> int:
        """A 7-series LUT has two flip-flops beside it, three in four of Gowin's have one, and all others have one."""
        return int(self.luts * {"xilinx": 2, "gowin": 0.75}.get(self.family, 1))


PARTS = {
    "ice40-hx1k": Part("ice40", 1280, 16, 0, ("--hx1k", "--package", "tq144")),
    "ice40-up5k": Part("ice40", 5280, 30, 8, ("--up5k", "--package", "sg48"), sprams=4),
    "ice40-hx8k": Part("ice40", 7680, 32, 0, ("--hx8k", "--package", "ct256")),
    "gw1nr-9": Part("gowin", 8640, 26, 0, ("--device", "GW1NR-LV9QN88PC6/I5", "--vopt", "family=GW1N-9C")),
    "ecp5-12f": Part("ecp5", 12_144, 32, 28, ("--12k", "--package", "CABGA381")),
    "ecp5-25f": Part("ecp5", 24_288, 56, 28, ("--25k", "--package", "CABGA381")),
    "ecp5-45f": Part("ecp5", 43_848, 108, 72, ("--45k", "--package", "CABGA381")),
    "ecp5-85f": Part("ecp5", 83_640, 208, 156, ("--85k", "--package", "CABGA381")),
    "xc7a35t": Part("xilinx", 20_800, 50, 90),
    "xc7a100t": Part("xilinx", 63_400, 135, 240),
    "xc7a200t": Part("xilinx", 134_600, 365, 740),
    "xc7z020": Part("xilinx", 53_200, 140, 220),
}
DEFAULT_PART = "ecp5-85f"


def part_named(name: str) -> Part:
    return PARTS[one_of("the part", name.lower(), PARTS)]


def larger_parts(part: Part) -> list[str]:
    """The names of the parts with more logic, those of the same family first, and the smallest first among them."""
    names = [name for name, other in PARTS.items() if other.luts > part.luts]
    return sorted(names, key=lambda name: (PARTS[name].family != part.family, PARTS[name].luts))
