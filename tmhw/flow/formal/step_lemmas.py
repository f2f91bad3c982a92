"""What the lemmas about any chain of steps share: the frame round one step, the clauses, the head and the wiring."""

from __future__ import annotations

import itertools

import numpy as np

from tmhw.flow.formal import plain_model
from tmhw.flow.formal.lemmas import Lemma
from tmhw.flow.formal.outline import Outline
from tmhw.hw.frozen.design import FixedModel
from tmhw.hw.frozen.pool import TERMS_PER_PORT
from tmhw.hw.frozen.steps import Step


def all_of(conditions: list[str]) -> str:
    return "&{1'b1,\n" + ",\n".join(conditions) + "}" if conditions else "1'b1"


def vector(parts: list[str]) -> str:
    """The concatenation of `parts`, the first of them lowest."""
    return "{" + ", ".join(reversed(parts)) + "}"


def term_bit(prefix: str, term: int) -> str:
    return f"{prefix}_{term // TERMS_PER_PORT}[{term % TERMS_PER_PORT}]"


class StepLemmas:
    """In a lemma about a step, `was_i` is input i as it was when the step took it, and `out_i` is output i."""

    def __init__(self, name: str, design: FixedModel, outline: Outline, steps: list[Step]) -> None:
        self.module, self.design, self.outline = f"{name}_classify", design, outline
        self.steps = {step.name: step for step in steps}
        self.banks = range(design.voter.n_banks)

    def _about_step(
        self, step: Step, claim: str, conditions: list[str], body: str = "", shown: tuple[str, ...] = ("was_0",)
    ) -> Lemma:
        module = f"{self.module}_{step.name}"
        lines = ["module lemma(input clk, rst, output ok"]
        lines += [f", input [{len(port) - 1}:0] in_{i}" for i, port in enumerate(step.inputs)] + [");"]
        for i, port in enumerate(step.inputs):
            delayed = [f"in_{i}", *(f"was_{i}_{cycles}" for cycles in range(step.delay))]
            for earlier, later in itertools.pairwise(delayed):
                lines += [f"reg [{len(port) - 1}:0] {later}; always @(posedge clk) {later} <= {earlier};"]
            kept = "(* keep *) " * (f"was_{i}" in shown)  # Yosys cannot show one that it has dropped as unused.
            lines += [f"{kept}wire [{len(port) - 1}:0] was_{i} = {delayed[-1]};"]
        lines += [f"wire [{len(port) - 1}:0] out_{i};" for i, port in enumerate(step.outputs)]
        ports = [*self.outline.clocking(module), *(f".{port}({port})" for port in step.signature.members)]
        lines += [f"{module} step({', '.join(ports)});", body, f"assign ok = {all_of(conditions)};", "endmodule"]
        return Lemma(claim, "\n".join(lines), step.delay, shown=shown)

    def _clause_conditions(self, bits: str) -> list[str]:
        """That each of the model's clauses, over the vector named `bits`, is the term that the design takes it for.

        The number of a table's clauses that fire must be its output, so no two of them may fire together.
        """
        design, conditions = self.design, []
        first_equal: dict[tuple[int, ...], str] = {}
        for (bank, clause), term in np.ndenumerate(design.term_of):
            if not design.alone[bank, clause]:
                continue
            plain, literals = plain_model.clause(design.voter, bank, clause, bits), design.shortest[bank][clause]
            if term >= 0:
                conditions.append(f"{plain} == {term_bit('out', term)}")
            elif not literals:
                conditions.append(f"{plain} == 1'b0")
            else:  # The clause was left out because its weight is cancelled by those of the clauses that equal it.
                conditions.append(f"{plain} == {first_equal.setdefault(literals, plain)}")
        for output, table in enumerate(design.tables, len(design.terms)):
            members = [plain_model.clause(design.voter, table.pool, clause, bits) for clause in table.clauses]
            firing = " + ".join(f"{{7'd0, {member}}}" for member in members)
            conditions.append(f"{firing} == {{7'd0, {term_bit('out', output)}}}")
        return list(dict.fromkeys(conditions))  # Banks that share a pool repeat them.

    def _agree_where_read(self, bits: str) -> str:
        """That `was_0` equals the vector named `bits` in each bit that the circuit makes."""
        return all_of([f"was_0[{bit}] == {bits}[{bit}]" for bit in sorted(self.design.bits_read)])

    def _decision(self) -> tuple[str, list[str], str]:
        """The claim about the head, its conditions, and the statements that those need."""
        head, banks = self.design.head, range(self.design.n_sums)
        body, winner = plain_model.winner(self.design, [f"$signed(was_{bank})" for bank in banks])
        conditions = [f"out_0 == {winner}", *(f"out_{bank + 1} == was_{bank}" for bank in banks)]
        return f"the {head.noun} is {head.rule}", conditions, body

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
            for pin in sorted({"clk", "rst"}.intersection(self.outline.ports(f"{self.module}_{name}"))):
                exposed[f"{name}__{pin}"] = "wire"
                conditions.append(f"{name}__{pin} == {pin}")
            wires += [f"{declaration} {wire};" for wire, declaration in exposed.items()]
            ports += [f".{wire}({wire})" for wire in exposed]
        conditions.append(f"result == {vector(sources)}")
        width = len(next(iter(self.steps.values())).inputs[0])
        lines = [f"module lemma(input clk, rst, input [{width - 1}:0] sample, output ok);", *wires]
        lines += [f"wire [{self._result_bits - 1}:0] result;", f"{self.module} steps({', '.join(ports)});"]
        lines += [f"assign ok = {all_of(conditions)};", "endmodule"]
        cut = f"expose -evert -sep __ {self.module}/t:{self.module}_*"
        return Lemma("the steps are wired in a row", "\n".join(lines), 0, (cut,), ("sample",))

    @property
    def _result_bits(self) -> int:
        last = self.steps["decide"]
        return sum(map(len, last.outputs))
