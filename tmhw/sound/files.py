"""Sound files, which libsndfile reads and libsoxr resamples, and the folders and tables that label them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from tmhw.answers.base import Values
from tmhw.answers.classes import Classes
from tmhw.data.read import matching
from tmhw.data.read.files import about, table_in
from tmhw.data.read.options import ReadOptions
from tmhw.data.read.table import Table
from tmhw.data.read.targets import TARGETS
from tmhw.data.read.words import labelled_rows, read_words
from tmhw.errors import InputError
from tmhw.sound.detection import SUFFIXES, is_sound_file, sound_files_in

#: The samples of all the clips that are trained on, which are in memory together.
MAX_SAMPLES = 500_000_000
_PIECE = 1 << 17


class Clips(NamedTuple):
    paths: list[Path]
    labels: Values | None
    groups: Values | None

    def take(self, rows: NDArray[np.intp]) -> Clips:
        labels, groups = (None if values is None else values[rows] for values in (self.labels, self.groups))
        return Clips([self.paths[row] for row in rows], labels, groups)


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    with path.open("rb") as file, about(path):
        header, size = file.read(8), path.stat().st_size
        if not size:
            raise InputError("it is empty")
        # libsndfile reads such a file as far as it goes. A writer that could not go back leaves the largest length.
        if header.startswith(b"RIFF") and size < int.from_bytes(header[4:], "little") < 0x7FFFF000:
            raise InputError("it is cut short: its header promises more sound than it holds")
        file.seek(0)
        try:
            with soundfile.SoundFile(file) as sound:
                yield sound
        except soundfile.LibsndfileError as error:
            raise InputError(f"it is not sound, or it is damaged ({error.error_string})") from None


def rate_and_seconds(path: Path) -> tuple[int, float]:
    with _opened(path) as sound:
        return sound.samplerate, sound.frames / sound.samplerate


def pieces_of(path: Path, rate: int) -> Iterator[NDArray[np.int16]]:
    """The file as one channel of 16 bits at this rate, a piece at a time."""
    with _opened(path) as sound:
        if not sound.frames:
            raise InputError("it is empty: it has a header, but no sound")
        lowest, highest, peak = np.inf, -np.inf, 1.0
        if sound.subtype in ("FLOAT", "DOUBLE"):  # Floats may pass full scale.
            peak = max(peak, *(np.abs(block).max() for block in sound.blocks(_PIECE)))
            sound.seek(0)
        resampler = None if sound.samplerate == rate else soxr.ResampleStream(sound.samplerate, rate, 1)
        for block in sound.blocks(_PIECE, dtype="float32", always_2d=True):
            mono = block.mean(axis=1) * np.float32(32768 / peak)
            if not np.isfinite(mono).all():
                raise InputError("it holds NaN or infinity")
            lowest, highest = min(lowest, mono.min()), max(highest, mono.max())
            mono = resampler.resample_chunk(mono, last=sound.tell() == sound.frames) if resampler else mono
            if len(mono):
                yield np.rint(mono).clip(-32768, 32767).astype(np.int16)
        if highest - lowest < 1:
            raise InputError("it is silent")


def read_clips(paths: list[Path], rate: int) -> list[NDArray[np.int16]]:
    if (total := sum(rate_and_seconds(path)[1] for path in paths) * rate) > MAX_SAMPLES:
        raise InputError(f"these clips hold {total:,.0f} samples; the limit is {MAX_SAMPLES:,}")
    return [np.concatenate([np.zeros(0, np.int16), *pieces_of(path, rate)]) for path in paths]


def clips_at(path: Path, options: ReadOptions, needs_labels: bool) -> Clips:
    """One file, a folder with a folder for each class, or a table that names files. Labels are text."""
    if path.is_dir() or is_sound_file(path):
        if given := options.for_tables_only():
            raise InputError(f"{given} applies to a table, and {path} is none")
        paths = sound_files_in(path) if path.is_dir() else [path]
        if not paths:
            raise InputError(f"{path} holds no sound files")
        loose = [one for one in paths if path in (one, one.parent)]
        if needs_labels and loose:
            raise InputError(f"{loose[0]} is in no folder of a class. Sort the files into folders, or give --novelty")
        labels = None if loose else np.array([one.relative_to(path).parts[0] for one in paths], object)
        return Clips(paths, labels, None)
    table = table_in(path, options)
    with about(path):
        return _clips_in_table(table, path.parent, options, needs_labels)


def _clips_in_table(table: Table, folder: Path, options: ReadOptions, needs_labels: bool) -> Clips:
    table = table.without(table.empty_rows())
    texts = [[str(cell or "").strip() for cell in column.to_pylist()] for column in map(table.text, range(table.width))]
    naming = [i for i, cells in enumerate(texts) if any(cell.lower().endswith(SUFFIXES) for cell in cells)]
    if len(naming) != 1:
        raise InputError(f"one column must name the sound files, and {len(naming)} do")
    if table.names and table.names[naming[0]].lower().endswith(SUFFIXES):
        raise InputError("its first row names a file, and was taken for a header; give --no-header")
    if len(options.group) > 1:
        raise InputError("clips take one --group")
    groups = [table.find(key, "--group") for key in options.group]
    left_out = {naming[0], *groups, *(table.find(key, "--ignore") for key in options.ignore)}
    others, labels = [i for i in range(table.width) if i not in left_out], None
    if needs_labels:
        if options.label is None and not others:
            raise InputError("it has no column of labels")
        label = (
            matching.usual_label(table, others, others[-1])
            if options.label is None
            else table.find(options.label, "--label")
        )
        table = labelled_rows(table, label, options, False)
        labels = TARGETS[Classes](None).in_table(table, label, options, None).astype(str).astype(object)
    names = [str(cell or "").strip().replace("\\", "/") for cell in table.text(naming[0]).to_pylist()]
    for line, name in zip(table.lines.tolist(), names, strict=True):
        if not (folder / name).is_file():
            raise InputError(f"line {line} names {name!r}, which is no file in {folder}")
    return Clips(
        [folder / name for name in names], labels, read_words(table, groups[0], ReadOptions()) if groups else None
    )
