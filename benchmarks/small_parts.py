"""Whether the cores that `--auto --part` chooses for the small iCE40 parts really route."""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import tempfile
from pathlib import Path

from tables import read_table

from tmhw.cli import main

TABLES = "Vehicle iris breast_cancer Glass Sonar Ionosphere Vowel wine PimaIndiansDiabetes digits"
PARTS = ("ice40-up5k", "ice40-hx8k")


def report_of(*arguments: object) -> dict[str, object]:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        main([*map(str, arguments), "--json"])
    return json.loads(printed.getvalue())


def measure(table: Path, part: str) -> dict[str, object]:
    model, bundle = table.with_suffix(".npz"), table.with_name(part)
    report = report_of("train", table, "--auto", "--part", part, "--holdout", 0.3, "--keep-case", "-o", model)
    report |= report_of("verilog", model, "-o", bundle, "--part", part)
    return report | report_of("synth", bundle)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the tables as NAME.csv.gz")
    parser.add_argument("mlbench", type=Path, help="the folder with the .rda files of the R package mlbench")
    args = parser.parse_args()
    all_routed = True
    for name in TABLES.split():
        X, y = read_table(name, args.data, args.mlbench)
        with tempfile.TemporaryDirectory() as folder:
            X.assign(label=y).to_csv(path := Path(folder, f"{name}.csv"), index=False)
            for part in PARTS:
                found = measure(path, part)
                print(name, *(found.get(key) for key in ("part", "core", "cells", "brams", "fmax_mhz")), flush=True)
                all_routed &= "fmax_mhz" in found
    raise SystemExit(not all_routed)
