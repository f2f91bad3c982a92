"""Calling a C model's functions from a program of our own, and comparing their results with the engine's."""

from __future__ import annotations

import enum
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tmhw.data.columns import Columns
from tmhw.data.encoding import Column
from tmhw.engine import native
from tmhw.flow import tools
from tmhw.flow.c_booleanizer import Readings
from tmhw.flow.c_model import CModel
from tmhw.flow.cosim import stimulus
from tmhw.flow.host import image, packets
from tmhw.flow.host.packets import Integers, Packet, bit_words
from tmhw.hw.bus.protocol import WORD, frame_words
from tmhw.model.machine import Machine
from tmhw.model.voter import Voter
from tmhw.sound.filter_bank import FilterBank

_MISSING, _MOST_READINGS = -(1 << 63), 200_000
_BAD_IMAGE, _FOREIGN_IMAGE = -6, -7


class Function(enum.IntEnum):
    PREDICT = 0
    BOOLEANIZE = 1
    TRAIN = 2
    SAVE_IMAGE = 3
    LOAD_IMAGE = 4
    HEAR = 5


class Call(NamedTuple):
    function: Function
    arguments: Sequence[int]
    #: What the engine gives.
    results: Sequence[int] = ()


def results_of(
    c: CModel, folder: Path, calls: Sequence[Call], timeout: float, compiler: Sequence[str] = ("cc", "-std=c99", "-O1")
) -> list[Packet]:
    """Make these calls in order, on the model's two files in `folder`. Each result is a word."""
    words = [np.array([call.function, len(call.arguments), *call.arguments], np.int64) for call in calls]
    with tempfile.TemporaryDirectory(prefix="tmhw-") as name:
        scratch = Path(name)
        for part in "hc":
            shutil.copy(folder / f"{c.name}.{part}", scratch)
        (scratch / "the-trial.c").write_text(c.render("trial.c", Function=Function))
        np.concatenate(words).astype(np.uint32).tofile(scratch / "calls.bin")
        tools.run(
            [tools.find(compiler[0]), *compiler[1:], "-o", "trial", "the-trial.c", f"{c.name}.c"], scratch, timeout
        )
        printed = tools.run([str(scratch / "trial")], scratch, timeout, name="the C model")
    return [[int(word, 16) for word in line.split()[1:]] for line in printed.splitlines() if line.startswith("=")]


def faults_among(c: CModel, calls: Sequence[Call], results: Sequence[Packet]) -> list[str]:
    """The first call that went wrong."""
    for number, call in enumerate(calls):
        expected, got = (
            [int(word) % (1 << WORD) for word in call.results],
            results[number] if number < len(results) else [],
        )
        if got != expected:
            at = next((i for i, pair in enumerate(zip(expected, got, strict=False)) if pair[0] != pair[1]), None)
            how = (
                f"{len(got)} words, not {len(expected)}"
                if at is None
                else f"{got[at]:#x}, not {expected[at]:#x}, as word {at}"
            )
            return [f"call {number + 1}, of {c.name}_{call.function.name.lower()}, gives {how}"]
    return []


def calls_for(c: CModel, bits: Integers, labels: Integers, rng: np.random.RandomState) -> Iterator[Call]:
    """Each function in turn. A model that trains does so on every row, after it has predicted that."""
    if c.readings:
        yield from _booleanizing(c, c.readings, len(bits), rng)
    if isinstance(bank := c.trained.front_end, FilterBank):
        yield _hearing(bank, rng)
    state = c.machine.copy() if c.config else c.voter
    for row, label in zip(np.ascontiguousarray(bits, np.uint8), labels.tolist(), strict=True):
        yield Call(Function.PREDICT, bit_words(row), _answer(state.voter(), row))
        if isinstance(state, Machine):
            native.Trainer(state).train(native.pack_samples(row[None]), np.array([label], np.int32))
            yield Call(Function.TRAIN, [label, *bit_words(row)], [0])
    if isinstance(state, Machine):
        yield Call(Function.TRAIN, [c.voter.n_classes, *bit_words(bits[0])], [-1])
        yield from _with_images(c, state)


