"""The automaton update, for a word of automata held as bit planes."""

from __future__ import annotations

import operator

from amaranth import Cat, Module, Mux
from amaranth.lib import enum
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, stage, tree, wire


class Feedback(enum.Enum):
    """What a clause's automata are told."""

    NONE = 0
    RECOGNIZE = 1  #: Type I, to a clause that fired and is within its literal budget.
    FORGET = 2  #: Type I, to any other clause.
    REJECT = 3  #: Type II, to a clause that fired.


class Automata(Block):
    """Moves a word of automata one state up or down, as Tables 1 and 2 of Seraj, Sharma and Granmo say.

    The feedback comes in one cycle, and the states that it moves in the next. States saturate at both ends. A clause
    that fired includes no false literal, so Type II feedback need not look at the states.

    Members
    -------
    feedback : In
        What the clause is told.
    literals : In
        Each lane's literal.
    rare : In
        Whether each lane's 1/s event happened.
    old : In
        A cycle later, the states: a plane of all lanes for each bit, the least significant first. The last plane says
        which literals are included.
    updated : Out
        In that same cycle, the new states.
    """

    keeps_its_ports = True

    def __init__(self, lanes: int, state_bits: int, boost: bool) -> None:
        self.lanes, self.boost = lanes, boost
        super().__init__(
            {
                "feedback": In(Feedback),
                "literals": In(lanes),
                "rare": In(lanes),
                "old": In(lanes * state_bits),
                "updated": Out(lanes * state_bits),
            }
        )

    def circuit(self) -> Module:
        m = Module()
        planes = chunks(self.old, self.lanes)
        true, rare = self.literals, self.rare
        recognize = wire(m, "recognize", self.feedback == Feedback.RECOGNIZE)
        type_ia = Mux(recognize, true if self.boost else true & ~rare, 0)
        type_ib = Mux(recognize, ~true & rare, Mux(self.feedback == Feedback.FORGET, rare, 0))
        type_ii = Mux(self.feedback == Feedback.REJECT, ~true, 0)

        at_top, above_bottom = tree(operator.and_, planes), tree(operator.or_, planes)
        carry = wire(m, "carry_0", stage(m, "up", type_ia | type_ii) & ~at_top)
        borrow = wire(m, "borrow_0", stage(m, "down", type_ib) & above_bottom)
        new_planes = []
        for bit, plane in enumerate(planes, 1):
            new_planes.append(plane ^ (carry | borrow))
            carry, borrow = wire(m, f"carry_{bit}", carry & plane), wire(m, f"borrow_{bit}", borrow & ~plane)
        m.d.comb += self.updated.eq(Cat(new_planes))
        return m
