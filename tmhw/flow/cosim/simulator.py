"""Building a core's Verilog, as it is on disk, under one of two benches that take the same commands.

The cocotb bench drives the buses with cocotbext-axi, and is what `verify` uses. The plain Verilog bench is many
times faster, and serves the Python handle and long runs.
"""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tmhw._util.checks import one_of
from tmhw.errors import ToolError, require
from tmhw.flow import tools
from tmhw.flow.bundle.render import render
from tmhw.flow.cores.base import Core
from tmhw.flow.cosim.link import Link

SIMULATORS = ("icarus", "verilator")
_BUILD_SECONDS = 3600
#: Past this much Verilog or this many automata, Verilator's build pays for itself.
_LARGE_FILE, _LARGE_MACHINE = 600_000, 100_000


def usual_simulator(core: Core, verilog: Path) -> str:
    """Icarus for a small core and Verilator for a large one, or whichever is there."""
    automata = core.voter.weights.size * 2 * core.voter.n_features if core.has_registers else 0
    large = verilog.stat().st_size > _LARGE_FILE or automata > _LARGE_MACHINE
    for simulator in SIMULATORS[:: -1 if large else 1]:
        try:
            tools.check_simulator(simulator)
        except ToolError:
            continue
        return simulator
    return "icarus"


class Build:
    """A compiled simulation in a temporary folder. `sources` are Verilog files, the core's first."""

    def __init__(
        self,
        core: Core,
        sources: Sequence[Path],
        simulator: str | None,
        timeout: float,
        cocotb: bool = False,
        waves: bool = False,
    ) -> None:
        self.simulator = one_of("simulator", simulator or usual_simulator(core, sources[0]), SIMULATORS)
        self.timeout = timeout
        tools.check_simulator(self.simulator)
        self._temporary = tempfile.TemporaryDirectory(prefix="tmhw-")
        self.folder = Path(self._temporary.name)
        try:
            files = [f"source_{i}.v" for i in range(len(sources))]
            for source, file in zip(sources, files, strict=True):
                shutil.copyfile(source, self.folder / file)
            build, self._command = self._cocotb(core, files, waves) if cocotb else self._plain(core, files)
            tools.run(build, self.folder, max(timeout, _BUILD_SECONDS), name=f"{self.simulator}'s build")
        except BaseException:
            self.close()
            raise

    def _cocotb(self, core: Core, files: list[str], waves: bool) -> tuple[list[str], list[str]]:
        require("sim", "cocotb", "cocotbext")
        player = [sys.executable, "-m", "tmhw.flow.cosim.player"]
        settings = [self.simulator, core.name, str(core.patience()), str(int(waves)), *files]
        return [*player, "build", *settings], [*player, "run", *settings]

    def _plain(self, core: Core, files: list[str]) -> tuple[list[str], list[str]]:
        (self.folder / "bench.v").write_text(render("testbench.v", core))
        top, arguments = f"{core.name}_tb", ["+vectors=/dev/stdin", "+report"]
        if self.simulator == "icarus":
            build = [tools.find("iverilog"), "-g2012", "-s", top, "-o", "bench", "bench.v", *files]
            return build, [tools.find("vvp"), "-n", "bench", *arguments]
        build = [tools.find("verilator"), "--binary", "-j", "0", "-Wno-fatal", "--top-module", top, "-o", "bench"]
        # Random starting values, so that whatever reset misses shows without X.
        return [*build, "--x-initial", "unique", "bench.v", *files], [
            "obj_dir/bench", "+verilator+rand+reset+2", "+verilator+seed+1", *arguments
        ]  # fmt: skip

    def start(self) -> Link:
        return Link(self._command, self.folder, self.timeout)

    def waveform(self) -> Path | None:
        return next((path for pattern in ("*.fst", "*.vcd") for path in self.folder.rglob(pattern)), None)

    def close(self) -> None:
        self._temporary.cleanup()
