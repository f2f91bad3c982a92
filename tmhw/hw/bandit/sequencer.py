"""The bandit's sequencer: tagged decisions, rewards and replay."""

from __future__ import annotations

import functools

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring

from tmhw.hw.bandit.chooser import Chooser
from tmhw.hw.bandit.history import History
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, WORD, Flag, Op, bit_of
from tmhw.hw.input.sample_buffer import SampleBuffer
from tmhw.hw.learning.shell import Sequencer
from tmhw.hw.learning.state_port import push_reply
from tmhw.hw.lib.logic import chunks, index_bits, is_last, select, stage, wire, wrapped
from tmhw.hw.lib.ram import Ram
from tmhw.model.lfsr import WORD_BITS

TAG_BITS = REWARD_BITS = 16


class Bandit(Sequencer):
    """Tags count up from 0. A decision waits for its reward until `pending` later ones have been made.

    Every decision and every training step consumes two 16-bit draws: the first picks an arm or an age, the second
    is the coin for exploring or for a fractional reward. The next replay is looked up while the last one trains.
    """

    SETTINGS = ("freeze", "epsilon", "replays")
    DRAWS = 2

    def circuit(self) -> Module:
        m = Module()
        g, policy = self.design.geometry, self.design.replay
        assert policy is not None
        words, step, tally, reply, n = self.words, self.step, self.tally, self.reply, g.config.n_features
        m.submodules.bits = bits = SampleBuffer(n, None)
        context = bits
        if self.design.raw:
            m.submodules.raw = context = SampleBuffer(n, self.design.raw)
            m.d.comb += context.data.eq(words.data)
        m.submodules.chooser = chooser = Chooser(g)
        m.submodules.history = history = History(g.config.n_banks, policy.history, REWARD_BITS + n)
        m.submodules.decisions = decisions = Ram(TAG_BITS + len(chooser.arm) + n, policy.pending)
        pick, coin = chunks(self.draws, WORD_BITS)
        next_tag = Signal(TAG_BITS)
        argument = Signal(TAG_BITS)
        waiting = Signal(policy.pending)
        op = Signal(3)
        with_sums = Signal()
        arm = history.arm
        reward = Signal(REWARD_BITS)
        sample = Signal(n, reset_less=True)
        replays = Signal.like(self.replays, name="replays_left")
        wait = Signal(3)
        slot, new_slot = (tag[: policy.pending.bit_length() - 1] for tag in (argument, next_tag))
        decision = stage(m, "decision", decisions.r_data)
        present = stage(m, "present", reward < history.count)  # READ_HISTORY keeps its age in `reward`
        found_context = chunks(history.found[REWARD_BITS:], WORD)
        answer = [history.count, *(Mux(present, part, 0) for part in [history.found[:REWARD_BITS], *found_context])]
        answer_index = Signal(index_bits(len(answer)))

        wiring.connect(m, wiring.flipped(tally), chooser.tally)
        m.d.comb += [
            chooser.draw.eq(stage(m, "pick", pick)),
            chooser.explore.eq(stage(m, "explore", coin < self.epsilon, step.ready & step.valid)),
        ]
        m.d.comb += [bits.data.eq(words.data), history.entry.eq(Cat(reward, sample)), step.bank.eq(arm)]
        m.d.comb += [decisions.w_addr.eq(new_slot), decisions.w_data.eq(Cat(next_tag, chooser.arm, sample))]
        m.d.comb += [decisions.r_en.eq(1), decisions.r_addr.eq(slot), step.sample.eq(sample)]
        m.d.comb += step.target.eq(coin[1:] < reward)
        age = stage(m, "age", Mux(op == Op.READ_HISTORY, reward, (chooser.draw * history.count)[WORD_BITS:]))
        m.d.comb += history.age.eq(age)
        m.d.sync += [reply.valid.eq(0), self.bad_tag.eq(0), wait.eq(Mux(wait == 0, 0, wait - 1))]

        push = functools.partial(push_reply, m, reply)

        def after(cycles: int, state: str) -> None:
            m.d.sync += wait.eq(cycles)
            m.next = state

        with m.FSM(name="sequence") as fsm:
            with m.State("HEADER"):
                m.d.comb += words.ready.eq(1)
                with m.If(words.valid):
                    m.d.sync += [op.eq(words.data), with_sums.eq(words.data[bit_of(Flag.SUMS)])]
                    m.d.sync += [argument.eq(words.data[ARGUMENT_SHIFT:]), arm.eq(words.data[ARGUMENT_SHIFT:])]
                    m.next = "VALUE"
                    with m.If(words.data[:3] == Op.DECIDE):
                        m.next = "CONTEXT"
                    with m.Elif(words.data[:3] == Op.FORGET):
                        after(1, "RECORD")
            with m.State("VALUE"):
                m.d.comb += words.ready.eq(1)
                with m.If(words.valid):
                    m.d.sync += reward.eq(words.data)
                    with m.If(op == Op.REWARD):
                        after(1, "CHECK")
                    with m.Elif(op == Op.REMEMBER):
                        m.next = "BITS"
                    with m.Else():
                        after(History.LOOKUP + 1, "ANSWER")

            with m.State("CONTEXT"):
                m.d.comb += [words.ready.eq(1), context.take.eq(words.valid)]
                with m.If(words.valid & context.last):
                    m.next = "GATHERED"
            with m.State("GATHERED"):
                m.d.sync += sample.eq(context.sample)
                m.next = "EVALUATE"
            with m.State("EVALUATE"):
                m.d.comb += [step.valid.eq(reply.room), step.all_banks.eq(1)]
                with m.If(step.valid & step.ready):
                    m.next = "CHOOSE"
            with m.State("CHOOSE"):
                m.d.comb += chooser.enabled.eq(1)
                with m.If(tally.valid & with_sums):
                    push(tally.vote, 0)
                with m.If(chooser.valid):
                    push(Cat(wire(m, "arm_field", chooser.arm, ARGUMENT_SHIFT), next_tag), 1)
                    m.d.comb += [decisions.w_en.eq(1), self.draw.eq(1)]
                    m.d.sync += [next_tag.eq(next_tag + 1), waiting.eq(waiting | Const(1) << new_slot)]
                    m.next = "HEADER"

            with m.State("CHECK"):
                with m.If(wait == 0):
                    m.next = "HEADER"
                    with m.If(select(slot, waiting) & (decision[:TAG_BITS] == argument)):
                        m.d.sync += [Cat(arm, sample).eq(decision[TAG_BITS:]), replays.eq(self.replays)]
                        m.d.sync += waiting.eq(waiting & ~(Const(1) << slot))
                        with m.If(~self.freeze):
                            after(1, "RECORD")
                    with m.Else():
                        m.d.sync += self.bad_tag.eq(1)
            with m.State("BITS"):
                m.d.comb += [words.ready.eq(1), bits.take.eq(words.valid)]
                with m.If(words.valid & bits.last):
                    after(1, "RECORD")
            with m.State("RECORD"):
                with m.If(op == Op.REMEMBER):
                    m.d.sync += sample.eq(bits.sample)
                with m.If(wait == 0):
                    m.d.comb += [history.append.eq(op != Op.FORGET), history.forget.eq(op == Op.FORGET)]
                    m.next = "HEADER"
                    with m.If(op == Op.REWARD):
                        m.next = "TRAIN"
            with m.State("TRAIN"):
                m.d.comb += [step.valid.eq(1), step.learn.eq(1), self.draw.eq(step.ready)]
                with m.If(step.ready):
                    m.d.sync += replays.eq(replays - 1)
                    after(History.LOOKUP + 2, "RECALL")
                    with m.If(replays == 0):
                        m.next = "HEADER"
            with m.State("RECALL"):
                with m.If(wait == 0):
                    m.d.sync += Cat(reward, sample).eq(history.found)
                    m.next = "TRAIN"

            with m.State("ANSWER"):
                with m.If((wait == 0) & reply.room):
                    push(select(answer_index, answer), is_last(answer_index, len(answer)))
                    m.d.sync += answer_index.eq(wrapped(answer_index, len(answer)))
                    with m.If(is_last(answer_index, len(answer))):
                        m.next = "HEADER"
        m.d.comb += [self.between.eq(fsm.ongoing("HEADER")), self.idle.eq(self.between & ~reply.valid)]
        return m
