# amaranth: UnusedElaboratable=no
"""A streaming core's logic, from the view at each place to the class: a chain of steps that can be proved one by one.

The last port of every step holds the flags that say what its other ports mean in that cycle.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data

from tmhw.hw.frozen.design import LUT_INPUTS
from tmhw.hw.frozen.head import head_for
from tmhw.hw.frozen.pool import TERMS_PER_PORT
from tmhw.hw.frozen.steps import Step, decide, thresholds
from tmhw.hw.lib.logic import chunks, delayed, is_last, select, stage, total, wire
from tmhw.hw.streaming.design import StreamingDesign
from tmhw.hw.streaming.lines import PLACE

#: The flags of something that a whole frame gives. Those of a turn are laid out as those of a place.
FRAME = data.StructLayout({"valid": 1, "ends_batch": 1})
TURN = PLACE
#: The inputs that a term's sticky bit has to spare in its LUT, beside itself and the flag that clears it.
_SPARE_INPUTS = LUT_INPUTS - 2
#: The bits of the turn that one stage of a multiplexer takes. The first stage of a table takes a whole LUT's.
_SELECT_BITS = 3

Build = functools.partial[list[Value]]


def input_stage(d: StreamingDesign) -> Step | None:
    """The step before the line buffers, if the core takes raw codes."""
    if d.raw is None:
        return None
    summary = "Turns the raw code of each of a pixel's channels into its bits."
    build = functools.partial(_registered, functools.partial(thresholds, d.raw, d.pixel_bits_read))
    return Step("thresholds", summary, [d.pixel_bits], [d.window.depth], 1, build)


def steps_of(d: StreamingDesign) -> list[Step]:
    """The first step takes a view with its `PLACE` above it. The last gives the class, the sums and a `FRAME`."""
    steps: list[Step] = []

    def add(name: str, summary: str, widths: list[int], delay: int, build: Build) -> None:
        inputs = [len(port) for port in steps[-1].outputs] if steps else [d.window.clause_bits + PLACE.size]
        steps.append(Step(name, summary, inputs, widths, delay, build))

    count, banks = max(1, len(d.terms)), d.voter.n_banks
    terms = [min(TERMS_PER_PORT, count - at) for at in range(0, count, TERMS_PER_PORT)]
    summary = "The pool at one place: each output bit is one distinct clause, the AND of its literals."
    add("clauses", summary, [*terms, PLACE.size], 1, functools.partial(_match, d))
    summary = "A sticky bit for each clause: whether it has held at any place of this frame."
    add("sticky", summary, [*terms, FRAME.size], 1, functools.partial(_stick))
    summary = "Holds a frame's clauses while the next frame arrives, and counts the turns in which they are weighed."
    add("hold", summary, [*terms, *[d.turn_bits] * (banks + 1), FRAME.size], 1, functools.partial(_hold, d))
    summary = "Gives each lane of each bank the weight of the clause whose turn it is, or 0 if that did not fire."
    lanes, delay = d.lanes, _lookup_stages(d) + 1
    add("weights", summary, [*[lanes * d.sum_bits] * banks, TURN.size], delay, functools.partial(_weigh, d))
    while lanes > 1:
        name, lanes = f"add_{lanes}", -(-lanes // 2)
        widths = [*[lanes * d.sum_bits] * banks, TURN.size]
        add(name, "Adds each bank's lanes in pairs.", widths, 1, functools.partial(_add_pairs, d))
    sums = [*[d.sum_bits] * banks, FRAME.size]
    add("total", "Adds up each bank's turns, which gives the class sums.", sums, 1, functools.partial(_accumulate))
    summary = "The head: out_0 is the class, and the next outputs are the sums that it was decided from."
    add("decide", summary, [d.class_bits, *sums], head_for(d.voter.head).stages, functools.partial(_decide, d))
    return steps


def _registered(build: Build, m: Module, inputs: list[Value]) -> list[Value]:
    return [stage(m, "bits", value) for value in build(m, inputs)]


def _ports(bits: Sequence[Value]) -> list[Value]:
    return [Cat(bits[at : at + TERMS_PER_PORT]) for at in range(0, len(bits), TERMS_PER_PORT)]


def _flags(m: Module, value: Value, cycles: int = 1) -> Value:
    return delayed(m, "flags", value, cycles, reset=True)


def _match(d: StreamingDesign, m: Module, inputs: list[Value]) -> list[Value]:
    """The register is between a term's LUT-sized factors and their AND, which shares a LUT with the sticky bit."""
    view, place = inputs[0][: d.window.clause_bits], inputs[0][d.window.clause_bits :]
    # As in the frozen core's pool, a signal with an empty name saves Amaranth from copying a slice at every use.
    literals = [wire(m, "", bit) for bit in (*view, *wire(m, "negated", ~view))]
    terms = d.factors()
    for term in terms:
        if len(term) - 1 + len(term[-1]) <= _SPARE_INPUTS:  # A few literals that are left over need no LUT.
            term[-1:] = [(literal,) for literal in term[-1]]
    factors = list(dict.fromkeys(factor for term in terms for factor in term))
    gates = _ports([Cat(literals[i] for i in factor).all() for factor in factors])
    held = [bit for i, port in enumerate(gates) for bit in stage(m, f"factors_{i}", port)]
    bit_of = dict(zip(factors, held, strict=True))
    return [*_ports([Cat(bit_of[factor] for factor in term).all() for term in terms] or [Const(0)]), _flags(m, place)]


