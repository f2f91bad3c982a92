"""The lemmas about a frozen core's logic.

A SAT solver cannot compare two large adder trees. So there is a lemma for each step, against a plain statement of it,
and one that the steps are wired in a row. `accounting` then adds the lemmas up.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import numpy as np

from tmhw.flow.formal import plain_model
from tmhw.flow.formal.lemmas import Lemma, Refuter
from tmhw.flow.formal.outline import Outline
from tmhw.flow.formal.step_lemmas import StepLemmas, all_of, term_bit, vector
from tmhw.flow.host.packets import Integers
from tmhw.hw.frozen import compressor
from tmhw.hw.frozen.design import FrozenDesign
from tmhw.hw.frozen.fuzzy_plan import FuzzyPlan
from tmhw.hw.frozen.steps import Step, steps_of

#: The solver's time grows much faster than the number of truth tables, so it gets them a few at a time.
_TABLES_IN_A_LEMMA = 40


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


class FrozenLemmas(StepLemmas):
    design: FrozenDesign

    def __init__(self, name: str, design: FrozenDesign, outline: Outline) -> None:
        super().__init__(name, design, outline, steps_of(design))

    def of_steps(self) -> Iterator[Lemma]:
        if self.design.raw:
            yield self._thresholds()
        if self.design.fuzzy:
            yield from self._fuzzy_pool(self.design.fuzzy)
        else:
            yield from self._clauses()
        yield self._weights()
        for i, levels in enumerate(self.design.levels):
            conditions = [condition for bank in self.banks for condition in _counting(bank, levels[bank])]
            yield self._about_step(self.steps[f"compress_{i}"], f"every counter of level {i} counts", conditions)
        yield self._sums()
        yield from self._two_least()
        yield self._about_step(self.steps["decide"], *self._decision())
        yield self._wiring()

    def differing_inputs(self, failure: dict[str, int], refute: Refuter) -> Integers | None:
        """Inputs on which the whole logic differs from the model: those that failed a lemma if they do, or else any."""
        if self.design.merges:
            return None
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

    def _thresholds(self) -> Lemma:
        tests = plain_model.bits(self.design, "was_0")
        conditions = [f"out_0[{bit}] == {tests[bit]}" for bit in sorted(self.design.bits_read)]
        return self._about_step(self.steps["thresholds"], "each bit is its threshold's or category's test", conditions)

    def _clauses(self) -> Iterator[Lemma]:
        design, step = self.design, self.steps["clauses"]
        claim, pieces = "each clause is the AND of its included literals", 1 + len(design.tables) // _TABLES_IN_A_LEMMA
        conditions = self._clause_conditions("bits" if design.raw else "was_0")
        # Once a register is split into bits, Yosys drops the logic of those that a lemma does not look at.
        prepare = ("simplemap t:$dff",) if pieces > 1 else ()
        for some in (conditions[piece::pieces] for piece in range(pieces)):
            lemma = self._on_any_sample(step, claim, some) if design.raw else self._about_step(step, claim, some)
            yield dataclasses.replace(lemma, prepare=prepare)

    def _on_any_sample(self, step: Step, claim: str, conditions: list[str]) -> Lemma:
        """Only the bits that some sample gives matter. Any sample will do, so it is a free value."""
        design = self.design
        body = f"(* anyseq *) wire [{design.sample_bits - 1}:0] sample;\n"
        body += f"wire [{design.voter.n_features - 1}:0] bits = {vector(plain_model.bits(design, 'sample'))};"
        condition = f"!({self._agree_where_read('bits')}) || {all_of(conditions)}"
        return self._about_step(step, f"{claim}, on any bits that a sample gives", [condition], body, ("sample",))

    def _fuzzy_pool(self, plan: FuzzyPlan) -> Iterator[Lemma]:
        n, last = self.design.voter.n_features, len(plan.terms)
        conditions = [
            f"out_{heap}[{i}] == {'!' * (literal < n)}was_0[{literal % n}]"
            for heap, term in enumerate(plan.terms)
            for i, literal in enumerate(term.literals)
        ]
        conditions += [f"out_{last}[{i}] == was_0[{bit}]" for i, bit in enumerate(plan.linear_bits)]
        yield self._about_step(self.steps["failures"], "each clause's first heap holds its false literals", conditions)

        for i, levels in enumerate(plan.levels):
            conditions = [condition for heap, level in enumerate(levels) for condition in _counting(heap, level)]
            yield self._about_step(
                self.steps[f"count_{i}"], f"every counter of the pool's level {i} counts", conditions
            )

        body, conditions = [], []
        for heap, (top, _) in enumerate(plan.terms):
            width = plan.count_bits[heap]
            body.append(f"wire [{width - 1}:0] failures_{heap} = {_heap_total(heap, plan.columns[heap], width)};")
            output = vector([term_bit("out", at) for at in range(plan.starts[heap], plan.starts[heap + 1])])
            conditions.append(f"{output} == (failures_{heap} < {top} ? {top} - failures_{heap} : 0)")
        conditions += [
            f"{term_bit('out', plan.starts[-1] + i)} == was_{last}[{i}]" for i in range(len(plan.linear_bits))
        ]
        claim = "each clause's output is its tolerance less its last heap, but at least 0"
        yield self._about_step(self.steps["clauses"], claim, conditions, "\n".join(body))

    def _weights(self) -> Lemma:
        conditions = [
            f"out_{bank}[{i}] == " + ("1'b1" if term is None else "!" * negated + term_bit("was", term))
            for bank in self.banks
            for i, (term, negated, _) in enumerate(self.design.addends[bank])
        ]
        return self._about_step(self.steps["weights"], "the first heaps hold the weights' digits", conditions)

    def _sums(self) -> Lemma:
        width, heaps = self.design.sum_bits, enumerate(self.design.columns)
        conditions = [f"out_{bank} == {_heap_total(bank, columns, width)}" for bank, columns in heaps]
        return self._about_step(self.steps["add"], "each sum is its last heap's", conditions)

    def _two_least(self) -> Iterator[Lemma]:
        """A detector's score. Each step gives its pairs in rising order, so the next may assume that."""
        width = self.design.sum_bits
        for i in range(self.design.merges):
            step, conditions = self.steps[f"nearest_{i}"], []
            ports = [
                [f"was_{n}[{at} +: {width}]" for at in range(0, len(port), width)] for n, port in enumerate(step.inputs)
            ]
            for n, pair in enumerate(zip(ports[0::2], ports[1::2], strict=False)):
                values, ordered = [*pair[0], *pair[1]], [f"{port[0]} <= {port[-1]}" for port in pair]
                ranks = []
                for rank in (0, 1):  # At most `rank` values lie below this one, and more lie at or below it.
                    kept = f"out_{n}[{rank * width} +: {width}]"
                    below, at_most = (
                        " + ".join(f"({value} {test} {kept})" for value in values) for test in ("<", "<=")
                    )
                    ranks += [f"3'd0 + {below} <= {rank}", f"3'd0 + {at_most} > {rank}"]
                conditions.append(f"!({all_of(ordered)}) || ({all_of(ranks)})")
            conditions += [f"out_{len(ports) // 2} == was_{len(ports) - 1}"] * (len(ports) % 2)
            yield self._about_step(step, f"merge {i} keeps the two least distances of each pair", conditions)
        if self.design.merges:
            total = f"out_0 == was_0[0 +: {width}] + was_0[{width} +: {width}]"
            yield self._about_step(self.steps["score"], "the score is the sum of the two least distances", [total])

    def _whole_model(self) -> Lemma:
        """All the logic against the whole plain model, on one held sample. It is hard to prove, but quick to refute."""
        design, voter, signed = self.design, self.design.voter, f"wire signed [{self.design.sum_bits - 1}:0]"
        lines = ["module lemma(input clk, rst, output ok);"]
        lines += [f"reg [{design.sample_bits - 1}:0] held; always @(posedge clk) held <= held;"]
        lines += [f"wire [{voter.n_features - 1}:0] bits = {vector(plain_model.bits(design, 'held'))};"]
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
        lines += [f"assign ok = result == {vector(['first', *sums])};", "endmodule"]
        claim = "the class and the sums equal the plain model's"
        return Lemma(claim, "\n".join(lines), design.pipeline, shown=("held",))
