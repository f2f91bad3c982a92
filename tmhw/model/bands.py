"""The specification of a filter bank's integers: from samples to levels, and from levels to events and features.

The kernel and the circuit equal it bit for bit. A level is a logarithm in eighths of an octave.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import flag, whole
from tmhw.errors import InputError

BANDS, SAMPLE_BITS, COEFFICIENT_BITS = 16, 16, 12
#: A sample gains so many bits below its lowest on the way in, and a band's output loses so many before it is added up.
GUARD_BITS, DROPPED_BITS = 4, 2
#: No input can take a filter's state beyond this width, which a test shows from the impulse responses.
STATE_BITS = 27
MAX_FRAME_SAMPLES, MAX_FRAMES = 4096, 32
DECIBELS = 0.75  #: of one step of a level
#: Levels are held within this of the loudest in their sample, so that what is far quieter does not matter.
DEPTH = 48
#: A frame is active if its loudest band is more than this above the quiet level.
ABOVE_QUIET = 16
#: The quiet level counts eighths of a step. It rises by one of those in a frame, and falls halfway at once.
QUIET_FRACTION_BITS = 3
#: These count frames: those that only set the quiet level, those kept before an event, and the pause that ends it.
WARM_UP, LEAD_IN, PAUSE = 4, 2, 6
#: What lasts longer than so many frames is no event, but a new quiet level.
LONGEST_EVENT = 63

#: For each band, the two coefficients of its resonators: q, its width, and f, which is (2 - q) times its cosine.
#: The middles are spaced by mel from 100 to 3,700 Hz at a rate of 8,000, and keep their share of any other rate.
COEFFICIENTS = (
    (370, 7798), (391, 7708), (436, 7536), (485, 7281), (540, 6923), (601, 6435), (667, 5790), (741, 4960),
    (822, 3921), (910, 2655), (1008, 1165), (1114, -515), (1230, -2301), (1357, -4041), (1495, -5501), (1566, -6443),
)  # fmt: skip
#: Beside the bands, a feature can name these.
MEAN, MEAN_BEFORE, PEAK = BANDS, BANDS + 1, BANDS + 2


class Span(NamedTuple):
    """The frames from `first` to `last` hold something, and `now` is the newest. They count from the stream's start."""

    first: int
    last: int
    now: int


class Feature(NamedTuple):
    """One level less another. Each is a band of this frame, or `MEAN`, `MEAN_BEFORE` or `PEAK`."""

    level: int
    less: int


