"""The memories of a compact learner's model, and the one cursor through which every block reaches them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out
from numpy.typing import ArrayLike, NDArray

from tmhw.hw.bus.protocol import WORD
from tmhw.hw.compact.layout import Layout, spram_slot
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, index_bits, is_last, select, wire, wrapped
from tmhw.hw.lib.ram import Ram
from tmhw.hw.lib.spram import Spram

#: What a block can ask of the store in one cycle. A block that is idle asks nothing, so the commands of all are ORed.
COMMANDS = data.StructLayout(
    dict.fromkeys(
        [
            "home",  # Go to the first clause of the first bank.
            "next_bank",  # Each of these four wraps round, and only one may be given at a time.
            "next_clause",
            "next_word",
            "next_literal",
            "next_bit",  # Of a stream's state, or of a host's word.
            "next_stream",  # This also goes back to the first bit.
            "read_states",
            "write_state",
            "write_weight",
            "write_dropped",
            "write_stream",
            "stream_bit",  # What `write_stream` writes.
        ],
        1,
    )
)


def cursor_layout(layout: Layout) -> data.StructLayout:
    """Where the cursor is, and whether each of its counters is at its end."""
    config = layout.config
    counters = {
        "bank": index_bits(config.n_banks),
        "clause": index_bits(config.n_clauses),
        "negated": 1,
        "feature": layout.feature_bits,
        "stream": layout.stream_bits,
        "bit": index_bits(WORD),
    }
    ends = ("last_bank", "last_clause", "last_of_half", "last_literal", "at_shared")
    return data.StructLayout(counters | dict.fromkeys(ends, 1))


def found_layout(layout: Layout) -> data.StructLayout:
    """What lay at the cursor a cycle ago, unless it was being written. The automata are those of the last read."""
    automata = {"includes": layout.lanes, "state": layout.config.state_bits}
    return data.StructLayout(automata | {"weight": layout.weight_shape, "dropped": 1, "stream_bit": 1})


@contextlib.contextmanager
def once_at(m: Module, counter: Value, wanted: Value, step: Value) -> Iterator[None]:
    """Step a counter of the cursor until it is at `wanted`. What is inside happens once it is."""
    with m.If(counter != wanted[: len(counter)]):
        m.d.comb += step.eq(1)
    with m.Else():
        yield


class Store(Block):
    """Holds the automata, the weights, the flags `dropped` and the states of the streams.

    The cursor only counts, and each address follows it by adding a constant. So there is no multiplier, and one set of
    counters serves every block. Whoever goes through a clause's literals or a pool's streams goes through them all, and
    so leaves the cursor at the first.

    Members
    -------
    commands : In
        What to do in this cycle. A read or a write is at the cursor as it was before any step.
    new_state, new_weight, new_dropped : In
        What a write writes.
    at : Out
        The cursor.
    found : Out
        What was read.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        new = {"new_state": In(layout.config.state_bits), "new_weight": In(layout.weight_shape), "new_dropped": In(1)}
        super().__init__(commands=In(COMMANDS), **new, at=Out(cursor_layout(layout)), found=Out(found_layout(layout)))

    def circuit(self) -> Module:
        m = Module()
        layout, config, do, found = self.layout, self.layout.config, self.commands, self.found
        preload, at = layout.geometry.preload, self._cursor(m)

        def memory(
            name: str, width: int, depth: int, address: Value, write: Value, new: Value, contents: ArrayLike | None
        ) -> Value:
            words = None if contents is None else (np.ravel(contents) % (1 << width)).tolist()
            m.submodules[name] = ram = Ram(width, depth, True, words)
            m.d.comb += [ram.w_en.eq(write), ram.w_addr.eq(address), ram.w_data.eq(new)]
            m.d.comb += [ram.r_en.eq(~write), ram.r_addr.eq(address)]
            return ram.r_data

        places = config.n_banks * config.n_clauses
        place = self._address(m, "place", at, places, per_clause=1, per_bank=config.n_clauses)
        clause = at["clause"] if config.coalesced else place
        clear = None if preload is None else [0] * layout.stored_clauses
        dropped = memory("dropped", 1, layout.stored_clauses, clause, do.write_dropped, self.new_dropped, clear)
        m.d.comb += [found.dropped.eq(dropped), found.weight.eq(1)]
        if config.weighted:
            weights = None if preload is None else preload.weights if config.coalesced else np.abs(preload.weights)
            width = layout.weight_shape.width
            m.d.comb += found.weight.eq(
                memory("weights", width, places, place, do.write_weight, self.new_weight, weights)
            )

        # The shared stream has one home, beside the first pool's.
        pool = Cat() if config.n_pools == 1 else Mux(at["at_shared"], 0, at["bank"])
        address, depth = Cat(at["bit"], at["stream"], pool), config.n_pools * WORD << layout.stream_bits
        states = None if preload is None else stream_bits_of(layout, preload.streams, int(preload.shared_stream[0]))
        m.d.comb += found.stream_bit.eq(memory("streams", 1, depth, address, do.write_stream, do.stream_bit, states))

        self._automata(m, at)
        return m

    def _cursor(self, m: Module) -> dict[str, Value]:
        layout, config, do = self.layout, self.layout.config, self.commands
        names = ("bank", "clause", "negated", "feature", "stream", "bit")
        at: dict[str, Value] = {name: Signal(len(getattr(self.at, name)), name=name) for name in names}
        bank, clause, negated, feature, stream, bit = at.values()
        lane_bits = (layout.lanes - 1).bit_length()
        ends = {
            "last_bank": is_last(bank, config.n_banks),
            "last_clause": is_last(clause, config.n_clauses),
            "last_of_half": is_last(feature[lane_bits:], layout.half_words),
            "last_feature": is_last(feature, config.clause_bits),
            "at_shared": stream == layout.n_streams,
        }
        at |= {name: wire(m, name, value) for name, value in ends.items()}
        at["last_literal"] = at["last_feature"] & negated
        at["ends_word"] = at["last_feature"] | feature[:lane_bits].all()
        with m.If(do.home):
            m.d.sync += [bank.eq(0), clause.eq(0)]
        with m.Else():
            with m.If(do.next_bank):
                m.d.sync += bank.eq(wrapped(bank, config.n_banks))
            with m.If(do.next_clause):
                m.d.sync += clause.eq(wrapped(clause, config.n_clauses))
        with m.If(do.next_word | do.next_literal):
            with m.If(Mux(do.next_literal, at["last_feature"], at["last_of_half"])):
                m.d.sync += [feature.eq(0), negated.eq(~negated)]
            with m.Else():
                m.d.sync += feature.eq((feature | Mux(do.next_word, layout.lanes - 1, 0)) + 1)
        with m.If(do.next_stream):
            m.d.sync += [stream.eq(Mux(at["at_shared"], 0, stream + 1)), bit.eq(0)]
        with m.Elif(do.next_bit):
            m.d.sync += bit.eq(bit + 1)
        m.d.comb += [getattr(self.at, name).eq(at[name]) for name, _ in self.at.shape()]
        return at

    def _address(
        self, m: Module, name: str, at: dict[str, Value], depth: int, per_clause: int, per_bank: int, per_word: int = 0
    ) -> Signal:
        """A register that holds the sum of the cursor's counters times these strides."""
        config, do = self.layout.config, self.commands
        address = Signal(index_bits(depth), name=name)

        def step(stride: int, count: int, last: Value) -> Value:
            return Mux(last, -stride * (count - 1) % (1 << len(address)), stride % (1 << len(address)))

        last_word = at["last_of_half"] & at["negated"]
        moves = do.next_clause
        by = step(per_clause, config.n_clauses, at["last_clause"])
        if per_word:
            moves |= do.next_word | (do.next_literal & at["ends_word"])
            by = Mux(do.next_clause, by, step(per_word, self.layout.words, last_word))
        if per_bank and config.n_banks > 1:
            moves |= do.next_bank
            by = Mux(do.next_bank, step(per_bank, config.n_banks, at["last_bank"]), by)
        with m.If(do.home):
            m.d.sync += address.eq(0)
        with m.Elif(moves):
            m.d.sync += address.eq(address + by)
        return address

    def _automata(self, m: Module, at: dict[str, Value]) -> None:
        layout, config, do = self.layout, self.layout.config, self.commands
        per_bank = 0 if config.coalesced else config.n_clauses * layout.words
        address = self._address(m, "address", at, layout.depth, layout.words, per_bank, per_word=1)
        lane = at["feature"][: (layout.lanes - 1).bit_length()]
        writes = [do.write_state & (lane == i) if layout.lanes > 1 else do.write_state for i in range(layout.lanes)]
        states: list[Value] = []
        if layout.in_spram:
            slot = spram_slot(config.state_bits)
            nibbles = Cat(write.replicate(slot // Spram.NIBBLE) for write in writes)
            new = Cat(self.new_state, Const(0, slot - config.state_bits)).replicate(Spram.WIDTH // slot)
            for i, own in enumerate(chunks(nibbles, Spram.WIDTH // Spram.NIBBLE)):
                m.submodules[f"automata_{i}"] = spram = Spram()
                m.d.comb += [spram.en.eq(do.read_states | do.write_state), spram.addr.eq(address)]
                m.d.comb += [spram.w_nibbles.eq(own), spram.w_data.eq(new)]
                states += [field[: config.state_bits] for field in chunks(spram.r_data, slot)]
        else:
            for i, write in enumerate(writes):
                m.submodules[f"automata_{i}"] = ram = Ram(
                    config.state_bits, layout.depth, True, layout.lane_contents(i)
                )
                m.d.comb += [ram.w_en.eq(write), ram.w_addr.eq(address), ram.w_data.eq(self.new_state)]
                m.d.comb += [ram.r_en.eq(do.read_states), ram.r_addr.eq(address)]
                states.append(ram.r_data)
        m.d.comb += self.found.includes.eq(Cat(state[-1] for state in states))
        m.d.comb += self.found.state.eq(select(lane, states[: layout.lanes]))


def stream_bits_of(layout: Layout, streams: NDArray[np.integer], shared: int) -> list[int]:
    """These states of the streams, as the bits of the store's RAM."""
    slots = np.zeros((layout.config.n_pools, 1 << layout.stream_bits), np.int64)
    slots[:, : layout.n_streams], slots[:, layout.n_streams] = streams, shared
    return (slots[..., None] >> np.arange(WORD) & 1).ravel().tolist()
