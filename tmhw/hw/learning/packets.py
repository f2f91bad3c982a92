"""The packets of the learner, and those by which any core that learns loads and reads its state."""

from __future__ import annotations

import functools

from tmhw.data.raw import RawInput
from tmhw.hw.bus.protocol import (
    ARGUMENT_SHIFT,
    MARGIN_FIELD_BITS,
    WORD,
    Field,
    Flag,
    Op,
    Packet,
    frame_words,
    slot_bits,
    words_for,
)
from tmhw.hw.datapath.geometry import Geometry
from tmhw.model.config import Config

NO_FLAGS = Flag(0)
#: A packet that writes a part of the model, and that a model image may therefore hold.
written = functools.partial(Packet, in_images=True)


def sample_limits(raw: RawInput | None) -> tuple[Field, ...]:
    """The limits on each word of a sample. Any bits will do, but a raw code must be within its format."""
    return (Field(raw.low, raw.high),) if raw else ()


def image_packets(g: Geometry, fingerprint: int) -> list[Packet]:
    """The frame of an image, and the packet that asks for one.

    The frame's packets have the opcode and the length of WRITE_STREAMS. So a host that cuts an image into packets by
    their opcodes needs to know no others.
    """
    length = frame_words(g.config)
    settings = (
        Field(1, (1 << g.margin_bits) - 1, width=MARGIN_FIELD_BITS),
        Field(1, 1 << g.config.draw_bits, MARGIN_FIELD_BITS, WORD - MARGIN_FIELD_BITS),
    )
    opening = f"FINGERPRINT; then {length - 2} times MARGIN in 14:0 and THRESHOLD in 31:15"
    closing = f"{length - 2} zeros; then the CRC-32 of the image up to here"
    own = (Field(fingerprint, fingerprint),)
    return [
        Packet(Op.WRITE_STREAMS, length, "0", 1, Flag.BEGIN, opening, "none", own, settings, frames=Flag.BEGIN),
        Packet(Op.WRITE_STREAMS, length, "0", 1, Flag.END, closing, frames=Flag.END),
        Packet(Op.READ_IMAGE, 1, "0", 1, NO_FLAGS, "none", "the model as an image, in one packet"),
    ]


def state_packets(config: Config) -> list[Packet]:
    slot, banks, n_streams = slot_bits(config.state_bits), config.n_pools, len(config.bank_polynomials)
    clause = Field(0, config.n_clauses - 1)
    magnitudes = (0, config.max_weight) if config.weighted and not config.coalesced else (1, 1)
    bank, weight = ("0", "1") if config.coalesced else ("bank", "weight magnitude")
    clause_and_weight = (
        Field(0, config.n_clauses - 1, width=ARGUMENT_SHIFT),
        Field(*magnitudes, ARGUMENT_SHIFT, WORD - ARGUMENT_SHIFT),
    )
    states = tuple(Field(0, config.depth - 1, offset, slot) for offset in range(0, WORD, slot))
    lfsr_state = (Field(1, (1 << config.lfsr_degree) - 1),)
    automata = f"clause in 15:0 and {weight} in 31:16; then {config.n_literals} states of {slot} bits each"
    streams = f"the {'pool' if config.coalesced else 'bank'}'s {n_streams} LFSR states, then the shared one"
    length, restored = 2 + words_for(slot * config.n_literals), "the WRITE_CLAUSE packet that restores it"
    return [
        written(Op.WRITE_CLAUSE, length, bank, banks, Flag.DROP, automata, "none", clause_and_weight, states),
        Packet(Op.READ_CLAUSE, 2, bank, banks, NO_FLAGS, "clause", restored, (clause,)),
        Packet(Op.MASK_CLAUSE, 2, bank, banks, Flag.DROP, "clause; only its DROP flag changes", first_word=(clause,)),
        written(Op.WRITE_STREAMS, frame_words(config), bank, banks, NO_FLAGS, streams, "none", lfsr_state, lfsr_state),
        Packet(Op.READ_STREAMS, 1, bank, banks, NO_FLAGS, "none", "the WRITE_STREAMS packet that restores them"),
    ]


def weight_packets(config: Config) -> list[Packet]:
    """The packets by which a coalesced machine loads and reads its weights."""
    clause, weight = (Field(0, config.n_clauses - 1),), (Field(-config.max_weight, config.max_weight),)
    body, reply = "clause; then its signed weight for each class", "the WRITE_WEIGHTS packet that restores them"
    return [
        written(Op.WRITE_WEIGHTS, 2 + config.n_banks, "0", 1, NO_FLAGS, body, "none", clause, weight),
        Packet(Op.READ_WEIGHTS, 2, "0", 1, NO_FLAGS, "clause", reply, clause),
    ]


def learner_packets(config: Config, sample_words: int, raw: RawInput | None) -> list[Packet]:
    limits = sample_limits(raw)
    result, label = f"with SUMS, each bank's sum; then the {config.head.noun}", f"the right {config.head.noun}"
    old_result = "as for PREDICT, from before the update; none with QUIET"
    length, flags = 1 + sample_words, Flag.SUMS | Flag.QUIET
    return [
        Packet(Op.PREDICT, length, "0", 1, Flag.SUMS, "sample", result, limits, limits),
        Packet(Op.TRAIN, length, label, config.n_classes, flags, "sample", old_result, limits, limits),
    ]
