"""Synthesizing, routing and packing a board's design."""

from __future__ import annotations

import dataclasses
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from tmhw.errors import InputError
from tmhw.flow import tools
from tmhw.flow.board.description import Board
from tmhw.flow.board.design import BoardDesign
from tmhw.flow.cores.base import Core
from tmhw.flow.synth.synth import Synthesis, fit, synth_command
from tmhw.flow.yosys import Toolchain

#: A design that takes more than this share of the logic cannot be mended by leaving out the registers.
_WORTH_A_SECOND_TRY = 1.2


class Build(NamedTuple):
    """`files` has the sources by name and, if the design fits and meets its clock, the file `to_flash`."""

    design: BoardDesign
    synthesis: Synthesis
    files: dict[str, bytes]
    to_flash: str | None


def build(board: Board, core: Core, seed: int = 1, native: bool = False, timeout: float = 3600) -> Build:
    """Try the board's faster clock, and then its slower one. If the design is too large, leave out the registers."""
    design, slower = BoardDesign(board, core, board.clocks[0]), board.clocks[1:]
    while True:
        with tempfile.TemporaryDirectory(prefix="tmhw-") as folder:
            result = _build(design, Toolchain(Path(folder), native, timeout), seed)
        if not result.to_flash and result.synthesis.fits and slower:
            design = dataclasses.replace(design, clock_mhz=slower.pop(0))
        elif not result.synthesis.fits and design.with_registers and result.synthesis.logic_share < _WORTH_A_SECOND_TRY:
            design = dataclasses.replace(design, with_registers=False)
        else:
            return result


def _build(design: BoardDesign, chain: Toolchain, seed: int) -> Build:
    part, texts = design.core.part, design.sources()
    is_ice40 = part.family == "ice40"
    if design.uses_pll:
        texts["pll.v"] = _pll(design, chain)
    for name, text in texts.items():
        (chain.folder / name).write_text(text)
    sources = " ".join(name for name in texts if name.endswith(".v"))
    chain.yosys(
        f"read_verilog {sources}",
        synth_command(part, "top") + " -dff" * is_ice40,
        "tee -q -o stat.json stat -json top",
        "write_json netlist.json",
    )
    pins, writes = (["--pcf", "pins.pcf"], "--asc") if is_ice40 else (["--vopt", "cst=pins.cst"], "--write")
    synthesis = fit(
        chain, design.board.part, True, seed, [*pins, "--freq", f"{design.clock_mhz:g}"], [writes, "routed"]
    )
    files = {name: text.encode() for name, text in texts.items()}
    if synthesis.routing is None or synthesis.routing.fmax_mhz < design.clock_mhz:
        return Build(design, synthesis, files, None)
    if is_ice40:
        chain.run("icepack", "routed", "packed")
    else:
        family = part.place[-1].removeprefix("family=")
        tools.run([tools.find("gowin_pack"), "-d", family, "-o", "packed", "routed"], chain.folder, chain.timeout)
    to_flash = f"{design.core.name}.{'bin' if is_ice40 else 'fs'}"
    files[to_flash] = design.flash_contents((chain.folder / "packed").read_bytes())
    return Build(design, synthesis, files, to_flash)


def _pll(design: BoardDesign, chain: Toolchain) -> str:
    rates = ["-i", f"{design.board.oscillator_mhz:g}", "-o", f"{design.clock_mhz:g}"]
    chain.run("icepll", *rates, *["-p"] * (design.board.pll == "pad"), "-m", "-n", "pll", "-f", "pll.v")
    text = (chain.folder / "pll.v").read_text()
    achieved = re.findall(r"Achieved output frequency: +([\d.]+)", text)
    if [float(mhz) for mhz in achieved] != [design.clock_mhz]:
        raise InputError(f"the PLL cannot make {design.clock_mhz:g} MHz; the nearest is {''.join(achieved)}")
    return text
