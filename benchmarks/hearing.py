"""Spoken digits as cut clips and as a stream, bursts of noise, and a bearing monitor, all through the commands."""

from __future__ import annotations

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr
from small_parts import report_of

import tmhw
from tmhw._util.files import csv_text, write_text

RATE = 8000
NOISE_DECIBELS = -30


def stream_of(clips: list[np.ndarray], rng: np.random.RandomState) -> tuple[np.ndarray, list[tuple[float, float]]]:
    """The clips at one loudness with pauses between them, over white noise; and when each begins and ends."""
    parts, times, now = [], [], 0
    for clip in clips:
        pause = int(rng.uniform(0.75, 1.5) * RATE)
        parts += [np.zeros(pause), clip / clip.std()]
        times.append(((now + pause) / RATE, (now := now + pause + len(clip)) / RATE))
    signal = np.concatenate([*parts, np.zeros(RATE)])
    signal += rng.standard_normal(len(signal)) * 10 ** (NOISE_DECIBELS / 20)
    return 0.9 * signal / np.abs(signal).max(), times


def burst(rng: np.random.RandomState) -> np.ndarray:
    """Noise with a random smooth spectrum, which is shaped in the frequency domain as training never does."""
    length = int(rng.uniform(0.1, 0.7) * RATE)
    spectrum = np.fft.rfft(rng.standard_normal(length))
    decibels = np.interp(np.linspace(0, 1, len(spectrum)), np.linspace(0, 1, 5), rng.uniform(-25, 0, 5))
    return np.fft.irfft(spectrum * 10 ** (decibels / 20), length) * np.kaiser(length, rng.uniform(0, 6))


def heard(model: Path, signal: np.ndarray, rate: int, times: list[tuple[float, float]]) -> list[list[str]]:
    """For each clip, the labels of the events that overlap it."""
    soundfile.write(path := model.with_suffix(".wav"), signal, rate)
    events = report_of("predict", model, path)["events"]
    return [[one["label"] for one in events if one["start"] < end and one["end"] > start] for start, end in times]


def digits(folder: Path, model: Path) -> None:
    report = report_of("train", folder / "train.csv", "--test", folder / "test.csv", "--group", "speaker", "-o", model)
    print("cut clips:", report["held_out_accuracy"], "after", report["seconds"], "seconds", flush=True)
    rng, rows = np.random.RandomState(0), list(csv.DictReader((folder / "test.csv").read_text().splitlines()))
    rng.shuffle(rows)
    signal, times = stream_of([soundfile.read(folder / row["file"])[0] for row in rows], rng)
    stereo = np.repeat(soxr.resample(signal, RATE, 44100)[:, None], 2, axis=1)
    for name, sound, rate in [("stream", signal, RATE), ("44.1 kHz", stereo, 44100), ("a tenth", signal / 10, RATE)]:
        found = heard(model, sound, rate, times)
        print(f"{name}:", np.mean([labels == [row["digit"]] for labels, row in zip(found, rows, strict=True)]))
    signal, times = stream_of([burst(rng) for _ in range(300)], rng)
    print("bursts taken for a word:", np.mean([bool(labels) for labels in heard(model, signal, RATE, times)]))


def new_speakers(folder: Path, model: Path) -> None:
    """Each speaker is left out in turn, and then adapted to with ten passes over five clips of each digit."""
    tables = (csv.DictReader((folder / name).read_text().splitlines()) for name in ("train.csv", "test.csv"))
    (taught, tested), scores = (
        ([row | {"file": (folder / row["file"]).resolve()} for row in rows] for rows in tables),
        [],
    )
    for speaker in sorted({row["speaker"] for row in taught}):
        others = [list(row.values()) for row in taught if row["speaker"] != speaker]
        write_text(table := model.with_suffix(".csv"), csv_text([list(taught[0]), *others]))
        report_of("train", table, "--group", "speaker", "-o", model)
        own = np.random.RandomState(0).permutation([row for row in taught + tested if row["speaker"] == speaker])
        clips, digits = (
            np.array([soundfile.read(row["file"])[0] for row in own], object),
            np.array([row["digit"] for row in own]),
        )
        adapting = np.array([np.sum(digits[:at] == digit) < 5 for at, digit in enumerate(digits)])
        learner = tmhw.load(model)
        before = learner.score(list(clips[~adapting]), digits[~adapting])
        for _ in range(10):
            learner.partial_fit(list(clips[adapting]), digits[adapting])
        scores.append((before, learner.score(list(clips[~adapting]), digits[~adapting])))
    print("a speaker left out, and after adapting:", np.mean(scores, axis=0).round(3), np.round(scores, 2).tolist())


def at_one_loudness(folder: Path) -> tuple[dict[str, np.ndarray], int]:
    """The recordings by name, and their rate."""
    recordings = {path.stem: soundfile.read(path) for path in sorted(folder.glob("*.wav"))}
    return {name: 0.05 * signal / signal.std() for name, (signal, _) in recordings.items()}, recordings["normal"][1]


def bearings(folder: Path, model: Path) -> None:
    scaled, rate = at_one_loudness(folder)
    first, second = np.array_split(scaled["normal"], 2)
    soundfile.write(path := model.with_suffix(".wav"), first, rate)
    report_of("train", path, "--novelty", "-o", model)
    for name, recording in (scaled | {"normal": second}).items():
        soundfile.write(path, recording, rate)
        events = report_of("predict", model, path)["events"]
        print(f"{name}: alarms on", np.mean([one["label"] == "alarm" for one in events]), "of", len(events))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds the folders spoken_digits and bearings")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        bearings(data / "bearings", Path(scratch, "bearings.npz"))
        digits(data / "spoken_digits", Path(scratch, "digits.npz"))
        new_speakers(data / "spoken_digits", Path(scratch, "speaker.npz"))
