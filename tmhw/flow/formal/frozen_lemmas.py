"""The lemmas about a frozen core's logic.

A SAT solver cannot compare two large adder trees. So there is a lemma for each step, against a plain statement of it,
and one that the steps are wired in a row. `accounting` then adds the lemmas up.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np

from tmhw.flow.formal import plain_model
from tmhw.flow.formal.lemmas import Lemma, Refuter
from tmhw.flow.formal.outline import Outline
from tmhw.flow.host.packets import Integers
from tmhw.hw.frozen import compressor
from tmhw.hw.frozen.design import FrozenDesign
from tmhw.hw.frozen.fuzzy_plan import FuzzyPlan
from tmhw.hw.frozen.steps import TERMS_PER_PORT, steps_of


def _all(conditions: list[str]) -> str:
    return "&{1'b1,\n" + ",\n".join(conditions) + "}" if conditions else "1'b1"


def _vector(parts: list[str]) -> str:
    """The concatenation of `parts`, the first of them lowest."""
    return "{" + ", ".join(reversed(parts)) + "}"


def _term(prefix: str, term: int) -> str:
    return f"{prefix}_{term // TERMS_PER_PORT}[{term % TERMS_PER_PORT}]"


def _counting(bank: int, level: compressor.Level) -> Iterator[str]:
    n = len(level.counters)
    for i, counter in enumerate(level.counters):
        count = " + ".join(["3'd0", *(f"was_{bank}[{bit}]" for bit in counter.inputs)])
        yield f"{{out_{bank}[{2 * n + i}], out_{bank}[{n + i}], out_{bank}[{i}]}} == {count}"
    yield from (f"out_{bank}[{3 * n + i}] == was_{bank}[{bit}]" for i, bit in enumerate(level.passed))


def _heap_total(heap: int, columns: list[int], width: int) -> str:
    addends = [
        f"(was_{heap}[{i}] ? {width}'d{1 << column} : {width}'d0)" for i, column in enumerate(columns) if column < width
    ]
    return " + ".join([f"{width}'d0", *addends])


class FrozenLemmas:
    """In a lemma about a step, `was_i` is input i as it was when the step took it, and `out_i` is output i."""

    def __init__(self, name: str, design: FrozenDesign, outline: Outline) -> None:
        self.module, self.design, self.outline = f"{name}_classify", design, outline
        self.steps = {step.name: step for step in steps_of(design)}
        self.banks = range(design.voter.n_banks)

    def of_steps(self) -> Iterator[Lemma]:
        if self.design.raw:
            yield self._thresholds()
        if self.design.fuzzy:
            yield from self._fuzzy_pool(self.design.fuzzy)
        else:
            yield self._clauses()
        yield self._weights()
        for i, levels in enumerate(self.design.levels):
            conditions = [condition for bank in self.banks for condition in _counting(bank, levels[bank])]
            yield self._about_step(f"compress_{i}", f"every counter of level {i} counts", conditions)
        yield self._sums()
        yield self._decision()
        yield self._wiring()

    def differing_inputs(self, failure: dict[str, int], refute: Refuter) -> Integers | None:
        """Inputs on which the whole logic differs from the model: those that failed a lemma if they do, or else any."""
        width, raw, lemma = self.design.sample_bits, self.design.raw, self._whole_model()
        hint = failure.get("sample", failure.get("was_0", 0)) % (1 << width)
        found = refute(dataclasses.replace(lemma, assumptions=(f"-set held {width}'b{hint:b}",))) or refute(lemma)
        if not found:
            return None
        bits = np.array([found["held"] >> i & 1 for i in range(width)])
        if raw is None:
            return bits
        codes = bits.reshape(-1, raw.bits) @ (1 << np.arange(raw.bits))
        return np.where(codes > raw.high, codes - (1 << raw.bits), codes)

    def _about_step(
        self, name: str, claim: str, conditions: list[str], body: str = "", shown: tuple[str, ...] = ("was_0",)
    ) -> Lemma:
        step, module = self.steps[name], f"{self.module}_{name}"
        lines = ["module lemma(input clk, rst, output ok"]
        lines += [f", input [{len(port) - 1}:0] in_{i}" for i, port in enumerate(step.inputs)] + [");"]
        for i, port in enumerate(step.inputs):
            delayed = [f"in_{i}", *(f"was_{i}_{cycles}" for cycles in range(step.delay))]
            for earlier, later in itertools.pairwise(delayed):
                lines += [f"reg [{len(port) - 1}:0] {later}; always @(posedge clk) {later} <= {earlier};"]
            lines += [f"wire [{len(port) - 1}:0] was_{i} = {delayed[-1]};"]
        lines += [f"wire [{len(port) - 1}:0] out_{i};" for i, port in enumerate(step.outputs)]
        ports = [*self.outline.clocking(module), *(f".{port}({port})" for port in step.signature.members)]
        lines += [f"{module} step({', '.join(ports)});", body, f"assign ok = {_all(conditions)};", "endmodule"]
        return Lemma(claim, "\n".join(lines), step.delay, shown=shown)

    def _thresholds(self) -> Lemma:
        conditions = [f"out_0[{i}] == {bit}" for i, bit in enumerate(plain_model.bits(self.design, "was_0"))]
        return self._about_step("thresholds", "each bit is its threshold's or category's test", conditions)

    def _clauses(self) -> Lemma:
        design, conditions = self.design, []
        first_equal: dict[tuple[int, ...], str] = {}
        for (bank, clause), term in np.ndenumerate(design.term_of):
            plain, literals = plain_model.clause(design.voter, bank, clause, "was_0"), design.shortest[bank][clause]
            if term >= 0:
                conditions.append(f"{plain} == {_term('out', term)}")
            elif not literals:
                conditions.append(f"{plain} == 1'b0")
            else:  # The clause was left out because its weight is cancelled by those of the clauses that equal it.
                conditions.append(f"{plain} == {first_equal.setdefault(literals, plain)}")
        claim = "each clause is the AND of its included literals"
        if not design.raw:
            return self._about_step("clauses", claim, conditions)
        # Only the bits that some sample gives matter. Any sample will do, so it is a free value.
        body = f"(* anyseq *) wire [{design.sample_bits - 1}:0] sample;\n"
        body += f"wire [{design.voter.n_features - 1}:0] bits = {_vector(plain_model.bits(design, 'sample'))};"
        claim += ", on any bits that a sample gives"
        return self._about_step("clauses", claim, [f"was_0 != bits || {_all(conditions)}"], body, ("sample",))

    def _fuzzy_pool(self, plan: FuzzyPlan) -> Iterator[Lemma]:
        n, last = self.design.voter.n_features, len(plan.terms)
        conditions = [
            f"out_{heap}[{i}] == {'!' * (literal < n)}was_0[{literal % n}]"
            for heap, term in enumerate(plan.terms)
            for i, literal in enumerate(term.literals)
        ]
        conditions += [f"out_{last}[{i}] == was_0[{bit}]" for i, bit in enumerate(plan.linear_bits)]
        yield self._about_step("failures", "each clause's first heap holds its false literals", conditions)

        for i, levels in enumerate(plan.levels):
            conditions = [condition for heap, level in enumerate(levels) for condition in _counting(heap, level)]
            yield self._about_step(f"count_{i}", f"every counter of the pool's level {i} counts", conditions)

        body, conditions = [], []
        for heap, (top, _) in enumerate(plan.terms):
            width = plan.count_bits[heap]
            body.append(f"wire [{width - 1}:0] failures_{heap} = {_heap_total(heap, plan.columns[heap], width)};")
            output = _vector([_term("out", at) for at in range(plan.starts[heap], plan.starts[heap + 1])])
            conditions.append(f"{output} == (failures_{heap} < {top} ? {top} - failures_{heap} : 0)")
        conditions += [f"{_term('out', plan.starts[-1] + i)} == was_{last}[{i}]" for i in range(len(plan.linear_bits))]
        claim = "each clause's output is its tolerance less its last heap, but at least 0"
        yield self._about_step("clauses", claim, conditions, "\n".join(body))

    def _weights(self) -> Lemma:
        conditions = [
            f"out_{bank}[{i}] == " + ("1'b1" if term is None else "!" * negated + _term("was", term))
            for bank in self.banks
            for i, (term, negated, _) in enumerate(self.design.addends[bank])
        ]
        return self._about_step("weights", "the first heaps hold the weights' digits", conditions)

    def _sums(self) -> Lemma:
        width, heaps = self.design.sum_bits, enumerate(self.design.columns)
        conditions = [f"out_{bank} == {_heap_total(bank, columns, width)}" for bank, columns in heaps]
        return self._about_step("add", "each sum is its last heap's", conditions)

    def _decision(self) -> Lemma:
        body, winner = plain_model.winner(self.design, [f"$signed(was_{bank})" for bank in self.banks])
        conditions = [f"out_0 == {winner}", *(f"out_{bank + 1} == was_{bank}" for bank in self.banks)]
        return self._about_step("decide", "the class is the first with the largest sum", conditions, body)

    def _wiring(self) -> Lemma:
        """The steps are cut out, so that their ports become ports of the module round them.

        Each new port is named STEP__PORT, with two underscores, because the module has wires named STEP_PORT.
        """
        wires, conditions, sources = [], [], ["sample"]
        ports = [*self.outline.clocking(self.module), ".sample(sample)", ".result(result)"]
        for name, step in self.steps.items():
            exposed = {f"{name}__in_{i}": f"wire [{len(port) - 1}:0]" for i, port in enumerate(step.inputs)}
            conditions += [f"{name}__in_{i} == {source}" for i, source in enumerate(sources)]
            sources = [f"{name}__out_{i}" for i in range(len(step.outputs))]
            for output, port in zip(sources, step.outputs, strict=True):
                exposed[output] = f"(* anyseq *) wire [{len(port) - 1}:0]"
            if step.delay:
                exposed[f"{name}__clk"] = "wire"
                conditions.append(f"{name}__clk == clk")
            wires += [f"{declaration} {wire};" for wire, declaration in exposed.items()]
            ports += [f".{wire}({wire})" for wire in exposed]
        conditions.append(f"result == {_vector(sources)}")
        lines = [f"module lemma(input clk, rst, input [{self.design.sample_bits - 1}:0] sample, output ok);", *wires]
        lines += [f"wire [{self._result_bits - 1}:0] result;", f"{self.module} steps({', '.join(ports)});"]
        lines += [f"assign ok = {_all(conditions)};", "endmodule"]
        cut = f"expose -evert -sep __ {self.module}/t:{self.module}_*"
        return Lemma("the steps are wired in a row", "\n".join(lines), 0, (cut,), ("sample",))

    @property
    def _result_bits(self) -> int:
        last = self.steps["decide"]
        return sum(map(len, last.outputs))

    def _whole_model(self) -> Lemma:
        """All the logic against the whole plain model, on one held sample. It is hard to prove, but quick to refute."""
        design, voter, signed = self.design, self.design.voter, f"wire signed [{self.design.sum_bits - 1}:0]"
        lines = ["module lemma(input clk, rst, output ok);"]
        lines += [f"reg [{design.sample_bits - 1}:0] held; always @(posedge clk) held <= held;"]
        lines += [f"wire [{voter.n_features - 1}:0] bits = {_vector(plain_model.bits(design, 'held'))};"]
        for bank in self.banks:
            lines += [f"{signed} sum_{bank}_0 = 0;"]
            for i in range(voter.weights.shape[1]):
                statements, vote = plain_model.vote(voter, bank, i, "bits")
                lines += [statements, f"{signed} sum_{bank}_{i + 1} = sum_{bank}_{i} + {vote};"]
        sums = [f"sum_{bank}_{voter.weights.shape[1]}" for bank in self.banks]
        body, winner = plain_model.winner(design, sums)
        ports = [*self.outline.clocking(self.module), ".sample(held)", ".result(result)"]
        lines += [body, f"wire [{design.class_bits - 1}:0] first = {winner};"]
        lines += [f"wire [{self._result_bits - 1}:0] result;", f"{self.module} classify({', '.join(ports)});"]
        lines += [f"assign ok = result == {_vector(['first', *sums])};", "endmodule"]
        claim = "the class and the sums equal the plain model's"
        return Lemma(claim, "\n".join(lines), design.pipeline, shown=("held",))
