"""Samples, results and state as the words that a core takes and gives."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw.bandit.history import History
from tmhw.flow.cores.base import Core
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, WORD, Flag, Op, header, slot_bits
from tmhw.hw.frozen.design import CLASS_BITS
from tmhw.model.machine import Machine
from tmhw.model.voter import polarity

Packet = list[int]


def _words(data: NDArray[Any]) -> Packet:
    raw = data.tobytes()
    return np.frombuffer(raw + bytes(-len(raw) % 4), "<u4").tolist()


def bit_words(bits: NDArray[Any]) -> Packet:
    return _words(np.packbits(bits, bitorder="little"))


def sample(core: Core, row: NDArray[Any]) -> Packet:
    """One row of `Core.inputs`, without a header."""
    if core.has_registers:
        return bit_words(row) if core.raw is None else (row & 0xFFFFFFFF).tolist()
    bits = row if core.raw is None else (row[:, None] >> np.arange(core.raw.bits) & 1).ravel()
    data, size = np.packbits(bits, bitorder="little").tobytes(), core.in_bits // 8
    return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]


def result(core: Core, sums: NDArray[Any], winner: int) -> Packet:
    """The reply that holds these sums, which may be none, and this class."""
    if core.has_registers:
        return [*(int(value) % (1 << WORD) for value in sums), int(winner)]
    return [
        int(winner) | int.from_bytes(sums.astype(f"<i{core.design.field_bits // 8}").tobytes(), "little") << CLASS_BITS
    ]


def read_result(core: Core, reply: Packet) -> tuple[NDArray[np.int32], int]:
    """The inverse of `result`."""
    if core.has_registers:
        return np.array(reply[:-1], np.uint32).view(np.int32), reply[-1]
    fields = (reply[0] >> CLASS_BITS).to_bytes((core.out_bits - CLASS_BITS) // 8, "little")
    return np.frombuffer(fields, f"<i{core.design.field_bits // 8}").astype(np.int32), reply[0] % (1 << CLASS_BITS)


def streams(machine: Machine, bank: int) -> Packet:
    return [header(Op.WRITE_STREAMS, bank), *machine.streams[bank].tolist(), *machine.shared_stream.tolist()]


def state(machine: Machine, active: NDArray[Any] | None = None) -> Iterator[tuple[Packet, Packet]]:
    """For each clause, then each bank's streams: the packet that reads it, and the one that writes it."""
    config = machine.config
    states = machine.states().astype(f"<u{slot_bits(config.state_bits) // 8}")
    for bank, clause in np.ndindex(machine.weights.shape):
        flags = 0 if active is None or active[bank, clause] else Flag.DROP
        about = clause | abs(int(machine.weights[bank, clause])) << ARGUMENT_SHIFT
        write = [header(Op.WRITE_CLAUSE, bank, flags), about, *_words(states[bank, clause])]
        yield [header(Op.READ_CLAUSE, bank), clause], write
    for bank in range(config.n_banks):
        yield [header(Op.READ_STREAMS, bank)], streams(machine, bank)


def read_state(machine: Machine, replies: list[Packet]) -> None:
    """Fill `machine` from the replies to the reads of `state`."""
    config = machine.config
    shape = machine.weights.shape
    clauses = np.array(replies[: -config.n_banks], "<u4").reshape(*shape, -1)
    machine.weights[:] = (clauses[..., 1] >> ARGUMENT_SHIFT) * polarity(config.n_clauses)
    machine.set_states(clauses[..., 2:].copy().view(f"<u{slot_bits(config.state_bits) // 8}")[..., : config.n_literals])
    machine.streams[:] = [reply[1:-1] for reply in replies[-config.n_banks :]]
    machine.shared_stream[0] = replies[-1][-1]


def mask(active: NDArray[Any]) -> Iterator[Packet]:
    for bank, clause in np.ndindex(active.shape):
        yield [header(Op.MASK_CLAUSE, bank, 0 if active[bank, clause] else Flag.DROP), clause]


def history(rings: History) -> Iterator[Packet]:
    for arm in range(len(rings.seen)):
        yield [header(Op.FORGET, arm)]
        for bits, reward in zip(*rings.entries(arm), strict=True):
            yield [header(Op.REMEMBER, arm), int(reward), *bit_words(bits)]


def load(model: Any) -> Iterator[Packet]:
    """The packets that put a classifier or a bandit into a core of its shape."""
    yield from (write for _, write in state(model._machine))
    if hasattr(model, "_history"):
        yield from history(model._history)
