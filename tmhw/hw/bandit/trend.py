"""The adaptive policy's state that all arms share: the circuit of `model.trend`."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.protocol import WORD
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, pulses, stage, wire
from tmhw.model.config import FULL_REWARD, MAX_T
from tmhw.model.trend import MARGIN_PER_MISS, MAX_COUNT, MAX_PATIENCE, RATE_EXTRA_BITS, Trend

_COUNT_BITS = MAX_COUNT.bit_length()
_REWARD_BITS = FULL_REWARD.bit_length()
#: A trend as the words of a packet.
TREND = data.StructLayout(
    {"rate": WORD, "rewards": _COUNT_BITS, "misses": _COUNT_BITS, "shortfall": WORD, "restarts": WORD}
)
TREND_WORDS = TREND.size // WORD


class TrendKeeper(Block):
    """Follows the rewards, and gives the margin in force and the mean reward.

    Members
    -------
    reward, patience : In
        The reward at hand, and the register PATIENCE.
    dropped : Out
        With this reward the bandit must start again. It follows the inputs and the state after `LATENCY` cycles.
    observe : In
        Takes the reward in. If `dropped` is high, it blanks the trend and counts a restart instead.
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
            dropped=Out(1),
            observe=In(1),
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
        m.d.sync += self.dropped.eq(~is_spared & (total > self.patience * FULL_REWARD))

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
        with m.Elif(self.observe & self.dropped):
            m.d.sync += [state.eq(TREND.const(Trend()._asdict())), state.restarts.eq(state.restarts + 1)]
        with m.Elif(self.observe):
            m.d.sync += [state.rate.eq(state.rate + change), state.shortfall.eq(Mux(is_spared, 0, total))]
            m.d.sync += state.rewards.eq(state.rewards + ~state.rewards.all())
        with m.Elif(self.miss):
            m.d.sync += state.misses.eq(state.misses + ~state.misses.all())

        grown = stage(m, "grown", self.first_margin + state.misses * MARGIN_PER_MISS)
        m.d.sync += self.margin.eq(Mux(above(grown, MAX_T), MAX_T, grown))
        return m
