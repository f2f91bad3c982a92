"""The state port of a coalesced machine, whose weights travel in packets of their own."""

from __future__ import annotations

from amaranth import Module, Signal, Value
from amaranth.lib.wiring import Out

from tmhw.hw.bus.header import opcode_is
from tmhw.hw.bus.protocol import Op
from tmhw.hw.coalesced.interfaces import WeightAccess
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.learning.sequencer import send
from tmhw.hw.learning.state_port import Progress, StatePort
from tmhw.hw.lib.logic import is_last, wrapped

_WEIGHT_OPS = (Op.WRITE_WEIGHTS, Op.READ_WEIGHTS)


class CoalescedStatePort(StatePort):
    """Carries out the packets that read and write clauses, their weights and the LFSRs.

    After reset it first makes the memories ready, as the state port of any core does.

    Members
    -------
    weights : Out
        To the weights.

    States
    ------
    OWNER
        Takes the number of the clause whose weights are meant.
    FETCH
        Takes up that clause's weights. For a read, it sends the reply's header.
    AWAIT
        Waits for them. For a read, it sends the clause's number.
    POINT
        Names one bank's weight.
    MOVE
        Moves that weight between the datapath and the packet.
    """

    module_name = "state_port"
    OPS = StatePort.OPS + _WEIGHT_OPS

    def __init__(self, geometry: Geometry, seed: int) -> None:
        super().__init__(geometry, seed, weights=Out(WeightAccess(geometry)))

    def _dispatch(self, m: Module, op: Value) -> None:
        super()._dispatch(m, op)
        with m.If(opcode_is(op, _WEIGHT_OPS, self.OPS)):
            m.next = "OWNER"

    def _clause_states(self, m: Module, at: Progress) -> None:
        super()._clause_states(m, at)
        weights, words, n_banks = self.weights, self.words, self.geometry.config.n_banks
        bank = Signal.like(weights.bank, name="weight_bank")
        may_reply = self.reply_room | ~at.reads
        with m.State("OWNER"):
            m.d.comb += words.ready.eq(1)
            m.d.sync += at.clause.eq(words.payload)
            with m.If(words.valid):
                m.next = "FETCH"
        with m.State("FETCH"):
            m.d.comb += [weights.fetch.eq(1), weights.clause.eq(at.clause)]
            with m.If(may_reply):
                m.next = "AWAIT"
                with m.If(at.reads):
                    self._send_header(m, Op.WRITE_WEIGHTS)
        with m.State("AWAIT"):
            with m.If(may_reply):
                m.next = "POINT"
                with m.If(at.reads):
                    send(m, self.reply, at.clause)
        with m.State("POINT"):
            m.d.comb += weights.bank.eq(bank)
            with m.If(may_reply & (words.valid | at.reads)):
                m.next = "MOVE"
        with m.State("MOVE"):
            m.d.comb += [weights.bank.eq(bank), weights.new_weight.eq(words.payload)]
            m.d.comb += [weights.replace.eq(~at.reads), words.ready.eq(~at.reads)]
            m.d.sync += bank.eq(wrapped(bank, n_banks))
            with m.If(at.reads):
                send(m, self.reply, weights.weight, last=is_last(bank, n_banks))
            m.next = "POINT"
            with m.If(is_last(bank, n_banks)):
                m.next = "DRAIN"
