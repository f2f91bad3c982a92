# amaranth: UnusedElaboratable=no
"""A frozen core's logic: a chain of steps, each a module of its own so that each can be proved on its own."""

from __future__ import annotations

import functools
from collections.abc import Callable

from amaranth import Cat, Const, Module, Value
from amaranth.lib.wiring import In, Out

from tmhw.data.raw import RawInput
from tmhw.hw.frozen import fuzzy_pool, nearest, vote
from tmhw.hw.frozen.design import FixedModel, FrozenDesign
from tmhw.hw.frozen.head import head_for
from tmhw.hw.frozen.pool import TERMS_PER_PORT, evaluate_terms
from tmhw.hw.input.sample_buffer import column_tests
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, delayed, stage

#: Adds a step's logic to a module, and gives its outputs.
Build = Callable[[Module, list[Value]], list[Value]]


class Step(Block):
    """One step of a frozen core's logic.

    Members
    -------
    in_* : In
        The outputs of the step before.
    out_* : Out
        The inputs of the next step.
    """

    keeps_its_ports = True

    def __init__(
        self, name: str, summary: str, inputs: list[int], outputs: list[int], delay: int, build: Build
    ) -> None:
        """`inputs` and `outputs` are the widths of the ports, and `delay` is the cycles between them."""
        self.name, self.module_name, self.delay, self.build = name, f"classify_{name}", delay, build
        self.__doc__ = summary  # it heads the Verilog module
        ports = {f"in_{i}": In(w) for i, w in enumerate(inputs)} | {f"out_{i}": Out(w) for i, w in enumerate(outputs)}
        super().__init__(**ports)

    @property
    def inputs(self) -> list[Value]:
        return [getattr(self, name) for name, member in self.signature.members.items() if member.flow == In]

    @property
    def outputs(self) -> list[Value]:
        return [getattr(self, name) for name, member in self.signature.members.items() if member.flow == Out]

    def circuit(self) -> Module:
        m = Module()
        m.d.comb += [port.eq(value) for port, value in zip(self.outputs, self.build(m, self.inputs), strict=True)]
        return m


def steps_of(d: FrozenDesign) -> list[Step]:
    """From the sample to the class and the sums. Each step's outputs are the next one's inputs."""
    steps: list[Step] = []
    registered = iter(d.registered)

    def add(name: str, summary: str, widths: list[int], build: Build, register: bool) -> None:
        def finished(m: Module, inputs: list[Value]) -> list[Value]:
            values = build(m, inputs)
            return [stage(m, f"{name}_{i}", value) for i, value in enumerate(values)] if register else values

        inputs = [len(port) for port in steps[-1].outputs] if steps else [d.sample_bits]
        steps.append(Step(name, summary, inputs, widths, int(register), finished))

    if d.raw:
        summary = "Turns each column's raw code into its bits, by its thresholds or categories."
        build = functools.partial(thresholds, d.raw, d.bits_read)
        add("thresholds", summary, [d.voter.n_features], build, next(registered))

    ports = [min(TERMS_PER_PORT, d.output_bits - at) for at in range(0, d.output_bits, TERMS_PER_PORT)]
    if plan := d.fuzzy:
        summary = "Gives each distinct clause a heap of its false literals. Bits that count linearly are the last heap."
        add("failures", summary, plan.heap_widths, functools.partial(fuzzy_pool.gather_failures, plan), False)
        for i, levels in enumerate(plan.levels):
            summary = "Makes each clause's heap lower, with counters that turn up to seven bits into three."
            widths = [len(level.columns) for level in levels]
            add(f"count_{i}", summary, widths, functools.partial(vote.compress, "clause", levels), next(registered))
        summary = "The pool: each clause's output is its tolerance less its false literals, but at least 0."
        add("clauses", summary, ports, functools.partial(fuzzy_pool.clause_outputs, plan), next(registered))
    else:
        summary = "The pool: an output bit is the AND of a clause's literals, or the truth table of a few clauses."
        add("clauses", summary, ports or [1], functools.partial(evaluate_terms, d), next(registered))

    summary = "Gives each bank a heap of bits, in which a clause stands once for each binary digit of its weight."
    add("weights", summary, [len(bank) for bank in d.addends], functools.partial(vote.spread_weights, d), False)
    for i, levels in enumerate(d.levels):
        summary = "Makes each bank's heap lower, with counters that turn up to seven bits into three."
        widths = [len(level.columns) for level in levels]
        add(f"compress_{i}", summary, widths, functools.partial(vote.compress, "bank", levels), next(registered))
    sums = [d.sum_bits] * d.voter.n_banks
    summary = "Adds the two numbers that are left of each heap, which gives the class sums."
    add("add", summary, sums, functools.partial(vote.add_last_heaps, d), next(registered))

    for i in range(d.merges):
        sums = nearest.merged_widths(sums, d.sum_bits)
        summary = "Keeps the two least distances of each two inputs, the least in the low bits."
        add(f"nearest_{i}", summary, sums, functools.partial(nearest.merge_pairs, d.sum_bits), next(registered))
    if d.merges:
        sums, summary = [d.sum_bits], "Adds the two least distances, which gives the score."
        add("score", summary, sums, functools.partial(nearest.add_two_least, d.sum_bits), next(registered))

    rest = list(registered)
    summary = "The head: out_0 is the class, and the other outputs are the sums that it was decided from."
    head = Step("decide", summary, sums, [d.class_bits, *sums], sum(rest), functools.partial(decide, d, rest))
    return [*steps, head]


def thresholds(raw: RawInput, read: set[int], m: Module, inputs: list[Value]) -> list[Value]:
    """The bits of as many columns as the input has codes. One that is not `read` has no comparator, and is 0."""
    tests = (test for i, code in enumerate(chunks(inputs[0], raw.bits)) for test in column_tests(raw, i, code))
    return [Cat(test if bit in read else Const(0) for bit, test in enumerate(tests))]


def decide(d: FixedModel, registered: list[bool], m: Module, sums: list[Value]) -> list[Value]:
    """The class, and the sums as late as it is."""
    winner = head_for(d.head).decide(m, sums, registered)
    return [winner, *(delayed(m, f"sum_{bank}", value, sum(registered)) for bank, value in enumerate(sums))]
