"""The automaton update, for a word of automata held as bit planes."""

from __future__ import annotations

import operator

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import enum
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, stage, tree, wire

#: With its two controls, each new bit of a state this short is a function of six inputs.
_BITS_FOR_ONE_LUT = 4


def _moved_by_carry(m: Module, planes: list[Value], moves: Value, up: Value) -> list[Value]:
    """A bit flips if all below it are ones on the way up, or zeros on the way down. If all are, none flips."""
    passes_on = [wire(m, f"passes_on_{bit}", ~(plane ^ up)) for bit, plane in enumerate(planes)]
    flips = [wire(m, "flips_0", moves & ~tree(operator.and_, passes_on))]
    for bit, passes in enumerate(passes_on[:-1], 1):
        flips.append(wire(m, f"flips_{bit}", flips[-1] & passes))
    return [plane ^ flip for plane, flip in zip(planes, flips, strict=True)]


def _moved_by_choice(m: Module, planes: list[Value], moves: Value, up: Value) -> list[Value]:
    """The same as a choice between both neighbours of the state, which a synthesizer maps to one LUT a bit."""
    at_top, above_bottom = tree(operator.and_, planes), tree(operator.or_, planes)
    moved = []
    for bit, plane in enumerate(planes):
        higher = (plane ^ tree(operator.and_, planes[:bit]) if bit else ~plane) | at_top
        lower = (plane ^ ~tree(operator.or_, planes[:bit]) if bit else ~plane) & above_bottom
        moved.append(moves & (up & higher | ~up & lower) | ~moves & plane)
    return moved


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
        moves, up = self._moves(m, included=planes[-1])
        move = _moved_by_choice if len(planes) <= _BITS_FOR_ONE_LUT else _moved_by_carry
        m.d.comb += self.updated.eq(Cat(move(m, planes, moves, up)))
        return m

    def _moves(self, m: Module, included: Value) -> tuple[Value, Value]:
        """The lanes that move, and those whose way is up, in the cycle after the feedback."""
        true, rare = self.literals, self.rare
        recognized = self.feedback == Feedback.RECOGNIZE
        grows = wire(m, "grows", recognized & ~self.over_budget)  # a clause over its budget forgets instead
        rejected, forgets = self.feedback == Feedback.REJECT, recognized | (self.feedback == Feedback.FORGET)
        rising = wire(m, "rising", Mux(grows, true, Mux(rejected, ~true, 0)))
        up = stage(m, "up", rising)
        if self.boost:
            moves = up | stage(m, "forgetting", Mux(forgets, rare, 0))
        else:
            moves = stage(
                m, "moves", (rising & Mux(grows, ~rare, -1)) | (~rising & Mux(forgets, rare, 0)), shape=self.lanes
            )
        # A clause that fired includes no false literal, so Type II feedback need not look at the states. But a
        # coalesced machine's clause may have taken one in from the step's first lesson.
        if self.coalesced:
            moves = moves & ~Mux(stage(m, "rejected", rejected), included, 0)
        return moves, up


class FuzzyAutomata(Automata):
    """Moves a word of a fuzzy clause's automata one state up or down. States saturate at both ends.

    The feedback comes in one cycle, and the states that it moves in the next. When the clause has fired, no draw is
    used, and a false literal moves only if it is excluded: down for RECOGNIZE, and up for REJECT.
    """

    def _moves(self, m: Module, included: Value) -> tuple[Value, Value]:
        true = self.literals
        recognized, rejected = self.feedback == Feedback.RECOGNIZE, self.feedback == Feedback.REJECT
        up = wire(m, "rising", Mux(rejected, ~true, Mux(recognized & ~self.over_budget, true, 0)))
        down = Mux(recognized, ~true, Mux(self.feedback == Feedback.FORGET, self.rare, 0))
        if_excluded = stage(m, "if_excluded", Mux(recognized | rejected, ~true, 0))
        return stage(m, "moves", up | down) & ~(if_excluded & included), stage(m, "up", up)
