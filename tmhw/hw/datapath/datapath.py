"""One step of a Tsetlin Machine: evaluate banks, then train up to two of them."""

from __future__ import annotations

from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath.banks import Banks, access_signature
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.pool import Clauses
from tmhw.hw.datapath.sampler import Sampler
from tmhw.hw.datapath.selector import Selector
from tmhw.hw.datapath.vote import Vote, tally_signature
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import index_bits, is_last, select, stage, wire
from tmhw.hw.lib.ram import Ram


class Probe(NamedTuple):
    """The two changes that make the datapath the book's machine. Only the audit sets them."""

    vote_bias: int = 0
    true_negations: bool = False


def step_signature(g: Geometry) -> wiring.Signature:
    """A step, taken on `valid` and `ready`.

    With `all_banks` every bank is evaluated, in order; otherwise only those that learn. With `learn`, `bank` learns
    `target`. With `pair` as well, `second_bank`, which must be higher, learns the opposite.
    """
    bank = Out(index_bits(g.config.n_banks))
    return wiring.Signature(
        {"valid": Out(1), "ready": In(1), "sample": Out(g.config.n_features), "all_banks": Out(1), "learn": Out(1)}
        | {"bank": bank, "target": Out(1), "pair": Out(1), "second_bank": bank}
    )


def streams_signature(g: Geometry) -> wiring.Signature:
    """Access to one bank's LFSR states from outside; see `Sampler`."""
    state = g.config.lfsr_degree
    return wiring.Signature(
        {"want": Out(1), "bank": Out(index_bits(g.config.n_banks)), "present": In(1)}
        | {"shift": Out(1), "shift_in": Out(state), "shift_out": In(state)}
    )


