"""The front end for sound and vibration, which turns a signal into samples that a machine can learn."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.checks import whole
from tmhw._util.json_values import JsonObject, plain
from tmhw.data.columns import Columns, TableLike
from tmhw.data.encoding import Column, Encoding
from tmhw.engine.native import BandFilters
from tmhw.errors import InputError
from tmhw.model import bands
from tmhw.model.bands import Feature, Finder, Framing, Span

Signal = NDArray[np.int16]
_FULL_SCALE = (1 << bands.SAMPLE_BITS - 1) - 1
#: A frame lasts about so many seconds, but a steady signal's holds at least so many samples, to even out its noise.
_FRAME_SECONDS, _STEADY_FRAME_SAMPLES = 0.032, 256
#: In a clip, the sound is the frames within this of the loudest.
_CLIP_DEPTH = 40
_CLIPS_TO_JUDGE_BY = 100


@dataclass(frozen=True)
class FilterBank:
    """Sixteen band-pass filters in integers, whose levels become bits that do not depend on loudness.

    Give it to a classifier or a novelty detector as `front_end`. X is then a list of clips of any lengths, or an array
    shaped (clips, samples). Whole numbers are 16-bit samples, and floats run from -1 to 1; anything larger is scaled.

    Parameters
    ----------
    rate : int
        Samples a second. The bands reach from 1/80 of it to just under half.
    steady : bool or None
        Whether the signal goes on, as a machine's hum does, and gets an answer every hop. Otherwise it holds events,
        such as words, and each gets one answer. None means steady for a detector, and events for a classifier.
    frame_samples : int or None
        The samples that one level covers: a power of two, up to 4,096. None is about 32 ms, and at least 256 if steady.
    frames : int or None
        The frames that one answer looks at, up to 32. None is 32 for events, and 1 if steady.
    hop : int or None
        The frames from one answer to the next, if steady. None is `frames`.
    channels : int
        A steady signal may have several, such as the axes of an accelerometer. A clip is then (samples, channels).
    """

    rate: int = 8000
    _: KW_ONLY
    steady: bool | None = None
    frame_samples: int | None = None
    frames: int | None = None
    hop: int | None = None
    channels: int = 1

    def settled(self, is_usually_steady: bool) -> FilterBank:
        """The same with no None, which is what a model holds."""
        steady = (is_usually_steady or self.channels != 1) if self.steady is None else self.steady
        usual = 1 << round(np.log2(max(4, whole("rate", self.rate, 1, 1_000_000) * _FRAME_SECONDS)))
        length = min(bands.MAX_FRAME_SAMPLES, max(usual, _STEADY_FRAME_SAMPLES * bool(steady)))
        frames = (1 if steady else bands.MAX_FRAMES) if self.frames is None else self.frames
        if not steady and (self.hop not in (None, frames) or self.channels != 1):
            raise InputError("hop and channels apply only to a steady signal")
        chosen: JsonObject = {"frame_samples": length, "frames": frames, "hop": frames}
        given: JsonObject = {
            name: plain(value) for name, value in dataclasses.asdict(self).items() if value is not None
        }
        result = FilterBank(**chosen | given | {"steady": steady})
        whole("channels", result.channels, 1, 16)
        _ = result.framing  # This checks the others.
        return result

    @functools.cached_property
    def framing(self) -> Framing:
        if self.steady is None or self.frame_samples is None or self.frames is None or self.hop is None:
            return self.settled(is_usually_steady=False).framing
        return Framing(self.rate, self.steady, self.frame_samples, self.frames, self.hop)

    def to_json(self) -> JsonObject:
        return dataclasses.asdict(self)

    @functools.cached_property
    def encoding(self) -> Encoding:
        """The features of a sample in decibels, and their thresholds."""
        framing = self.framing
        names = [f"{hertz:g} Hz" for hertz in framing.hertz]

        def name_of(feature: Feature) -> str:
            if feature.less < bands.BANDS:
                return f"{names[feature.level]} over {names[feature.less]}"
            return {bands.PEAK: "loudness", bands.MEAN_BEFORE: "rise"}.get(feature.less) or names[feature.level]

        columns = [
            Column(
                f"channel {channel}, " * (self.channels > 1) + name_of(feature),
                tuple(bands.DECIBELS * bound for bound in framing.bounds_of(feature)),
                scale=4,
            )
            for channel in range(self.channels)
            for feature in framing.features
        ]
        return Encoding(tuple(columns)).repeated((framing.frames, len(columns)))

    # From signals to features

    def signal_of(self, clip: ArrayLike) -> Signal:
        """16-bit samples, shaped (samples, channels)."""
        values = np.asarray(clip)
        values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2 or values.shape[1] != self.channels or values.dtype.kind not in "iuf" or not len(values):
            wanted = "(samples,)" if self.channels == 1 else f"(samples, {self.channels})"
            raise InputError(f"a clip must be numbers shaped {wanted}; got {values.dtype} {np.shape(clip)}")
        if not np.isfinite(values).all():
            raise InputError("a clip holds NaN or infinity")
        if values.dtype == np.int16:
            return values
        peak, full = np.abs(values.astype(np.float64)).max(), 1 if values.dtype.kind == "f" else _FULL_SCALE
        return np.rint(values * (_FULL_SCALE / max(peak, full))).astype(np.int16)

    def levels(self, clip: ArrayLike) -> NDArray[np.uint8]:
        """The level of each band in each whole frame, in steps of 0.75 dB, shaped (frames, channels, bands)."""
        length = self.framing.frame_samples
        return np.stack([BandFilters(length).levels(channel) for channel in self.signal_of(clip).T], axis=1)

    def features(self, levels: NDArray[np.uint8], spans: Iterable[Span]) -> NDArray[np.float32]:
        """A sample for each span of these levels, in decibels, shaped (samples, frames, features)."""
        framing, (first, _, now) = self.framing, np.array(list(spans), int).reshape(-1, 3).T
        frames = now[:, None] + np.arange(1 - framing.frames, 1)
        filled = (now - first + 1 + bands.LEAD_IN * (not framing.steady))[:, None]
        features = framing.features_of(levels[frames.clip(0)].swapaxes(1, 2), filled).swapaxes(1, 2)
        return features.reshape(len(now), framing.frames, self.channels * len(framing.features)) * np.float32(
            bands.DECIBELS
        )

    def samples_in(self, clip: ArrayLike) -> NDArray[np.float32]:
        """What a clip teaches: the one event that it is, or a sample for each hop of a steady signal."""
        framing, signal = self.framing, self.signal_of(clip)
        if framing.steady:
            levels, finder = self.levels(signal), Finder(framing)
            if len(levels) < framing.frames:
                needed = framing.frames * framing.frame_samples
                raise InputError(f"a clip of {len(signal):,} samples is shorter than the {needed:,} of one answer")
            return self.features(levels, filter(None, (finder.step(0) for _ in levels)))
        padding = bands.LEAD_IN * framing.frame_samples, (bands.PAUSE + 1) * framing.frame_samples
        return self.event_in(self.levels(np.pad(signal, [padding, (0, 0)])))

    def event_in(self, levels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """The sample for the loudest stretch of levels that begin and end with a pause."""
        loudest, room = levels.max(axis=(1, 2)).astype(int), self.framing.frames - bands.PAUSE
        floor = max(np.sort(loudest)[len(loudest) // 10] + bands.ABOVE_QUIET, loudest.max() - _CLIP_DEPTH)
        excess = (loudest - min(floor, loudest.max() - 1)).clip(0)
        end = int(np.convolve(excess, np.ones(room, int)).argmax())
        active = np.flatnonzero(excess[: end + 1])
        first, last = int(active[active > end - room][0]), int(active[-1])
        return self.features(levels, [Span(first, last, min(last + bands.PAUSE, len(levels) - 1))])

    def are_features(self, X: TableLike) -> bool:
        """Whether X is what this front end gives, and not what it takes."""
        return isinstance(X, Columns) or (isinstance(X, np.ndarray) and X.shape[1:] == self.encoding.shape)

    def table_of(self, X: TableLike) -> Columns:
        """One sample for each clip, which for a steady one is the median of its hops. Features stay as they are."""
        encoding = self.encoding
        if isinstance(X, Columns):
            return X
        if self.are_features(X):
            return Columns.of_samples(np.asarray(X), list(encoding.channels))
        return Columns.of_samples(
            np.array([np.median(self.samples_in(clip), axis=0) for clip in clips_in(X)]), list(encoding.channels)
        )

    def follow(
        self, pieces: Iterable[ArrayLike]
    ) -> Iterator[tuple[NDArray[np.uint8], list[Span], NDArray[np.float32]]]:
        """For each piece of a stream: its frames' levels, and the spans that ended in it, with their samples."""
        framing, finder = self.framing, Finder(self.framing)
        filters = [BandFilters(framing.frame_samples) for _ in range(self.channels)]
        recent = np.zeros((framing.frames, self.channels, bands.BANDS), np.uint8)
        for piece in pieces:
            levels = np.stack([one.levels(part) for one, part in zip(filters, self.signal_of(piece).T, strict=True)], 1)
            recent, start = np.concatenate([recent[-framing.frames :], levels]), finder.now + 1 - framing.frames
            spans = list(filter(None, map(finder.step, levels.max(axis=(1, 2)).tolist())))
            yield levels, spans, self.features(recent, (Span(*(frame - start for frame in span)) for span in spans))


