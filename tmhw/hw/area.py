# amaranth: UnusedElaboratable=no
"""The most LUTs that a frozen or a streaming core takes after synthesis, counted without building the circuit.

What the design fixes, such as tables and counters, is counted as it is. The factors for the rest stay above what Yosys
gives, which `benchmarks/lut_budget.py` checks. Four inputs stand for the worse of iCE40 and ECP5.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from tmhw.answers.head import Head
from tmhw.data.raw import RawInput
from tmhw.hw.frozen import compressor
from tmhw.hw.frozen.design import LUT_INPUTS, FrozenDesign, first_heap, signed_bits
from tmhw.hw.frozen.head import head_for
from tmhw.hw.lib.logic import index_bits
from tmhw.hw.streaming.core import StreamingCircuit
from tmhw.hw.streaming.design import StreamingDesign
from tmhw.hw.streaming.lines import Delay, gaps_of
from tmhw.model.voter import Voter

#: The results that a frozen core's queue holds, beside one for each level of counters and each stage of the head.
_QUEUE_BESIDE_STAGES = 10


def luts_of(voter: Voter, raw: RawInput | None, lut_inputs: int) -> int:
    """The whole core of a strict model, with its default streams and pipeline."""
    if voter.window:
        return _streaming_luts(StreamingDesign(voter, raw), lut_inputs)
    # Clauses of four literals are laid out for four-input LUTs unless a part is named, and that way takes more.
    design = FrozenDesign(voter, raw, lut_inputs=4)
    pool = math.ceil(sum(clause_luts(len(term), lut_inputs) for term in design.terms)) + len(design.tables)
    stage = int(comparator_luts(raw, lut_inputs)[sorted(design.bits_read)].sum()) if raw else 0
    return stage + pool + luts_after_pool(design.weights, voter.head, lut_inputs, design.lut_inputs)


def clause_luts(literals: int, lut_inputs: int) -> float:
    """Yosys splits about a third of the ANDs of six literals in two, to share a part of each with another."""
    return max(1, _gate_luts(literals, lut_inputs)) * (1.35 if literals >= lut_inputs == 6 else 1)


def comparator_luts(raw: RawInput, lut_inputs: int) -> NDArray[np.int64]:
    """What each bit takes of an input stage."""
    columns = raw.encoding.columns
    each = [(_gate_luts(raw.bits, lut_inputs) + 1) * (1 + column.missing) for column in columns]
    return np.repeat(each, [column.n_bits for column in columns])


def luts_after_pool(weights: list[dict[int, int]], head: Head, lut_inputs: int, laid_out_for: int | None = None) -> int:
    """The counters, the sums, the head and the streams of a frozen core whose pool's outputs have these weights."""
    sum_bits = signed_bits([sum(w for w in bank.values() if w * sign > 0) for bank in weights for sign in (1, -1)])
    heaps = [[addend.column for addend in first_heap(bank, 0, sum_bits)] for bank in weights]
    levels, _ = compressor.plan(heaps, [sum_bits] * len(weights), laid_out_for or lut_inputs)
    counters = sum(len(counter.inputs).bit_length() for level in levels for bank in level for counter in bank.counters)
    queue = len(levels) + head_for(head).stages + _QUEUE_BESIDE_STAGES
    control = 14 + 2 * len(levels) if lut_inputs == 6 else 34
    noise = 0.02 * (counters + sum(map(len, weights)))
    return math.ceil(counters + len(weights) * (sum_bits + 2) + control + noise) + _ending_luts(
        head, sum_bits, queue, lut_inputs
    )


def _gate_luts(inputs: int, lut_inputs: int) -> int:
    return -(-(inputs - 1) // (lut_inputs - 1))


def _ram_luts(width: int, depth: int, lut_inputs: int) -> int:
    """A memory in LUTs: four for each 6 x 32 bits on a 7-series part, and six for each 4 x 16 on an ECP5."""
    cell_luts, cell_width, cell_depth = (4, 6, 32) if lut_inputs == 6 else (6, 4, 16)
    rows = -(-(1 << index_bits(depth)) // cell_depth)
    return rows * cell_luts * -(-width // cell_width) + (rows - 1) * width


def _ending_luts(head: Head, sum_bits: int, queue_depth: int, lut_inputs: int) -> int:
    """The head, the delays of the sums beside it, and the queue of results."""
    all_sums, stages = head.n_outputs * sum_bits, head_for(head).stages
    shift_registers = all_sums * (lut_inputs == 6 and stages >= 3)
    comparisons = max(head.n_outputs - 1, stages) * (2 * sum_bits + 2)
    if head.n_decisions > head.n_classes:
        comparisons += head.n_outputs * (sum_bits + 2)
    return (
        comparisons + shift_registers + _ram_luts(1 + index_bits(head.n_decisions) + all_sums, queue_depth, lut_inputs)
    )


def _streaming_luts(d: StreamingDesign, lut_inputs: int) -> int:
    window, banks, narrow = d.window, d.voter.n_banks, lut_inputs == 4
    terms = d.factors()
    spare = LUT_INPUTS - 2  # A few literals that are left over share the LUT of the term's sticky bit.
    joined = [len(term) - 1 + len(term[-1]) if len(term) - 1 + len(term[-1]) <= spare else 0 for term in terms]
    factors = {
        factor for term, all_in in zip(terms, joined, strict=True) for factor in term[: len(term) - bool(all_in)]
    }
    pool = sum(max(1, _gate_luts(len(factor), lut_inputs)) for factor in factors)
    pool += sum(_gate_luts((all_in or len(term)) + 2, lut_inputs) for term, all_in in zip(terms, joined, strict=True))
    picking = (
        len({tuple(turn.term for turn in turns) for lanes in d.schedule for turns in lanes})
        * d.turns
        * (1 if narrow else 0.45)
    )
    weights = banks * d.lanes * d.weight_bits * (2 + math.ceil(d.turns / 64) * (9 if narrow else 1.5))
    sums = banks * (d.lanes + 1) * d.sum_bits + 2 * (banks + 1) * d.turn_bits
    lines = 60 + window.position_bits + 3 * index_bits(d.beats) + d.voter.clause_bits * (not narrow) // 4
    for gap, taps in gaps_of(window).items():
        width, depth = len(taps) * window.depth, Delay.ram_depth(gap)
        lines += _ram_luts(width, depth, lut_inputs) + 3 * index_bits(depth) if depth else width * (gap > 2)
    stage = comparator_luts(d.raw, lut_inputs)[sorted(d.pixel_bits_read)].sum() if d.raw else 0
    ending = _ending_luts(d.voter.head, d.sum_bits, StreamingCircuit.queue(d).depth, lut_inputs)
    # On a 7-series part, Yosys spends up to a third more on making the deepest logic shallower.
    return math.ceil((stage + pool + picking + weights + sums + lines + ending) * (1 if narrow else 1.35))
