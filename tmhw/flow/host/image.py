"""A whole model as one framed run of words with a checksum: the contents of model.bin, and the reply to READ_IMAGE."""

from __future__ import annotations

import dataclasses
import json
import zlib
from collections.abc import Iterable, Mapping

import numpy as np

from tmhw.errors import InputError
from tmhw.flow.host.packets import Packet, read_state, state
from tmhw.hw.bus.protocol import (
    ARGUMENT_SHIFT,
    MARGIN_FIELD_BITS,
    NO_ANSWER,
    OPCODE_MASK,
    Flag,
    Op,
    frame_words,
    header,
)
from tmhw.model.config import Config
from tmhw.model.machine import Machine
from tmhw.model.trained import TrainedModel

_BEGIN, _END = (header(Op.WRITE_STREAMS, 0, flag) for flag in (Flag.BEGIN, Flag.END))
_ERASED = (0, 0xFFFFFFFF)  # what follows an image in a buffer, or in the last page of a flash
#: The fields of `Config` that a fingerprint covers. T and s are not among them, since a core has them in registers.
_FINGERPRINT_KEYS = (
    "n_features", "n_clauses", "state_bits", "weighted", "boost_true_positive", "weight_bits", "min_weight",
    "max_literals", "draw_bits", "lfsr_degree", "tolerance", "coalesced",
)  # fmt: skip
_WINDOW_KEYS = ("rows", "columns", "depth", "height", "width", "dilation", "positions")


def built_in(trained: TrainedModel) -> dict[str, object]:
    """What of a model is fixed in its core's logic. Stored images depend on each of these names and values."""
    config = trained.machine.config
    return {
        **{key: getattr(config, key) for key in _FINGERPRINT_KEYS},
        **config.head.fingerprint_fields,
        "window": config.window and {key: getattr(config.window, key) for key in _WINDOW_KEYS},
        "labels": trained.answers.decision_names,
        "thresholds": [[c.thresholds, c.inclusive, c.categories, c.missing] for c in trained.encoding.columns],
    }


def fingerprint_of(fields: Mapping[str, object]) -> int:
    """32 bits that stand for these fields. One that is off is left out, so a new option changes no old fingerprint."""
    return zlib.crc32(json.dumps({name: value for name, value in fields.items() if value}, sort_keys=True).encode())


def as_bytes(words: Iterable[int]) -> bytes:
    return np.fromiter(words, "<u4").tobytes()


def as_words(data: bytes) -> Packet:
    if len(data) % 4:
        raise InputError(f"a model image is whole 32-bit words, but this one has {len(data):,} bytes")
    return np.frombuffer(data, "<u4").tolist()


def framed(config: Config, fingerprint: int, packets: Iterable[Packet]) -> Packet:
    """The image that holds these packets, and the T and s of `config`."""
    spare = frame_words(config) - 2
    words = [_BEGIN, fingerprint, *[config.T | config.threshold << MARGIN_FIELD_BITS] * spare]
    words += [word for packet in packets for word in packet] + [_END] + [0] * spare
    return [*words, zlib.crc32(as_bytes(words))]


def split(words: Packet, lengths: Mapping[int, int]) -> list[Packet]:
    """The packets of an image, with any frame, given the length for each opcode. Padding after it is left out."""
    packets: list[Packet] = []
    at, is_framed = 0, words[:1] == [_BEGIN]
    while not packets or (packets[-1][0] != _END if is_framed else at < len(words) and words[at] not in _ERASED):
        length = lengths.get(words[at] & OPCODE_MASK) if at < len(words) else 1
        if length is None and not at:
            raise InputError("this is not a model image: it does not begin as one. Its words must be little-endian")
        if length is None:
            raise InputError(f"the model image is corrupted: word {at:,} is not the start of a packet")
        if at + length > len(words):
            raise InputError(f"the model image is cut short after {4 * len(words):,} bytes")
        packets.append(words[at : at + length])
        at += length
    if any(word not in _ERASED for word in words[at:]):
        raise InputError(f"the model image ends after {4 * at:,} bytes, but more data follows it")
    return packets


def unframed(
    words: Packet, config: Config, fingerprint: int, lengths: Mapping[int, int]
) -> tuple[Config, list[Packet]]:
    """Check an image. The results are `config` with the image's T and s, and the packets inside the frame.

    What the C driver's `save` reads from a core has no frame, and so no fingerprint, checksum, T or s.
    """
    if words and set(words) == {NO_ANSWER}:
        raise InputError("this holds no model image: it is erased flash, or the reply of a core that had no model")
    if words[:1] != [_BEGIN]:
        return config, split(words, lengths)
    if words[1:2] not in ([], [fingerprint]):
        raise InputError(
            f"the model image is for another core: its fingerprint is {words[1]:#010x}, not {fingerprint:#010x}"
        )
    packets = split(words, lengths)
    if zlib.crc32(as_bytes(words[: sum(map(len, packets)) - 1])) != packets[-1][-1]:
        raise InputError("the model image is corrupted: its checksum is wrong")
    threshold, margin = divmod(packets[0][-1], 1 << MARGIN_FIELD_BITS)
    s = config.s if threshold == config.threshold else (1 << config.draw_bits) / max(1, threshold)
    return dataclasses.replace(config, T=margin, s=s), packets[1:-1]


def check_whole(contents: list[Packet], like: Machine) -> None:
    """Refuse packets that do not begin by writing each part of such a machine, in order."""

    def part(packet: Packet) -> tuple[int, int, int]:
        clause = 0 if packet[0] & OPCODE_MASK == Op.WRITE_STREAMS else packet[1] % (1 << ARGUMENT_SHIFT)
        return packet[0] & OPCODE_MASK, packet[0] >> ARGUMENT_SHIFT, clause

    expected = [part(write) for _, write in state(like)]
    if [part(packet) for packet in contents[: len(expected)] if len(packet) > 1] != expected:
        raise InputError("the model image is cut short or for another core: it lacks some of this core's clauses")


def restored(trained: TrainedModel, data: bytes) -> TrainedModel:
    """A copy of a classifier, a regressor or a detector with the state that an image holds."""
    result = trained.copy()
    machine = result.machine
    lengths = {write[0] & OPCODE_MASK: len(write) for _, write in state(machine)}
    machine.config, contents = unframed(as_words(data), machine.config, fingerprint_of(built_in(trained)), lengths)
    check_whole(contents, machine)
    read_state(machine, contents)
    machine.check()
    return result
