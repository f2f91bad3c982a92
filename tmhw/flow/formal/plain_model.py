"""A model written out as the plainest Verilog expressions, which the lemmas set against the circuit."""

from __future__ import annotations

import numpy as np

from tmhw.answers.head import ArgmaxHead, LevelHead, NearestHead, SignHead
from tmhw.data.raw import RawInput
from tmhw.errors import InputError
from tmhw.hw.frozen.design import FixedModel, FrozenDesign
from tmhw.hw.lib.logic import tree
from tmhw.model.packing import unpack
from tmhw.model.voter import Voter


def bits(design: FrozenDesign, sample: str) -> list[str]:
    """An expression for each input bit, from the vector named `sample`."""
    raw = design.raw
    if raw is None:
        return [f"{sample}[{i}]" for i in range(design.voter.n_features)]
    return raw_bits(raw, len(raw.encoding.columns), sample)


def raw_bits(raw: RawInput, columns: int, sample: str) -> list[str]:
    """An expression for each bit of the first `columns` columns, from their codes in the vector named `sample`."""
    found = []
    for i, (column, bounds) in enumerate(zip(raw.encoding.columns[:columns], raw.bounds, strict=False)):
        field = f"{sample}[{i * raw.bits} +: {raw.bits}]"
        value = f"$signed({field})" if raw.signed else f"$signed({{1'b0, {field}}})"
        tests = [f"{value} > {_number(bound)}" for bound in bounds]
        tests += [f"{value} == {_number(place)}" for place in range(len(column.categories or ()))]
        if column.missing:
            absent = f"({value} == {_number(raw.missing)})"
            found += [*(f"({test} && !{absent})" for test in tests), absent]
        else:
            found += [f"({test})" for test in tests]
    return found


def _number(value: int) -> str:
    return f"{'-' * (value < 0)}34'sd{abs(value)}"


def clause(voter: Voter, bank: int, number: int, vector: str) -> str:
    """The AND of every literal of `vector` that a clause includes. An empty clause is 0."""
    n = voter.clause_bits
    literals = np.flatnonzero(unpack(voter.include[min(bank, len(voter.include) - 1), number], 2 * n))
    if not len(literals):
        return "1'b0"
    return "(&{" + ", ".join(f"{'!' * int(i >= n)}{vector}[{i % n}]" for i in literals) + "})"


def vote(voter: Voter, bank: int, number: int, vector: str) -> tuple[str, str]:
    """Statements that work out what a clause adds to its bank's sum, and an expression for that."""
    weight, n, top = int(voter.weights[bank, number]), voter.n_features, voter.tolerance
    if top is None:
        return "", f"({clause(voter, bank, number, vector)} ? {weight} : 0)"
    literals = np.flatnonzero(unpack(voter.include[voter.pool_of(bank), number], 2 * n))
    width, failures = max(len(literals), top).bit_length(), f"failures_{bank}_{number}"
    count = tree(
        lambda a, b: f"({a} + {b})", [f"{width}'d0", *(f"({'!' * int(i < n)}{vector}[{i % n}])" for i in literals)]
    )
    return f"wire [{width - 1}:0] {failures} = {count};", f"({failures} < {top} ? {top} - {failures} : 0) * ({weight})"


def winner(design: FixedModel, sums: list[str]) -> tuple[str, str]:
    """Statements that decide on a class from these sums, and the name of the wire that holds its number."""
    head = design.head
    if isinstance(head, NearestHead):
        return f"wire winner = {sums[0]} >= {head.level};", "winner"
    if isinstance(head, SignHead):
        unsure = f"{sums[0]} >= -{head.least_lead} && {sums[0]} < {head.least_lead}"
        return f"wire [1:0] winner = {unsure} ? 2 : {sums[0]} >= 0;", "winner"
    if isinstance(head, LevelHead):
        top = head.levels - 1
        return f"wire [15:0] winner = {sums[0]} < 0 ? 0 : {sums[0]} > {top} ? {top} : {sums[0]};", "winner"
    if not isinstance(head, ArgmaxHead):
        raise InputError(f"the proof has no plain model of the {head.name} head")
    lines, signed, clamp = [], f"wire signed [{design.sum_bits - 1}:0]", head.sum_clamp
    for i, value in enumerate(sums):
        score = value if clamp is None else f"{value} > {clamp} ? {clamp} : {value} < -{clamp} ? -{clamp} : {value}"
        better, best, who = (f"score_{i} > best_{i - 1}", f"best_{i - 1}", f"who_{i - 1}") if i else ("1'b1", "0", "0")
        lines += [f"{signed} score_{i} = {score};"]
        lines += [f"{signed} best_{i} = {better} ? score_{i} : {best};"]
        lines += [f"wire [15:0] who_{i} = {better} ? {i} : {who};"]
    best, who = f"best_{len(sums) - 1}", f"who_{len(sums) - 1}"
    if head.least_lead:
        close = " || ".join(
            f"({who} != {i} && {best} - score_{i} < {_number(head.least_lead)})" for i in range(len(sums))
        )
        lines += [f"wire [15:0] decision = {close} ? {len(sums)} : {who};"]
    return "\n".join(lines), "decision" if head.least_lead else who
