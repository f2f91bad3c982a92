"""A frozen core's head: the class, from all the sums at once. There is a circuit for each `answers.head`."""

from __future__ import annotations

import functools
from typing import NamedTuple, Protocol

from amaranth import Const, Module, Mux, Value

from tmhw.answers.head import ArgmaxHead, Head, LevelHead, NearestHead, SignHead
from tmhw.errors import InputError
from tmhw.hw.datapath.head import sign_decision
from tmhw.hw.lib.logic import above, clamped, held_within, index_bits, stage, wire


class FrozenHead(Protocol):
    @property
    def stages(self) -> int:
        """The places at which a pipeline register may go."""

    def decide(self, m: Module, sums: list[Value], registered: list[bool]) -> Value:
        """The class. `registered` says, for each stage, whether a register follows it."""


class _Sign:
    stages = 0

    def __init__(self, head: SignHead) -> None:
        self.least_lead = head.least_lead

    def decide(self, m: Module, sums: list[Value], registered: list[bool]) -> Value:
        return sign_decision(sums[0].as_signed(), self.least_lead)


class _Alarm:
    stages = 0

    def __init__(self, head: NearestHead) -> None:
        self.level = head.level

    def decide(self, m: Module, sums: list[Value], registered: list[bool]) -> Value:
        return above(sums[0].as_signed(), self.level - 1)


class _Level:
    stages = 1

    def __init__(self, head: LevelHead) -> None:
        self.top = head.levels - 1

    def decide(self, m: Module, sums: list[Value], registered: list[bool]) -> Value:
        return (stage if registered[0] else wire)(m, "level", held_within(sums[0], self.top))


class _Contender(NamedTuple):
    score: Value
    number: Value
    #: Whether a class that it has beaten is less than the least lead behind.
    is_pressed: Value = Const(0)


class _Tournament:
    """A knock-out, with a stage for each round. A later class wins only if its sum is larger."""

    def __init__(self, head: ArgmaxHead) -> None:
        self.clamp, self.least_lead = head.sum_clamp, head.least_lead
        self.stages = (head.n_outputs - 1).bit_length() + (self.clamp is not None)

    def decide(self, m: Module, sums: list[Value], registered: list[bool]) -> Value:
        field = [_Contender(total.as_signed(), Const(i, index_bits(len(sums)))) for i, total in enumerate(sums)]
        for i, register in enumerate(registered):
            if i == 0 and self.clamp is not None:
                field = [
                    one._replace(score=clamped(one.score, self.clamp)[: len(one.score)].as_signed()) for one in field
                ]
            else:
                field = self._round(m, i, field)
            hold = stage if register else wire
            field = [
                _Contender(
                    hold(m, f"best_{i}_{j}", score),
                    hold(m, f"class_{i}_{j}", who),
                    hold(m, f"pressed_{i}_{j}", is_pressed) if self.least_lead else is_pressed,
                )
                for j, (score, who, is_pressed) in enumerate(field)
            ]
        return Mux(field[0].is_pressed, len(sums), field[0].number) if self.least_lead else field[0].number

    def _round(self, m: Module, number: int, field: list[_Contender]) -> list[_Contender]:
        winners: list[_Contender] = []
        for first, second in zip(field[0::2], field[1::2], strict=False):
            # The sign of a difference is one carry chain. Yosys maps a signed `>` to a slower, broken one.
            gap = wire(m, f"gap_{number}_{len(winners)}", first.score - second.score)
            winner = _Contender(*(Mux(gap[-1], theirs, ours) for ours, theirs in zip(first, second, strict=True)))
            is_near = above(gap, -self.least_lead) & ~above(gap, self.least_lead - 1)
            winners.append(winner._replace(is_pressed=winner.is_pressed | is_near if self.least_lead else Const(0)))
        return winners + field[2 * len(winners) :]


@functools.singledispatch
def head_for(head: Head) -> FrozenHead:
    """The circuit of a model's head."""
    raise InputError(f"a frozen core has no {head.name} head")


head_for.register(SignHead, _Sign)
head_for.register(NearestHead, _Alarm)
head_for.register(ArgmaxHead, _Tournament)
head_for.register(LevelHead, _Level)
