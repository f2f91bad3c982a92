"""The head: what is decided from the sums, and what each bank is taught. There is a circuit for each `answers.head`."""

from __future__ import annotations

from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib.wiring import In, Out

from tmhw.answers import head as model
from tmhw.errors import InputError
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.interfaces import lessons_layout, tallies
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, clamped, held_within, index_bits, pulses, stage, wire
from tmhw.model.lfsr import WORD_BITS


class Correction(NamedTuple):
    """What a lesson does to its bank."""

    up: Value  #: Whether the vote is pushed up, and not down.
    error: Value  #: The voting error.


class Head(Block):
    """Decides from the sums, and says what a label teaches.

    Members
    -------
    tallies : In
        Every bank's sums, in order.
    decision : Out
        The class, `LATENCY` cycles after the last of them.
    label, draw : In
        A sample's class, and the next draw of the shared stream.
    lessons : Out
        What that sample teaches, at most two cycles later.
    """

    module_name = "head"
    LATENCY = 1
    #: Whether a training step consumes `draw`.
    uses_draw = False

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        class_bits = index_bits(geometry.config.n_classes)
        self.least_lead = getattr(geometry.config.head, "least_lead", 0)
        super().__init__(
            tallies=In(tallies(geometry)),
            decision=Out(pulses(index_bits(geometry.config.head.n_decisions))),
            label=In(class_bits),
            draw=In(WORD_BITS),
            lessons=Out(lessons_layout(geometry)),
        )

    @staticmethod
    def voting_error(margin: Value, vote: Value, target: Value) -> Value:
        """How far a vote is from the margin on its target's side. The selector needs no clamp on it."""
        # To negate is to invert and add one. A bit below both numbers makes that one the carry, so there is one adder.
        inverted = Mux(target, ~vote, vote)
        return (Cat(1, margin) + Cat(Value.cast(target)[0], inverted).as_signed())[1:].as_signed()

    @classmethod
    def correction(
        cls, m: Module, g: Geometry, lesson: int, margin: Value, vote: Value, target: Value, tallied: Value
    ) -> Correction:
        """A lesson's correction. It holds from the cycle after `tallied`, in which `vote` is that of its bank."""
        error = cls.voting_error(margin, vote, target)
        return Correction(target, stage(m, f"error_{lesson}", error, tallied, shape=signed(g.error_bits)))


def sign_decision(total: Value, least_lead: int) -> Value:
    """The class that a signed sum stands for, or 2 if it is too near the line."""
    if not least_lead:
        return ~total[-1]
    return Mux(above(total, -least_lead - 1) & ~above(total, least_lead - 1), 2, ~total[-1])


class SignHead(Head):
    """Two classes share one bank. Class 1 wins at a sum of 0 or more, and the bank learns the label itself."""

    def circuit(self) -> Module:
        m = Module()
        m.d.sync += self.decision.valid.eq(self.tallies.valid & self.tallies.p.last)
        m.d.sync += self.decision.payload.eq(sign_decision(self.tallies.p.sum, self.least_lead))
        m.d.comb += self.lessons.target.eq(self.label)
        return m


class ArgmaxHead(Head):
    """The largest sum wins, and a tie goes to the lowest class.

    The labelled class's bank learns 1, and one of the others, drawn uniformly, learns 0.
    """

    uses_draw = True

    def circuit(self) -> Module:
        m = Module()
        config, tally = self.geometry.config, self.tallies.p
        assert isinstance(config.head, model.ArgmaxHead)
        best = Signal(tally.sum.shape())
        score = wire(m, "score", clamped(tally.sum, config.head.sum_clamp))
        m.d.sync += self.decision.valid.eq(self.tallies.valid & tally.last)
        winner = Signal.like(tally.bank) if self.least_lead else self.decision.payload
        leads = wire(m, "leads", (tally.bank == 0) | (score > best))
        with m.If(self.tallies.valid & leads):
            m.d.sync += [best.eq(score), winner.eq(tally.bank)]
        if self.least_lead:
            # A new leader need only be far enough ahead of the last one, and any other sum only far enough behind.
            is_close, gap = Signal(), wire(m, "gap", score - best)
            near = above(gap, -self.least_lead) & ~above(gap, self.least_lead - 1)
            with m.If(self.tallies.valid):
                m.d.sync += is_close.eq((tally.bank != 0) & (near | (is_close & ~leads)))
            m.d.comb += self.decision.payload.eq(Mux(is_close, config.n_classes, winner))

        # The draw numbers the other classes, so from the label on it stands for the next higher class.
        drawn = stage(m, "drawn", (self.draw * (config.n_banks - 1))[WORD_BITS:], shape=len(self.label))
        label_first = wire(m, "label_first", self.label <= drawn)
        m.d.comb += self.lessons.pair.eq(1)
        m.d.sync += [
            self.lessons.target.eq(label_first),
            self.lessons.bank.eq(Mux(label_first, self.label, drawn)),
            self.lessons.second_bank.eq(Mux(label_first, drawn + 1, self.label)),
        ]
        return m


class LevelHead(Head):
    """The answer is the one sum, held within the levels. The bank learns the level that the label gives."""

    def circuit(self) -> Module:
        m = Module()
        m.d.sync += self.decision.valid.eq(self.tallies.valid & self.tallies.p.last)
        m.d.sync += self.decision.payload.eq(held_within(self.tallies.p.sum, self.geometry.config.n_classes - 1))
        m.d.comb += self.lessons.target.eq(self.label)
        return m

    @classmethod
    def correction(
        cls, m: Module, g: Geometry, lesson: int, margin: Value, vote: Value, target: Value, tallied: Value
    ) -> Correction:
        level = wire(m, "voted_level", held_within(vote, g.config.n_classes - 1))
        up = wire(m, "too_low", level < target)
        error = stage(
            m, f"error_{lesson}", Mux(up, target - level, level - target), tallied, shape=signed(g.error_bits)
        )
        return Correction(stage(m, f"up_{lesson}", up, tallied), error)


_CIRCUITS: dict[type[model.Head], type[Head]] = {
    model.SignHead: SignHead,
    model.ArgmaxHead: ArgmaxHead,
    model.LevelHead: LevelHead,
}


def head_class(geometry: Geometry) -> type[Head]:
    """The circuit of this machine's head."""
    if type(head := geometry.config.head) not in _CIRCUITS:
        raise InputError(f"the fast learner has no {head.name} head; use --core compact")
    return _CIRCUITS[type(head)]
