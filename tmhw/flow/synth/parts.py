"""FPGA parts, and how much block RAM a core would take on them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tmhw._util.checks import one_of


@dataclass(frozen=True)
class Part:
    """`brams` are in the vendor's unit: 4 kbit on iCE40, 18 kbit on ECP5 and 36 kbit on 7-series."""

    family: str
    luts: int
    brams: int
    dsps: int
    place: tuple[str, ...] = ()  #: These are nextpnr's arguments. Without them, the part is not routed.


class Memory(NamedTuple):
    width: int
    depth: int
    asks_for_block_ram: bool


PARTS = {
    "ice40-up5k": Part("ice40", 5280, 30, 8, ("--up5k", "--package", "sg48")),
    "ice40-hx8k": Part("ice40", 7680, 32, 0, ("--hx8k", "--package", "ct256")),
    "ecp5-25f": Part("ecp5", 24_288, 56, 28, ("--25k", "--package", "CABGA381")),
    "ecp5-45f": Part("ecp5", 43_848, 108, 72, ("--45k", "--package", "CABGA381")),
    "ecp5-85f": Part("ecp5", 83_640, 208, 156, ("--85k", "--package", "CABGA381")),
    "xc7a35t": Part("xilinx", 20_800, 50, 90),
    "xc7a100t": Part("xilinx", 63_400, 135, 240),
    "xc7a200t": Part("xilinx", 134_600, 365, 740),
    "xc7z020": Part("xilinx", 53_200, 140, 220),
}
DEFAULT_PART = "ecp5-85f"

#: For each family: its simple dual-port shapes as (width, depth), and the share of a block that one takes.
_NARROW = [(1, 16384), (2, 8192), (4, 4096), (9, 2048), (18, 1024), (36, 512)]
_SHAPES = {
    "ice40": ([(2, 2048), (4, 1024), (8, 512), (16, 256)], 1.0),
    "ecp5": (_NARROW, 1.0),
    "xilinx": (_NARROW, 0.5),
}
#: Up to this many bits, a memory that does not ask for block RAM ends up in logic.
_IN_LOGIC = {"ice40": 64, "ecp5": 4096, "xilinx": 4096}


def part_named(name: str) -> Part:
    return PARTS[one_of("the part", name.lower(), PARTS)]


def larger_part(part: Part, brams: float) -> str | None:
    """The name of the first part of the same family that has this much block RAM."""
    return next((name for name, other in PARTS.items() if other.family == part.family and other.brams >= brams), None)


def blocks_for(memories: Iterable[Memory], family: str) -> float:
    """An estimate of the block RAM that these memories take."""
    shapes, share = _SHAPES[family]
    return share * sum(
        min(-(-width // w) * -(-depth // d) for w, d in shapes)
        for width, depth, block in memories
        if block or width * depth > _IN_LOGIC[family]
    )
