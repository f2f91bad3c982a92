"""Clauses in the user's own columns and units."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tmhw.data.columns import TableLike
from tmhw.data.encoding import Encoding, number_text
from tmhw.errors import InputError
from tmhw.estimators.classifier import TsetlinClassifier
from tmhw.logic.dnf import minimize
from tmhw.model.conjunctions import PackedSamples, Simplifier, count
from tmhw.model.trained import Model, trained_model
from tmhw.model.voter import Voter

#: A class's label as the user gave it, or an arm's number.
Label = str | int | float

_OPPOSITE = {">": "<=", ">=": "<", "==": "!=", "is missing": "is not missing", "is set": "is clear"}


class Condition(NamedTuple):
    """One question about a column.

    `test` is either a comparison with `value`, or one of "is missing", "is not missing", "is set" and "is clear".

    A missing value fails every comparison but "!=". With `or_missing` it passes.
    """

    column: str
    test: str
    value: float | str | None = None
    or_missing: bool = False

    def __str__(self) -> str:
        name = self.column if self.column.isidentifier() else repr(self.column)
        if self.test in ("is set", "is clear"):
            return name if self.test == "is set" else f"not {name}"
        if self.value is None:
            return f"{name} {self.test}"
        text = f"{name} {self.test} {self.value!r}" if isinstance(self.value, str) else (
            f"{name} {self.test} {number_text(self.value)}"
        )  # fmt: skip
        return f"({text} or {name} is missing)" if self.or_missing else text


@dataclass(frozen=True)
class Rule:
    """Adds `weight` to the class sum of `label` when all its `conditions` hold.

    On given data, `support` is the share of rows on which it holds. `precision` is the share of those rows on which
    its vote is right: they have that label or, if the weight is negative, another.
    """

    label: Label
    weight: int
    conditions: tuple[Condition, ...]
    support: float | None = None
    precision: float | None = None

    def __str__(self) -> str:
        return f"{self.weight:+d} if {' and '.join(map(str, self.conditions))}"


@dataclass(frozen=True)
class Explanation:
    """A `prediction`, the class `sums` by label, and the `rules` that hold, whose weights add up to those."""

    prediction: Label
    sums: dict[Label, int]
    rules: list[Rule]


def extract_rules(model: Model, X: TableLike | None = None, y: ArrayLike | None = None) -> list[Rule]:
    """The rules of a classifier or a bandit, by class and heaviest first. `X` adds support, and `y` precision.

    Clauses that can never fire are left out, and equal ones are merged. A single bank votes for the second class.
    """
    trained = trained_model(model)
    voter, encoding, labels = trained.voter, trained.encoding, trained.labels.tolist()
    samples = None if X is None else PackedSamples(trained.bits(X))
    if y is not None and (samples is None or len(np.asarray(y, object)) != samples.rows):
        raise InputError("y must have one label for each row of X")
    if y is not None and set(labels).isdisjoint(np.asarray(y).ravel().tolist()):
        raise InputError(f"no label in y is among the classes {labels}")
    conditions, rules = _conditions(encoding), []
    for label, bank in zip(voter.head.output_labels(labels), _merged(voter, encoding), strict=True):
        labelled = None if y is None else np.packbits(np.asarray(y, object).ravel() == label)
        for literals, weight in sorted(bank.items(), key=lambda item: (-abs(item[1]), -item[1], item[0])):
            support = precision = None
            if samples is not None:
                holds = samples.where(literals)
                support = count(holds) / samples.rows
                if labelled is not None and support:
                    precision = count(holds & (labelled if weight > 0 else ~labelled)) / count(holds)
            ordered = sorted(literals, key=lambda literal: literal % voter.clause_bits)
            rules.append(Rule(label, weight, tuple(conditions[i] for i in ordered), support, precision))
    return rules


def explain(model: TsetlinClassifier, X: TableLike) -> Explanation:
    """Why a classifier predicts what it does for `X`, a table of one row."""
    sums = model.class_sums(X)
    if len(sums) != 1:
        raise InputError(f"explain takes a table of one row; got {len(sums):,} rows")
    voted_on = trained_model(model).voter.head.output_labels(model.classes_.tolist())
    by_label = dict(zip(voted_on, sums[0].tolist(), strict=True))
    return Explanation(model.predict(X).tolist()[0], by_label, [r for r in extract_rules(model, X) if r.support])


def simplified_dnf(model: Model) -> dict[Label, list[tuple[Condition, ...]]]:
    """For each class, or each arm's reward, the OR of the clauses that vote for it, simplified but equivalent.

    It is a summary: it leaves out the weights and the votes against.
    """
    trained = trained_model(model)
    voter, encoding, labels = trained.voter, trained.encoding, trained.labels.tolist()
    banks, conditions = _merged(voter, encoding), _conditions(encoding)
    if voter.head.default_class is not None:  # the votes against the other class are its votes
        banks.insert(voter.head.default_class, {literals: -weight for literals, weight in banks[0].items()})
    simplifier = Simplifier(voter.clause_bits, encoding)
    return {
        label: [
            tuple(conditions[i] for i in sorted(term, key=lambda literal: literal % voter.clause_bits))
            for term in minimize([literals for literals, weight in bank.items() if weight > 0], simplifier)
        ]
        for label, bank in zip(labels, banks, strict=True)
    }


def dnf_text(terms: list[tuple[Condition, ...]]) -> str:
    texts = [" and ".join(map(str, term)) or "always" for term in terms]
    return (
        " or ".join(f"({text})" if len(term) > 1 else text for term, text in zip(terms, texts, strict=True)) or "never"
    )


def _merged(voter: Voter, encoding: Encoding) -> list[dict[tuple[int, ...], int]]:
    return Simplifier(voter.clause_bits, encoding).merge(voter)[1]


def _conditions(encoding: Encoding) -> list[Condition]:
    """The condition that each literal stands for: those of the bits, then those of their negations."""
    tests = defaultdict(list)
    for bit in encoding.bits():
        column = encoding.columns[bit.column]
        test, value = ("is set", None) if encoding.passthrough else (bit.test, bit.value)
        tests[True].append(Condition(column.name, test, value))
        tests[False].append(Condition(column.name, _OPPOSITE[test], value, column.missing and bit.is_threshold))
    return tests[True] + tests[False]
