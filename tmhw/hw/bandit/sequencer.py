"""The bandit's sequencer: tagged decisions, rewards and replay."""

from __future__ import annotations

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data, enum, wiring

from tmhw.data.raw import RawInput
from tmhw.hw.bandit.chooser import Chooser
from tmhw.hw.bandit.history import HistoryRam
from tmhw.hw.bus.header import HEADER, opcode_is
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, WORD, Flag, Op
from tmhw.hw.bus.regmap import Register
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.input.sample_buffer import SampleBuffer
from tmhw.hw.learning.sequencer import Sequencer, send
from tmhw.hw.lib.logic import chunks, index_bits, is_last, select, stage, transfers, wrapped
from tmhw.hw.lib.ram import Ram
from tmhw.model.lfsr import WORD_BITS

TAG_BITS = REWARD_BITS = 16


class _Request(enum.Enum):
    """Which packet is being carried out. DECIDE has states of its own."""

    REWARD = 0
    REMEMBER = 1
    FORGET = 2
    READ_HISTORY = 3
    READ_ENTRY = 4


class BanditSequencer(Sequencer):
    """Makes decisions, and trains on each reward and on entries replayed from the arm's history.

    Tags count up from 0. A decision can wait for its reward until PENDING later ones have been made.

    Every decision and every training step consumes two draws. The first picks an arm or an age, and the second is the
    coin for exploring or for a fractional reward. The next replay is looked up while the last one trains.

    Members
    -------
    epsilon, replays : In
        The registers EPSILON and REPLAYS.

    States
    ------
    HEADER
        Waits for a packet, and takes its header.
    VALUE
        Takes the reward, or the age of the entry to read.
    CONTEXT
        Takes the context of a decision.
    GATHERED
        Copies that context for the datapath.
    EVALUATE
        Asks the datapath for every arm's vote.
    CHOOSE
        Waits for the arm, sends it, and keeps the decision under its tag.
    CHECK
        Looks up the decision that a reward names.
    BITS
        Takes the context of an entry to remember.
    RECORD
        Adds an entry to the arm's history, or empties it.
    TRAIN
        Gives the datapath one training step.
    RECALL
        Looks up the next entry to replay.
    ANSWER
        Sends an entry of the history.
    """

    SETTINGS: tuple[str, ...] = ("freeze", "epsilon", "replays")
    #: The packets that it carries out.
    OPS: tuple[Op, ...] = (Op.DECIDE, Op.REWARD, Op.REMEMBER, Op.FORGET, Op.READ_HISTORY, Op.READ_ENTRY)
    DRAWS = 2
    LATENCY = 1 + Chooser.LATENCY + 1  #: The state GATHERED, the chooser, and the reply's register.
    RECALL_CYCLES = HistoryRam.LOOKUP + 2  #: A new draw takes two cycles to become an age.
    LONGEST_WAIT = RECALL_CYCLES

    def __init__(
        self,
        geometry: Geometry,
        raw: RawInput | None,
        registers: list[Register],
        history: int,
        pending: int,
        entries: Sequence[Sequence[int]] | None = None,
    ) -> None:
        self.history, self.pending, self.entries = history, pending, entries
        super().__init__(geometry, raw, registers)

    def circuit(self) -> Module:
        m = Module()
        parts = self.add_blocks(m)
        with m.FSM(name="sequence") as fsm:
            self._packet_states(m, parts)
            self._decision_states(m, parts)
            self._reward_states(m, parts)
            self._answer_state(m, parts)
            self.other_states(m, parts)
        m.d.comb += self.between_packets.eq(fsm.ongoing("HEADER"))
        m.d.comb += self.idle.eq(self.between_packets & ~self.reply.valid)
        return m

    # A policy with rules of its own replaces some of these methods.

    def add_blocks(self, m: Module) -> Parts:
        parts = Parts(m, self)
        m.d.comb += parts.skips.eq(self.skips_step(m, parts))
        return parts

    def new_history(self, entry: ShapeLike) -> HistoryRam:
        return HistoryRam(self.geometry.config.n_banks, self.history, entry, self.entries)

    def add_chooser(self, m: Module, history: HistoryRam, deciding: Value) -> Chooser:
        """The chooser, connected to the votes. They are those of a decision while `deciding` is high."""
        m.submodules.chooser = chooser = Chooser(self.geometry, self.tallies.signature.flip())
        wiring.connect(m, wiring.flipped(self.tallies), chooser.tallies)
        m.d.comb += chooser.enabled.eq(deciding)
        return chooser

    def age_draw(self, m: Module, pick: Value) -> Value:
        """What is scaled to the length of the history, to give the age of the entry to replay."""
        return pick

    def skips_step(self, m: Module, parts: Parts) -> Value:
        """Whether the training step at hand is left out. It still consumes its draws."""
        return Const(0)

    def explores(self, coin: Value) -> Value:
        """Whether the decision at hand is among all the arms."""
        return coin < self.epsilon

    def after_record(self, m: Module) -> None:
        """Go on from a reward that has been added to the history."""
        m.next = "TRAIN"

    def take_reward(self, m: Module, parts: Parts) -> None:
        """Go on from a reward whose decision has been found."""
        parts.go_after(1, "RECORD")

    def other_packets(self, m: Module, op: Value) -> None:
        """Go from the header of a packet that is not one of this class's own to its first state."""

    def other_states(self, m: Module, parts: Parts) -> None:
        """Add states to the machine."""

    def _packet_states(self, m: Module, parts: Parts) -> None:
        words, header = self.words, HEADER(self.words.payload)
        with m.State("HEADER"):
            m.d.comb += words.ready.eq(1)
            with m.If(words.valid):
                m.d.sync += [parts.with_sums.eq(header.sums), parts.tag.eq(header.argument)]
                m.d.sync += parts.drops.eq(header.drop)
                m.d.sync += parts.history.arm.eq(header.argument)
                for name, request in _Request.__members__.items():
                    with m.If(opcode_is(header.op, [Op[name]], self.OPS)):
                        m.d.sync += parts.request.eq(request)
                with m.If(opcode_is(header.op, [Op.DECIDE], self.OPS)):
                    m.next = "CONTEXT"
                with m.Elif(opcode_is(header.op, [Op.FORGET], self.OPS)):
                    parts.go_after(1, "RECORD")
                with m.Else():
                    m.next = "VALUE"
                self.other_packets(m, header.op)
        with m.State("VALUE"):
            m.d.comb += words.ready.eq(1)
            with m.If(words.valid):
                by_place = parts.request == _Request.READ_ENTRY
                place = words.payload[: index_bits(self.history)]
                m.d.sync += parts.value.eq(Mux(by_place, self.history - 1 - place, words.payload))
                with m.If(parts.request == _Request.REWARD):
                    parts.go_after(1, "CHECK")
                with m.Elif(parts.request == _Request.REMEMBER):
                    m.next = "BITS"
                with m.Else():
                    parts.go_after(HistoryRam.LOOKUP + 1, "ANSWER")

    def _decision_states(self, m: Module, parts: Parts) -> None:
        words, steps, decision = self.words, self.steps, parts.chooser.decision
        with m.State("CONTEXT"):
            m.d.comb += [words.ready.eq(1), parts.contexts.word.valid.eq(words.valid)]
            with m.If(words.valid & parts.contexts.last):
                m.next = "GATHERED"
        with m.State("GATHERED"):
            m.d.sync += parts.context.eq(parts.contexts.sample)
            m.next = "EVALUATE"
        with m.State("EVALUATE"):
            m.d.comb += [steps.valid.eq(self.reply_room), steps.p.all_banks.eq(1)]
            with m.If(transfers(steps)):
                m.next = "CHOOSE"
        with m.State("CHOOSE"):
            m.d.comb += parts.deciding.eq(1)
            with m.If(self.tallies.valid & parts.with_sums):
                send(m, self.reply, self.tallies.p.vote)
            with m.If(decision.valid):
                send(m, self.reply, decision.payload | parts.next_tag.shift_left(ARGUMENT_SHIFT), last=1)
                m.d.comb += [parts.decisions.w_en.eq(1), self.take_draws.eq(1)]
                m.d.sync += parts.next_tag.eq(parts.next_tag + 1)
                m.d.sync += parts.waiting.eq(parts.waiting | (Const(1) << parts.decisions.w_addr))
                m.next = "HEADER"

    def _reward_states(self, m: Module, parts: Parts) -> None:
        words, steps, history = self.words, self.steps, parts.history
        replays_left = Signal(len(self.replays))
        with m.State("CHECK"):
            with m.If(parts.wait == 0):
                m.next = "HEADER"
                slot, decision = parts.decisions.r_addr, parts.decision
                with m.If(select(slot, parts.waiting) & (decision.tag == parts.tag)):
                    m.d.sync += [history.arm.eq(decision.arm), parts.context.eq(decision.context)]
                    m.d.sync += [replays_left.eq(self.replays), parts.waiting.eq(parts.waiting & ~(Const(1) << slot))]
                    with m.If(~self.freeze):
                        self.take_reward(m, parts)
                with m.Else():
                    m.d.sync += self.bad_tag.eq(1)
        with m.State("BITS"):
            m.d.comb += [words.ready.eq(1), parts.bits.word.valid.eq(words.valid)]
            with m.If(words.valid & parts.bits.last):
                parts.go_after(1, "RECORD")
        with m.State("RECORD"):
            with m.If(parts.request == _Request.REMEMBER):
                m.d.sync += parts.context.eq(parts.bits.sample)
            with m.If(parts.wait == 0):
                forgets = (parts.request == _Request.FORGET) | parts.drops
                m.d.comb += [history.append.eq(~forgets), history.forget.eq(forgets)]
                with m.If(parts.request == _Request.REWARD):
                    self.after_record(m)
                with m.Else():
                    m.next = "HEADER"
        with m.State("TRAIN"):
            m.d.comb += [steps.valid.eq(~parts.skips), steps.p.learn.eq(1)]
            with m.If(steps.ready | parts.skips):
                m.d.comb += self.take_draws.eq(1)
                m.d.sync += replays_left.eq(replays_left - 1)
                parts.go_after(self.RECALL_CYCLES, "RECALL")
                with m.If(replays_left == 0):
                    m.next = "HEADER"
        with m.State("RECALL"):
            with m.If(parts.wait == 0):
                m.d.sync += [parts.value.eq(history.found.reward), parts.context.eq(history.found.context)]
                m.next = "TRAIN"

    def _answer_state(self, m: Module, parts: Parts) -> None:
        found = parts.history.found
        entry = [found.reward, *chunks(found.context, WORD)]
        remember = (
            parts.history.arm.shift_left(ARGUMENT_SHIFT) | Mux(parts.entry_exists, 0, int(Flag.DROP)) | int(Op.REMEMBER)
        )
        first_word = Mux(parts.request == _Request.READ_ENTRY, remember, parts.history.count)
        answer = [first_word, *(Mux(parts.entry_exists, word, 0) for word in entry)]
        answer_index = Signal(index_bits(len(answer)))
        with m.State("ANSWER"):
            with m.If((parts.wait == 0) & self.reply_room):
                last = is_last(answer_index, len(answer))
                send(m, self.reply, select(answer_index, answer), last)
                m.d.sync += answer_index.eq(wrapped(answer_index, len(answer)))
                with m.If(last):
                    m.next = "HEADER"


