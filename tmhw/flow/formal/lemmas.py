"""What is proved about a core, as small Verilog modules whose output `ok` must always be 1.

A SAT solver cannot compare two large adder trees. So a frozen core gets a lemma for each step, against a plain
statement of it, and one that the steps are wired in a row; `check_books` then adds the lemmas up.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tmhw.flow.bundle.render import render
from tmhw.flow.cores.base import Core
from tmhw.hw.frozen import compressor
from tmhw.hw.frozen.design import FrozenDesign
from tmhw.hw.frozen.steps import TERMS_PER_PORT, Step, steps_of
from tmhw.model.packing import unpack


@dataclass(frozen=True)
class Lemma:
    """`verilog` is the module `lemma`. `ok` must hold after `delay` cycles, from any state, for any inputs."""

    claim: str
    verilog: str
    delay: int
    prepare: tuple[str, ...] = ()  #: Yosys commands that open up the design first.


def _all(conditions: list[str]) -> str:
    return "&{1'b1,\n" + ",\n".join(conditions) + "}" if conditions else "1'b1"


def _about_step(core: Core, step: Step, claim: str, body: str, conditions: list[str]) -> Lemma:
    """In `body` and `conditions`, `was_i` is input i as it was when the step took it, and `out_i` is output i."""
    lines = ["module lemma(input clk, rst, output ok"]
    lines += [f", input [{len(port) - 1}:0] in_{i}" for i, port in enumerate(step.inputs)] + [");"]
    for i, port in enumerate(step.inputs):
        names = [f"in_{i}", *(f"was_{i}_{k}" for k in range(step.delay))]
        lines += [
            f"reg [{len(port) - 1}:0] {b}; always @(posedge clk) {b} <= {a};" for a, b in itertools.pairwise(names)
        ]
        lines += [f"wire [{len(port) - 1}:0] was_{i} = {names[-1]};"]
    lines += [f"wire [{len(port) - 1}:0] out_{i};" for i, port in enumerate(step.outputs)]
    ports = ", ".join(f".{name}({name})" for name in step.signature.members)
    lines += [f"{core.name}_{step.module_name} step(.clk(clk), .rst(rst), {ports});", body]
    return Lemma(claim, "\n".join([*lines, f"assign ok = {_all(conditions)};", "endmodule"]), step.delay)


def plain_bits(core: Core, sample: str) -> list[str]:
    """Each input bit, from the sample."""
    raw = core.raw
    if raw is None:
        return [f"{sample}[{i}]" for i in range(core.voter.n_features)]
    bits = []
    for i, (column, bounds) in enumerate(zip(raw.encoding.columns, raw.bounds, strict=True)):
        field = f"{sample}[{i * raw.bits} +: {raw.bits}]"
        value = f"$signed({field})" if raw.signed else f"$signed({{1'b0, {field}}})"
        tests = [f"{value} > {_number(bound)}" for bound in bounds]
        tests += [f"{value} == {_number(place)}" for place in range(len(column.categories or ()))]
        absent = f"({value} == {_number(raw.missing)})"
        bits += [*(f"({test} && !{absent})" for test in tests), absent] if column.missing else [f"({t})" for t in tests]
    return bits


def _number(value: int) -> str:
    return f"{'-' * (value < 0)}34'sd{abs(value)}"


def plain_clause(core: Core, bank: int, clause: int, bits: str) -> str:
    """Every included literal, straight from the model. An empty clause is 0."""
    voter, n = core.voter, core.voter.n_features
    literals = np.flatnonzero(unpack(voter.include[min(bank, len(voter.include) - 1), clause], 2 * n))
    return (
        "(&{" + ", ".join(f"{'!' * int(i >= n)}{bits}[{i % n}]" for i in literals) + "})" if len(literals) else "1'b0"
    )


def plain_winner(core: Core, sums: list[str]) -> tuple[str, str]:
    """Statements that find the first largest sum, and the name of its index."""
    clamp = core.voter.sum_clamp
    if len(sums) == 1:
        return f"wire winner = {sums[0]} >= 0;", "winner"
    lines, signed = [], f"wire signed [{core.design.sum_bits - 1}:0]"
    for i, value in enumerate(sums):
        score = value if clamp is None else f"{value} > {clamp} ? {clamp} : {value} < -{clamp} ? -{clamp} : {value}"
        better = f"score_{i} > best_{i - 1}" if i else "1'b1"
        lines += [f"{signed} score_{i} = {score};"]
        lines += [f"{signed} best_{i} = {better} ? score_{i} : {f'best_{i - 1}' if i else 0};"]
        lines += [f"wire [15:0] who_{i} = {better} ? {i} : {f'who_{i - 1}' if i else 0};"]
    return "\n".join(lines), f"who_{len(sums) - 1}"


def _term(prefix: str, term: int) -> str:
    return f"{prefix}_{term // TERMS_PER_PORT}[{term % TERMS_PER_PORT}]"


def of_frozen(core: Core) -> Iterator[Lemma]:
    d: FrozenDesign = core.design
    steps = steps_of(d)
    named, banks = {step.name: step for step in steps}, range(d.voter.n_banks)
    if d.raw:
        conditions = [f"out_0[{i}] == {bit}" for i, bit in enumerate(plain_bits(core, "was_0"))]
        yield _about_step(core, named["thresholds"], "each bit is its threshold's or category's test", "", conditions)
    yield _clauses(core, named["clauses"])
    conditions = [
        f"out_{bank}[{i}] == " + ("1'b1" if term is None else "!" * negated + _term("was", term))
        for bank in banks
        for i, (term, negated, _) in enumerate(d.addends[bank])
    ]
    yield _about_step(core, named["weights"], "the first heaps hold the weights' digits", "", conditions)
    for i, levels in enumerate(d.levels):
        conditions = [condition for bank in banks for condition in _counting(bank, levels[bank])]
        yield _about_step(core, named[f"compress_{i}"], f"every counter of level {i} counts", "", conditions)
    zero = f"{d.sum_bits}'d0"
    totals = [
        " + ".join(
            [
                zero,
                *(
                    f"(was_{bank}[{i}] ? {d.sum_bits}'d{1 << c} : {zero})"
                    for i, c in enumerate(columns)
                    if c < d.sum_bits
                ),
            ]
        )
        for bank, columns in enumerate(d.columns)
    ]
    yield _about_step(core, named["add"], "each sum is its last heap's", "", [f"out_{b} == {totals[b]}" for b in banks])
    body, winner = plain_winner(core, [f"$signed(was_{bank})" for bank in banks])
    conditions = [f"out_0 == {winner}", *(f"out_{bank + 1} == was_{bank}" for bank in banks)]
    yield _about_step(core, named["decide"], "the class is the first with the largest sum", body, conditions)
    yield _wiring(core, steps)


def _clauses(core: Core, step: Step) -> Lemma:
    d, n = core.design, core.voter.n_features
    conditions = []
    first: dict[tuple[int, ...], str] = {}
    for (bank, clause), term in np.ndenumerate(d.term_of):
        plain, shortest = plain_clause(core, bank, clause, "was_0"), d.shortest[bank][clause]
        if term >= 0 or not shortest:
            conditions.append(f"{plain} == " + (_term("out", term) if term >= 0 else "1'b0"))
        else:  # its weight is cancelled by those of the clauses that equal it
            conditions.append(f"{plain} == {first.setdefault(shortest, plain)}")
    if not d.raw:
        return _about_step(core, step, "each clause is the AND of its included literals", "", conditions)
    # Only the bits that some sample gives count. Any sample will do, so it is a free value.
    body = f"(* anyseq *) wire [{d.sample_bits - 1}:0] sample;\n"
    body += f"wire [{n - 1}:0] bits = {{{', '.join(reversed(plain_bits(core, 'sample')))}}};"
    claim = "each clause is the AND of its included literals, on any bits that a sample gives"
    return _about_step(core, step, claim, body, [f"was_0 != bits || {_all(conditions)}"])


def _counting(bank: int, level: compressor.Level) -> Iterator[str]:
    n = len(level.counters)
    for i, counter in enumerate(level.counters):
        count = " + ".join(["3'd0", *(f"was_{bank}[{bit}]" for bit in counter.inputs)])
        yield f"{{out_{bank}[{2 * n + i}], out_{bank}[{n + i}], out_{bank}[{i}]}} == {count}"
    yield from (f"out_{bank}[{3 * n + i}] == was_{bank}[{bit}]" for i, bit in enumerate(level.passed))


def _wiring(core: Core, steps: list[Step]) -> Lemma:
    """With the steps cut out, their ports become the ports of the module round them."""
    module, wires, ports, conditions = f"{core.name}_classify", [], [".sample(sample)", ".result(result)"], []
    before = ["sample"]
    for step in steps:
        for name, member in step.signature.members.items():
            wires.append(f"{'(* anyseq *) ' * name.startswith('out')}wire [{member.shape - 1}:0] {step.name}_{name};")
            ports.append(f".{step.name}_{name}({step.name}_{name})")
        conditions += [f"{step.name}_in_{i} == {source}" for i, source in enumerate(before)]
        before = [f"{step.name}_out_{i}" for i in range(len(step.outputs))]
        wires.append(f"wire {step.name}_clk;")
        ports.append(f".{step.name}_clk({step.name}_clk)")
        conditions.append(f"{step.name}_clk == clk")
    conditions.append(f"result == {{{', '.join(reversed(before))}}}")
    lines = [f"module lemma(input clk, rst, input [{core.design.sample_bits - 1}:0] sample, output ok);", *wires]
    lines += [f"wire [{sum(map(len, steps[-1].outputs)) - 1}:0] result;"]
    lines += [f"{module} steps(.clk(clk), .rst(rst), {', '.join(ports)});"]
    lines += [f"assign ok = {_all(conditions)};", "endmodule"]
    cut = f"expose -evert -sep _ {module}/t:{module}_*"
    return Lemma("the steps are wired in a row", "\n".join(lines), 0, (cut,))


def check_books(d: FrozenDesign) -> bool:
    """Whether the lemmas add up: no step gains or loses weight, and no sum can overflow."""
    width, sound = d.sum_bits, True
    for bank, weights in enumerate(d.voter.weights.tolist()):
        owed: Counter[object] = Counter()
        for term, shortest, weight in zip(d.term_of[bank].tolist(), d.shortest[bank], weights, strict=True):
            owed[term if term >= 0 else shortest or "never"] += weight
        del owed["never"]
        sound &= all(
            -(1 << width - 1) <= sum(w for w in owed.values() if w * sign > 0) < 1 << width - 1 for sign in (1, -1)
        )
        for term, negated, column in d.addends[bank]:
            owed[None] -= (term is None or negated) << column
            owed[term] -= 0 if term is None else (1 - 2 * negated) << column
        sound &= not any(value % (1 << width) for value in owed.values())
        columns = [addend.column for addend in d.addends[bank]]
        for level in (levels[bank] for levels in d.levels):
            left, n = [1 << column for column in columns], len(level.counters)
            for i, counter in enumerate(level.counters):
                for bit in counter.inputs:
                    left[bit] -= 1 << counter.column
                for place in range(len(counter.inputs).bit_length()):
                    sound &= level.columns[place * n + i] == counter.column + place
            for bit, column in zip(level.passed, level.columns[3 * n :], strict=True):
                left[bit] -= 1 << column
            sound &= not any(value % (1 << width) for value in left)
            columns = level.columns
        sound &= columns == d.columns[bank]
    return sound


def whole_model(core: Core) -> Lemma:
    """All the logic against the whole plain model. It is hard to prove, but quick to refute."""
    d, voter, signed = core.design, core.voter, f"wire signed [{core.design.sum_bits - 1}:0]"
    lines = ["module lemma(input clk, rst, output ok);"]
    lines += [f"reg [{d.sample_bits - 1}:0] held; always @(posedge clk) held <= held;"]
    lines += [f"wire [{voter.n_features - 1}:0] bits = {{{', '.join(reversed(plain_bits(core, 'held')))}}};"]
    for bank, weights in enumerate(voter.weights.tolist()):
        lines += [f"{signed} sum_{bank}_0 = 0;"]
        lines += [
            f"{signed} sum_{bank}_{j + 1} = sum_{bank}_{j} + ({plain_clause(core, bank, j, 'bits')} ? {w} : 0);"
            for j, w in enumerate(weights)
        ]
    sums = [f"sum_{bank}_{voter.weights.shape[1]}" for bank in range(voter.n_banks)]
    body, winner = plain_winner(core, sums)
    lines += [body, f"wire [{d.class_bits - 1}:0] first = {winner};"]
    lines += [f"wire [{d.class_bits + voter.n_banks * d.sum_bits - 1}:0] result;"]
    lines += [f"{core.name}_classify logic_(.clk(clk), .rst(rst), .sample(held), .result(result));"]
    lines += [f"assign ok = result == {{{', '.join(reversed(sums))}, first}};", "endmodule"]
    return Lemma("the class and the sums equal the plain model's", "\n".join(lines), d.pipeline)


def of_buses(core: Core) -> Iterator[Lemma]:
    """The blocks that cannot affect a handshake are cut out, and may then do anything at all."""
    if core.has_registers:
        yield Lemma("every automaton of a word moves as Tables 1 and 2 say", render("automata_lemma.v", core), 1)
    cut = ("datapath", "state_port", core.kind) if core.has_registers else ("classify",)
    prepare = (*(f"cutpoint {core.name}/t:{core.name}_{block}" for block in cut), f"cutpoint t:*{core.name}_ram*")
    claim = "an offered word or response stays, unchanged, until it is taken, and reset withdraws it"
    ports = core.component().signature.members
    yield Lemma(claim, render("handshake_lemma.v", core, ports=ports), 2, prepare)
