"""The feedback of a compact learner, clause after clause."""

from __future__ import annotations

import contextlib

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from tmhw.hw.compact.dice import product_bits
from tmhw.hw.compact.layout import Layout
from tmhw.hw.compact.matcher import Task, verdict_layout
from tmhw.hw.compact.store import COMMANDS, cursor_layout, found_layout, once_at
from tmhw.hw.datapath.automata import Automata, Feedback, FuzzyAutomata
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, index_bits, select, stage, wire


def lessons_layout(layout: Layout) -> data.ArrayLayout:
    """The lessons of one pool. A coalesced machine's has two. An error above any draw may stand for another."""
    fields = {"bank": index_bits(layout.config.n_banks), "up": 1, "error": signed(layout.geometry.margin_bits + 3)}
    if not layout.config.head.adds_votes:  # A detector's lesson names the one clause, which may be empty.
        fields |= {"clause": index_bits(layout.config.n_clauses), "imprints": 1}
    return data.ArrayLayout(data.StructLayout(fields), 1 + layout.config.coalesced)


class Teacher(Block):
    """Goes once through the cursor's pool, as the specification's loop does, and gives each chosen clause its feedback.

    Members
    -------
    start, busy : In, Out
        Begins the pool, whose streams must have been loaded; and whether it is at work.
    lessons, margin : In
        They hold while it is busy.
    fires : In
        Whether the clause that the cursor was at a cycle ago fired.
    commands, at, found, new_state, new_weight : Out, In, In, Out, Out
        To and from the store.
    task, done, verdict, literal : Out, In, In, In
        To and from the matcher.
    scaling, bound, scaled, scaled_valid, rare, next_rare : Out, Out, In, In, In, Out
        To and from the dice.

    States
    ------
    IDLE
        Waits for a pool.
    CHOOSE
        Takes a draw for each lesson, which says whether that lesson chooses the clause.
    COUNT
        Counts the places at which a chosen clause holds.
    PLACE
        Takes the draw for the place.
    FIND
        Goes to that place.
    LESSON
        Goes to the bank of the next lesson that chose the clause, or else on to the next clause.
    JUDGE
        Decides on the type of feedback.
    MEASURE
        Counts the clause's literals against its budget.
    LOOK
        Looks up a literal's value, which matters only if the clause fired.
    FETCH
        Reads that literal's automaton, unless it is sure to stay.
    DECIDE
        Decides how it moves.
    WRITE
        Writes it back.
    FINISH
        Consumes the spare draws of the clause, and moves its weight.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout, product = layout, product_bits(layout)
        pool = {"start": In(1), "busy": Out(1), "lessons": In(lessons_layout(layout)), "fires": In(1)}
        store = {"commands": Out(COMMANDS), "at": In(cursor_layout(layout)), "found": In(found_layout(layout))}
        store |= {"new_state": Out(layout.config.state_bits), "new_weight": Out(layout.weight_shape)}
        matcher = {"task": Out(Task), "done": In(1), "verdict": In(verdict_layout(layout)), "literal": In(1)}
        dice = {"scaling": Out(1), "bound": Out(product), "scaled": In(product), "scaled_valid": In(1)}
        dice |= {"rare": In(1), "next_rare": Out(1)}
        super().__init__(**pool, margin=In(layout.geometry.margin_bits), **store, **matcher, **dice)

    def circuit(self) -> Module:
        m = Module()
        lesson = Signal()  # the lesson whose draw is next
        chosen = Signal(len(self.lessons))  # a bit for each lesson that the clause has yet to get
        type_i, up = Signal(), wire(m, "up", select(~chosen[0], [one.up for one in self.lessons]))
        self._moves(m, type_i, up)
        with m.FSM(name="teach") as fsm:
            with m.State("IDLE"), m.If(self.start):
                m.next = "CHOOSE"
            self._choosing_states(m, lesson, chosen)
            self._feedback_states(m, chosen, type_i, up)
        m.d.comb += self.busy.eq(~fsm.ongoing("IDLE"))
        return m

    def _choosing_states(self, m: Module, lesson: Signal, chosen: Signal) -> None:
        has_window = self.layout.config.window is not None
        needs_place = chosen.any() & self.fires
        if not self.layout.config.head.adds_votes:
            with m.State("CHOOSE"):
                m.d.sync += chosen.eq(self.at.clause == self.lessons[0].clause)
                m.next = "LESSON"
            return
        with m.State("CHOOSE"):
            m.d.comb += [self.scaling.eq(1), self.bound.eq(self.margin << 1)]
            with m.If(self.scaled_valid):
                error = select(lesson, [one.error for one in self.lessons])
                m.d.sync += chosen.eq(Cat(chosen[1:], (self.scaled < error) & ~self.found.dropped))
                m.d.sync += lesson.eq(~lesson & (len(chosen) > 1))
                with m.If(lesson | (len(chosen) == 1)):
                    m.next = "COUNT" if has_window else "LESSON"
        if not has_window:
            return
        with m.State("COUNT"):
            m.d.comb += self.task.eq(Mux(needs_place, Task.COUNT, Task.NONE))
            with m.If(~needs_place | self.done):
                m.next = "PLACE"
        with m.State("PLACE"):
            m.d.comb += [self.scaling.eq(1), self.bound.eq(self.verdict.places)]
            with m.If(self.scaled_valid & needs_place):
                m.next = "FIND"
            with m.Elif(self.scaled_valid):
                m.next = "LESSON"
        with m.State("FIND"):
            m.d.comb += self.task.eq(Task.FIND)
            with m.If(self.done):
                m.next = "LESSON"

    def _feedback_states(self, m: Module, chosen: Signal, type_i: Signal, up: Value) -> None:
        layout, config, do, at, fires = self.layout, self.layout.config, self.commands, self.at, self.fires
        fuzzy, weight = config.tolerance is not None, self.found.weight
        bank = select(~chosen[0], [one.bank for one in self.lessons])
        against = weight[-1] if config.coalesced else at.clause[0] & config.head.has_votes_against
        takes_draws = type_i & ~fires if fuzzy else type_i
        spare_draws = Signal(range(max(2, config.draws_per_clause - config.n_literals + 1)))

        def begin_literal() -> None:
            with m.If(fires):
                m.next = "LOOK"
            with m.Else():
                m.next = "FETCH"

        def end_literal() -> None:
            m.d.comb += [do.next_literal.eq(1), self.next_rare.eq(takes_draws)]
            begin_literal()
            with m.If(at.last_literal):
                m.next = "FINISH"

        with m.State("LESSON"):
            with m.If(~chosen.any()):
                m.d.comb += do.next_clause.eq(1)
                m.next = "CHOOSE"
                with m.If(at.last_clause):
                    m.next = "IDLE"
            with m.Else(), once_at(m, at.bank, bank, do.next_bank) if config.coalesced else contextlib.nullcontext():
                m.next = "JUDGE"
        with m.State("JUDGE"):
            m.d.sync += [type_i.eq(against != up), spare_draws.eq(0)]
            with m.If((against == up) & ~fires):  # Type II feedback changes nothing in a clause that did not fire.
                m.next = "FINISH"
            with m.Else():
                begin_literal()
            if layout.geometry.has_literal_budget:
                with m.If((against != up) & fires):
                    m.next = "MEASURE"
        if layout.geometry.has_literal_budget:
            with m.State("MEASURE"):
                m.d.comb += self.task.eq(Task.MEASURE)
                with m.If(self.done):
                    m.next = "LOOK"
        with m.State("LOOK"):
            m.next = "FETCH"
        with m.State("FETCH"):
            m.d.comb += do.read_states.eq(1)
            m.next = "DECIDE"
            with m.If(~fires & ~self.rare):
                end_literal()
        with m.State("DECIDE"):
            m.next = "WRITE"
        with m.State("WRITE"):
            m.d.comb += do.write_state.eq(1)
            end_literal()
        with m.State("FINISH"):
            with m.If(takes_draws & (spare_draws != config.draws_per_clause - config.n_literals)):
                m.d.comb += self.next_rare.eq(1)
                m.d.sync += spare_draws.eq(spare_draws + 1)
            with m.Else():
                m.d.comb += do.write_weight.eq(fires)
                m.d.sync += chosen.eq(Cat(0, chosen[0] & chosen[-1]))
                m.next = "LESSON"

    def _moves(self, m: Module, type_i: Value, up: Value) -> None:
        """The new state of the automaton, and the new weight."""
        config, weight = self.layout.config, self.found.weight
        m.submodules.automata = automata = (Automata if config.tolerance is None else FuzzyAutomata)(
            1, config.state_bits, config.boost_true_positive, config.coalesced
        )
        m.d.comb += [
            automata.feedback.eq(Mux(type_i, Mux(self.fires, Feedback.RECOGNIZE, Feedback.FORGET), Feedback.REJECT)),
            automata.over_budget.eq(self.verdict.over_budget),
            automata.literals.eq(stage(m, "is_true", self.literal & self.fires)),
            automata.rare.eq(
                stage(m, "is_rare", self.rare if config.head.adds_votes else self.rare & ~self.lessons[0].imprints)
            ),
            automata.old.eq(stage(m, "old_state", self.found.state)),
            self.new_state.eq(automata.updated),
        ]
        rises, least = (up, -config.max_weight) if config.coalesced else (type_i, config.min_weight)
        may_move = Mux(rises, ~above(weight, config.max_weight - 1), above(weight, least))
        m.d.comb += self.new_weight.eq(weight + Mux(may_move, Mux(rises, 1, -1), 0))
