"""Train a small model, preload a learner core with it, and build a bitstream for the iCEBreaker."""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

from tmhw import ToolError, cli
from tmhw.flow.synth.parts import PARTS
from tmhw.flow.synth.synth import place_and_route, synth_command
from tmhw.flow.yosys import Toolchain

HERE = Path(__file__).parent
PART = "ice40-up5k"
TRAINING = "--clauses 20 --T 5 --bits 8 --state-bits 6 --holdout 0.2"
CORE = "--lanes 16 --clauses-per-cycle 1 --preload"


def make_core(data: Path, folder: Path) -> None:
    """Train a model that is small enough for the board, and write its bundle into `folder`."""
    model = str(folder / "model.npz")
    for command in (
        ["train", str(data), "-o", model, *TRAINING.split()],
        ["verilog", model, "-o", str(folder), "--name", "board_core", "--part", PART, *CORE.split()],
    ):
        if cli.main(command):
            raise SystemExit(2)


def make_bitstream(folder: Path) -> None:
    for name in ("icebreaker.v", "uart.v", "icebreaker.pcf"):
        shutil.copy(HERE / name, folder)
    chain, part = Toolchain(folder), PARTS[PART]
    chain.yosys(
        "read_verilog board_core.v uart.v icebreaker.v", synth_command(part, "icebreaker"), "write_json netlist.json"
    )
    fmax = place_and_route(chain, part, 1, "--pcf", "icebreaker.pcf", "--asc", "icebreaker.asc").fmax_mhz
    if fmax < 12:
        raise ToolError(f"the design routes at only {fmax} MHz, and the board's clock is 12 MHz")
    chain.run("icepack", "icebreaker.asc", "icebreaker.bin")
    print(f"Routed at {fmax} MHz. Program the board with: iceprog {folder / 'icebreaker.bin'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    make_core(args.data, args.folder)
    try:
        make_bitstream(args.folder)
    except ToolError as error:
        raise SystemExit(str(error)) from None