class Parts:
    """The sequencer's blocks and registers, with the wiring that is the same in every state."""

    def __init__(self, m: Module, sequencer: BanditSequencer) -> None:
        self._m = m
        g, steps = sequencer.geometry, sequencer.steps
        n_bits = g.config.n_features
        self.request = Signal(_Request)
        self.with_sums = Signal()
        self.deciding = Signal()
        self.skips = Signal()  # the training step at hand is left out
        self.drops = Signal()  # REMEMBER has the flag DROP
        self.tag = Signal(TAG_BITS)  # the one that a reward names
        self.next_tag = Signal(TAG_BITS)
        self.waiting = Signal(sequencer.pending)  # a bit for each kept decision that has had no reward
        self.value = Signal(REWARD_BITS)  # a reward or, for READ_HISTORY, an age
        self.context = Signal(n_bits, reset_less=True)
        self.wait = Signal(range(sequencer.LONGEST_WAIT + 1), name="cycles_to_wait")
        m.d.sync += self.wait.eq(Mux(self.wait == 0, 0, self.wait - 1))
        m.d.sync += [sequencer.reply.valid.eq(0), sequencer.bad_tag.eq(0)]

        # REMEMBER always carries bits, so a core with an input stage needs a second buffer for DECIDE.
        m.submodules.bit_buffer = self.bits = self.contexts = SampleBuffer(n_bits, None)
        m.d.comb += self.bits.word.payload.eq(sequencer.words.payload)
        if sequencer.raw:
            m.submodules.raw_buffer = self.contexts = SampleBuffer(n_bits, sequencer.raw)
            m.d.comb += self.contexts.word.payload.eq(sequencer.words.payload)

        entry = data.StructLayout({"reward": REWARD_BITS, "context": n_bits})
        m.submodules.history = self.history = history = sequencer.new_history(entry)
        pick, coin, *_ = chunks(sequencer.draws, WORD_BITS)
        self.chooser = chooser = sequencer.add_chooser(m, history, self.deciding)
        m.d.comb += chooser.draw.eq(stage(m, "pick", pick))
        m.d.comb += chooser.explore.eq(stage(m, "explore", sequencer.explores(coin), transfers(steps)))

        # A decision is kept at the low bits of its tag.
        kept = data.StructLayout({"tag": TAG_BITS, "arm": g.bank_index_bits, "context": n_bits})
        m.submodules.decisions = self.decisions = decisions = Ram(kept, sequencer.pending)
        self.decision = stage(m, "decision", decisions.r_data)
        m.d.comb += [
            decisions.w_addr.eq(self.next_tag),
            decisions.w_data.eq(Cat(self.next_tag, chooser.decision.payload, self.context)),
            decisions.r_en.eq(1),
            decisions.r_addr.eq(self.tag),
        ]

        self.entry_exists = stage(m, "entry_exists", self.value < history.count)
        is_read = (self.request == _Request.READ_HISTORY) | (self.request == _Request.READ_ENTRY)
        drawn_age = (sequencer.age_draw(m, chooser.draw) * history.count)[WORD_BITS:]
        m.d.comb += [
            history.entry.reward.eq(self.value),
            history.entry.context.eq(self.context),
            history.age.eq(stage(m, "age", Mux(is_read, self.value, drawn_age))),
            steps.p.sample.eq(self.context),
            steps.p.lessons.bank.eq(history.arm),
            steps.p.lessons.target.eq(coin[1:] < self.value),  # a full reward is 2 ** 15
        ]

    def go_after(self, cycles: int, state: str) -> None:
        """Go to `state`, where `wait` takes so many cycles to reach zero."""
        self._m.d.sync += self.wait.eq(cycles)
        self._m.next = state
