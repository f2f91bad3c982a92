"""The sequencer of the adaptive policy."""

from __future__ import annotations

from collections.abc import Sequence

from amaranth import Module, Mux, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import wiring

from tmhw.data.raw import RawInput
from tmhw.hw.bandit.bonus import Bonus
from tmhw.hw.bandit.chooser import Chooser
from tmhw.hw.bandit.history import HistoryRam
from tmhw.hw.bandit.sequencer import BanditSequencer, Parts
from tmhw.hw.bandit.trend import TREND_WORDS, TrendKeeper
from tmhw.hw.bus.header import opcode_is
from tmhw.hw.bus.protocol import WORD, Op, header
from tmhw.hw.bus.regmap import Register
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.learning.sequencer import send
from tmhw.hw.lib.logic import chunks, index_bits, is_last, select, stage, transfers, wire, wrapped
from tmhw.model.config import FULL_REWARD
from tmhw.model.lfsr import WORD_BITS
from tmhw.model.trend import KEPT_ENTRIES, RATE_EXTRA_BITS, Phase, Trend


class AdaptiveSequencer(BanditSequencer):
    """The bandit's sequencer with the rules of the adaptive policy, which `tmhw.bandit.spec` states.

    Every decision and every step consumes three draws. The third says whether an unrewarded step is taken, and
    in a test whether a decision is among the arms that do not have the best score.

    Members
    -------
    epsilon, replays, patience, margin : In
        The registers of those names.

    States
    ------
    OBSERVE
        Takes a reward into the trend.
    SCORE
        In a test, asks the datapath for every arm's vote on the context of a reward.
    RANK
        Notes whether the arm that earned it has the best score.
    WEIGH
        Takes that outcome into the test.
    RESTART
        Has every clause made blank.
    TAKE_TREND
        Takes the words of a trend.
    GIVE_TREND
        Sends them.
    """

    SETTINGS = (*BanditSequencer.SETTINGS, "patience", "margin")
    OPS = (*BanditSequencer.OPS, Op.WRITE_TREND, Op.READ_TREND)
    DRAWS = 3
    LATENCY = BanditSequencer.LATENCY + Bonus.LATENCY
    ADAPTS = True
    RECALL_CYCLES = BanditSequencer.RECALL_CYCLES + 1  # the draw is squared first
    LONGEST_WAIT = max(RECALL_CYCLES, TrendKeeper.LATENCY + 1)

    def __init__(
        self,
        geometry: Geometry,
        raw: RawInput | None,
        registers: list[Register],
        history: int,
        pending: int,
        entries: Sequence[Sequence[int]] | None,
        trend: Trend,
    ) -> None:
        super().__init__(geometry, raw, registers, history, pending, entries)
        self.initial_trend = trend

    def add_blocks(self, m: Module) -> Parts:
        m.submodules.trend = self._trend = trend = TrendKeeper(self.initial_trend)
        self._is_testing = wire(m, "is_testing", trend.state.phase != Phase.WATCHING)
        self._was_testing = Signal(name="was_testing")  # when the reward at hand came
        parts = super().add_blocks(m)
        share = select(trend.state.phase, [phase.share_of_others for phase in Phase])
        side = chunks(self.draws, WORD_BITS)[2][-3:]
        m.d.comb += parts.chooser.others.eq(stage(m, "others", side < share, transfers(self.steps)))
        m.d.comb += parts.history.kept.eq(Mux(trend.state.phase == Phase.COLLAPSED, 1, KEPT_ENTRIES))
        m.d.comb += [
            trend.reward.eq(parts.value),
            trend.patience.eq(self.patience),
            trend.first_margin.eq(self.margin),
            trend.load.payload.eq(self.words.payload),
            self.margin_in_force.eq(trend.margin),
        ]
        return parts

    def new_history(self, entry: ShapeLike) -> HistoryRam:
        return HistoryRam(self.geometry.config.n_banks, self.history, entry, self.entries, as_a_whole=True)

    def add_chooser(self, m: Module, history: HistoryRam, deciding: Value) -> Chooser:
        m.submodules.bonus = bonus = Bonus(self.geometry, self.history)
        wiring.connect(m, wiring.flipped(self.tallies), bonus.tallies)
        m.d.comb += [bonus.enabled.eq(deciding), bonus.counts.eq(history.counts), bonus.margin.eq(self._trend.margin)]
        m.submodules.chooser = chooser = Chooser(self.geometry, bonus.scores.signature)
        wiring.connect(m, bonus.scores, chooser.tallies)
        m.d.comb += chooser.enabled.eq(1)
        return chooser

    def age_draw(self, m: Module, pick: Value) -> Value:
        return stage(m, "squared_pick", (pick * pick)[WORD_BITS:])

    def skips_step(self, m: Module, parts: Parts) -> Value:
        """Every step is at least three cycles after its draw and the last change of the rate, so this has settled."""
        usual = self._trend.state.rate[RATE_EXTRA_BITS:]
        keep = stage(m, "keep", chunks(self.draws, WORD_BITS)[2])
        unusual = stage(m, "unusual", FULL_REWARD - usual, shape=len(usual))
        is_spare = stage(m, "is_spare", stage(m, "scaled_keep", (keep * unusual)[WORD_BITS:]) > usual)
        rewarded = self.steps.p.lessons.target
        newest = Signal()  # the step at hand is on the entry that has just come
        with m.If(self._trend.observe | self.take_draws):
            m.d.sync += newest.eq(self._trend.observe)
        m.d.comb += self._trend.miss.eq(stage(m, "missed", transfers(self.steps) & newest & ~rewarded, reset=True))
        return is_spare & ~rewarded

    def take_reward(self, m: Module, parts: Parts) -> None:
        m.d.sync += self._was_testing.eq(self._is_testing)
        parts.go_after(TrendKeeper.LATENCY + 1, "OBSERVE")
        with m.If(self._is_testing):
            m.next = "SCORE"

    def explores(self, coin: Value) -> Value:
        return super().explores(coin) & ~self._is_testing

    def after_record(self, m: Module) -> None:
        m.next = "TRAIN"
        with m.If(self._was_testing):
            m.next = "WEIGH"

    def other_packets(self, m: Module, op: Value) -> None:
        with m.If(opcode_is(op, [Op.WRITE_TREND], self.OPS)):
            m.next = "TAKE_TREND"
        with m.Elif(opcode_is(op, [Op.READ_TREND], self.OPS)):
            m.next = "GIVE_TREND"

    def other_states(self, m: Module, parts: Parts) -> None:
        trend, word = self._trend, Signal(index_bits(1 + TREND_WORDS), name="trend_word")
        with m.State("OBSERVE"):
            with m.If(parts.wait == 0):
                m.d.comb += trend.observe.eq(1)
                parts.go_after(3, "RECORD")  # meanwhile the new rate reaches the test for skipping
        with m.State("SCORE"):
            m.d.comb += [self.steps.valid.eq(1), self.steps.p.all_banks.eq(1)]
            with m.If(self.steps.ready):
                m.next = "RANK"
        with m.State("RANK"):
            m.d.comb += parts.deciding.eq(1)
            m.d.sync += trend.is_rewarded.eq(self.steps.p.lessons.target)
            with m.If(parts.chooser.leaders.valid):
                m.d.sync += trend.is_best.eq(select(parts.history.arm, parts.chooser.leaders.payload))
            with m.If(parts.chooser.decision.valid):
                m.d.comb += self.take_draws.eq(1)
                parts.go_after(1, "RECORD")
        with m.State("WEIGH"):
            m.d.comb += [trend.weigh.eq(1), parts.history.trim.eq(trend.changed)]
            m.next = "HEADER"
            with m.If(trend.changed):
                m.next = "RESTART"
        with m.State("RESTART"):
            m.d.comb += self.wants_blank.eq(1)
            with m.If(self.being_blanked):
                m.next = "HEADER"
        with m.State("TAKE_TREND"):
            m.d.comb += [self.words.ready.eq(1), trend.load.valid.eq(self.words.valid)]
            with m.If(self.words.valid):
                m.d.sync += word.eq(wrapped(word, TREND_WORDS))
                with m.If(is_last(word, TREND_WORDS)):
                    m.next = "HEADER"
        with m.State("GIVE_TREND"):
            with m.If(self.reply_room):
                last = is_last(word, 1 + TREND_WORDS)
                send(m, self.reply, select(word, [header(Op.WRITE_TREND), *chunks(trend.state.as_value(), WORD)]), last)
                m.d.sync += word.eq(wrapped(word, 1 + TREND_WORDS))
                with m.If(last):
                    m.next = "HEADER"
