"""A compact learner's prediction and training step, stage after stage."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.compact.dice import TRANSFER, product_bits
from tmhw.hw.compact.layout import Layout
from tmhw.hw.compact.matcher import Task, verdict_layout
from tmhw.hw.compact.store import COMMANDS, cursor_layout, found_layout, once_at
from tmhw.hw.compact.teacher import lessons_layout
from tmhw.hw.datapath.head import head_class
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import index_bits, stage
from tmhw.hw.lib.ram import Ram


def step_layout(layout: Layout) -> data.StructLayout:
    """What a packet asks for its sample: to be answered, with sums or not, and to be learnt."""
    flags = ["answers", "with_sums", "learns", *["watches"] * (not layout.config.head.adds_votes)]
    return data.StructLayout(dict.fromkeys(flags, 1) | {"label": index_bits(layout.config.n_classes)})


def results(layout: Layout) -> stream.Signature:
    width = max(layout.geometry.sum_bits, index_bits(layout.config.n_classes + 1) + 1)
    return stream.Signature(data.StructLayout({"value": signed(width), "last": 1}))


class Stepper(Block):
    """Has a pool evaluated, adds up a bank's vote, and lets the head decide. To train, it then does so for each lesson.

    Members
    -------
    step : In
        What to do with the sample. It is taken when it is done.
    results : Out
        The words of the reply.
    margin : In
        The register MARGIN.
    commands, at, found : Out, In, In
        To and from the store.
    task, done, verdict : Out, In, In
        To and from the matcher.
    transfer, transferring, scaling, bound, scaled, scaled_valid : Out, In, Out, Out, In, In
        To and from the dice.
    teach, teaching, lessons, fires : Out, In, Out, Out
        To and from the teacher.

    States
    ------
    IDLE
        Waits for a sample.
    BANK
        Goes to the bank of a lesson.
    EVALUATE
        Notes the output of each clause of the bank's pool, unless a coalesced machine has them already.
    READ
        Reads a clause's output and weight.
    ADD
        Adds the weight to the vote, as many times as the output says.
    TALLY
        Gives the vote to the head.
    SUM
        Sends it.
    DECISION
        Sends what the head has decided.
    LEARN
        Begins the training, if there is any.
    LOAD
        Waits for the streams of the pool, or for the shared one.
    DRAW
        Draws the bank that learns 0.
    TEACH
        Waits for the teacher.
    SAVE
        Waits until the streams are back in the store.
    DONE
        Takes the step.
    """

    def __init__(self, layout: Layout, **more: wiring.Member) -> None:
        self.layout, product = layout, product_bits(layout)
        port = {"step": In(stream.Signature(step_layout(layout))), "results": Out(results(layout))}
        store = {"commands": Out(COMMANDS), "at": In(cursor_layout(layout)), "found": In(found_layout(layout))}
        matcher = {"task": Out(Task), "done": In(1), "verdict": In(verdict_layout(layout))}
        dice = {"transfer": Out(TRANSFER), "transferring": In(1), "scaling": Out(1), "bound": Out(product)}
        dice |= {"scaled": In(product), "scaled_valid": In(1)}
        teacher = {"teach": Out(1), "teaching": In(1), "lessons": Out(lessons_layout(layout)), "fires": Out(1)}
        super().__init__(**port, margin=In(layout.geometry.margin_bits), **store, **matcher, **dice, **teacher, **more)

    def circuit(self) -> Module:
        m = Module()
        g, config, do, at, step = self.layout.geometry, self.layout.config, self.commands, self.at, self.step.p
        m.submodules.head = head = head_class(g)(g)
        m.submodules.outputs = outputs = Ram(g.output_bits + 1, config.n_clauses, block=True)
        m.d.comb += [outputs.w_addr.eq(at.clause), outputs.w_data.eq(Cat(self.verdict.nonempty, self.verdict.output))]
        m.d.comb += [outputs.r_addr.eq(at.clause), outputs.r_en.eq(~outputs.w_en)]
        nonempty, output = outputs.r_data[0], outputs.r_data[1:]

        learning, evaluated = Signal(), Signal()
        second = Signal()  # the lesson at hand is that of the bank that learns 0
        drawing = Signal()  # the streams at hand are the shared one
        other = Signal.like(at.bank)
        has_two = head.uses_draw
        vote, added = Signal(signed(g.sum_bits)), Signal(g.output_bits)
        counts = Mux(learning, ~self.found.dropped & (nonempty | config.head.counts_empty_clauses), nonempty)
        against, weight = at.clause[0], self.found.weight

        def next_bank() -> None:
            m.d.comb += do.next_bank.eq(1)
            m.next = "EVALUATE"
            with m.If(at.last_bank):
                m.next = "DECISION"

        def transfer(state: str, shared: bool) -> None:
            m.d.comb += [
                self.transfer.start.eq(1),
                self.transfer.saves.eq(state == "SAVE"),
                self.transfer.shared.eq(shared),
            ]
            m.d.sync += drawing.eq(shared)
            m.next = state

        with m.FSM(name="step") as fsm:
            with m.State("IDLE"), m.If(self.step.valid):
                m.d.comb += do.home.eq(1)
                m.d.sync += [learning.eq(0), evaluated.eq(0), second.eq(0)]
                m.next = "LEARN"
                with m.If(step.answers):
                    m.next = "EVALUATE"
            if has_two:
                with m.State("BANK"), once_at(m, at.bank, Mux(second, other, step.label), do.next_bank):
                    m.next = "EVALUATE"
            with m.State("EVALUATE"):
                m.d.sync += vote.eq(0)
                with m.If(evaluated):
                    m.next = "READ"
                with m.Else():
                    m.d.comb += [self.task.eq(Task.TEST), outputs.w_en.eq(self.done), do.next_clause.eq(self.done)]
                    with m.If(self.done & at.last_clause):
                        m.d.sync += evaluated.eq(config.n_pools == 1)
                        m.next = "READ"
            with m.State("READ"):
                m.d.sync += added.eq(1)
                m.next = "ADD"
            with m.State("ADD"):
                m.d.sync += added.eq(added + 1)
                with m.If(counts & output.any()):
                    m.d.sync += vote.eq(vote + (Mux(against, -weight, weight) if config.has_halves else weight))
                with m.If(added >= output if g.output_bits > 1 else 1):
                    m.d.comb += do.next_clause.eq(1)
                    m.next = "READ"
                    with m.If(at.last_clause):
                        m.next = "TALLY"
            with m.State("TALLY"):
                with m.If(~learning):
                    m.next = "SUM"
                if config.coalesced:
                    with m.Elif(~second):
                        m.d.sync += second.eq(1)
                        m.next = "BANK"
                with m.Else():
                    transfer("LOAD", shared=False)
            with m.State("SUM"):
                m.d.comb += self.results.valid.eq(step.with_sums)
                with m.If(self.results.ready | ~step.with_sums):
                    next_bank()
            with m.State("DECISION"):
                m.d.comb += [self.results.valid.eq(1), self.results.p.last.eq(1)]
                with m.If(self.results.ready):
                    m.next = "LEARN"
            with m.State("LEARN"):
                m.d.sync += learning.eq(1)
                with m.If(~step.learns):
                    m.next = "DONE"
                with m.Else():
                    if has_two:
                        transfer("LOAD", shared=True)
                    else:
                        m.next = "EVALUATE"
            with m.State("LOAD"), m.If(~self.transferring):
                m.d.comb += self.teach.eq(~drawing)
                m.next = "TEACH"
                if has_two:
                    with m.If(drawing):
                        m.next = "DRAW"
            if has_two:
                with m.State("DRAW"):
                    m.d.comb += [self.scaling.eq(1), self.bound.eq(config.n_banks - 1)]
                    drawn = self.scaled[: len(other)]  # It numbers the other banks, so it skips the labelled one.
                    m.d.sync += other.eq(drawn + (drawn >= step.label))
                    with m.If(self.scaled_valid):
                        transfer("SAVE", shared=True)
            with m.State("TEACH"), m.If(~self.teaching):
                transfer("SAVE", shared=False)
            with m.State("SAVE"), m.If(~self.transferring):
                m.next = "DONE"
                if has_two:
                    with m.If(drawing | ~second):
                        m.d.sync += second.eq(~drawing)
                        m.next = "BANK"
            with m.State("DONE"):
                m.d.comb += self.step.ready.eq(1)
                m.next = "IDLE"

        tallying, tally = fsm.ongoing("TALLY"), head.tallies.p
        m.d.comb += [
            head.tallies.valid.eq(tallying & ~learning),
            tally.bank.eq(at.bank),
            tally.sum.eq(vote),
            self.results.p.value.eq(Mux(fsm.ongoing("DECISION"), head.decision.payload, vote)),
            self.fires.eq(output.any()),
        ]
        self._lessons(m, vote, ~second if has_two else step.label, tallying, other)
        return m

    def _lessons(self, m: Module, vote: Value, target: Value, tallying: Value, other: Value) -> None:
        g = self.layout.geometry
        up, full_error = head_class(g).correction(m, g, 0, self.margin, vote, target, tallying)
        low_bits = len(self.lessons[0].error) - 2
        error = Cat(full_error[:low_bits], full_error[low_bits:].any(), full_error[-1]).as_signed()
        m.d.comb += [self.lessons[-1].bank.eq(other), self.lessons[-1].up.eq(up), self.lessons[-1].error.eq(error)]
        if len(self.lessons) > 1:  # The first lesson's error moves aside as the second's arrives.
            first = self.lessons[0]
            m.d.comb += [
                first.bank.eq(self.step.p.label),
                first.up.eq(1),
                first.error.eq(stage(m, "first_error", error, tallying)),
            ]
