"""Area from Yosys, and the routed clock rate from nextpnr."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tmhw._util.checks import whole
from tmhw.errors import ToolError
from tmhw.flow.render import HasTemplates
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
    "gowin": {
        "luts": {"LUT[1-4]|ALU": 1, "RAM16SDP.": 6},
        "ffs": {"DFF.*": 1},
        "brams": {"(SDP|DP|SP)(X9)?B?|pROM.*": 1},
        "dsps": {},
    },
    "xilinx": {
        "luts": {"LUT[1-6]|INV|SRL.*|RAM(32|64)X1S": 1, "RAM(32|64)X1D|RAM128X1S": 2, "RAM..M|RAM128X1D|RAM256X1S": 4},
        "ffs": {"FD[RSCP]E": 1},
        "brams": {"RAMB36E1": 1, "RAMB18E1": 0.5},
        "dsps": {"DSP48E1": 1},
    },
}

#: A design that is not routed counts as fitting up to this share of the logic cells. A fuller one may not route.
_CELLS_THAT_ROUTE = 0.95
#: What nextpnr says when it gives up for lack of room.
_NO_ROOM = re.compile(r"(?i)unable to (place|find)|failed to (expand|route|find a route)|routing design failed")


class Routing(NamedTuple):
    fmax_mhz: float
    router: str
    seed: int


class Synthesis(NamedTuple):
    """`used` counts each resource after synthesis. `routing` is None if the core was not routed."""

    part: str
    tool: str
    used: dict[str, float]
    fits: bool
    routing: Routing | None

    @property
    def logic_share(self) -> float:
        """How much of the part's logic the design takes."""
        part = part_named(self.part)
        return max(self.used.get("cells", self.used["luts"]) / part.luts, self.used["ffs"] / part.flip_flops)

    def report(self) -> dict[str, object]:
        routed = self.routing._asdict() if self.routing else {}
        about = {"lut_inputs": part_named(self.part).lut_inputs, "fits": self.fits}
        return {"part": self.part, "tool": self.tool, **self.used, **about, **routed}


def synth_command(part: Part, top: str) -> str:
    """The Yosys command that synthesizes the module `top` for a part."""
    options = {
        "ice40": "-dsp" if part.dsps else "",
        "ecp5": "",
        "gowin": "-nowidelut -nodsp",
        "xilinx": "-flatten -noiopad -noclkbuf",
    }
    return f"synth_{part.family} {options[part.family]} -top {top}"


def synthesize(
    core: HasTemplates,
    verilog: Path,
    part_name: str,
    route: bool = True,
    seed: int = 1,
    native: bool = False,
    timeout: float = 3600,
) -> Synthesis:
    """Synthesize the Verilog on disk, and route it if the part is an iCE40 or an ECP5 that it fits."""
    part = part_named(part_name)
    whole("seed", seed, 0, 1 << 30)
    with tempfile.TemporaryDirectory(prefix="tmhw-") as folder:
        chain = Toolchain(Path(folder), native, timeout)
        shutil.copyfile(verilog, chain.folder / "core.v")
        sources, top = ["read_verilog core.v"], core.name
        # nextpnr-ice40 has no out-of-context mode, and the part has too few pins, so the core is wrapped.
        if part.family == "ice40":
            (chain.folder / "pins.v").write_text(core.render("pins.v"))
            sources += ["read_verilog pins.v", f"setattr -mod -set keep_hierarchy 1 {core.name}"]
            top = f"{core.name}_pins"
        count = f"tee -q -o stat.json stat -json {core.name}"
        chain.yosys(*sources, synth_command(part, top), count, *["write_json netlist.json"] * bool(part.place))
        route &= part.family != "gowin"  # Its router must be told the pins, which only a board has.
        return fit(chain, part_name, route, seed, ["--out-of-context"] * (part.family == "ecp5"))


def fit(
    chain: Toolchain, part_name: str, route: bool, seed: int, constraints: Sequence[str], writes: Sequence[str] = ()
) -> Synthesis:
    """Judge the files stat.json and netlist.json in the toolchain's folder. The last two are arguments of nextpnr."""
    part = part_named(part_name)
    used = resources_in(chain.folder / "stat.json", part)
    if part.family == "ice40":
        used["cells"] = _packed_cells(chain, part, *constraints)
    elif part.family == "gowin":
        used["cells"] = used["luts"]
    result = Synthesis(part_name.lower(), chain.yosys_version(), used, False, None)
    routes = route and bool(part.place)
    has_blocks = used["brams"] <= part.brams and used["dsps"] <= part.dsps
    if not has_blocks or result.logic_share > (1 if routes else _CELLS_THAT_ROUTE):
        return result
    try:
        return result._replace(
            fits=True, routing=place_and_route(chain, part, seed, *constraints, *writes) if routes else None
        )
    except ToolError as error:
        if _NO_ROOM.search(str(error)):
            return result
        raise


def _packed_cells(chain: Toolchain, part: Part, *more: str) -> int:
    """An iCE40's cell has a LUT, a carry and a flip-flop, but only those that are joined can share it."""
    chain.run("nextpnr-ice40", *part.place, "--json", "netlist.json", "--pack-only", "--report", "packed.json", *more)
    return int(json.loads((chain.folder / "packed.json").read_text())["utilization"]["ICESTORM_LC"]["used"])


def resources_in(statistics: Path, part: Part) -> dict[str, float]:
    """How much of each resource a design takes, given the file that Yosys's `stat -json` wrote."""
    (module,) = json.loads(statistics.read_text())["modules"].values()
    cells = module["num_cells_by_type"]
    return {resource: _amount(cells, costs) for resource, costs in _CELLS[part.family].items()}


def _amount(cells: dict[str, int], costs: dict[str, float]) -> float:
    return sum(
        count * cost for pattern, cost in costs.items() for cell, count in cells.items() if re.fullmatch(pattern, cell)
    )


def place_and_route(chain: Toolchain, part: Part, seed: int, *more: str) -> Routing:
    """Route the file netlist.json in the toolchain's folder. `more` are further arguments for nextpnr."""
    router = f"nextpnr-{'himbaechel-' * (part.family == 'gowin')}{part.family}"
    arguments = ["--json", "netlist.json", "--report", "route.json", "--seed", str(seed), "--timing-allow-fail"]
    chain.run(router, *part.place, *arguments, *more)
    clocks = json.loads((chain.folder / "route.json").read_text())["fmax"]
    fmax = min(clock["achieved"] for clock in clocks.values())
    return Routing(round(fmax, 1), chain.version(router), seed)