def clips_in(X: TableLike) -> list[ArrayLike]:
    """The clips of a list, an array or a series."""
    clips = list(X.to_numpy() if hasattr(X, "iloc") else X) if isinstance(X, Iterable) else []  # type: ignore[union-attr]
    if not clips or np.ndim(clips[0]) == 0:
        raise InputError("a model with a front end takes a list of clips; put a single one in brackets")
    return clips


def settled_front_end(given: object, booleanizer: object, is_usually_steady: bool) -> FilterBank | None:
    """An estimator's parameter `front_end`, checked, and with nothing left open."""
    if given is None:
        return None
    if not isinstance(given, FilterBank):
        raise InputError(f"front_end must be a FilterBank or None; got {given!r}")
    if booleanizer is not None:
        raise InputError("a front end has thresholds of its own, so it takes no booleanizer")
    return given.settled(is_usually_steady)


def are_steady(clips: Sequence[ArrayLike], rate: int) -> bool:
    """Whether most of these clips keep their loudness throughout, as a hum does and a word does not."""
    bank, swings = FilterBank(rate, steady=False), []
    for clip in clips[:: 1 + len(clips) // _CLIPS_TO_JUDGE_BY]:
        loudest = bank.levels(clip).max(axis=(1, 2))
        is_long = len(loudest) > bands.LEAD_IN + bands.PAUSE
        swings.append(np.ptp(np.quantile(loudest, [0.05, 0.95])) if is_long else np.inf)
    return bool(np.median(swings) < bands.ABOVE_QUIET / 2)
