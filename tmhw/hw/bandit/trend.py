"""The adaptive policy's state that all arms share: the circuit of `model.trend`."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.protocol import WORD
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, delayed, pulses, select, stage, wire
from tmhw.model.config import FULL_REWARD, MAX_T
from tmhw.model.trend import (
    BITS_PER_ALARM,
    COMMON_REWARD,
    FIRST_TALLY,
    LARGER_TALLY_STEP,
    LAST_TALLY,
    MARGIN_PER_MISS,
    MAX_ALARMS,
    MAX_COUNT,
    MAX_PATIENCE,
    MAX_SHORTFALL,
    MISSES_IN_A_ROW,
    RATE_EXTRA_BITS,
    SURE_REWARD,
    TALLY_STEP,
    YOUTH,
    Phase,
    Trend,
)

_COUNT_BITS = MAX_COUNT.bit_length()
_REWARD_BITS = FULL_REWARD.bit_length()
#: A trend as the words of a packet.
TREND = data.StructLayout(
    {
        "rate": WORD,
        "rewards": _COUNT_BITS,
        "misses": _COUNT_BITS,
        "shortfall": WORD,
        "restarts": _COUNT_BITS,
        "tally": 8,
        "phase": 2,
        "false_alarms": 2,
        "spare": 4,
    }
)
TREND_WORDS = TREND.size // WORD


class TrendKeeper(Block):
    """Follows the rewards, and gives the margin in force and the mean reward.

    Members
    -------
    reward, patience : In
        The reward at hand, and the register PATIENCE.
    observe : In
        Takes the reward in, outside a test. The inputs and the state must have stood for `LATENCY` cycles. A test
        that this reward sets off has begun `LATENCY` cycles later.
    weigh, is_rewarded, is_best : In
        Takes in an outcome during a test. The last two must have stood for a cycle.
    changed : Out
        That outcome shows that the best arms have changed, so `weigh` blanks the trend and counts a restart.
    miss : In
        Counts a miss.
    load : In
        Shifts a word into the state from the top.
    state : Out
        The whole trend.
    first_margin, margin : In, Out
        The register MARGIN, and the margin in force, which follows it and the misses after two cycles.
    """

    LATENCY = 3

    def __init__(self, initial: Trend) -> None:
        super().__init__(
            reward=In(_REWARD_BITS),
            patience=In(MAX_PATIENCE.bit_length()),
            observe=In(1),
            weigh=In(1),
            is_rewarded=In(1),
            is_best=In(1),
            changed=Out(1),
            miss=In(1),
            load=In(pulses(WORD)),
            state=Out(TREND, init=initial._asdict()),
            first_margin=In(MAX_T.bit_length()),
            margin=Out(MAX_T.bit_length(), init=1),
        )

    def circuit(self) -> Module:
        m = Module()
        state = self.state
        usual = state.rate[RATE_EXTRA_BITS:]
        short_by = stage(m, "short_by", usual - usual[2:] - self.reward)
        total = stage(m, "total", state.shortfall + short_by)
        is_spared = wire(m, "is_spared", (total < 0) | (self.patience == 0))
        looks = delayed(m, "looks", self.observe, self.LATENCY, reset=True)
        alarm, has_collapsed = self._alarm(m)
        acquitted, tally = self._verdict(m)
        false_alarm = (looks & alarm & ~above(state.rewards, YOUTH - 1)) | (self.weigh & acquitted)

        surprise = stage(m, "surprise", self.reward.shift_left(RATE_EXTRA_BITS) - state.rate)
        weight_bits = Signal(range(_COUNT_BITS), reset_less=True)
        m.d.sync += weight_bits.eq(2)
        for bit in range(3, _COUNT_BITS):
            with m.If(state.rewards[bit]):
                m.d.sync += weight_bits.eq(bit)
        change = surprise
        for place, bit in enumerate(weight_bits):
            change = wire(m, f"shifted_{place}", Mux(bit, change.shift_right(1 << place), change), signed(WORD + 1))
        change = stage(m, "change", change)

        with m.If(self.load.valid):
            m.d.sync += state.eq(Cat(state.as_value()[WORD:], self.load.payload))
        with m.Elif(self.weigh & self.changed):
            m.d.sync += [state.eq(TREND.const(Trend()._asdict())), state.restarts.eq(state.restarts + 1)]
            m.d.sync += state.false_alarms.eq(state.false_alarms)
        with m.Elif(false_alarm):
            m.d.sync += [state.shortfall.eq(0), state.tally.eq(0), state.phase.eq(Phase.WATCHING)]
            m.d.sync += state.false_alarms.eq(state.false_alarms + ~state.false_alarms.all())
        with m.Elif(looks & alarm):
            m.d.sync += [state.tally.eq(0), state.phase.eq(Mux(has_collapsed, Phase.COLLAPSED, Phase.WAITING))]
        with m.Elif(self.weigh & (state.phase == Phase.WAITING)):
            m.d.sync += state.tally.eq(~self.is_best)
            with m.If(~self.is_best & state.tally.any()):
                m.d.sync += [state.phase.eq(Phase.TESTING), state.tally.eq(FIRST_TALLY)]
        with m.Elif(self.weigh & self.is_rewarded):
            m.d.sync += state.tally.eq(tally)
        with m.Elif(self.observe):
            m.d.sync += state.rate.eq(state.rate + change)
            m.d.sync += state.shortfall.eq(Mux(is_spared, 0, Mux(total[WORD], MAX_SHORTFALL, total)))
            m.d.sync += state.rewards.eq(state.rewards + ~state.rewards.all())
            m.d.sync += state.tally.eq(Mux(self.reward.any(), 0, state.tally + ~state.tally.all()))
        with m.Elif(self.miss):
            m.d.sync += state.misses.eq(state.misses + ~state.misses.all())

        grown = stage(m, "grown", self.first_margin + state.misses * MARGIN_PER_MISS)
        m.d.sync += self.margin.eq(Mux(above(grown, MAX_T), MAX_T, grown))
        return m

    def _alarm(self, m: Module) -> tuple[Value, Value]:
        """Whether rewards have fallen, and whether sure ones have stopped. Both are two cycles behind the state."""
        state, scales = self.state, [BITS_PER_ALARM * alarms for alarms in range(MAX_ALARMS + 1)]
        shortfall = stage(m, "scaled_shortfall", select(state.false_alarms, [state.shortfall[n:] for n in scales]))
        is_long = select(state.false_alarms, [above(state.tally, (MISSES_IN_A_ROW << n) - 1) for n in scales])
        has_collapsed = stage(m, "has_collapsed", is_long & above(state.rate[RATE_EXTRA_BITS:], SURE_REWARD - 1))
        has_fallen = has_collapsed | (shortfall > self.patience * FULL_REWARD)
        return stage(m, "alarm", has_fallen & self.patience.any()), has_collapsed

    def _verdict(self, m: Module) -> tuple[Value, Value]:
        """Whether the outcome at hand shows that the best arms have not changed, and the tally after it."""
        state, collapsed = self.state, self.state.phase == Phase.COLLAPSED
        step = Mux(above(state.rate[RATE_EXTRA_BITS:], COMMON_REWARD - 1), LARGER_TALLY_STEP, TALLY_STEP)
        tally = stage(m, "next_tally", Mux(collapsed, 1, state.tally + Mux(self.is_best, -TALLY_STEP, step)))
        counts = self.is_rewarded & (state.phase != Phase.WAITING)
        m.d.comb += self.changed.eq(
            counts & Mux(collapsed, ~self.is_best & state.tally.any(), above(tally, LAST_TALLY))
        )
        return counts & Mux(collapsed, self.is_best, tally < 0), tally
