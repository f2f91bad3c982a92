"""Clauses in the user's own columns and units."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tmhw.data.encoding import Encoding, number_text
from tmhw.errors import InputError
from tmhw.logic.dnf import minimize
from tmhw.model.conjunctions import PackedSamples, Simplifier, count
from tmhw.model.voter import Voter

_OPPOSITE = {">": "<=", ">=": "<", "==": "!=", "is missing": "is not missing", "is set": "is clear"}


class Condition(NamedTuple):
    """`test` is a comparison with `value`, "is missing", "is not missing", "is set" or "is clear".

    A missing value fails every comparison but "!=". With `or_missing` it passes.
    """

    column: str
    test: str
    value: Any = None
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

    label: Any
    weight: int
    conditions: tuple[Condition, ...]
    support: float | None = None
    precision: float | None = None

    def __str__(self) -> str:
        return f"{self.weight:+d} if {' and '.join(map(str, self.conditions))}"


@dataclass(frozen=True)
class Explanation:
    """A `prediction`, the class `sums` by label, and the `rules` that hold, whose weights add up to those."""

    prediction: Any
    sums: dict[Any, int]
    rules: list[Rule]


def extract_rules(model: Any, X: Any = None, y: Any = None) -> list[Rule]:
    """The rules of a classifier or a bandit, by class and heaviest first. `X` adds support, and `y` precision.

    Clauses that can never fire are left out, and equal ones are merged. A single bank votes for the second class.
    """
    voter, encoding, labels = model._logic()
    samples = None if X is None else PackedSamples(model._bits(X))
    if y is not None and (samples is None or len(y) != samples.rows):
        raise InputError("y must have one label for each row of X")
    if y is not None and set(labels).isdisjoint(np.asarray(y).ravel().tolist()):
        raise InputError(f"no label in y is among the classes {labels}")
    conditions, rules = _conditions(encoding), []
    for label, bank in zip(labels[-voter.n_banks :], _merged(voter, encoding), strict=True):
        labelled = None if y is None else np.packbits(np.asarray(y, object).ravel() == label)
        for literals, weight in sorted(bank.items(), key=lambda item: (-abs(item[1]), -item[1], item[0])):
            support = precision = None
            if samples is not None:
                holds = samples.where(literals)
                support = count(holds) / samples.rows
                if labelled is not None and support:
                    precision = count(holds & (labelled if weight > 0 else ~labelled)) / count(holds)
            ordered = sorted(literals, key=lambda literal: literal % voter.n_features)
            rules.append(Rule(label, weight, tuple(conditions[i] for i in ordered), support, precision))
    return rules


def explain(model: Any, X: Any) -> Explanation:
    """Why a classifier predicts what it does for `X`, a table of one row."""
    sums: NDArray[Any] = model.class_sums(X)
    if len(sums) != 1:
        raise InputError(f"explain takes a table of one row; got {len(sums):,} rows")
    by_label = dict(zip(model.classes_.tolist()[-sums.shape[1] :], sums[0].tolist(), strict=True))
    return Explanation(model.predict(X).tolist()[0], by_label, [r for r in extract_rules(model, X) if r.support])


def simplified_dnf(model: Any) -> dict[Any, list[tuple[Condition, ...]]]:
    """For each class, or each arm's reward, the OR of the clauses that vote for it, simplified but equivalent.

    It is a summary: it leaves out the weights and the votes against.
    """
    voter, encoding, labels = model._logic()
    banks, conditions = _merged(voter, encoding), _conditions(encoding)
    if voter.n_banks == 1:
        banks.insert(0, {literals: -weight for literals, weight in banks[0].items()})
    simplifier = Simplifier(voter.n_features, encoding)
    return {
        label: [
            tuple(conditions[i] for i in sorted(term, key=lambda literal: literal % voter.n_features))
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
    return Simplifier(voter.n_features, encoding).merge(voter)[1]


def _conditions(encoding: Encoding) -> list[Condition]:
    """One for each literal."""
    tests = defaultdict(list)
    for bit in encoding.bits():
        column = encoding.columns[bit.column]
        test, value = ("is set", None) if encoding.passthrough else (bit.test, bit.value)
        tests[True].append(Condition(column.name, test, value))
        tests[False].append(Condition(column.name, _OPPOSITE[test], value, column.missing and bit.is_threshold))
    return tests[True] + tests[False]
