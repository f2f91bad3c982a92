"""Area from Yosys, and the routed clock rate from nextpnr."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from tmhw._util.checks import whole
from tmhw.flow.bundle.render import render
from tmhw.flow.cores.base import Core
from tmhw.flow.synth.parts import Part, part_named
from tmhw.flow.yosys import Toolchain

#: For each family and resource: how much of it each kind of cell takes. LUTs used as memory count as LUTs.
_CELLS: dict[str, dict[str, dict[str, float]]] = {
    "ice40": {"luts": {"SB_LUT4": 1}, "ffs": {"SB_DFF.*": 1}, "brams": {"SB_RAM40_4K.*": 1}, "dsps": {"SB_MAC16": 1}},
    "ecp5": {
        "luts": {"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
        "ffs": {"TRELLIS_FF": 1},
        "brams": {"P?DPW?16KD": 1},
        "dsps": {"MULT18X18D": 1},
    },
    "xilinx": {
        "luts": {"LUT[1-6]|INV|SRL.*|RAM(32|64)X1S": 1, "RAM(32|64)X1D|RAM128X1S": 2, "RAM..M|RAM128X1D|RAM256X1S": 4},
        "ffs": {"FD[RSCP]E": 1},
        "brams": {"RAMB36E1": 1, "RAMB18E1": 0.5},
        "dsps": {"DSP48E1": 1},
    },
}


def synth_command(part: Part, top: str) -> str:
    options = {"ice40": "-dsp" if part.dsps else "", "ecp5": "", "xilinx": "-flatten -noiopad -noclkbuf"}
    return f"synth_{part.family} {options[part.family]} -top {top}"


def synthesize(
    core: Core,
    verilog: Path,
    part_name: str | None = None,
    route: bool = True,
    seed: int = 1,
    native: bool = False,
    timeout: float = 3600,
) -> dict[str, Any]:
    """Counts are after synthesis. `fmax_mhz` is after routing, which needs an iCE40 or ECP5 part that the core fits."""
    part_name = (part_name or core.options.part).lower()
    part = part_named(part_name)
    whole("seed", seed, 0, 1 << 30)
    with tempfile.TemporaryDirectory(prefix="tmhw-") as folder:
        chain = Toolchain(Path(folder), native, timeout)
        shutil.copyfile(verilog, chain.folder / "core.v")
        commands = ["read_verilog core.v", synth_command(part, core.name), "tee -q -o stat.json stat -json"]
        if route and part.family == "ice40":  # nextpnr-ice40 has no out-of-context mode, and the part too few pins
            ports = core.component().signature.members
            (chain.folder / "pins.v").write_text(render("pins.v", core, ports=ports))
            commands += ["design -reset", "read_verilog core.v pins.v", synth_command(part, f"{core.name}_pins")]
        chain.yosys(*commands, *["write_json netlist.json"] * (route and bool(part.place)))
        cells = json.loads((chain.folder / "stat.json").read_text())["design"]["num_cells_by_type"]
        report: dict[str, Any] = {"part": part_name, "tool": chain.version("yosys")}
        for resource, kinds in _CELLS[part.family].items():
            report[resource] = sum(
                count * cost
                for kind, cost in kinds.items()
                for cell, count in cells.items()
                if re.fullmatch(kind, cell)
            )
        report["fits"] = all(report[resource] <= getattr(part, resource) for resource in ("luts", "brams", "dsps"))
        if route and part.place and report["fits"]:
            report |= place_and_route(chain, part, seed, *["--out-of-context"] * (part.family == "ecp5"))
        return report


def place_and_route(chain: Toolchain, part: Part, seed: int, *more: str) -> dict[str, Any]:
    """Route netlist.json."""
    router = f"nextpnr-{part.family}"
    arguments = ["--json", "netlist.json", "--report", "route.json", "--seed", str(seed), "--timing-allow-fail"]
    chain.run(router, *part.place, *arguments, *more)
    clocks = json.loads((chain.folder / "route.json").read_text())["fmax"]
    fmax = min(clock["achieved"] for clock in clocks.values())
    return {"fmax_mhz": round(fmax, 1), "router": chain.version(router), "seed": seed}
