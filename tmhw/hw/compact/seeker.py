"""A compact novelty detector's score and training step, in place of the stepper's vote."""

from __future__ import annotations

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from tmhw.hw.compact.layout import Layout
from tmhw.hw.compact.matcher import Task
from tmhw.hw.compact.stepper import Stepper
from tmhw.hw.compact.watcher import VERDICT, scores
from tmhw.hw.lib.logic import wire
from tmhw.model.watch import NOT_YET


class Seeker(Stepper):
    """Goes once through the clauses, for the two least distances and for the clause that would learn.

    The matcher's output is a constant less the distance, so the nearest clause has the largest.

    Members
    -------
    step, results, margin, commands, at, found, task, done, verdict, transfer, transferring, teach, lessons : In, Out
        As the stepper's.
    scores, watched : Out, In
        To and from the watcher.
    learns : Out
        While the step is being taken, whether its sample was learnt.

    States
    ------
    IDLE
        Waits for a sample.
    MEASURE
        Waits for a clause's distance.
    RANK
        Sets it beside the least so far.
    SCORE
        Adds the two least.
    WATCH
        Gives the score of a sample of WATCH to the watcher.
    SUM
        Sends the score.
    DECISION
        Sends the decision.
    LEARN
        Begins the training, if there is any.
    LOAD
        Waits for the streams.
    TEACH
        Waits for the teacher.
    SAVE
        Waits until the streams are back in the store.
    DONE
        Takes the step.
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout, scores=Out(scores(layout)), watched=In(VERDICT), learns=Out(1))

    def circuit(self) -> Module:
        m = Module()
        config, do, at, step, lesson = self.layout.config, self.commands, self.at, self.step.p, self.lessons[0]
        output, score = self.verdict.output, self.scores.p.score
        # No output is 0, so that stands for no clause.
        first, second, of_learner = (Signal.like(output, name=name) for name in ("first", "second", "of_learner"))
        m.d.comb += [lesson.up.eq(1), self.fires.eq(1), self.scores.p.may_learn.eq(step.learns)]
        m.d.comb += self.learns.eq(Mux(step.watches, self.watched.learns, step.learns))

        with m.FSM(name="seek"):
            with m.State("IDLE"), m.If(self.step.valid):
                m.d.comb += do.home.eq(1)
                m.d.sync += [first.eq(0), second.eq(0), of_learner.eq(0)]
                m.next = "MEASURE"
            with m.State("MEASURE"):
                m.d.comb += self.task.eq(Task.TEST)
                with m.If(self.done):
                    m.next = "RANK"
            with m.State("RANK"):
                with m.If(self.verdict.nonempty & (output > first)):
                    m.d.sync += [first.eq(output), second.eq(first)]
                with m.Elif(self.verdict.nonempty & (output > second)):
                    m.d.sync += second.eq(output)
                with m.If(~self.found.dropped & (output > of_learner)):
                    m.d.sync += [of_learner.eq(output), lesson.clause.eq(at.clause)]
                    m.d.sync += lesson.imprints.eq(~self.verdict.nonempty)
                m.d.comb += do.next_clause.eq(1)
                m.next = "MEASURE"
                with m.If(at.last_clause):
                    m.next = "SCORE"
            with m.State("SCORE"):
                nearness = wire(m, "nearness", first + Mux(second.any(), second, first))
                m.d.sync += score.eq(Mux(first.any(), 2 * config.max_output - nearness, 0))
                m.next = "WATCH"
            with m.State("WATCH"):
                m.d.comb += self.scores.valid.eq(step.watches)
                with m.If(self.scores.ready | ~step.watches):
                    m.next = "SUM"
            with m.State("SUM"):
                m.d.comb += [self.results.valid.eq(step.answers & step.with_sums), self.results.p.value.eq(score)]
                with m.If(self.results.ready | ~self.results.valid):
                    m.next = "DECISION"
            with m.State("DECISION"):
                decision = Mux(step.watches & ~self.watched.is_watching, NOT_YET, score >= self.margin)
                m.d.comb += [self.results.valid.eq(step.answers), self.results.p.last.eq(1)]
                m.d.comb += self.results.p.value.eq(decision)
                with m.If(self.results.ready | ~step.answers):
                    m.next = "LEARN"
            with m.State("LEARN"):
                m.next = "DONE"
                with m.If(self.learns & of_learner.any()):
                    m.d.comb += self.transfer.start.eq(1)
                    m.next = "LOAD"
            with m.State("LOAD"), m.If(~self.transferring):
                m.d.comb += self.teach.eq(1)
                m.next = "TEACH"
            with m.State("TEACH"), m.If(~self.teaching):
                m.d.comb += [self.transfer.start.eq(1), self.transfer.saves.eq(1)]
                m.next = "SAVE"
            with m.State("SAVE"), m.If(~self.transferring):
                m.next = "DONE"
            with m.State("DONE"):
                m.d.comb += self.step.ready.eq(1)
                m.next = "IDLE"
        return m
