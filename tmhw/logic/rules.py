"""Clauses in the user's own columns and units."""

from __future__ import annotations

import dataclasses
import itertools
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.checks import one_of
from tmhw.answers.base import Label
from tmhw.data.columns import TableLike
from tmhw.data.encoding import Encoding, number_text
from tmhw.data.values import as_numbers
from tmhw.engine import native
from tmhw.errors import InputError
from tmhw.estimators.novelty import TsetlinNoveltyDetector
from tmhw.estimators.supervised import SupervisedEstimator
from tmhw.logic.deviations import NoveltyExplanation, explanations
from tmhw.logic.dnf import minimize
from tmhw.logic.places import WindowedSamples, packed_samples
from tmhw.model import fuzzy
from tmhw.model.conjunctions import Simplifier, Term, total_weights, view_encoding
from tmhw.model.trained import Model, TrainedModel, trained_model
from tmhw.model.voter import Voter
from tmhw.model.window import Window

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
        return self._about(_quoted(self.column))

    def _about(self, name: str) -> str:
        if self.test in ("is set", "is clear"):
            return name if self.test == "is set" else f"not {name}"
        if self.value is None:
            return f"{name} {self.test}"
        text = f"{name} {self.test} {self.value!r}" if isinstance(self.value, str) else (
            f"{name} {self.test} {number_text(self.value)}"
        )  # fmt: skip
        return f"({text} or {name} is missing)" if self.or_missing else text


class _WindowCondition(Condition):
    """A question about the window's place, or about a channel at a tap. Its `column` is ready to print."""

    __slots__ = ()

    def __str__(self) -> str:
        return self._about(self.column)


def _quoted(name: str) -> str:
    return name if name.isidentifier() else repr(name)


@dataclass(frozen=True)
class Rule:
    """Adds `weight` to the class sum of `label` when all its `conditions` hold.

    On given data, `support` is the share of rows on which it holds. `precision` is the share of those rows on which
    its vote is right: they have that label or, if the weight is negative, another. `importance` is set when
    `extract_rules` orders by it.

    A fuzzy rule has a `tolerance`. It adds `weight` times that, less `weight` for each condition that fails, and stops
    at 0. It holds wherever it adds anything. In an `Explanation`, `failed` has the conditions that fail on the row.

    Under a window, a rule holds if its conditions do at any one place. They ask about the place, which is `row` and
    `col` in an image and `t` in a signal, and about taps such as `pixel[row+2,col]`. In an `Explanation`, `places` has
    every place at which the rule holds, as (row, col) or (t,).

    A regressor's rule has the target's name as its `label`, and no `precision`. Its `unit` is what one vote adds to the
    prediction, and its text is in the target's units.
    """

    label: Label
    weight: int
    conditions: tuple[Condition, ...]
    support: float | None = None
    precision: float | None = None
    importance: float | None = None
    tolerance: int | None = None
    failed: tuple[Condition, ...] = ()
    places: tuple[tuple[int, ...], ...] = ()
    unit: float | None = None

    @property
    def vote(self) -> int:
        """What it adds to the sum when all its conditions hold, except those in `failed`."""
        return self.weight * max(0, (self.tolerance or 1) - len(self.failed))

    def __str__(self) -> str:
        if self.tolerance is None:
            somewhere = ", at some place," * any(isinstance(part, _WindowCondition) for part in self.conditions)
            return f"{self._amount(self.weight)} if{somewhere} {' and '.join(map(str, self.conditions))}"
        top = self._amount(self.weight * self.tolerance)
        if not self.conditions:
            return f"{top} always"
        step = f"{'less' if self.weight > 0 else 'plus'} {self._amount(self.weight)[1:]}"
        listed = ", ".join(f"{condition}{' [fails]' * (condition in self.failed)}" for condition in self.conditions)
        text = f"{top}, {step} for each of these that fails: {listed}"
        return f"{self._amount(self.vote)} from {text}" if self.failed else text

    def _amount(self, votes: int) -> str:
        if self.unit is None:
            return f"{votes:+d}"
        return np.format_float_positional(votes * self.unit, 5, fractional=False, trim="-", sign=True)


@dataclass(frozen=True)
class Explanation:
    """A `prediction`, the class `sums` by label, and the `rules` that hold, whose votes add up to those."""

    prediction: Label
    sums: dict[Label, int]
    rules: list[Rule]


