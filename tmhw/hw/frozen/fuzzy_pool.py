"""A frozen core's pool of fuzzy clauses: the steps before and after the levels that count false literals."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Value

from tmhw.hw.frozen.fuzzy_plan import FuzzyPlan
from tmhw.hw.frozen.pool import TERMS_PER_PORT
from tmhw.hw.frozen.vote import heap_total
from tmhw.hw.lib.logic import wire


def gather_failures(plan: FuzzyPlan, m: Module, inputs: list[Value]) -> list[Value]:
    """From the sample's bits to each term's first heap, which has a 1 for each of its false literals."""
    # Amaranth copies a slice at every use, but not a signal. One with an empty name leaves no trace in the Verilog.
    bits = [wire(m, "", bit) for bit in inputs[0]]
    is_false = [*(wire(m, "", bit) for bit in wire(m, "negated", ~inputs[0])), *bits]
    heaps: list[Value] = [Cat(is_false[literal] for literal in term.literals) for term in plan.terms]
    return [*heaps, Cat(bits[bit] for bit in plan.linear_bits)] if plan.linear_bits else heaps


def clause_outputs(plan: FuzzyPlan, m: Module, heaps: list[Value]) -> list[Value]:
    """From the last heaps to the pool's output bits."""
    bits: list[Value] = []
    for i, term in enumerate(plan.terms):
        failures = wire(m, f"failures_{i}", heap_total(heaps[i], plan.columns[i], plan.count_bits[i]))
        left = wire(m, f"left_{i}", term.top - failures)
        bits.extend(wire(m, f"output_{i}", Mux(left[-1], 0, left[: term.top.bit_length()])))
    if plan.linear_bits:
        bits.extend(heaps[-1])
    return [Cat(bits[at : at + TERMS_PER_PORT]) for at in range(0, len(bits), TERMS_PER_PORT)]
