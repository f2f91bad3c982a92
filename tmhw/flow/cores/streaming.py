# amaranth: UnusedElaboratable=no
"""The frozen core of a model with a window, which takes a pixel every clock."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import numpy as np

from tmhw.errors import InputError, ToolError
from tmhw.flow.c_booleanizer import SampleLayout
from tmhw.flow.cores.base import Estimator
from tmhw.flow.cores.frozen import FixedCore, FrozenCore, beats_of
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cosim.commands import Send
from tmhw.flow.cosim.scenario import TIMED_STEPS
from tmhw.flow.formal import accounting
from tmhw.flow.formal.lemmas import Lemma
from tmhw.flow.formal.outline import Outline
from tmhw.flow.formal.streaming_lemmas import StreamingLemmas
from tmhw.flow.host.packets import Integers, Packet
from tmhw.hw.lib.ram import Memory
from tmhw.hw.streaming.core import StreamingCircuit
from tmhw.hw.streaming.design import StreamingDesign
from tmhw.hw.streaming.lines import Delay, gaps_of
from tmhw.model.trained import TrainedModel

#: The rate is measured over about this many pixels, but at least two frames.
_TIMED_PIXELS = 2000


class StreamingCore(FixedCore):
    own_options = FrozenCore.own_options  # --pipeline is refused below, with a better reason than the usual one.
    follows_hops = True
    template_folders = ("streaming", "frozen", "common")
    left_to_simulation = (
        "the line buffers and the counters that give each place its view",
        "what a short or long frame does",
        "that the queue of results loses none under backpressure",
    )

    design: StreamingDesign

    def __init__(self, estimator: Estimator, options: CoreOptions) -> None:
        super().__init__(estimator, options)
        if options.pipeline is not None:
            raise InputError(
                "--pipeline does not apply to the frozen core of a model with a window, which takes a pixel a clock"
            )
        hop = self.trained.segmenting.hop if self.trained.segmenting else None
        self.design = design = StreamingDesign(self.voter, self.raw, *self.chosen_widths(), hop)
        self.take_widths(design.beats_per_pixel)

    @classmethod
    def suits(cls, trained: TrainedModel) -> bool:
        return trained.voter.window is not None

    def circuit(self) -> StreamingCircuit:
        return StreamingCircuit(self.design)

    @property
    def sample_layout(self) -> SampleLayout:
        pixel_columns = len(self.encoding.columns) // self.design.beats
        return super().sample_layout._replace(aligned_columns=pixel_columns, alignment=self.in_bits)

    def sample(self, row: Integers) -> Packet:
        """One frame as beats. Each pixel begins a new one."""
        return self._beats_of(row.reshape(self.design.beats, -1))

    def _beats_of(self, inputs: Integers) -> Packet:
        bits = (inputs.astype(np.int64)[..., None] >> np.arange(self.column_bits) & 1).reshape(len(inputs), -1)
        pixels = np.packbits(bits, axis=1, bitorder="little")
        return [beat for pixel in pixels for beat in beats_of(pixel.tobytes(), self.request_bits)]

    # Figures

    def find_memories(self) -> list[Memory]:
        queue, window = StreamingCircuit.queue(self.design), self.design.window
        lines = [Memory(len(taps) * window.depth, Delay.ram_depth(gap)) for gap, taps in gaps_of(window).items()]
        shared = (self.design.beats - self.design.hop) * self.design.beats_per_pixel
        ring = [Memory(self.request_bits, max(2, shared))] * (shared > 0)
        return [*(line for line in lines if line.depth), *ring, Memory(queue.width, queue.depth)]

    def own_figures(self) -> dict[str, int]:
        return {
            "clauses": len(self.design.terms),
            "literals": sum(map(len, self.design.terms)),
            "lanes": self.design.lanes,
            "latency_cycles": self.sweep_cycles,
            "cycles_per_prediction": self.beats_per_step,
        }

    @property
    def sweep_cycles(self) -> int:
        return StreamingCircuit.latency(self.design) + self.design.slicing_cycles

    # Simulation and proof

    @property
    def timed_rows(self) -> int:
        return min(TIMED_STEPS, 2 + _TIMED_PIXELS // self.design.beats)

    def batch(self, row: Integers, frames: int = 2) -> Send:
        """A signal that repeats this row, for as long as it takes to give so many frames."""
        length, hop = self.design.beats, self.design.hop
        pixels = row.reshape(length, -1)[np.arange(length + (frames - 1) * hop) % length]
        samples = np.array([pixels[at * hop :][:length].ravel() for at in range(frames)])
        return Send(self._beats_of(pixels), self.results_for(samples), self.describe)

    def misframed(self, row: Integers) -> Iterator[Send]:
        """A frame with a beat too few, and one with a beat too many, whose result lacks TLAST. Then a sound batch."""
        yield from super().misframed(row)
        batch, frame = self.batch(row, 4), self.sample(row)
        if self.design.hop * self.design.beats_per_pixel > 1:
            yield Send([*frame, frame[0]])
            batch = dataclasses.replace(batch, reply=self.results_for(row[None]) + (batch.reply or []))
        yield batch

    def lemmas(self, outline: Outline) -> list[Lemma]:
        if not accounting.turns_add_up(self.design):
            raise ToolError("the lemmas of this core do not add up to its model; this is a fault in tmhw")
        return [*StreamingLemmas(self.name, self.design, outline).of_steps(), *self.bus_lemmas(["classify", "slide"])]
