"""The input stream: packets are checked whole before any word of them is acted on."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, FULL_REWARD, WORD, Error, Op, slot_bits
from tmhw.hw.learning.design import BusDesign
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.fifo import Fifo
from tmhw.hw.lib.logic import above, chunks, stage, tree, wire


class Receiver(Block):
    """Store and forward. Only well-formed packets come out, so the blocks behind it count words and check nothing.

    `error` shows, for one cycle, the first fault of each dropped packet. `tready` is a register.
    """

    LATENCY = 2 + Fifo.LATENCY  #: From the beat with TLAST to the header coming out.

    def __init__(self, design: BusDesign) -> None:
        self.design = design
        super().__init__(
            {"tdata": In(WORD), "tlast": In(1), "tvalid": In(1), "tready": Out(1)}
            | {"data": Out(WORD), "valid": Out(1), "ready": In(1), "error": Out(4), "empty": Out(1)}
        )

    @staticmethod
    def queue(design: BusDesign) -> Fifo:
        return Fifo(WORD, max(2 + 2 * design.sample_words, *(packet.length for packet in design.packets)), reserve=3)

    def circuit(self) -> Module:
        m = Module()
        packets = self.design.packets
        m.submodules.queue = queue = self.queue(self.design)
        word, last = stage(m, "word", self.tdata), stage(m, "last", self.tlast)
        arrived = stage(m, "arrived", self.tvalid & self.tready, reset=True)

        def by_kind(kinds: Value, values: list[Any]) -> Value:
            return tree(lambda a, b: a | b, (Mux(kind, value, 0) for kind, value in zip(kinds, values, strict=True)))

        # The header is judged as it arrives, the length a cycle later.
        in_body = stage(m, "in_body", ~last, arrived, reset=True)
        at_second = stage(m, "at_second", ~in_body, arrived)
        named = wire(m, "named", Cat(word[:8] == packet.op for packet in packets))
        kind = stage(m, "kind", named, arrived & ~in_body)
        known = by_kind(named, [(word[8:16] & (~int(packet.flags) >> 8 & 0xFF)) == 0 for packet in packets])
        bad_argument = by_kind(named, [above(word[ARGUMENT_SHIFT:], packet.arguments - 1) for packet in packets])
        bad_body = by_kind(kind, [self._out_of_range(packet.op, word, at_second) for packet in packets])
        unknown = stage(m, "unknown", ~in_body & ~known)
        out_of_range = stage(m, "out_of_range", Mux(in_body, bad_body, bad_argument))

        checking, ends = stage(m, "checking", arrived, reset=True), stage(m, "ends", last)
        count = Signal(range(max(packet.length for packet in packets) + 1))
        dropping = Signal()
        due = wire(m, "due", by_kind(kind, [count == packet.length - 1 for packet in packets]))
        fault = Mux(ends, Mux(due, 0, int(Error.SHORT)), Mux(due, int(Error.LONG), 0))
        fault = wire(m, "fault", Mux(unknown, int(Error.OPCODE), Mux(out_of_range, int(Error.RANGE), fault)))
        good = wire(m, "good", ~dropping & ~unknown & ~out_of_range & (ends == due))
        with m.If(checking):
            m.d.sync += [count.eq(Mux(ends, 0, count + 1)), dropping.eq(~good & ~ends)]
        m.d.sync += self.error.eq(Mux(checking & ~dropping, fault, 0))
        m.d.comb += [
            queue.w_data.eq(stage(m, "checked_word", word)),
            queue.write.eq(checking & ~dropping),
            queue.commit.eq(checking & ends),
            queue.discard.eq(checking & ~good),
            queue.ready.eq(self.ready),
            self.tready.eq(queue.room),
            self.data.eq(queue.data),
            self.valid.eq(queue.valid),
            self.empty.eq(queue.empty & ~arrived & ~checking),
        ]
        return m

    def _out_of_range(self, op: Op, word: Value, at_second: Value) -> Value:
        """Whether a word after the header holds a value that the core cannot store."""
        config = self.design.geometry.config
        if op == Op.WRITE_CLAUSE:
            weight = word[ARGUMENT_SHIFT:]
            bad_weight = above(weight, config.max_weight) if config.weighted else weight != 1
            bad_state = Cat(above(slot, config.depth - 1) for slot in chunks(word, slot_bits(config.state_bits))).any()
            return Mux(at_second, above(word[:ARGUMENT_SHIFT], config.n_clauses - 1) | bad_weight, bad_state)
        if op in (Op.READ_CLAUSE, Op.MASK_CLAUSE):
            return above(word, config.n_clauses - 1)
        if op == Op.WRITE_STREAMS:
            return (word == 0) | above(word, (1 << config.lfsr_degree) - 1)
        if op in (Op.REWARD, Op.REMEMBER):
            return at_second & above(word, FULL_REWARD)
        if op == Op.READ_HISTORY:
            return above(word, 0xFFFF)
        raw = self.design.raw
        if raw and op in (Op.PREDICT, Op.TRAIN, Op.DECIDE):
            value = word.as_signed() if raw.signed else word
            return above(value, raw.high) | ~above(value, raw.low - 1)
        return Const(0)
