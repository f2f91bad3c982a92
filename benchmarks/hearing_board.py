"""The two examples of sound, from the data to a simulated iCEBreaker, which must do exactly what Python does."""

from __future__ import annotations

import argparse
import csv
import itertools
from pathlib import Path

import numpy as np
import soundfile
from hearing import RATE, at_one_loudness, stream_of
from small_parts import report_of

import tmhw
from tmhw.flow.board.description import board_named
from tmhw.flow.board.design import BoardDesign
from tmhw.flow.board.simulation import SimulatedBoard
from tmhw.flow.bundle.read import read_bundle
from tmhw.sim import BoardCore, Heard
from tmhw.sound.files import read_clips

WORDS, TAUGHT, PASSES = 20, 5, 3


def on_the_board(out: Path) -> tuple[SimulatedBoard, list[Heard], np.ndarray]:
    """A board that plays the folder's recording, the events that Python finds in it, and their samples."""
    report_of("predict", out / "model.npz", out / "recording.wav", "--plot", out / "events.png")
    report = report_of("bitstream", out / "model.npz", "-o", out / "board", "--board", "icebreaker")
    print(
        {name: report.get(name) for name in ("cells", "fmax_mhz", "microphone_hz", "events_kept", "bitstream")},
        flush=True,
    )
    model = tmhw.load(out / "model.npz")
    (sound,) = read_clips([out / "recording.wav"], model.front_end_.rate)
    ((_, spans, samples),) = model.front_end_.follow([sound])
    times, labels = map(model.front_end_.framing.seconds_of, spans), model.predict(samples).tolist()
    design = BoardDesign(board_named("icebreaker"), read_bundle(out / "board")[0], report["clock_mhz"])
    board = SimulatedBoard(design, [out / "board/board.v"], sound=sound)
    return board, [Heard(*when, label) for when, label in zip(times, labels, strict=True)], samples


def require(holds: bool, claim: str) -> None:
    if not holds:
        raise SystemExit(f"It is not true that {claim}.")
    print(f"{claim[0].upper()}{claim[1:]}.")


def digits(data: Path, out: Path) -> None:
    folder, rng = data / "spoken_digits", np.random.RandomState(0)
    report = report_of(
        "train", folder / "train.csv", "--test", folder / "test.csv", "--group", "speaker", "-o", out / "model.npz"
    )
    print("accuracy on the test clips:", report["held_out_accuracy"], flush=True)
    rows = rng.choice(list(csv.DictReader((folder / "test.csv").read_text().splitlines())), WORDS, replace=False)
    soundfile.write(
        out / "recording.wav", stream_of([soundfile.read(folder / row["file"])[0] for row in rows], rng)[0], RATE
    )
    board, expected, samples = on_the_board(out)
    said, heard, model = [row["digit"] for row in rows], [], tmhw.load(out / "model.npz")
    with BoardCore(out / "board", board) as core:
        for number, digit in enumerate(said):
            heard.append(core.record(digit) if number < TAUGHT else next(core.listen()))
            print(f"said {digit}: {heard[-1]}", flush=True)
        require(heard == expected, "the board reports the events that Python finds")
        core.learn(PASSES)
        core.save()
        core.reset()
        for _ in range(PASSES):
            model.partial_fit(samples[:TAUGHT], said[:TAUGHT])
        taught = core.read_image()
        core.load(model)
        require(taught == core.read_image(), "after teaching, saving and a reset, its state is the engine's")


def bearings(data: Path, out: Path) -> None:
    recordings, rate = at_one_loudness(data / "bearings")
    first, second = np.array_split(recordings.pop("normal"), 2)
    soundfile.write(out / "normal.wav", first, rate)
    report_of("train", out / "normal.wav", "--novelty", "-o", out / "model.npz")
    soundfile.write(
        out / "recording.wav", np.concatenate([second, *(one[: rate // 2] for one in recordings.values())]), rate
    )
    board, expected, _ = on_the_board(out)
    with BoardCore(out / "board", board) as core:
        heard = list(itertools.takewhile(lambda event: event.end <= expected[-1].end, core.listen()))
        for label, run in itertools.groupby(heard, lambda event: event.label):
            events = list(run)
            print(f"{events[0].start} to {events[-1].end} s:", "alarm" if label < 0 else "normal")
        require(
            heard == expected[-len(heard) :],
            "from when it has loaded its model, the board judges every frame as Python does",
        )
        require("error" in board.lights(), "its alarm is lit")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", choices=["digits", "bearings"])
    parser.add_argument("data", type=Path, help="a folder that holds the folders spoken_digits and bearings")
    parser.add_argument("out", type=Path, help="the folder to write")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    (digits if args.example == "digits" else bearings)(args.data, args.out)
