"""The lemmas about a streaming core's logic, from the view at each place to the class.

A frame is too many cycles to unroll. So each step that keeps a state has a lemma about one cycle, from any state: the
step of an induction over the places, or over the turns. `accounting` checks that the turns weigh every clause once.
"""

from __future__ import annotations

from collections.abc import Iterator

from amaranth.lib import data

from tmhw.flow.formal import plain_model
from tmhw.flow.formal.lemmas import Lemma
from tmhw.flow.formal.outline import Outline
from tmhw.flow.formal.step_lemmas import StepLemmas, all_of, term_bit, vector
from tmhw.hw.streaming.design import StreamingDesign
from tmhw.hw.streaming.lines import PLACE
from tmhw.hw.streaming.steps import FRAME, TURN, input_stage, steps_of


def _flags(port: str, layout: data.StructLayout) -> dict[str, str]:
    """An expression for each flag of a port."""
    return {str(name): f"{port}[{field.offset}]" for name, field in layout}


class StreamingLemmas(StepLemmas):
    """In a lemma about a step with a state, `old_i` is output i as it was a cycle ago."""

    design: StreamingDesign

    def __init__(self, name: str, design: StreamingDesign, outline: Outline) -> None:
        super().__init__(name, design, outline, steps_of(design))
        self.term_ports = len(self.steps["clauses"].outputs) - 1

    def of_steps(self) -> Iterator[Lemma]:
        if self.design.raw and (step := input_stage(self.design)):
            bits = plain_model.raw_bits(self.design.raw, self.design.channels, "was_0")
            claim = "each bit of a pixel is its threshold's or category's test"
            yield self._about_step(
                step, claim, [f"out_0[{i}] == {bits[i]}" for i in sorted(self.design.pixel_bits_read)]
            )
        yield from (self._clauses(), self._sticky(), self._hold(), self._weights())
        yield from (self._pairs(name) for name in self.steps if name.startswith("add_"))
        yield from (self._total(), self._head(), self._wiring())

    def _about(self, name: str, claim: str, conditions: list[str], flags: list[str], body: str = "") -> Lemma:
        """`flags` is what the step's last output must be, unless a reset has cleared it on the way."""
        step = self.steps[name]
        lines = [body, f"reg [{step.delay}:0] resets; always @(posedge clk) resets <= {{resets, rst}};"]
        for i, port in enumerate(step.outputs):
            lines.append(f"reg [{len(port) - 1}:0] old_{i}; always @(posedge clk) old_{i} <= out_{i};")
        was_reset = f"|resets[{step.delay - 1}:0]" if step.delay else "1'b0"
        flagged = f"{was_reset} || out_{len(step.outputs) - 1} == {vector([f'({flag})' for flag in flags])}"
        return self._about_step(step, claim, [*conditions, flagged], "\n".join(lines))

    def _clauses(self) -> Lemma:
        design, window = self.design, self.design.window
        # Only the views that some frame gives matter: each thermometer is in order, and raw codes give the taps' bits.
        ends = (window.row_position_bits, window.position_bits)
        possible = [f"was_0[{k}] >= was_0[{k + 1}]" for k in range(window.position_bits) if k + 1 not in ends]
        body, view = [], "was_0"
        if design.raw:
            parts, view = [f"was_0[{k}]" for k in range(window.position_bits)], "view"
            for tap in range(window.height * window.width):
                body.append(f"(* anyseq *) wire [{design.pixel_bits - 1}:0] pixel_{tap};")
                parts += plain_model.raw_bits(design.raw, design.channels, f"pixel_{tap}")
            body.append(f"wire [{window.clause_bits - 1}:0] view = {vector(parts)};")
            possible.append(self._agree_where_read(view))
        condition = f"!({all_of(possible)}) || {all_of(self._clause_conditions(view))}"
        claim = "at any place, each clause is the AND of its included literals"
        flags = [f"was_0[{window.clause_bits} +: {PLACE.size}]"]
        return self._about("clauses", claim, [condition], flags, "\n".join(body))

    def _sticky(self) -> Lemma:
        place = _flags(f"was_{self.term_ports}", PLACE)
        conditions = [
            f"out_{i} == (!{place['valid']} ? old_{i} : {place['first']} ? was_{i} : old_{i} | was_{i})"
            for i in range(self.term_ports)
        ]
        flags = [f"{place['valid']} && {place['last']}", place["ends_batch"]]
        return self._about("sticky", "a clause fires if it has held at any place since the first", conditions, flags)

    def _hold(self) -> Lemma:
        last, design = len(self.steps["hold"].outputs) - 1, self.design
        frame, old = _flags(f"was_{self.term_ports}", FRAME), _flags(f"old_{last}", FRAME)
        new, zero = frame["valid"], f"{design.turn_bits}'d0"
        conditions = [f"out_{i} == ({new} ? was_{i} : old_{i})" for i in range(self.term_ports)]
        conditions += [f"out_{i} == ({new} ? {zero} : old_{i} + {old['valid']})" for i in range(self.term_ports, last)]
        more = f"old_{last - 1} != {design.turns - 1}" if design.turns > 1 else "1'b0"
        flags = [f"{new} || {old['valid']} && {more}", f"{new} ? {frame['ends_batch']} : {old['ends_batch']}"]
        return self._about("hold", "a frame's clauses are held while every turn is counted once", conditions, flags)

    def _weights(self) -> Lemma:
        design, width = self.design, self.design.sum_bits
        counter = self.term_ports + design.voter.n_banks
        turn, frame, conditions = f"was_{counter}", _flags(f"was_{counter + 1}", FRAME), []
        for bank, lanes in enumerate(design.schedule):
            due = []
            for lane, turns in enumerate(lanes):
                addend = f"out_{bank}[{lane * width} +: {width}]"
                due += [
                    f"{turn} != {i} || {addend} == ({term_bit('was', term)} ? {width}'d{weight % (1 << width)} : 0)"
                    for i, (term, weight) in enumerate(turns)
                ]
                due.append(f"{turn} < {len(turns)} || {turn} >= {design.turns} || {addend} == 0")
            conditions.append(f"was_{self.term_ports + bank} != {turn} || {all_of(due)}")
        is_last = f"{turn} == {design.turns - 1}" if design.turns > 1 else "1'b1"
        flags = [frame["valid"], f"{turn} == 0", is_last, frame["ends_batch"]]
        return self._about("weights", "each turn gives its clause's weight if that fired, or 0", conditions, flags)

    def _pairs(self, name: str) -> Lemma:
        width, conditions = self.design.sum_bits, []
        lanes = len(self.steps[name].inputs[0]) // width
        for bank in self.banks:
            addends = [f"was_{bank}[{lane * width} +: {width}]" for lane in range(lanes)]
            conditions += [
                f"out_{bank}[{at // 2 * width} +: {width}] == {' + '.join(addends[at : at + 2])}"
                for at in range(0, lanes, 2)
            ]
        return self._about(name, f"{lanes} lanes are added in pairs", conditions, [f"was_{len(self.banks)}"])

    def _total(self) -> Lemma:
        turn = _flags(f"was_{len(self.banks)}", TURN)
        conditions = [
            f"out_{i} == (!{turn['valid']} ? old_{i} : {turn['first']} ? was_{i} : old_{i} + was_{i})"
            for i in self.banks
        ]
        flags = [f"{turn['valid']} && {turn['last']}", turn["ends_batch"]]
        return self._about("total", "each sum is that of its turns since the first", conditions, flags)

    def _head(self) -> Lemma:
        claim, conditions, body = self._decision()
        return self._about("decide", claim, conditions, [f"was_{len(self.banks)}"], body)
