"""The values of the parameters that are left at None. Each follows the others, so that they suit one another."""

from __future__ import annotations

import math

from tmhw._util.checks import whole
from tmhw.model.config import MAX_CLAUSES, MAX_T, checked_tolerance

#: The parameters that go into a machine's `Config`, by name.
Rule = dict[str, object]


def is_weighted(rule: Rule) -> bool:
    """A T that the user gives counts plain votes, unless weights are asked for too. Fuzzy clauses need none."""
    if rule["weighted"] is None:
        return rule["T"] is None and rule["tolerance"] is None
    return bool(rule["weighted"])


def margin_of_classes(rule: Rule, weighted: bool) -> int:
    """T for a classifier. Plain votes differ by about the root of their number, while weights grow to any margin."""
    clauses, output, largest_weight = _sizes(rule)
    plain = math.isqrt(3 * clauses // 2) if rule["tolerance"] is None else math.isqrt(4 * clauses * output)
    return min(MAX_T, max(plain, output * clauses * min(largest_weight, 32) // 16 if weighted else 0))


def steps_of_levels(rule: Rule, weighted: bool) -> int:
    """T for a regressor. Half of the clauses, at weights that they can reach, then give the highest target."""
    clauses, output, largest_weight = _sizes(rule)
    return min(MAX_T, output * clauses * (min(largest_weight, 16) if weighted else 1) // 2)


def usual_epochs(rows: int, classes: int) -> int:
    """Few rows need many epochs. So do many classes, since a step trains only two of them."""
    return min(max(round(400 * rows ** (-1 / 3) * (max(2, classes) / 4) ** 0.25), 20), 100)


def _sizes(rule: Rule) -> tuple[int, int, int]:
    clauses, bits = (
        whole("n_clauses", rule["n_clauses"], 2, MAX_CLAUSES),
        whole("weight_bits", rule["weight_bits"], 1, 16),
    )
    return clauses, checked_tolerance(rule["tolerance"]) or 1, (1 << bits) - 1