def extract_rules(
    model: Model, X: TableLike | None = None, y: ArrayLike | None = None, *, order: str = "weight"
) -> list[Rule]:
    """The rules of any model, by class and heaviest first. `X` adds support, and `y` precision.

    Clauses that can never fire are left out, and equal ones are merged. A single bank votes for the second class.

    With `order="importance"`, each class's rules come by the accuracy on X and y that is lost when that rule alone is
    left out. It is negative for a rule that does harm. Without y, it is the share of predictions that change. Among
    rules of equal importance, the one that casts more votes on X comes first. For a regressor, it is how much the
    RMSE grows, or without y the root mean square of the change.
    """
    if one_of("order", order, ("weight", "importance")) == "importance" and X is None:
        raise InputError("ordering rules by importance needs data to measure it on: X, or --data")
    trained = trained_model(model)
    voter, banks = trained.voter, _rules_by_bank(trained)
    bits = None if X is None else trained.bits(X)
    if y is not None and (bits is None or len(np.asarray(y, object)) != len(bits)):
        raise InputError("y must have one label for each row of X")
    if bits is None:
        return [rule for bank in banks for _, rule in bank]

    samples, rules = packed_samples(bits, voter.window), []
    truth = _checked_labels(trained, y)
    sums = native.class_sums(voter, np.ascontiguousarray(bits)) if order == "importance" else None
    for number, (label, bank) in enumerate(zip(trained.bank_labels, banks, strict=True)):
        loss_without = None if sums is None else trained.answers.loss_without(sums, number, y)
        has_label = None if truth is None else truth == label
        ranked = []
        for literals, rule in bank:
            output = fuzzy.outputs(samples, literals, voter.tolerance)
            holds = output > 0
            held, precision = int(np.count_nonzero(holds)), None
            if has_label is not None and held:
                precision = int(np.count_nonzero(holds & (has_label == (rule.weight > 0)))) / held
            importance = loss_without(rule.weight * output) if loss_without else None
            rank = (0.0, 0) if importance is None else (-importance, -abs(rule.weight) * int(output.sum()))
            measured = dataclasses.replace(rule, support=held / len(bits), precision=precision, importance=importance)
            ranked.append((rank, measured))
        rules += [rule for _, rule in sorted(ranked, key=lambda pair: pair[0])]
    return rules


def _checked_labels(trained: TrainedModel, y: ArrayLike | None) -> NDArray[np.object_] | None:
    """The label of each row, if both the rows and the model have labels."""
    if y is None or (labels := trained.answers.labels) is None:
        return None
    truth = np.asarray(y, object).ravel()
    if set(labels.tolist()).isdisjoint(truth):
        raise InputError(f"no label in y is among the classes {labels.tolist()}")
    return truth


@overload
def explain(model: SupervisedEstimator, X: TableLike) -> Explanation: ...
@overload
def explain(model: TsetlinNoveltyDetector, X: TableLike) -> NoveltyExplanation: ...
def explain(model: SupervisedEstimator | TsetlinNoveltyDetector, X: TableLike) -> Explanation | NoveltyExplanation:
    """Why a classifier, a regressor or a novelty detector predicts what it does for `X`, a table of one row."""
    sums = model.class_sums(X)
    if len(sums) != 1:
        raise InputError(f"explain takes a table of one row; got {len(sums):,} rows")
    trained = trained_model(model)
    if not trained.voter.head.adds_votes:
        return explanations(trained, trained.samples(X))[0]
    by_label = dict(zip(trained.bank_labels, sums[0].tolist(), strict=True))
    find = _rules_at_places if trained.voter.window else _rules_on_row
    gaps = _gaps_in(trained, X)
    rules = [_admitting(rule, gaps) for rule in find(trained, trained.bits(X))]
    return Explanation(trained.answers.predict(sums).tolist()[0], by_label, rules)


def _gaps_in(trained: TrainedModel, X: TableLike) -> set[str]:
    """The columns of numbers whose value this row lacks, though training saw no gap in them."""
    pairs = zip(trained.encoding.columns, trained.samples(X).values, strict=True)
    return {c.name for c, value in pairs if c.thresholds and not c.missing and np.isnan(as_numbers(value, c.name)[0])}


def _admitting(rule: Rule, gaps: set[str]) -> Rule:
    """The median has stood in for each gap, so a condition that holds must not claim to know the value."""
    conditions = (
        c._replace(or_missing=True) if c.column in gaps and c not in rule.failed else c for c in rule.conditions
    )
    return dataclasses.replace(rule, conditions=tuple(conditions))


def _rules_at_places(trained: TrainedModel, row: NDArray[np.uint8]) -> list[Rule]:
    window, rules = trained.voter.window, []
    assert window
    sample, axes = WindowedSamples(row, window), len(place_names(window))
    for literals, rule in itertools.chain(*_rules_by_bank(trained)):
        if places := tuple(tuple(place[:axes]) for place in np.argwhere(sample.by_place(literals)).tolist()):
            rules.append(dataclasses.replace(rule, support=1.0, places=places))
    return rules


