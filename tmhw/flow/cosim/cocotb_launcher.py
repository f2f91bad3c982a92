"""A program that builds or starts the simulation in which `cocotb_player` runs.

cocotb's runner has no time limit, so it runs in this process of its own, which the caller can stop.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

from cocotb_tools.runner import get_runner

from tmhw.flow.tools import search_path

_SETTINGS_OF_A_BENCH = ("COCOTB_", "PYTEST_CURRENT_TEST", "TESTCASE", "MODULE", "TOPLEVEL", "SIM_CMD_", "WAVES", "GUI")


def build(simulator: str, top: str, waves: str, *files: str) -> None:
    arguments = []
    if simulator == "verilator":
        # Only the top's signals are opened to the bench. With all of them open, a large core runs many times slower.
        settings = Path("ports.vlt").resolve()
        settings.write_text(f'`verilator_config\npublic_flat_rw -module "{top}" -var "*"\n')
        arguments = ["-Wno-fatal", "--no-public-flat-rw", *os.environ["TMHW_VERILATOR_FLAGS"].split(), str(settings)]
    try:
        get_runner(simulator).build(
            sources=files, build_args=arguments, hdl_toplevel=top, waves=waves == "1", build_dir="build"
        )
    except RuntimeError:
        sys.exit(1)  # The compiler has already printed what is wrong.


def run(simulator: str, top: str, waves: str, patience: str, bus: str) -> None:
    get_runner(simulator).test(
        "tmhw.flow.cosim.cocotb_player",
        hdl_toplevel=top,
        hdl_toplevel_lang="verilog",
        waves=waves == "1",
        build_dir="build",
        extra_env={
            "TMHW_PATIENCE": patience,
            "TMHW_BUS": bus,
            "PYTHONWARNINGS": "ignore",
            "COCOTB_REWRITE_ASSERTION_FILES": "",
        },
    )


if __name__ == "__main__":
    # Settings that are left over from the user's own benches must not reach this one.
    for name in [name for name in os.environ if name.startswith(_SETTINGS_OF_A_BENCH)]:
        del os.environ[name]
    os.environ["PATH"] = search_path()
    (build if sys.argv[1] == "build" else run)(*sys.argv[2:])
