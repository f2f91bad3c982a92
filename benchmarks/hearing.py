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


def bearings(folder: Path, model: Path) -> None:
    recordings = {path.stem: soundfile.read(path) for path in sorted(folder.glob("*.wav"))}
    scaled = {name: (0.05 * signal / signal.std(), rate) for name, (signal, rate) in recordings.items()}
    (first, second), rate = np.array_split(scaled["normal"][0], 2), scaled["normal"][1]
    soundfile.write(path := model.with_suffix(".wav"), first, rate)
    report_of("train", path, "--novelty", "-o", model)
    for name, recording in (scaled | {"normal": (second, rate)}).items():
        soundfile.write(path, *recording)
        events = report_of("predict", model, path)["events"]
        print(f"{name}: alarms on", np.mean([one["label"] == "alarm" for one in events]), "of", len(events))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds the folders spoken_digits and bearings")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        bearings(data / "bearings", Path(scratch, "bearings.npz"))
        digits(data / "spoken_digits", Path(scratch, "digits.npz"))
