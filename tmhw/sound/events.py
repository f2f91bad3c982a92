"""What a model hears in a long recording, which is read a piece at a time."""

from __future__ import annotations

import io
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tmhw.answers.base import Label, Sums
from tmhw.errors import InputError, require
from tmhw.model import bands
from tmhw.sound import files
from tmhw.sound.filter_bank import FilterBank

#: A plot shows at most so many frames, and names at most so many events.
MAX_PLOTTED_FRAMES, _MOST_NAMED = 1_000_000, 100


class Event(NamedTuple):
    """Times are seconds from the start of the recording."""

    start: float
    end: float
    sums: list[int]


def events_in(path: Path, bank: FilterBank, class_sums: Callable[[NDArray[np.float32]], Sums]) -> Iterator[Event]:
    """Each event, or each hop of a steady signal. A recording as short as one answer is taken as a cut clip."""
    framing, seconds = bank.framing, files.rate_and_seconds(path)[1]
    if seconds <= framing.frames * framing.frame_seconds:
        (clip,) = files.read_clips([path], bank.rate)
        yield Event(0, round(seconds, 3), class_sums(bank.samples_in(clip))[0].tolist())
        return
    last_pause = [] if framing.steady else [np.zeros((bands.PAUSE + 2) * framing.frame_samples, np.int16)]
    for _, spans, samples in bank.follow(itertools.chain(files.pieces_of(path, bank.rate), last_pause)):
        for span, sums in zip(spans, class_sums(samples).tolist() if spans else [], strict=True):
            start, end = (min(round(seconds, 3), at) for at in framing.seconds_of(span))
            yield Event(start, end, sums)


def picture(path: Path, bank: FilterBank, events: list[Event], labels: list[Label]) -> bytes:
    """A PNG of the recording's band levels, with each run of like answers marked above them."""
    require("analysis", "matplotlib")
    from matplotlib.figure import Figure

    framing, seconds = bank.framing, files.rate_and_seconds(path)[1]
    if seconds > (most := MAX_PLOTTED_FRAMES * framing.frame_seconds):
        raise InputError(f"{path} lasts {seconds:,.0f} seconds, and a plot shows at most {most:,.0f}")
    levels = np.concatenate([levels[:, 0] for levels, _, _ in bank.follow(files.pieces_of(path, bank.rate))])
    figure = Figure((12, 3.5), layout="constrained")
    axes, decibels = figure.subplots(), (levels.T - np.float32(levels.max(initial=0))) * bands.DECIBELS
    extent = (0, max(1, len(levels)) * framing.frame_seconds, -0.5, bands.BANDS - 0.5)
    image = axes.imshow(decibels, origin="lower", aspect="auto", extent=extent, vmin=-60, cmap="magma")
    figure.colorbar(image, label="dB below the loudest")
    axes.set(xlabel="seconds", ylabel="Hz", ylim=(-0.5, bands.BANDS + 2))
    axes.set_yticks(range(0, bands.BANDS, 3), [f"{hertz:g}" for hertz in framing.hertz[::3]])
    runs: list[tuple[Label, float, float]] = []
    for event, label in zip(events, labels, strict=True):
        goes_on = runs and runs[-1][0] == label and runs[-1][2] >= event.start
        runs.append((label, runs.pop()[1] if goes_on else event.start, event.end))
    colour_of = {label: f"C{number}" for number, label in enumerate(dict.fromkeys(labels))}
    colours = [colour_of[run[0]] for run in runs]
    axes.hlines([bands.BANDS] * len(runs), [run[1] for run in runs], [run[2] for run in runs], colours, linewidth=3)
    for label, start, end in runs[:_MOST_NAMED]:
        axes.text((start + end) / 2, bands.BANDS + 0.5, str(label), ha="center", parse_math=False)
    figure.savefig(png := io.BytesIO(), format="png")
    return png.getvalue()
