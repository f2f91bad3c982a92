"""A whole model as one framed run of words with a checksum: the contents of model.bin, and the reply to READ_IMAGE."""

from __future__ import annotations

import dataclasses
import json
import zlib
from collections.abc import Iterable, Mapping

import numpy as np

from tmhw.errors import InputError
from tmhw.flow.host.packets import Packet
from tmhw.hw.bus.protocol import MARGIN_FIELD_BITS, OPCODE_MASK, Flag, Op, header
from tmhw.hw.learning.packets import frame_words
from tmhw.model.config import Config

_BEGIN, _END = (header(Op.WRITE_STREAMS, 0, flag) for flag in (Flag.BEGIN, Flag.END))
_ERASED = (0, 0xFFFFFFFF)  # what follows an image in a buffer, or in the last page of a flash


def fingerprint_of(built_in: Mapping[str, object]) -> int:
    """32 bits that stand for what a core has built in. Stored images bear them, so they may never change."""
    return zlib.crc32(json.dumps(built_in, sort_keys=True).encode())


def as_bytes(words: Iterable[int]) -> bytes:
    return np.fromiter(words, "<u4").tobytes()


def as_words(data: bytes) -> Packet:
    if len(data) % 4:
        raise InputError(f"an image is whole 32-bit words, but this one has {len(data):,} bytes")
    return np.frombuffer(data, "<u4").tolist()


def framed(config: Config, fingerprint: int, packets: Iterable[Packet]) -> Packet:
    """The image that holds these packets, and the T and s of `config`."""
    spare = frame_words(config) - 2
    words = [_BEGIN, fingerprint, *[config.T | config.threshold << MARGIN_FIELD_BITS] * spare]
    words += [word for packet in packets for word in packet] + [_END] + [0] * spare
    return [*words, zlib.crc32(as_bytes(words))]


def split(words: Packet, lengths: Mapping[int, int]) -> list[Packet]:
    """The packets of an image, with its frame, given the length for each opcode. Any padding after it is left out."""
    packets: list[Packet] = []
    at = 0
    while not packets or packets[-1][0] != _END:
        length = lengths.get(words[at] & OPCODE_MASK) if at < len(words) else 1
        if length is None:
            raise InputError(f"the image is corrupted: word {at:,} is not the start of a packet")
        if at + length > len(words):
            raise InputError(f"the image is cut short after {4 * len(words):,} bytes")
        packets.append(words[at : at + length])
        at += length
    if any(word not in _ERASED for word in words[at:]):
        raise InputError(f"the image ends after {4 * at:,} bytes, but more data follows it")
    return packets


def unframed(
    words: Packet, config: Config, fingerprint: int, lengths: Mapping[int, int]
) -> tuple[Config, list[Packet]]:
    """Check an image. The results are `config` with the image's T and s, and the packets inside the frame."""
    if words[:1] != [_BEGIN]:
        raise InputError("this is not a model's image: it does not begin as one. Its words must be little-endian")
    if words[1:2] not in ([], [fingerprint]):
        raise InputError(f"the image is for another core: its fingerprint is {words[1]:#010x}, not {fingerprint:#010x}")
    packets = split(words, lengths)
    if zlib.crc32(as_bytes(words[: sum(map(len, packets)) - 1])) != packets[-1][-1]:
        raise InputError("the image is corrupted: its checksum is wrong")
    threshold, margin = divmod(packets[0][-1], 1 << MARGIN_FIELD_BITS)
    s = config.s if threshold == config.threshold else (1 << config.draw_bits) / max(1, threshold)
    return dataclasses.replace(config, T=margin, s=s), packets[1:-1]