def _stick(m: Module, inputs: list[Value]) -> list[Value]:
    place, outputs = PLACE(inputs[-1]), []
    for i, matches in enumerate(inputs[:-1]):
        outputs.append(fired := Signal(len(matches), name=f"fired_{i}", reset_less=True))
        with m.If(place.valid):
            m.d.sync += fired.eq(fired & (~place.first).replicate(len(fired)) | matches)
    return [*outputs, _flags(m, Cat(place.valid & place.last, place.ends_batch))]


def _hold(d: StreamingDesign, m: Module, inputs: list[Value]) -> list[Value]:
    """Each bank's table has a counter of its own, because one counter would have thousands of loads."""
    frame, busy = FRAME(inputs[-1]), Signal()
    held = [stage(m, f"held_{i}", port, frame.valid) for i, port in enumerate(inputs[:-1])]
    turns = [Signal(d.turn_bits, name=f"turn_{i}", reset_less=True) for i in range(d.voter.n_banks + 1)]
    with m.If(frame.valid):
        m.d.sync += [busy.eq(1), *(turn.eq(0) for turn in turns)]
    with m.Elif(busy):
        m.d.sync += [busy.eq(~is_last(turns[-1], d.turns)), *(turn.eq(turn + 1) for turn in turns)]
    return [*held, *turns, Cat(busy, stage(m, "ends_batch", frame.ends_batch, frame.valid))]


def _lookup_stages(d: StreamingDesign) -> int:
    return -(-d.turn_bits // _SELECT_BITS)


def _lookup(m: Module, name: str, turns: list[Value], choices: list[Value], first_bits: int) -> Value:
    """`choices[turn]`, with a register after each stage. `turns` has the turn as it is in each of those stages."""
    used = 0
    for level, turn in enumerate(turns):
        bits = _SELECT_BITS if level else first_bits
        groups = [choices[at : at + (1 << bits)] for at in range(0, len(choices), 1 << bits)]
        index, used = turn[used : used + bits], used + bits
        choices = [stage(m, f"{name}_{level}_{i}", select(index, group)) for i, group in enumerate(groups)]
    return choices[0]


def _weigh(d: StreamingDesign, m: Module, inputs: list[Value]) -> list[Value]:
    """The tables are constants in logic, so the core needs no memory with initial contents."""
    *held, frame = inputs[: -d.voter.n_banks - 2] + inputs[-1:]
    fired, stages = [bit for port in held for bit in port], _lookup_stages(d)
    counters = []
    for i, turn in enumerate(inputs[len(held) : -1]):
        counters.append([turn])
        for level in range(1, stages):
            counters[-1].append(stage(m, f"turn_{i}_{level}", counters[-1][-1]))

    picked: dict[tuple[int, ...], Value] = {}
    outputs, shape = [], signed(d.weight_bits)
    for bank, lanes in enumerate(d.schedule):
        addends = []
        for lane, turns in enumerate(lanes):
            terms = tuple(turn.term for turn in turns)
            if terms not in picked:
                choices = [fired[term] for term in terms] or [Const(0)]
                picked[terms] = _lookup(m, f"fired_{len(picked)}", counters[-1], choices, _SELECT_BITS)
            table = [Const(turn.weight, shape) for turn in turns] + [Const(0, shape)] * (d.turns - len(turns))
            weight = _lookup(m, f"weight_{bank}_{lane}", counters[bank], table, LUT_INPUTS)
            addend = stage(m, f"addend_{bank}_{lane}", Mux(picked[terms], weight, 0), shape=shape)
            addends.append(wire(m, f"extended_{bank}_{lane}", addend, signed(d.sum_bits)))
        outputs.append(Cat(addends))
    turn, flags = counters[-1][0], FRAME(frame)
    return [*outputs, _flags(m, Cat(flags.valid, turn == 0, is_last(turn, d.turns), flags.ends_batch), stages + 1)]


def _add_pairs(d: StreamingDesign, m: Module, inputs: list[Value]) -> list[Value]:
    outputs = []
    for bank, lanes in enumerate(inputs[:-1]):
        sums = [total(chunks(pair, d.sum_bits))[: d.sum_bits] for pair in chunks(lanes, 2 * d.sum_bits)]
        outputs.append(stage(m, f"lanes_{bank}", Cat(sums)))
    return [*outputs, _flags(m, inputs[-1])]


def _accumulate(m: Module, inputs: list[Value]) -> list[Value]:
    turn, sums = TURN(inputs[-1]), []
    for bank, addend in enumerate(inputs[:-1]):
        sums.append(so_far := Signal(len(addend), name=f"sum_{bank}", reset_less=True))
        with m.If(turn.valid):
            m.d.sync += so_far.eq(Mux(turn.first, 0, so_far) + addend)
    return [*sums, _flags(m, Cat(turn.valid & turn.last, turn.ends_batch))]


def _decide(d: StreamingDesign, m: Module, inputs: list[Value]) -> list[Value]:
    stages = head_for(d.voter.head).stages
    return [*decide(d, [True] * stages, m, inputs[:-1]), _flags(m, inputs[-1], stages)]
