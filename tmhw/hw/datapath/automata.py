"""The automaton update, for a word of automata held as bit planes."""

from __future__ import annotations

import operator

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import enum
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, stage, tree, wire


class Feedback(enum.Enum):
    """What a clause's automata are told."""

    NONE = 0
    RECOGNIZE = 1  #: Type I, to a clause that fired.
    FORGET = 2  #: Type I, to a clause that did not.
    REJECT = 3  #: Type II, to a clause that fired.


class Automata(Block):
    """Moves a word of automata one state up or down, as Tables 1 and 2 of Seraj, Sharma and Granmo say.

    The feedback comes in one cycle, and the states that it moves in the next. States saturate at both ends.

    Members
    -------
    feedback : In
        What the clause is told.
    over_budget : In
        The clause includes more literals than its budget allows, so RECOGNIZE must not make it longer.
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

    module_name = "automata"
    keeps_its_ports = True

    def __init__(self, lanes: int, state_bits: int, boost: bool, coalesced: bool = False) -> None:
        self.lanes, self.boost, self.coalesced = lanes, boost, coalesced
        super().__init__(
            feedback=In(Feedback),
            over_budget=In(1),
            literals=In(lanes),
            rare=In(lanes),
            old=In(lanes * state_bits),
            updated=Out(lanes * state_bits),
        )

    def circuit(self) -> Module:
        m = Module()
        planes = chunks(self.old, self.lanes)
        up, down = self._moves(m, included=planes[-1])
        at_top, above_bottom = tree(operator.and_, planes), tree(operator.or_, planes)
        carry, borrow = wire(m, "carry_0", up & ~at_top), wire(m, "borrow_0", down & above_bottom)
        new_planes = []
        for bit, plane in enumerate(planes, 1):
            new_planes.append(plane ^ (carry | borrow))
            carry, borrow = wire(m, f"carry_{bit}", carry & plane), wire(m, f"borrow_{bit}", borrow & ~plane)
        m.d.comb += self.updated.eq(Cat(new_planes))
        return m

    def _moves(self, m: Module, included: Value) -> tuple[Value, Value]:
        """The lanes that go up and those that go down, in the cycle after the feedback."""
        true, rare = self.literals, self.rare
        recognized = self.feedback == Feedback.RECOGNIZE
        grows = wire(m, "grows", recognized & ~self.over_budget)  # a clause over its budget forgets instead
        type_ia = Mux(grows, true if self.boost else true & ~rare, 0)
        type_ib = Mux(grows, ~true & rare, Mux(recognized | (self.feedback == Feedback.FORGET), rare, 0))
        rejected = self.feedback == Feedback.REJECT
        up: Value = stage(m, "up", type_ia | Mux(rejected, ~true, 0))
        # A clause that fired includes no false literal, so Type II feedback need not look at the states. But a
        # coalesced machine's clause may have taken one in from the step's first lesson.
        if self.coalesced:
            up = up & ~Mux(stage(m, "rejected", rejected), included, 0)
        return up, stage(m, "down", type_ib)


class FuzzyAutomata(Automata):
    """Moves a word of a fuzzy clause's automata one state up or down. States saturate at both ends.

    The feedback comes in one cycle, and the states that it moves in the next. When the clause has fired, no draw is
    used, and a false literal moves only if it is excluded: down for RECOGNIZE, and up for REJECT.
    """

    def _moves(self, m: Module, included: Value) -> tuple[Value, Value]:
        true = self.literals
        recognized, rejected = self.feedback == Feedback.RECOGNIZE, self.feedback == Feedback.REJECT
        up = stage(m, "up", Mux(rejected, ~true, Mux(recognized & ~self.over_budget, true, 0)))
        down = stage(m, "down", Mux(recognized, ~true, Mux(self.feedback == Feedback.FORGET, self.rare, 0)))
        return (
            up & ~Mux(stage(m, "rejected", rejected), included, 0),
            down & ~Mux(stage(m, "recognized", recognized), included, 0),
        )
