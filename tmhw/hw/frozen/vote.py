"""A frozen core's vote: from the terms' outputs to the class sums, through a compressor tree for each bank."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Value

from tmhw.hw.frozen import compressor
from tmhw.hw.frozen.design import FrozenDesign
from tmhw.hw.lib.logic import wire


def spread_weights(d: FrozenDesign, m: Module, inputs: list[Value]) -> list[Value]:
    """Each bank's first heap, in which a term stands once for each digit of its weight."""
    silent = [wire(m, f"silent_{i}", ~port) for i, port in enumerate(inputs)]
    terms = [[bit for port in ports for bit in port] for ports in (inputs, silent)]
    return [Cat(Const(1) if term is None else terms[negated][term] for term, negated, _ in bank) for bank in d.addends]


def _full_adders(m: Module, name: str, a: Value, b: Value, c: Value) -> tuple[Value, Value]:
    return wire(m, f"{name}_sum", a ^ b ^ c), wire(m, f"{name}_carry", (a & b) | ((a ^ b) & c))


def compress(owner: str, levels: list[compressor.Level], m: Module, heaps: list[Value]) -> list[Value]:
    """One level of the tree of each `owner`, a bank or a clause. A heap's counters are built as vectors."""
    out = []
    for number, (level, bits) in enumerate(zip(levels, heaps, strict=True)):
        counts: list[Value] = []
        if level.counters:
            slots = [
                Cat(bits[c.inputs[slot]] if slot < len(c.inputs) else Const(0) for c in level.counters)
                for slot in range(7)
            ]
            slots = [wire(m, f"{owner}_{number}_slot_{i}", slot) for i, slot in enumerate(slots)]
            low, low_carry = _full_adders(m, f"{owner}_{number}_low", *slots[:3])
            high, high_carry = _full_adders(m, f"{owner}_{number}_high", *slots[3:6])
            ones, carry = _full_adders(m, f"{owner}_{number}_ones", low, high, slots[6])
            counts = [ones, *_full_adders(m, f"{owner}_{number}_twos", low_carry, high_carry, carry)]
        out.append(Cat(*counts, *(bits[bit] for bit in level.passed)))
    return out


def add_last_heaps(d: FrozenDesign, m: Module, heaps: list[Value]) -> list[Value]:
    """The class sums."""
    return [heap_total(bits, columns, d.sum_bits) for columns, bits in zip(d.columns, heaps, strict=True)]


def heap_total(bits: Value, columns: list[int], width: int) -> Value:
    """A last heap is at most two bits high, so it is two numbers."""
    stacks = [compressor.stacks(columns, width)[column] for column in range(width)]
    a, b = (Cat(bits[stack[row]] if row < len(stack) else Const(0) for stack in stacks) for row in (0, 1))
    return (a + b)[:width]