def _answer(voter: Voter, bits: Integers) -> list[int]:
    sums = native.class_sums(voter, np.ascontiguousarray(bits[None], np.uint8))
    return [*voter.head.decide(sums).tolist(), *sums[0].tolist()]


def image_of(c: CModel, machine: Machine) -> Packet:
    return image.framed(machine.config, c.fingerprint, (write for _, write in packets.state(machine)))


def _with_images(c: CModel, taught: Machine) -> Iterator[Call]:
    """Images that are refused must change nothing."""
    first, last, frame = image_of(c, c.machine), image_of(c, taught), frame_words(taught.config)
    yield Call(Function.LOAD_IMAGE, first[:-1], [_BAD_IMAGE])
    yield Call(Function.LOAD_IMAGE, [*first[:-1], first[-1] ^ 1], [_BAD_IMAGE])
    yield Call(Function.LOAD_IMAGE, [first[0], first[1] ^ 1, *first[2:]], [_FOREIGN_IMAGE])
    yield Call(Function.SAVE_IMAGE, [], last)
    for sent, held in [([*first, 0, -1], first), (last[frame:-frame], last)]:
        yield from (Call(Function.LOAD_IMAGE, sent, [0]), Call(Function.SAVE_IMAGE, [], held))


def _booleanizing(c: CModel, readings: Readings, count: int, rng: np.random.RandomState) -> Iterator[Call]:
    """Readings on either side of each threshold, each category, and gaps."""
    encoding, count = readings.encoding, max(2, min(count, _MOST_READINGS // len(readings.integers)))

    def some(column: Column, bounds: list[int]) -> Integers:
        beside = [bound + step for bound in bounds for step in (0, 1) if abs(bound) < 1 << 52] or [0]
        return rng.choice(
            [*(range(len(column.categories)) if column.categories else beside), *[_MISSING] * column.missing], count
        )

    def meant(column: Column, codes: Integers) -> Integers:
        if column.categories:
            return np.array([None if code < 0 else column.categories[code] for code in codes], object)
        return np.where(codes == _MISSING, np.nan, codes / readings.scale)

    codes = [some(*pair) for pair in zip(encoding.columns, readings.integers, strict=True)]
    bits = encoding.encode(Columns([meant(*pair) for pair in zip(encoding.columns, codes, strict=True)]), "ignore")
    for row, own in zip(np.column_stack(codes).astype("<i8"), bits, strict=True):
        answer = _answer(c.voter, own) if c.tests else []
        yield Call(Function.BOOLEANIZE, row.copy().view("<u4").tolist(), [*bit_words(own), *answer])


def _hearing(bank: FilterBank, rng: np.random.RandomState) -> Call:
    """Bursts of tones over noise. Some are at full scale, and one is too long for an event."""
    frame, parts = bank.framing.frame_samples, []
    for frames in (0, 3, 12, 70, 30, 1, 0):
        tone = np.sin(np.outer(np.arange(frames * frame), rng.uniform(0.1, 3, bank.channels)))
        parts += [tone * rng.choice([3000, 1e6]), np.zeros((10 * frame, bank.channels))]
    signal = np.concatenate(parts)
    signal = (signal + rng.normal(0, 20, signal.shape)).clip(-32768, 32767).astype(np.int16)
    ((_, spans, samples),) = bank.follow([signal])
    events = zip(spans, bank.encoding.transform(samples) if spans else [], strict=True)
    return Call(
        Function.HEAR,
        signal.ravel().tolist(),
        [word for span, bits in events for word in (*span[:2], *bit_words(bits))],
    )


def example_calls(c: CModel, count: int, seed: int) -> list[Call]:
    rng = np.random.RandomState(seed)
    return list(
        calls_for(c, stimulus.inputs(c.voter, None, count, rng), rng.randint(c.voter.n_classes, size=count), rng)
    )
