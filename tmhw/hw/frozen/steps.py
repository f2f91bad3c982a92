# amaranth: UnusedElaboratable=no
"""A frozen core's logic: a chain of steps, each a module of its own so that each can be proved on its own."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Callable
from typing import Any

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath.vote import clamped
from tmhw.hw.frozen import compressor
from tmhw.hw.frozen.design import FrozenDesign
from tmhw.hw.input.sample_buffer import column_bits
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, stage, wire

TERMS_PER_PORT = 256
Build = Callable[[Module, list[Value]], list[Value]]


class Step(Block):
    """Vectors `in_0`, `in_1`, ... to `out_0`, `out_1`, ..., after `delay` cycles. `build` makes the logic."""

    keeps_its_ports = True

    def __init__(self, name: str, inputs: list[int], outputs: list[int], delay: int, build: Build) -> None:
        self.name, self.delay, self.build = name, delay, build
        ports = {f"in_{i}": In(w) for i, w in enumerate(inputs)} | {f"out_{i}": Out(w) for i, w in enumerate(outputs)}
        super().__init__(ports)
        self.inputs = [getattr(self, f"in_{i}") for i in range(len(inputs))]
        self.outputs = [getattr(self, f"out_{i}") for i in range(len(outputs))]

    @property
    def module_name(self) -> str:
        return f"classify_{self.name}"

    def circuit(self) -> Module:
        m = Module()
        m.d.comb += [port.eq(value) for port, value in zip(self.outputs, self.build(m, self.inputs), strict=True)]
        return m


def steps_of(d: FrozenDesign) -> list[Step]:
    """From the sample to the class and the sums. Each step's outputs are the next one's inputs."""
    steps: list[Step] = []
    registered = iter(d.registered)

    def add(name: str, widths: list[int], build: Build, register: bool) -> None:
        def finished(m: Module, inputs: list[Value]) -> list[Value]:
            values = build(m, inputs)
            return [stage(m, f"{name}_{i}", value) for i, value in enumerate(values)] if register else values

        inputs = [len(port) for port in steps[-1].outputs] if steps else [d.sample_bits]
        steps.append(Step(name, inputs, widths, int(register), finished))

    if d.raw:
        add("thresholds", [d.voter.n_features], functools.partial(_thresholds, d), next(registered))
    ports = [min(TERMS_PER_PORT, len(d.terms) - at) for at in range(0, len(d.terms), TERMS_PER_PORT)]
    add("clauses", ports or [1], functools.partial(_clauses, d), next(registered))
    add("weights", [len(bank) for bank in d.addends], functools.partial(_weights, d), False)
    for i, levels in enumerate(d.levels):
        widths = [len(level.columns) for level in levels]
        add(f"compress_{i}", widths, functools.partial(_compress, levels), next(registered))
    sums = [d.sum_bits] * d.voter.n_banks
    add("add", sums, functools.partial(_add, d), next(registered))
    rounds = list(registered)
    return [*steps, Step("decide", sums, [d.class_bits, *sums], sum(rounds), functools.partial(_decide, d, rounds))]


def _thresholds(d: FrozenDesign, m: Module, inputs: list[Value]) -> list[Value]:
    raw = d.raw
    assert raw is not None
    return [Cat(column_bits(raw, i, code) for i, code in enumerate(chunks(inputs[0], raw.bits)))]


def _named_bits(m: Module, name: str, bits: list[Value]) -> list[Value]:
    """Amaranth builds an expression again wherever it is used, so whatever is used twice needs a name."""
    groups = (Cat(bits[at : at + TERMS_PER_PORT]) for at in range(0, len(bits), TERMS_PER_PORT))
    return [bit for i, group in enumerate(groups) for bit in wire(m, f"{name}_{i}", group)]


def _clauses(d: FrozenDesign, m: Module, inputs: list[Value]) -> list[Value]:
    # Amaranth copies a slice at every use, but not a signal. One with an empty name leaves no trace in the Verilog.
    literals = [wire(m, "", bit) for bit in (*inputs[0], *wire(m, "negated", ~inputs[0]))]
    factors = d.factors()
    shared = [factor for factor, uses in Counter(itertools.chain(*factors)).items() if uses > 1]
    gates = _named_bits(m, "shared", [Cat(literals[i] for i in factor).all() for factor in shared])
    gate_of = {factor: [gate] for factor, gate in zip(shared, gates, strict=True)}
    terms = [Cat(gate_of.get(factor) or [literals[i] for i in factor] for factor in term).all() for term in factors]
    return [Cat(terms[at : at + TERMS_PER_PORT]) for at in range(0, len(terms), TERMS_PER_PORT)] or [Const(0)]


def _weights(d: FrozenDesign, m: Module, inputs: list[Value]) -> list[Value]:
    silent = [wire(m, f"silent_{i}", ~port) for i, port in enumerate(inputs)]
    terms = [[bit for port in ports for bit in port] for ports in (inputs, silent)]
    return [Cat(Const(1) if term is None else terms[negated][term] for term, negated, _ in bank) for bank in d.addends]


def _full_adders(m: Module, name: str, a: Value, b: Value, c: Value) -> tuple[Value, Value]:
    return wire(m, f"{name}_sum", a ^ b ^ c), wire(m, f"{name}_carry", a & b | (a ^ b) & c)


def _compress(levels: list[compressor.Level], m: Module, heaps: list[Value]) -> list[Value]:
    out = []
    for bank, (level, bits) in enumerate(zip(levels, heaps, strict=True)):
        counts: list[Value] = []
        if level.counters:
            slots = [
                Cat(bits[c.inputs[slot]] if slot < len(c.inputs) else Const(0) for c in level.counters)
                for slot in range(7)
            ]
            slots = [wire(m, f"bank_{bank}_slot_{i}", slot) for i, slot in enumerate(slots)]
            low, low_carry = _full_adders(m, f"bank_{bank}_low", *slots[:3])
            high, high_carry = _full_adders(m, f"bank_{bank}_high", *slots[3:6])
            ones, carry = _full_adders(m, f"bank_{bank}_ones", low, high, slots[6])
            counts = [ones, *_full_adders(m, f"bank_{bank}_twos", low_carry, high_carry, carry)]
        out.append(Cat(*counts, *(bits[bit] for bit in level.passed)))
    return out


def _add(d: FrozenDesign, m: Module, heaps: list[Value]) -> list[Value]:
    sums = []
    for columns, bits in zip(d.columns, heaps, strict=True):
        stacks = [compressor.stacks(columns, d.sum_bits)[column] for column in range(d.sum_bits)]
        a, b = (Cat(bits[stack[row]] if row < len(stack) else Const(0) for stack in stacks) for row in (0, 1))
        sums.append((a + b)[: d.sum_bits])
    return sums


def _decide(d: FrozenDesign, rounds: list[bool], m: Module, sums: list[Value]) -> list[Value]:
    """A knock-out tournament. The later class wins only if its sum is larger."""
    if len(sums) == 1:
        return [~sums[0][-1], *sums]
    players: list[tuple[Value, Value]] = [(s.as_signed(), Const(i, d.class_bits)) for i, s in enumerate(sums)]
    for i, register in enumerate(rounds):
        if i == 0 and d.voter.sum_clamp is not None:
            players = [(clamped(score, d.voter.sum_clamp)[: d.sum_bits].as_signed(), who) for score, who in players]
        else:
            winners: list[tuple[Value, Value]] = []
            for (first, who_first), (second, who_second) in zip(players[0::2], players[1::2], strict=False):
                # The sign of a difference is one carry chain. Yosys maps a signed `>` to a slower, broken one.
                beaten = wire(m, f"beaten_{i}_{len(winners)}", (first - second)[-1])
                winners.append((Mux(beaten, second, first), Mux(beaten, who_second, who_first)))
            players = winners + players[2 * len(winners) :]
        hold: Any = stage if register else wire
        players = [
            (hold(m, f"best_{i}_{j}", score), hold(m, f"class_{i}_{j}", who)) for j, (score, who) in enumerate(players)
        ]
        if register:
            sums = [stage(m, f"sum_{i}_{bank}", value) for bank, value in enumerate(sums)]
    return [players[0][1], *sums]
