"""A frozen core's pool: which clauses fire."""

from __future__ import annotations

import itertools
from collections import Counter

from amaranth import Cat, Const, Module, Value

from tmhw.hw.frozen.design import FrozenDesign
from tmhw.hw.lib.logic import wire

#: The terms come in several vectors of at most this width, since tools slow down on very wide ones.
TERMS_PER_PORT = 256


def _named_bits(m: Module, name: str, bits: list[Value]) -> list[Value]:
    """Amaranth builds an expression again wherever it is used, so whatever is used twice needs a name."""
    groups = (Cat(bits[at : at + TERMS_PER_PORT]) for at in range(0, len(bits), TERMS_PER_PORT))
    return [bit for i, group in enumerate(groups) for bit in wire(m, f"{name}_{i}", group)]


def evaluate_terms(d: FrozenDesign, m: Module, inputs: list[Value]) -> list[Value]:
    """From the sample's bits to the output of every term and table."""
    # Amaranth copies a slice at every use, but not a signal. One with an empty name leaves no trace in the Verilog.
    literals = [wire(m, "", bit) for bit in (*inputs[0], *wire(m, "negated", ~inputs[0]))]
    factors = d.factors()
    shared = [factor for factor, uses in Counter(itertools.chain(*factors)).items() if uses > 1]
    gates = _named_bits(m, "shared", [Cat(literals[i] for i in factor).all() for factor in shared])
    gate_of = {factor: [gate] for factor, gate in zip(shared, gates, strict=True)}
    terms = [Cat(gate_of.get(factor) or [literals[i] for i in factor] for factor in term).all() for term in factors]
    for table in d.tables:
        cell = Cat(literals[bit] for bit in table.inputs)
        terms.append(Const(table.number, 1 << len(cell)).bit_select(cell, 1))
    return [Cat(terms[at : at + TERMS_PER_PORT]) for at in range(0, len(terms), TERMS_PER_PORT)] or [Const(0)]
