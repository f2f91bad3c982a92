"""Train a learner, put it in a VexRiscv SoC with C firmware, simulate that, and check it against the engine."""

from __future__ import annotations

import argparse
import json
import logging
import shlex
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from soc import BAUD, CLOCK_HZ, LearnerSoC

from tmhw import InputError, ToolError, cli, load
from tmhw.data.dataset import Dataset
from tmhw.data.read import dataset
from tmhw.data.read.options import ReadOptions
from tmhw.data.splitting import split
from tmhw.data.values import as_numbers
from tmhw.flow import tools
from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.bundle.scoreboard import golden_model
from tmhw.flow.cores.learner import LearnerCore
from tmhw.flow.host import image
from tmhw.flow.synth.parts import PARTS
from tmhw.flow.synth.synth import place_and_route, synth_command
from tmhw.flow.yosys import Toolchain
from tmhw.model.machine import first_difference
from tmhw.model.trained import trained_model

HERE = Path(__file__).resolve().parent
PART = "ecp5-25f"
HOLDOUT = 0.25
#: A model of this size leaves room for the CPU, and for two copies of itself in the CPU's memories.
TRAINING = "--max-memory-bits 100000"
CORES = {"learner": "--lanes 16 --clauses-per-cycle 1 --no-preload", "compact": "--core compact --no-preload"}
CODE_BYTES, STACK_BYTES = 8192, 2048
C_FLAGS = (
    "--target=riscv32-unknown-elf -march=rv32im -mabi=ilp32 -std=c99 -O2 -Wall -Wextra -Werror -DTM_CORE_NO_FLOAT "
    "-ffreestanding -nostdlib -ffunction-sections -fdata-sections -fuse-ld=lld -Wl,--gc-sections,--oformat=binary"
)
SILENT_CYCLES = 200_000_000
TOOL_SECONDS = 3600


def run_tmhw(*arguments: object) -> None:
    if cli.main([str(argument) for argument in arguments]):
        raise SystemExit(2)


def integer_format(table: Dataset) -> tuple[str, int]:
    """The raw format and the least decimal scale at which every number of the table is a whole code."""
    columns = [as_numbers(values, "") for values in table.X.values if values.dtype != object]
    numbers = np.nan_to_num(np.concatenate([*columns, [len(table.y)] * (len(columns) < table.X.shape[1])]))
    for scale in (10**places for places in range(7)):
        codes = np.round(numbers * scale)
        bits = int(np.abs(codes).max() + 2).bit_length() + 1
        if bits <= 32 and np.array_equal(codes / scale, numbers):
            return f"s{bits}", scale
    raise InputError("the firmware takes integer readings; round the table to six decimals and nine digits or fewer")


def write_rows(core: LearnerCore, rows: Dataset, path: Path) -> None:
    """Write the rows as C arrays, in the form in which sensors would give them."""
    assert core.raw is not None
    readings = "".join(
        "    {" + ", ".join("TM_CORE_MISSING" if code == core.raw.missing else str(code) for code in row) + "},\n"
        for row in core.inputs(rows.X).tolist()
    )
    labels = ", ".join(map(str, core.trained.answers.numbers(rows.y, len(rows.y))))
    path.write_text(
        f'#include "tm_core.h"\n#define ROWS {len(rows.y)}\n'
        f"static const tm_core_reading readings[ROWS][TM_CORE_COLUMNS] = {{\n{readings}}};\n"
        f"static const uint16_t labels[ROWS] = {{{labels}}};\n"
    )


