"""What training makes of clips: each at other speeds, gains and offsets over noise, and noise alone as no word."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw.answers.base import Values
from tmhw.data.columns import Columns
from tmhw.data.dataset import Places
from tmhw.data.splitting import Groups
from tmhw.errors import InputError
from tmhw.model import bands
from tmhw.sound.filter_bank import FilterBank

Floats = NDArray[np.float64]

NO_WORD = "no word"
#: Each event is taught so many times beside the plain clip, or more often until there are so many lessons.
_COPIES, _FEWEST_LESSONS, _MOST_COPIES = 7, 4000, 60
#: The share of the lessons that are bursts of noise.
_BURSTS = 0.12
_STRETCHES = 8
_SPEEDS = (0.86, 1.16)
#: A smooth random curve of about so many steps over the bands stands for another voice or room.
_COLOURING = 6
_NOISE_DECIBELS = (-50, -18)


class Lessons(NamedTuple):
    X: Columns
    #: For each lesson, the number of the clip that it was made of, or -1 for a burst of noise.
    clips: NDArray[np.intp]

    def labels(self, y: Values) -> Values:
        """Those of the lessons, given those of the clips. Among numbers, no word is one below 0 and all of them."""
        no_word = NO_WORD if isinstance(y.tolist()[0], str) else min(0, *y.tolist()) - 1
        return np.append(y, np.array([no_word], object if y.dtype == object else None))[self.clips]

    def groups(self, of_clips: Groups, clips: int) -> NDArray[np.object_]:
        """What is held out only together: the user's groups, or else all that was made of one clip."""
        if of_clips is None and clips < _STRETCHES:  # A few long recordings are cut into stretches.
            return (np.arange(len(self.clips)) * _STRETCHES // len(self.clips)).astype(object)
        own = next(iter(Places.of(of_clips, clips).groups.values()), np.arange(clips).astype(object))
        return np.where(self.clips < 0, own[np.arange(len(self.clips)) % clips], own[self.clips])


def lessons_from(bank: FilterBank, clips: Sequence[ArrayLike], seed: int, with_noise: bool = True) -> Lessons:
    """A steady signal gives a lesson for each hop. Its bits depend on no gain, and its hops are at every offset."""
    if not len(clips):
        raise InputError("there are no clips to learn from")
    samples = [bank.samples_in(clip) for clip in clips]
    origins = np.repeat(np.arange(len(clips)), list(map(len, samples))).tolist()
    if not bank.framing.steady:
        generator, copies = np.random.RandomState(seed), min(_MOST_COPIES, max(_COPIES, _FEWEST_LESSONS // len(clips)))
        for number, clip in enumerate(clips):
            sound = bank.signal_of(clip)[:, 0].astype(np.float32)
            samples += [_over_noise(bank, _varied(sound, generator), generator) for _ in range(copies)]
            origins += [number] * copies
        for _ in range(int(_BURSTS * len(origins)) * with_noise):
            samples.append(_over_noise(bank, _burst(bank, generator), generator))
            origins.append(-1)
    return Lessons(Columns.of_samples(np.concatenate(samples), list(bank.encoding.channels)), np.array(origins))


def _varied(sound: NDArray[np.float32], generator: np.random.RandomState) -> Floats:
    """Another speed stands for another voice, and another tilt of the spectrum for another microphone."""
    import soxr

    moved = soxr.resample(sound, 100, round(100 * generator.uniform(*_SPEEDS)), "LQ") if len(sound) > 8 else sound
    return _tilted(moved, generator.uniform(-0.6, 0.6))


def _tilted(sound: NDArray[np.floating], pole: float) -> Floats:
    from scipy.signal import lfilter  # This is slow to import, and only training needs it.

    return lfilter([1], [1, -pole], sound)


def _burst(bank: FilterBank, generator: np.random.RandomState) -> Floats:
    """Hiss of any colour, a knock, a beep or a buzz."""
    from scipy.signal import butter, lfilter

    length = int(np.exp(generator.uniform(np.log(0.3), np.log(bank.framing.frames))) * bank.framing.frame_samples) + 8
    time, kind = np.arange(length) / length, generator.randint(8)
    sound = _tilted(generator.standard_normal(length), np.tanh(generator.uniform(-2, 3)))
    if kind < 3:
        low = np.exp(generator.uniform(np.log(0.015), np.log(0.7)))
        edges = [low, min(0.98, low * np.exp(generator.uniform(0.2, 3)))]
        sound = lfilter(*butter(generator.randint(1, 4), edges, "bandpass"), sound)
    elif kind == 3:
        pitch = np.exp(generator.uniform(np.log(0.01), np.log(0.4))) * (
            1 + time * generator.normal(0, 0.3) * generator.randint(2)
        )
        sound = np.tanh(np.sin(2 * np.pi * pitch.cumsum()) * generator.choice([0.1, 0.1, 20]))
    envelopes = [
        np.ones(length),
        np.sin(np.pi * time) ** generator.uniform(0.3, 3),
        np.exp(-generator.uniform(1, 8) * time),
    ]
    envelopes.append(np.interp(time, np.linspace(0, 1, 6), generator.rand(6)))
    return sound * envelopes[generator.randint(len(envelopes))]


def _over_noise(bank: FilterBank, sound: Floats, generator: np.random.RandomState) -> NDArray[np.float32]:
    frame = bank.framing.frame_samples
    before = (bands.LEAD_IN + 1) * frame + generator.randint(frame)
    noise = _tilted(
        generator.standard_normal(before + len(sound) + (bands.PAUSE + 1) * frame), generator.choice([0, 0, 0.6, 0.95])
    )
    mixed = noise * (sound.std() / noise.std() * 10 ** (generator.uniform(*_NOISE_DECIBELS) / 20))
    mixed[before : before + len(sound)] += sound
    gain = 10 ** generator.uniform(-1.8, 0) / (np.abs(mixed).max() or 1)
    colour = np.interp(np.linspace(0, 4, bands.BANDS), np.arange(5), generator.normal(0, _COLOURING, 5))
    return bank.event_in((bank.levels(mixed * gain) + np.rint(colour)).clip(0, 255).astype(np.uint8))
