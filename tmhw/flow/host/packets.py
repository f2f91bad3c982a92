"""Samples, results and state as the 32-bit words that a learning core takes and gives."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tmhw.bandit.history import History
from tmhw.data.raw import RawInput
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, OPCODE_MASK, WORD, Flag, Op, header, slot_bits, words_for
from tmhw.model.machine import Machine
from tmhw.model.packing import unpack
from tmhw.model.trend import Trend
from tmhw.model.window import Window

#: The beats of one transfer on a stream. TLAST goes with the last.
Packet = list[int]
Integers = NDArray[np.integer]
#: Which clauses take part in training, as (pools, clauses).
Mask = NDArray[np.bool_]


def _words(data: Integers) -> Packet:
    raw = data.tobytes()
    return np.frombuffer(raw + bytes(-len(raw) % 4), "<u4").tolist()


def _signed_words(numbers: Integers) -> Packet:
    return (numbers.astype(np.int64) % (1 << WORD)).tolist()


def bit_words(bits: Integers) -> Packet:
    """Bits packed into words, lowest first."""
    return _words(np.packbits(bits, bitorder="little"))


def bits_of(raw: RawInput | None, inputs: Integers) -> NDArray[np.uint8]:
    """The bits that software makes of a core's inputs, which are raw codes if the core has an input stage."""
    return np.ascontiguousarray(inputs, np.uint8) if raw is None else raw.bits_of(inputs)


def sample(raw: RawInput | None, row: Integers, window: Window | None = None) -> Packet:
    """One sample without a header: a word for each raw code, or packed bits. Under a window, each row begins a word."""
    if raw:
        return _signed_words(row)
    return [word for part in row.reshape(window.rows if window else 1, -1) for word in bit_words(part)]


def result(sums: Integers, decision: int) -> Packet:
    """The reply that holds these sums, of which there may be none, and then the decision."""
    return [*_signed_words(sums), int(decision)]


def read_result(reply: Packet) -> tuple[NDArray[np.int32], int]:
    """The inverse of `result`."""
    return np.array(reply[:-1], np.uint32).view(np.int32), reply[-1]


def tag_and_arm(decision: int) -> tuple[int, int]:
    """The two halves of the last word of a bandit's reply."""
    return divmod(decision, 1 << ARGUMENT_SHIFT)


def streams(machine: Machine, bank: int) -> Packet:
    """The packet that writes a pool's LFSR states and the shared one."""
    return [header(Op.WRITE_STREAMS, bank), *machine.streams[bank].tolist(), *machine.shared_stream.tolist()]


def state(machine: Machine, active: Mask | None = None) -> Iterator[tuple[Packet, Packet]]:
    """For each part of the state, the packet that reads it and the packet that writes it.

    The parts are each clause, then each pool's streams, and in a coalesced machine then each clause's weights. A core
    answers the first packet with the second.
    """
    config = machine.config
    states = machine.states().astype(f"<u{slot_bits(config.state_bits) // 8}")
    for pool, clause in np.ndindex(states.shape[:2]):
        flags = 0 if active is None or active[pool, clause] else Flag.DROP
        magnitude = 1 if config.coalesced else abs(int(machine.weights[pool, clause]))
        clause_and_weight = clause | magnitude << ARGUMENT_SHIFT
        write = [header(Op.WRITE_CLAUSE, pool, flags), clause_and_weight, *_words(states[pool, clause])]
        yield [header(Op.READ_CLAUSE, pool), clause], write
    for pool in range(config.n_pools):
        yield [header(Op.READ_STREAMS, pool)], streams(machine, pool)
    if config.coalesced:
        for clause, weights in enumerate(machine.weights.T):
            yield [header(Op.READ_WEIGHTS), clause], [header(Op.WRITE_WEIGHTS), clause, *_signed_words(weights)]