def build_soc(core: LearnerCore, rows: Dataset, folder: Path, clang: str) -> list[str]:
    """Build the firmware and the SoC round the bundle in `folder`/core. Returns the names of the Verilog files."""
    image_bytes, row_bytes = 4 * core.design.image_words, len(rows.y) * (4 * rows.X.shape[1] + 2)
    golden = golden_model(core)
    assert golden is not None
    ram_bytes = STACK_BYTES + image_bytes + 8 * core.sample_layout.words + golden.ram_bytes + golden.stack_bytes
    sizes = (CODE_BYTES + image_bytes + row_bytes + golden.flash_bytes, ram_bytes)
    soc = LearnerSoC(folder / "core/tm_core_litex.py", *(-(-size // 2048) * 2048 for size in sizes))
    soc.write_addresses(folder)
    write_rows(core, rows, folder / "rows.h")
    sources = [
        str(HERE / "start.S"),
        str(HERE / "firmware.c"),
        *(f"core/tm_core{end}.c" for end in ("", "_model", "_ref")),
    ]
    paths = ["-I.", "-Icore", "-T", str(HERE / "firmware.ld"), "-o", "firmware.bin"]
    tools.run([tools.find(clang), *C_FLAGS.split(), *paths, *sources], folder, TOOL_SECONDS)
    return soc.write_verilog(folder, folder / "firmware.bin")


def simulate(folder: Path, sources: list[str]) -> dict[str, NDArray[np.uint32]]:
    """Run the SoC. The result has the numbers in the lines that it printed, by the word that begins them."""
    options = "--cc --exe --build -Wno-fatal -Wno-lint -Wno-style --no-timing --top-module soc -O3"
    tools.run([tools.find("verilator"), *options.split(), *sources, str(HERE / "bench.cpp")], folder, TOOL_SECONDS)
    output = tools.run([str(folder / "obj_dir/Vsoc"), str(CLOCK_HZ / BAUD), str(SILENT_CYCLES)], folder, TOOL_SECONDS)
    (folder / "uart.txt").write_text(output)
    lines: dict[str, list[list[int]]] = {}
    for line in filter(None, output.splitlines()):
        heading, *words = line.split()
        if heading == "failed:":
            raise ToolError(f"the firmware {line}")
        lines.setdefault(heading, []).append([int(word, 16) for word in words])
    return {heading: np.array(numbers, np.uint32) for heading, numbers in lines.items()}


def compare(core: LearnerCore, rows: Dataset, folder: Path, printed: dict[str, NDArray[np.uint32]], who: str) -> None:
    """Do in the engine what the firmware did, from the table's own values, and raise an error at any difference.

    `who` is "core", or "cpu" for the model in C.
    """
    model = load(folder / "model.npz")
    for stage in ("before", "after"):
        if stage == "after":
            model.partial_fit(rows.X, rows.y)
        results = printed[f"{who}_{stage}"].view(np.int32)[:, 1:]
        predictions = core.trained.answers.meaning(results[:, 0], results[:, 1:])
        same_sums = np.array_equal(results[:, 1:], model.class_sums(rows.X))
        if not (same_sums and np.array_equal(predictions, model.predict(rows.X))):
            raise ToolError(
                f"{stage} training, the {who}'s results differ from the engine's; see {folder / 'uart.txt'}"
            )
        print(f"{stage} training on them, the {who} gets {np.sum(predictions == rows.y)} of {len(rows.y)} rows right")
    saved = image.as_bytes(printed[f"{who}_image"][0])
    (folder / "saved.bin").write_bytes(saved)
    if difference := first_difference(trained_model(model).machine, core.model_in(saved).machine):
        raise ToolError(f"the {who}'s final state differs from the engine's: {difference}")
    print(f"The {who}'s predictions, class sums and final state equal the engine's.")


def print_cycles(core: LearnerCore, printed: dict[str, NDArray[np.uint32]]) -> None:
    """Both go from readings to the result, so the core's include the driver and the bus."""
    rows = len(printed["cpu_before"])
    taken = {
        "predictions": [printed[f"{who}_before"][:, 0].mean() for who in ("cpu", "core")],
        "training_steps": [printed[f"{who}_training"].sum() / rows for who in ("cpu", "core")],
    }
    for work, (alone, helped) in taken.items():
        print(
            f"{work.replace('_', ' ')}: {alone:,.0f} cycles on the CPU alone and {helped:,.0f} with the core, a ratio "
            f"of {alone / helped:.1f}. By its datasheet, the core's own part is about {core.usual_cycles[work]:,}"
        )


def route(folder: Path, sources: list[str]) -> None:
    """Place and route the very Verilog that was simulated. It is for no board, so nextpnr chooses the pins."""
    chain, part = Toolchain(folder), PARTS[PART]
    chain.yosys(f"read_verilog {' '.join(sources)}", synth_command(part, "soc"), "write_json netlist.json")
    fmax = place_and_route(chain, part, 1, "--freq", str(CLOCK_HZ / 1e6)).fmax_mhz
    used = json.loads((folder / "route.json").read_text())["utilization"]
    for title, cell in (("LUTs", "TRELLIS_COMB"), ("flip-flops", "TRELLIS_FF"), ("block RAMs", "DP16KD")):
        print(f"{title}: {used[cell]['used']:,} of {used[cell]['available']:,}")
    if fmax < CLOCK_HZ / 1e6:
        raise ToolError(f"the SoC routes at only {fmax} MHz, and its clock is {CLOCK_HZ / 1e6:g} MHz")
    print(f"Routed on an {PART} at {fmax} MHz.")


def main(args: argparse.Namespace) -> None:
    if args.rows < 2:
        raise InputError(f"--rows must be at least 2; got {args.rows}")
    folder = args.folder.resolve()
    table = dataset.for_training(args.data, ReadOptions())
    raw, scale = integer_format(table)
    model = folder / "model.npz"
    run_tmhw("train", args.data, "--holdout", HOLDOUT, "--seed", 0, "-o", model, *shlex.split(args.train or TRAINING))
    flags = f"--part {PART} --bus {args.bus} --raw {raw} --raw-scale {scale} {CORES[args.core]}"
    run_tmhw("verilog", model, "-o", folder / "core", *flags.split())
    core = read_bundle(folder / "core").core
    assert isinstance(core, LearnerCore)
    held_out = split(table, HOLDOUT, 0)[1]
    rows = held_out.take(np.random.RandomState(0).permutation(len(held_out.y))[: args.rows])
    sources = build_soc(core, rows, folder, args.clang)
    printed = simulate(folder, sources)
    for who in ("cpu", "core"):
        compare(core, rows, folder, printed, who)
    print_cycles(core, printed)
    if args.route:
        route(folder, sources)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=300, help="how many held-out rows the firmware holds")
    parser.add_argument("--train", help=f"flags for `tmhw train`, in place of {TRAINING}")
    parser.add_argument("--core", choices=[*CORES], default="learner")
    parser.add_argument("--bus", choices=["wishbone", "axi-lite"], default="wishbone")
    parser.add_argument("--clang", default="clang", help="a Clang for RISC-V, with LLD beside it")
    parser.add_argument("--route", action="store_true", help=f"also place and route the SoC on an {PART}")
    logging.disable(logging.INFO)  # LiteX describes each step of building a SoC.
    try:
        main(parser.parse_args())
    except (InputError, ToolError) as error:
        raise SystemExit(str(error)) from None
