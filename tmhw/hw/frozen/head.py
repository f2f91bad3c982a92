"""A frozen core's head: the class, from all the sums at once. There is a circuit for each `answers.head`."""

from __future__ import annotations

import functools
from typing import NamedTuple, Protocol

from amaranth import Const, Module, Mux, Value

from tmhw.answers.head import ArgmaxHead, Head, LevelHead, SignHead
from tmhw.errors import InputError
from tmhw.hw.lib.logic import clamped, held_within, index_bits, stage, wire


class FrozenHead(Protocol):
    @property
    def stages(self) -> int:
        """The places at which a pipeline register may go."""

    def decide(self, m: Module, sums: list[Value], registered: list[bool]) -> Value:
        """The class. `registered` says, for each stage, whether a register follows it."""


class _Sign:
    stages = 0

    def decide(self, m: Module, sums: list[Value], registered: list[bool]) -> Value:
        return ~sums[0][-1]


class _Level:
    stages = 1

    def __init__(self, head: LevelHead) -> None:
        self.top = head.levels - 1

    def decide(self, m: Module, sums: list[Value], registered: list[bool]) -> Value:
        return (stage if registered[0] else wire)(m, "level", held_within(sums[0], self.top))


class _Contender(NamedTuple):
    score: Value
    number: Value


class _Tournament:
    """A knock-out, with a stage for each round. A later class wins only if its sum is larger."""

    def __init__(self, head: ArgmaxHead) -> None:
        self.clamp = head.sum_clamp
        self.stages = (head.n_outputs - 1).bit_length() + (self.clamp is not None)

    def decide(self, m: Module, sums: list[Value], registered: list[bool]) -> Value:
        field = [_Contender(total.as_signed(), Const(i, index_bits(len(sums)))) for i, total in enumerate(sums)]
        for i, register in enumerate(registered):
            if i == 0 and self.clamp is not None:
                field = [_Contender(clamped(score, self.clamp)[: len(score)].as_signed(), who) for score, who in field]
            else:
                field = self._round(m, i, field)
            hold = stage if register else wire
            field = [
                _Contender(hold(m, f"best_{i}_{j}", score), hold(m, f"class_{i}_{j}", who))
                for j, (score, who) in enumerate(field)
            ]
        return field[0].number

    @staticmethod
    def _round(m: Module, number: int, field: list[_Contender]) -> list[_Contender]:
        winners: list[_Contender] = []
        for first, second in zip(field[0::2], field[1::2], strict=False):
            # The sign of a difference is one carry chain. Yosys maps a signed `>` to a slower, broken one.
            beaten = wire(m, f"beaten_{number}_{len(winners)}", (first.score - second.score)[-1])
            winners.append(_Contender(Mux(beaten, second.score, first.score), Mux(beaten, second.number, first.number)))
        return winners + field[2 * len(winners) :]


@functools.singledispatch
def head_for(head: Head) -> FrozenHead:
    """The circuit of a model's head."""
    raise InputError(f"a frozen core has no {head.name} head")


head_for.register(SignHead, lambda head: _Sign())
head_for.register(ArgmaxHead, _Tournament)
head_for.register(LevelHead, _Level)