class Datapath(Block):
    """Clauses, vote, sampler, selector and banks, joined. A bank learns while later ones are still evaluated.

    `margin` and `threshold` are read as a step is taken. `access` and `streams` may be used only while `idle`.
    """

    def __init__(self, geometry: Geometry, probe: Probe) -> None:
        self.geometry, self.probe = geometry, probe
        g = geometry
        super().__init__(
            {"step": In(step_signature(g)), "tally": Out(tally_signature(g)), "idle": Out(1)}
            | {"margin": In(g.margin_bits), "threshold": In(g.config.draw_bits + 1)}
            | {"access": In(access_signature(g)), "streams": In(streams_signature(g))}
        )

    def circuit(self) -> Module:
        m = Module()
        g, step, tally, streams = self.geometry, self.step, self.tally, self.streams
        m.submodules.clauses = clauses = Clauses(g)
        m.submodules.vote = vote = Vote(g)
        m.submodules.sampler = sampler = Sampler(g)
        m.submodules.selector = selector = Selector(g)
        m.submodules.banks = banks = Banks(g)
        wiring.connect(m, clauses.group, vote.group)
        wiring.connect(m, vote.tally, wiring.flipped(tally))
        wiring.connect(m, banks.copy, clauses.copy)
        wiring.connect(m, wiring.flipped(self.access), banks.access)

        start = wire(m, "start", step.valid & step.ready)
        sample, margin = stage(m, "sample", step.sample, start), stage(m, "step_margin", self.margin, start)
        target = stage(m, "target", step.target, start)
        jobs = [stage(m, "first_bank", step.bank, start), stage(m, "second_bank", step.second_bank, start)]
        jobs = jobs[: g.config.n_banks]
        waiting = Signal(len(jobs))  # a bit for each bank that has yet to learn
        evaluating = self._evaluate(m, clauses, start, jobs[-1])
        literals = Cat(sample, ~sample | sample if self.probe.true_negations else ~sample)
        m.d.comb += [clauses.literals.eq(literals), banks.literals.eq(literals)]
        m.d.comb += step.ready.eq(~evaluating & ~waiting.any())
        m.d.comb += self.idle.eq(step.ready & self.access.settled)

        # What each learning bank's evaluation leaves for the selector: clause outputs, and the voting error.
        job = wire(m, "job", ~waiting[0] if len(jobs) > 1 else 0, 1)
        m.submodules.outputs = outputs = Ram(2 * g.columns, 2 * max(2, g.groups))
        group = clauses.group
        hits = [waiting[i] & (group.bank == bank) for i, bank in enumerate(jobs)]
        m.d.comb += [outputs.w_en.eq(group.valid & Cat(hits).any()), outputs.r_en.eq(1)]
        m.d.comb += outputs.w_addr.eq(Cat(hits[1] if len(jobs) > 1 else 0, group.index))
        m.d.comb += outputs.w_data.eq(Cat(group.learning_fires, group.active))
        m.d.comb += outputs.r_addr.eq(Cat(job, selector.next_group))
        known = Signal(len(jobs))
        errors = []
        biased = tally.vote + self.probe.vote_bias if self.probe.vote_bias else tally.vote
        for i, bank in enumerate(jobs):
            mine = wire(m, f"tally_for_{i}", tally.valid & (tally.bank == bank))
            error = margin + Mux(target ^ i, -biased, biased)
            errors.append(stage(m, f"error_{i}", error, mine, shape=signed(g.error_bits)))
            m.d.sync += known[i].eq(~start & (known[i] | mine))

        learning = Signal()
        job_bank = wire(m, "job_bank", select(job, jobs))
        m.d.comb += selector.start.eq(waiting.any() & ~learning & sampler.present)
        with m.If(selector.start):
            m.d.sync += learning.eq(1)
        with m.Elif(learning & ~selector.busy & ~banks.addressing):
            m.d.sync += [learning.eq(0), waiting.eq(waiting & (waiting - 1))]
        with m.If(start):
            m.d.sync += waiting.eq(Cat(step.learn, step.learn & step.pair))
        m.d.comb += [
            selector.first_row.eq(stage(m, "job_row", job_bank * g.groups, shape=len(selector.first_row))),
            selector.target.eq(target ^ job),
            selector.margin.eq(margin),
            selector.known.eq(select(job, known)),
            selector.error.eq(select(job, errors)),
            Cat(selector.fires, selector.active).eq(outputs.r_data),
            selector.choices.eq(sampler.choices),
            selector.ready.eq(banks.ready),
            banks.rare.eq(sampler.rare),
            sampler.want.eq(waiting.any() | streams.want),
            sampler.bank.eq(Mux(waiting.any(), job_bank, streams.bank)),
            sampler.highest_rare.eq(stage(m, "highest_rare", (self.threshold - 1)[: g.config.draw_bits], start)),
            streams.present.eq(sampler.present),
            streams.shift_out.eq(sampler.shift_out),
        ]
        for source, sink, names in [
            (selector, banks, ("valid", "row", "column", "type_i", "fired")),
            (selector, sampler, ("choose", "last_group")),
            (banks, sampler, ("draw", "last_word")),
            (streams, sampler, ("shift", "shift_in")),
        ]:
            m.d.comb += [getattr(sink, name).eq(getattr(source, name)) for name in names]
        return m

    def _evaluate(self, m: Module, clauses: Clauses, start: Signal, second_bank: Signal) -> Signal:
        """Feed the step's banks to the clause array. The result is high until their last tally."""
        step, count = self.step, self.geometry.config.n_banks
        evaluating = Signal()
        more = Signal()
        upcoming = Signal.like(step.bank, name="upcoming")
        all_banks = stage(m, "all_banks", step.all_banks, start)
        m.d.comb += clauses.valid.eq(start | more)
        if count == 1:
            m.d.comb += clauses.last_bank.eq(1)
        else:
            with m.If(more):
                m.d.comb += clauses.bank.eq(Mux(all_banks, upcoming, second_bank))
                m.d.comb += clauses.last_bank.eq(~all_banks | is_last(upcoming, count))
            with m.Else():
                m.d.comb += clauses.bank.eq(Mux(step.all_banks, 0, step.bank))
                m.d.comb += clauses.last_bank.eq(~step.all_banks & ~step.pair)
            with m.If(clauses.valid & clauses.ready):
                m.d.sync += [more.eq(~clauses.last_bank), upcoming.eq(clauses.bank + 1)]
        m.d.sync += evaluating.eq(start | evaluating & ~(self.tally.valid & self.tally.last))
        return evaluating