def _rules_on_row(trained: TrainedModel, row: NDArray[np.uint8]) -> list[Rule]:
    bits = row[0].astype(bool)
    is_false, rules = np.concatenate([~bits, bits]).tolist(), []
    for bank in _rules_by_bank(trained):
        for literals, rule in bank:
            failed = tuple(part for part, literal in zip(rule.conditions, literals, strict=True) if is_false[literal])
            if len(failed) < trained.voter.max_output:
                rules.append(dataclasses.replace(rule, support=1.0, failed=failed))
    return rules


def simplified_dnf(model: Model) -> dict[Label, list[tuple[Condition, ...]]]:
    """For each class, or each arm's reward, the OR of the clauses that vote for it, simplified but equivalent.

    It is a summary: it leaves out the weights and the votes against. Under a window, it is about one place.
    """
    trained = trained_model(model)
    voter, encoding, head = trained.voter, trained.encoding, trained.answers.classifying_head("a simplified DNF")
    labels = np.asarray(trained.answers.labels).tolist()
    if voter.tolerance is not None:
        raise InputError(
            "a model with a tolerance has no simplified DNF, because its fuzzy clauses are not conjunctions"
        )
    banks, conditions = merged_clauses(voter, encoding), literal_conditions(trained)
    if head.default_class is not None:  # the votes against the other class are its votes
        banks.insert(head.default_class, {literals: -weight for literals, weight in banks[0].items()})
    simplifier = _simplifier(voter, encoding)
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


def merged_clauses(voter: Voter, encoding: Encoding) -> list[dict[Term, int]]:
    """For each bank, the total weight of each distinct clause that can change its sum."""
    if voter.tolerance is not None:
        return fuzzy.merge(voter)
    return total_weights(_simplifier(voter, encoding).shortest_clauses(voter), voter.weights)


def _simplifier(voter: Voter, encoding: Encoding) -> Simplifier:
    return Simplifier(voter.clause_bits, view_encoding(voter.window, encoding) if voter.window else encoding)


def _rules_by_bank(trained: TrainedModel) -> list[list[tuple[Term, Rule]]]:
    """Each bank's rules, heaviest first, each with the literals of its conditions in the same order."""
    voter, conditions, banks = trained.voter, literal_conditions(trained), []
    for label, clauses in zip(trained.bank_labels, merged_clauses(voter, trained.encoding), strict=True):
        bank = []
        for literals, weight in sorted(clauses.items(), key=lambda item: (-abs(item[1]), -item[1], item[0])):
            ordered = tuple(sorted(literals, key=lambda literal: literal % voter.clause_bits))
            asked = tuple(conditions[i] for i in ordered)
            bank.append(
                (ordered, Rule(label, weight, asked, tolerance=voter.tolerance, unit=trained.answers.vote_unit))
            )
        banks.append(bank)
    return banks


def place_names(window: Window) -> tuple[str, ...]:
    """What rules call the coordinates of a window's first tap."""
    return ("t",) if window.columns == 1 else ("row", "col")


def literal_conditions(trained: TrainedModel) -> list[Condition]:
    """The condition that each literal stands for: those of the bits, then those of their negations."""
    window = trained.voter.window
    if window is None:
        return _conditions(trained.encoding)
    names, pixel = place_names(window), _conditions(trained.encoding.of_one_place)
    thermometers = list(zip(names, (window.row_position_bits, window.column_position_bits), strict=False))

    def later(steps: int) -> str:
        return f"{1000 * steps * trained.front_end.framing.frame_seconds:.4g} ms" if trained.front_end else str(steps)

    taps = [
        ",".join(f"{name}+{later(at * window.dilation)}" if at else name for name, at in zip(names, tap, strict=False))
        for tap in np.ndindex(window.height, window.width)
    ]
    found: list[Condition] = []
    for test, of_pixel in [(">", pixel[: window.depth]), ("<=", pixel[window.depth :])]:
        found += [_WindowCondition(name, test, k) for name, length in thermometers for k in range(length)]
        found += [_WindowCondition(f"{_quoted(part.column)}[{tap}]", *part[1:]) for tap in taps for part in of_pixel]
    return found


def _conditions(encoding: Encoding) -> list[Condition]:
    tests = defaultdict(list)
    for bit in encoding.bits():
        column = encoding.columns[bit.column]
        test, value = ("is set", None) if encoding.passthrough else (bit.test, bit.value)
        tests[True].append(Condition(column.name, test, value))
        tests[False].append(Condition(column.name, _OPPOSITE[test], value, column.missing and bit.is_threshold))
    return tests[True] + tests[False]
