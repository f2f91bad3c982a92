"""FPGA parts."""

from __future__ import annotations

from dataclasses import dataclass

from tmhw._util.checks import one_of


@dataclass(frozen=True)
class Part:
    """`brams` are in the vendor's unit: 4 kbit on iCE40, 18 kbit on ECP5 and 36 kbit on 7-series."""

    family: str
    luts: int
    brams: int
    dsps: int
    place: tuple[str, ...] = ()  #: These are nextpnr's arguments. Without them, the part is not routed.

    @property
    def flip_flops(self) -> int:
        """A 7-series LUT has two flip-flops beside it, and the other families' LUTs have one."""
        return self.luts * (2 if self.family == "xilinx" else 1)


PARTS = {
    "ice40-up5k": Part("ice40", 5280, 30, 8, ("--up5k", "--package", "sg48")),
    "ice40-hx8k": Part("ice40", 7680, 32, 0, ("--hx8k", "--package", "ct256")),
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


def larger_part(part: Part, brams: float) -> str | None:
    """The name of the first part of the same family that has this much block RAM."""
    return next((name for name, other in PARTS.items() if other.family == part.family and other.brams >= brams), None)
