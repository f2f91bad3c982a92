"""Building a core's Verilog, as it is on disk, under one of two benches that take the same commands.

The cocotb bench drives the buses with published bus models, and is what `verify` uses. The plain Verilog bench is
many times faster, and serves the Python handle and long runs.
"""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from tmhw._util.checks import one_of
from tmhw.errors import ToolError, require
from tmhw.flow import tools
from tmhw.flow.cosim.pipe import BenchPipe

SIMULATORS = ("icarus", "verilator")
_BUILD_TIMEOUT = 3600

# Rough costs, measured on Iris learners. Only their ratios matter, so they serve on a faster machine too.
_ICARUS_SECONDS_PER_CYCLE_AND_BYTE = 2e-9
_VERILATOR_LIBRARY_SECONDS = 12
_VERILATOR_SECONDS_PER_BYTE = 4e-5
#: In a shorter run, optimizing Verilator's C++ takes longer than it saves.
_CYCLES_WORTH_OPTIMIZING = 200_000
#: Verilator's own library is slow to optimize. Only cocotb calls it in every cycle, and only a long run repays that.
_CYCLES_WORTH_OPTIMIZING_THE_LIBRARY = 500_000
#: Each C++ file costs seconds for its headers alone, so only a really large core is split into several.
_VERILATOR_FLAGS = ("--output-split", "200000", "--output-split-cfuncs", "2000")


class Simulatable(Protocol):
    """What building a simulation needs of a core. `cores.base.Core` describes each member."""

    name: str
    bus_name: str

    @property
    def patience(self) -> int: ...
    @property
    def state_words(self) -> int: ...
    @property
    def cycles_per_state_word(self) -> int: ...
    @property
    def cycles_per_step(self) -> int: ...
    def render(self, template: str, **values: object) -> str: ...


def estimated_cycles(core: Simulatable, steps: int) -> int:
    """Roughly how long it takes to load a core, run this many steps, and read its state back, with stalls."""
    return core.cycles_per_state_word * core.state_words + steps * core.cycles_per_step


def quicker_simulator(cycles: int, verilog_bytes: int) -> str:
    """The installed simulator that should finish first. Icarus starts at once; Verilator builds, then runs fast."""
    icarus_run = cycles * verilog_bytes * _ICARUS_SECONDS_PER_CYCLE_AND_BYTE
    verilator_build = _VERILATOR_LIBRARY_SECONDS + verilog_bytes * _VERILATOR_SECONDS_PER_BYTE
    for simulator in SIMULATORS if icarus_run <= verilator_build else reversed(SIMULATORS):
        try:
            tools.check_simulator(simulator)
        except ToolError:
            continue
        return simulator
    return "icarus"


class Simulation:
    """A compiled simulation in a temporary folder, which `close` removes.

    `sources` are Verilog files, the core's first. `steps` is about how many samples will be sent; it chooses the
    simulator, if that is None, and how hard the compiler works. An `open_ended` run may turn out far longer, so it is
    always optimized. `timeout` is in seconds without progress.
    """

    def __init__(
        self,
        core: Simulatable,
        sources: Sequence[Path],
        steps: int,
        simulator: str | None,
        timeout: float,
        cocotb: bool = False,
        waves: bool = False,
        open_ended: bool = False,
    ) -> None:
        cycles = estimated_cycles(core, steps)
        simulator = simulator or quicker_simulator(cycles, sources[0].stat().st_size)
        self.simulator, self.timeout = one_of("simulator", simulator, SIMULATORS), timeout
        tools.check_simulator(self.simulator)
        self._temporary = tempfile.TemporaryDirectory(prefix="tmhw-")
        self.folder = Path(self._temporary.name)
        level = int(open_ended or cycles > _CYCLES_WORTH_OPTIMIZING)
        library_level = int(cocotb and cycles > _CYCLES_WORTH_OPTIMIZING_THE_LIBRARY)
        environment = {
            "MAKEFLAGS": f"OPT_FAST=-O{level} OPT_GLOBAL=-O{library_level}",
            "TMHW_VERILATOR_FLAGS": " ".join(_VERILATOR_FLAGS),
        }
        try:
            files = [f"source_{i}.v" for i in range(len(sources))]
            for source, file in zip(sources, files, strict=True):
                shutil.copyfile(source, self.folder / file)
            build, self._command = self._cocotb(core, files, waves) if cocotb else self._plain(core, files)
            limit = max(timeout, _BUILD_TIMEOUT)
            tools.run(build, self.folder, limit, name=f"{self.simulator}'s build", environment=environment)
        except BaseException:
            self.close()
            raise

    def _cocotb(self, core: Simulatable, files: list[str], waves: bool) -> tuple[list[str], list[str]]:
        """The commands that build and run the cocotb bench."""
        require("sim", "cocotb", "cocotbext", "cocotbext.wishbone")
        launcher = [sys.executable, "-m", "tmhw.flow.cosim.cocotb_launcher"]
        settings = [self.simulator, core.name, str(int(waves))]
        return [*launcher, "build", *settings, *files], [*launcher, "run", *settings, str(core.patience), core.bus_name]

    def _plain(self, core: Simulatable, files: list[str]) -> tuple[list[str], list[str]]:
        """The commands that build and run the plain Verilog bench."""
        (self.folder / "bench.v").write_text(core.render("testbench.v"))
        top, arguments = f"{core.name}_tb", ["+vectors=/dev/stdin", "+report"]
        if self.simulator == "icarus":
            build = [tools.find("iverilog"), "-g2012", "-s", top, "-o", "bench", "bench.v", *files]
            return build, [tools.find("vvp"), "-n", "bench", *arguments]
        build = [tools.find("verilator"), "--binary", "-j", "0", "-Wno-fatal", *_VERILATOR_FLAGS]
        # Verilator has no X. Registers start at random values instead, so that one which reset misses still shows.
        build += ["--x-initial", "unique", "--top-module", top, "-o", "bench", "bench.v", *files]
        return build, ["obj_dir/bench", "+verilator+rand+reset+2", "+verilator+seed+1", *arguments]

    def start(self) -> BenchPipe:
        return BenchPipe(self._command, self.folder, self.timeout)

    def waveform(self) -> Path | None:
        return next((path for pattern in ("*.fst", "*.vcd") for path in self.folder.rglob(pattern)), None)

    def close(self) -> None:
        self._temporary.cleanup()
