"""Writes the smartwatch recordings that seglearn has as two CSV files: seven people to train on, and three new ones.

Ten people did seven shoulder exercises with each arm, and a watch recorded six axes at 50 Hz. The study is by D. Burns
and co-authors, arXiv 1802.01489. Readings are multiplied by 1,000 and rounded, so that they are 16-bit integers.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from seglearn.datasets import load_watch

from tmhw._util.files import csv_text, write_text

FIRST_NEW_SUBJECT = 8


def main(folder: Path) -> None:
    data = load_watch()
    header = ["subject", "recording", *data["X_labels"], "exercise"]
    files = {"known.csv": [header], "new.csv": [header]}
    for recording, (subject, readings, label) in enumerate(zip(data["subject"], data["X"], data["y"], strict=True)):
        steps = np.round(1000 * readings).astype(int).tolist()
        rows = files["new.csv" if subject >= FIRST_NEW_SUBJECT else "known.csv"]
        rows += ([int(subject), recording, *step, data["y_labels"][label]] for step in steps)
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in files.items():
        write_text(folder / name, csv_text(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
