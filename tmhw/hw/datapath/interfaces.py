"""What passes between the blocks of the datapath, and between the datapath and its users."""

from __future__ import annotations

from amaranth import signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.lib.logic import index_bits, pulses
from tmhw.model.lfsr import WORD_BITS
from tmhw.model.window import Window


def lessons_layout(g: Geometry) -> data.StructLayout:
    """Which banks learn in a step, and what."""
    return data.StructLayout(
        {
            "bank": g.bank_index_bits,  # This bank learns...
            "target": g.target_bits,  # ...this target.
            "pair": 1,  # If this is high, then...
            "second_bank": g.bank_index_bits,  # ...this bank, which must be the higher, learns the opposite.
        }
    )


def steps(g: Geometry) -> stream.Signature:
    """Samples to classify or to learn from. A step may be withdrawn before it is taken."""
    fields = {
        **({} if g.config.window else {"sample": g.config.n_features}),  # With a window, it came ahead in rows.
        "all_banks": 1,  # Evaluate every bank, in order, and not only those in `lessons`.
        "learn": 1,
        "lessons": lessons_layout(g),
    }
    return stream.Signature(data.StructLayout(fields))


def sample_rows(window: Window) -> stream.Signature:
    """The rows of a sample that a window moves over."""
    return pulses(data.StructLayout({"row": index_bits(window.rows), "bits": window.row_bits}))


def banks_to_evaluate(g: Geometry) -> stream.Signature:
    """A bank for the pool to evaluate, and whether it is the step's last."""
    return stream.Signature(data.StructLayout({"bank": g.bank_index_bits, "last": 1}))


def clause_outputs(g: Geometry) -> stream.Signature:
    """The outputs of one group of clauses."""
    outputs = data.ArrayLayout(g.output_bits, g.columns)
    fields = {
        "bank": g.bank_index_bits,
        "group": g.group_index_bits,
        "last_group": 1,  # of the bank
        "last_bank": 1,  # of the step
        "classifying": outputs,  # An empty strict clause gives 0 here...
        "learning": outputs,  # ...and fires here. For fuzzy clauses the two are equal.
    }
    return pulses(data.StructLayout(fields))


def activity_layout(g: Geometry) -> data.StructLayout:
    """What feedback needs to know of a group, with a bit for each clause."""
    return data.StructLayout(
        {
            "fired": g.columns,  # It is active and its output is above 0.
            "active": g.columns,  # It exists and is not dropped.
        }
    )


def tallies(g: Geometry) -> stream.Signature:
    """One bank's totals."""
    fields = {
        "bank": g.bank_index_bits,
        "last": 1,  # The step's last bank.
        "sum": signed(g.sum_bits),  # The class sum.
        "vote": signed(g.sum_bits),  # What learning uses: dropped clauses do not count, and empty ones may.
    }
    return pulses(data.StructLayout(fields))


def chosen_clauses(g: Geometry) -> stream.Signature:
    """Clauses that get feedback."""
    fields = {
        "row": g.row_index_bits,
        "column": g.column_index_bits,
        "type_i": 1,  # Otherwise it is Type II.
        "fired": 1,
    }
    return stream.Signature(data.StructLayout(fields))


def written_words(g: Geometry) -> stream.Signature:
    """Each word of a clause as the banks write it, for the blocks that keep a copy."""
    fields = {
        "last": 1,  # The clause's last word.
        "column": g.column_index_bits,
        "row": g.row_index_bits,
        "address": g.address_bits,
        "includes": g.lanes,
        "weight": g.weight_bits,  # This and `dropped` count only with `last`.
        "dropped": 1,
    }
    return pulses(data.StructLayout(fields))


class RareEvents(wiring.Signature):
    """The 1/s events, as their user sees them.

    Members
    -------
    draw, last_word : Out
        `draw` consumes the draws for one word of automata. `last_word` marks a clause's last.
    rare : In
        A cycle later, whether each lane's event happened.
    """

    def __init__(self, g: Geometry) -> None:
        super().__init__({"draw": Out(1), "last_word": Out(1), "rare": In(g.lanes)})


class Choices(wiring.Signature):
    """The draws that choose clauses for feedback, as their user sees them.

    Members
    -------
    draws : In
        The 16-bit draws of each clause of the next group.
    take, last_group : Out
        `take` consumes them. `last_group` marks a bank's last.
    """

    def __init__(self, g: Geometry) -> None:
        draws = g.columns * g.config.choices_per_clause
        super().__init__({"draws": In(WORD_BITS * draws), "take": Out(1), "last_group": Out(1)})


class StreamAccess(wiring.Signature):
    """Access to one bank's LFSRs.

    Members
    -------
    want, bank : Out
        Asks for a bank's LFSRs. Hold both until `present`.
    present : In
        They are in the sampler's flip-flops.
    shift, shift_in : Out
        Moves each state to the LFSR before it. `shift_in` becomes the last one's.
    shift_out : In
        The first one's state.
    """

    def __init__(self, g: Geometry) -> None:
        super().__init__(
            {
                "want": Out(1),
                "bank": Out(g.pool_index_bits),
                "present": In(1),
                "shift": Out(1),
                "shift_in": Out(g.config.lfsr_degree),
                "shift_out": In(g.config.lfsr_degree),
            }
        )


class ClauseAccess(wiring.Signature):
    """Access to one clause from outside, through the word register of the banks' pipeline.

    Members
    -------
    open, row, column : Out
        Names the clause, in a cycle in which `free` is high.
    step : Out
        Sends the clause's next word down the pipeline.
    fetch, store : Out
        Whether a step reads that word into the register, and whether it writes the register to that word.
    blank : Out
        Holds the register at the state in which automata start.
    weight, dropped : Out
        What is stored with the clause's last word.
    shift, shift_in : Out
        Shifts a few automata into the register. Wait for `settled` first.
    shift_out : In
        The automata that a shift pushes out.
    free : In
        No clause is open, or its last word is going down the pipeline.
    settled : In
        The pipeline holds no word.
    old_weight, old_dropped : In
        What a fetch found.
    """

    def __init__(self, g: Geometry) -> None:
        shifted_bits = g.automata_per_shift * g.config.state_bits
        super().__init__(
            {
                "open": Out(1),
                "row": Out(g.row_index_bits),
                "column": Out(g.column_index_bits),
                "step": Out(1),
                "fetch": Out(1),
                "store": Out(1),
                "blank": Out(1),
                "weight": Out(g.weight_bits),
                "dropped": Out(1),
                "shift": Out(1),
                "shift_in": Out(shifted_bits),
                "shift_out": In(shifted_bits),
                "free": In(1),
                "settled": In(1),
                "old_weight": In(g.weight_bits),
                "old_dropped": In(1),
            }
        )