@dataclass(frozen=True)
class Framing:
    """A frame is `frame_samples` samples, and a sample for the machine is `frames` frames.

    A `steady` signal gives one every `hop` frames. Any other gives one for each event.
    """

    rate: int
    steady: bool
    frame_samples: int
    frames: int
    hop: int

    def __post_init__(self) -> None:
        whole("the sample rate", self.rate, 1, 1_000_000)
        whole("frames", self.frames, 1 if flag("steady", self.steady) else LEAD_IN + PAUSE + 1, MAX_FRAMES)
        whole("hop", self.hop, 1, MAX_FRAMES)
        if whole("frame_samples", self.frame_samples, 4, MAX_FRAME_SAMPLES).bit_count() != 1:
            raise InputError(f"frame_samples must be a power of two; got {self.frame_samples}")

    @property
    def frame_seconds(self) -> float:
        return self.frame_samples / self.rate

    @property
    def shortest_gap(self) -> int:
        """The fewest frames from one sample to the next."""
        return self.hop if self.steady else PAUSE + 1

    def seconds_of(self, span: Span) -> tuple[float, float]:
        """When it starts and ends, to a millisecond."""
        return round(span.first * self.frame_seconds, 3), round((span.last + 1) * self.frame_seconds, 3)

    @property
    def hertz(self) -> list[float]:
        """The middle of each band."""
        one = 1 << COEFFICIENT_BITS
        return [float(f"{np.arccos(f / (2 * one - q)) / (2 * np.pi) * self.rate:.3g}") for q, f in COEFFICIENTS]

    @property
    def faintest(self) -> int:
        """A frame below this level, which is a mean of two of a sample's lowest bits, is never active."""
        return level_of(self.frame_samples << 1 + GUARD_BITS - DROPPED_BITS)

    @functools.cached_property
    def features(self) -> list[Feature]:
        """Each band against the frame's mean. With several frames, also against the next, and the mean's course."""
        shape = [Feature(band, MEAN) for band in range(BANDS)]
        slopes = [Feature(band + 1, band) for band in range(BANDS - 1)]
        return shape + [*slopes, Feature(MEAN, PEAK), Feature(MEAN, MEAN_BEFORE)] * (self.frames > 1)

    def bounds_of(self, feature: Feature) -> list[int]:
        """A feature has a bit for each of these, which is 1 if the feature is above it."""
        if self.frames == 1:
            return list(range(-32, 32))
        return {MEAN: [-7, 5], PEAK: [-44, -35, -26, -18], MEAN_BEFORE: [-6, -2, 1, 5]}.get(feature.less, [-4, 2])

    def features_of(self, levels: NDArray[np.integer], filled: NDArray[np.integer] | int) -> NDArray[np.int16]:
        """From samples shaped (..., frames, bands), of which only the last `filled` frames count."""
        counts = np.arange(self.frames, 0, -1) <= np.asarray(filled)[..., None]
        heard = levels.astype(np.int16) * counts[..., None]
        peak = heard.max(axis=(-2, -1), keepdims=True)
        held = np.maximum(heard, peak - DEPTH)
        mean = held.sum(axis=-1, keepdims=True, dtype=np.int16) // BANDS
        before = np.concatenate([mean[..., :1, :], mean[..., :-1, :]], axis=-2)
        values = np.concatenate([held, mean, before, np.broadcast_to(peak, mean.shape)], axis=-1)
        first, second = np.array(self.features).T
        return values[..., first] - values[..., second]


def level_of(total: int) -> int:
    """Eight times the place of the top bit, plus the three bits below it."""
    return 8 * (total.bit_length() - 1) + (total << 3 >> total.bit_length() - 1 & 7) if total else 0


def band_levels(samples: list[int], frame_samples: int) -> Iterator[list[int]]:
    """Each whole frame's levels. A band is two like resonators in series, and its level that of its total magnitude."""
    older, newer = ([[0, 0] for _ in range(BANDS)] for _ in range(2))
    totals = [0] * BANDS
    for count, sample in enumerate(samples, 1):
        for band, (q, f) in enumerate(COEFFICIENTS):
            value = sample << GUARD_BITS
            for stage in range(2):
                oldest = older[band][stage]
                state = (q * (value + oldest) + f * newer[band][stage] >> COEFFICIENT_BITS) - oldest
                older[band][stage], newer[band][stage], value = newer[band][stage], state, state - oldest >> 1
            totals[band] += abs(value) >> DROPPED_BITS
        if count % frame_samples == 0:
            yield [level_of(total) for total in totals]
            totals = [0] * BANDS


class Finder:
    """Takes the loudest level of one frame after another, and says when there is a sample for the machine."""

    def __init__(self, framing: Framing) -> None:
        self.framing, self.now = framing, -1
        self.quiet = self.length = self.pause = 0

    def step(self, loudest: int) -> Span | None:
        self.now += 1
        if self.framing.steady:
            first = self.now + 1 - self.framing.frames
            return Span(first, self.now, self.now) if first >= 0 and first % self.framing.hop == 0 else None
        fine = loudest << QUIET_FRACTION_BITS
        is_active = loudest > (self.quiet >> QUIET_FRACTION_BITS) + ABOVE_QUIET and loudest >= self.framing.faintest
        if self.now < WARM_UP or self.length == LONGEST_EVENT:
            self.quiet, self.length, self.pause = fine, 0, 0
            return None
        self.quiet = self.quiet + 1 if fine > self.quiet else self.quiet + fine >> 1
        if is_active or self.length:
            self.length, self.pause = self.length + 1, 0 if is_active else self.pause + 1
        return self._end() if self.pause == PAUSE else None

    def _end(self) -> Span:
        span = Span(self.now + 1 - self.length, self.now - PAUSE, self.now)
        self.length = self.pause = 0
        return span