def read_state(machine: Machine, replies: list[Packet]) -> None:
    """Fill `machine` from the replies to the reads of `state`."""
    config = machine.config

    def bodies(op: Op) -> NDArray[np.uint32]:
        return np.array([reply[1:] for reply in replies if reply[0] & OPCODE_MASK == op], "<u4")

    clauses, lfsrs = bodies(Op.WRITE_CLAUSE).reshape(config.n_pools, config.n_clauses, -1), bodies(Op.WRITE_STREAMS)
    machine.set_states(clauses[..., 1:].copy().view(f"<u{slot_bits(config.state_bits) // 8}")[..., : config.n_literals])
    machine.streams[:], machine.shared_stream[0] = lfsrs[:, :-1], lfsrs[-1, -1]
    if config.coalesced:
        machine.weights[:] = bodies(Op.WRITE_WEIGHTS).view(np.int32)[:, 1:].T
    else:
        machine.weights[:] = (clauses[..., 0] >> ARGUMENT_SHIFT) * config.polarity


def mask(active: Mask) -> Iterator[Packet]:
    """The packets that set or clear each clause's DROP flag."""
    for bank, clause in np.ndindex(active.shape):
        yield [header(Op.MASK_CLAUSE, bank, 0 if active[bank, clause] else Flag.DROP), clause]


def history(rings: History) -> Iterator[Packet]:
    """The packets that replace every arm's history with this one."""
    for arm in range(len(rings.seen)):
        yield [header(Op.FORGET, arm)]
        for bits, reward in zip(*rings.entries(arm), strict=True):
            yield [header(Op.REMEMBER, arm), int(reward), *bit_words(bits)]


def trend(state: Trend) -> Packet:
    """The packet that writes an adaptive bandit's trend."""
    counts = state.rewards | state.misses << ARGUMENT_SHIFT
    test = state.restarts | state.tally << 16 | state.phase << 24 | state.false_alarms << 26
    return [header(Op.WRITE_TREND), state.rate, counts, state.shortfall, test]


def read_trend(packet: Packet) -> Trend:
    """The inverse of `trend`."""
    _, rate, counts, shortfall, restarts = packet
    misses, rewards = divmod(counts, 1 << ARGUMENT_SHIFT)
    test = restarts & 0xFFFF, restarts >> 16 & 0xFF, restarts >> 24 & 3, restarts >> 26 & 3
    return Trend(rate, rewards, misses, shortfall, *test).checked()


def history_reads(rings: History) -> list[Packet]:
    """The packets that read every place of a history of this size, newest entry first."""
    return [[header(Op.READ_HISTORY, arm), age] for arm, age in np.ndindex(rings.rewards.shape)]


def read_history(rings: History, replies: list[Packet]) -> None:
    """Fill `rings` from the replies to `history_reads`. Each reply is a count of entries, a reward and a context."""
    for arm, entries in enumerate(np.array(replies, "<u4").reshape(*rings.rewards.shape, -1)):
        oldest_first = entries[: entries[0, 0]][::-1]
        rings.replace(arm, unpack(oldest_first[:, 2:].copy().view(np.uint8), rings.n_features), oldest_first[:, 1])


def history_entries(rings: History) -> Iterator[Packet]:
    """The same history as a core puts it in an image: every place of each arm's ring, with the empty ones first."""
    nothing = [0] * (1 + words_for(rings.n_features))
    for packet in history(rings):
        if packet[0] & OPCODE_MASK == Op.REMEMBER:
            yield packet
        else:
            arm = packet[0] >> ARGUMENT_SHIFT
            yield from [[header(Op.REMEMBER, arm, Flag.DROP), *nothing]] * (rings.capacity - int(rings.counts()[arm]))


def replay_history(rings: History, contents: list[Packet]) -> None:
    """Fill `rings` as a core would from the FORGET and REMEMBER packets among these."""
    entries: list[list[Packet]] = [[] for _ in rings.seen]
    for first, *body in contents:
        op, arm = first & OPCODE_MASK, first >> ARGUMENT_SHIFT
        if op == Op.FORGET or (op == Op.REMEMBER and first & Flag.DROP):
            entries[arm].clear()
        elif op == Op.REMEMBER:
            entries[arm].append(body)
    for arm, bodies in enumerate(entries):
        kept = np.array(bodies[-rings.capacity :], "<u4").reshape(-1, 1 + words_for(rings.n_features))
        rings.replace(arm, unpack(kept[:, 1:].copy().view(np.uint8), rings.n_features), kept[:, 0])
