# amaranth: UnusedElaboratable=no
"""The frozen core: a fixed model as plain logic, which classifies a sample every clock."""

from __future__ import annotations

import abc
import dataclasses
import functools
from collections.abc import Iterator

import numpy as np

from tmhw.bandit.trained import TrainedBandit
from tmhw.data.columns import TableLike
from tmhw.engine import native
from tmhw.errors import InputError, ToolError
from tmhw.flow.c_booleanizer import SampleLayout
from tmhw.flow.cores.base import Core, DriverCall, Estimator
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cosim import mismatch
from tmhw.flow.cosim.commands import Action, Command, Control, Describe, Send
from tmhw.flow.cosim.scenario import SETTLING, STALL_PERCENT, TIMED_STEPS, Trial
from tmhw.flow.formal import accounting
from tmhw.flow.formal.frozen_lemmas import FrozenLemmas
from tmhw.flow.formal.lemmas import Lemma, Refuter
from tmhw.flow.formal.outline import Outline
from tmhw.flow.host import requests
from tmhw.flow.host.packets import Integers, Packet
from tmhw.flow.host.requests import Request
from tmhw.hw.bus.protocol import WORD, words_for
from tmhw.hw.frozen.core import FrozenCircuit
from tmhw.hw.frozen.design import CLASS_BITS, FixedModel, FrozenDesign
from tmhw.hw.lib.ram import Memory
from tmhw.model.trained import TrainedModel

#: Flip-flops take logic cells too, so advice aims well below a full part.
_SHARE_TO_AIM_AT = 0.55


def beats_of(data: bytes, beat_bits: int) -> Packet:
    """Bytes as beats, lowest first. Zeros fill the last."""
    size = beat_bits // 8
    return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]


class FixedCore(Core):
    """What the frozen cores share, with a window or without: the result's beats, and the test scenario."""

    kind, shrinks = "frozen", True
    rate_name = "cycles_per_prediction"

    design: FixedModel

    def chosen_widths(self) -> tuple[int | None, int | None]:
        """The widths that the options ask of the input stream and of the output stream."""
        widths = self.options.stream_bits, self.options.result_bits
        if not self.bus.mapped:
            return widths
        if set(widths) - {None, WORD}:
            raise InputError(
                f"--bus {self.bus.name} carries words of {WORD} bits; leave out --stream-bits and --result-bits"
            )
        return WORD, WORD

    def with_words(self) -> CoreOptions:
        return dataclasses.replace(self.options, stream_bits=WORD, result_bits=WORD)

    def take_widths(self, beats_per_unit: int) -> None:
        self.request_bits, self.reply_bits = self.design.stream_bits, self.design.result_beat_bits
        self.in_bits, self.out_bits = beats_per_unit * self.request_bits, self.design.result_beats * self.reply_bits

    def smaller_model(self, model: str, logic_share: float | None) -> str:
        if not self.trained.answers.is_taught:
            return f"tmhw train DATA -o {model} --novelty --clauses {max(2, self.voter.weights.shape[1] // 4)} --bits 8"
        luts, raw = int(self.part.luts * _SHARE_TO_AIM_AT), f" --raw {self.options.raw}" * bool(self.raw)
        return f"tmhw shrink {model} DATA -o smaller.npz --luts {luts} --part {self.options.part}{raw}"

    # Packets

    @property
    def sample_layout(self) -> SampleLayout:
        return SampleLayout(words_for(self.design.beats * self.in_bits), self.column_bits)

    @property
    def column_bits(self) -> int:
        """The bits of a sample that one column takes."""
        return self.raw.bits if self.raw else 1

    @abc.abstractmethod
    def sample(self, row: Integers) -> Packet:
        """One row of inputs as beats."""

    def result(self, sums: Integers, winner: int) -> Packet:
        """The beats that hold a class and then each sum."""
        fields = sums.astype(f"<i{self.design.field_bits // 8}").tobytes()
        return beats_of(int(winner).to_bytes(CLASS_BITS // 8, "little") + fields, self.reply_bits)

    def read_result(self, reply: Packet) -> tuple[Integers, int]:
        """The inverse of `result`."""
        data = b"".join(beat.to_bytes(self.reply_bits // 8, "little") for beat in reply)
        sums = np.frombuffer(data, f"<i{self.design.field_bits // 8}", self.voter.n_banks, CLASS_BITS // 8)
        return sums.astype(np.int32), int.from_bytes(data[: CLASS_BITS // 8], "little")

    def classify(self, X: TableLike) -> Request[list[tuple[Integers, int]]]:
        samples = map(self.sample, self.inputs(X))
        return requests.ask(samples, lambda replies: list(map(self.read_result, replies)), needs_model=False)

    # Simulation and proof

    @property
    def beats_per_step(self) -> int:
        """The beats of a sample or of its result, whichever are more."""
        return max(self.design.beats * self.in_bits // self.request_bits, self.design.result_beats)

    @property
    def patience(self) -> int:
        return 1000 + (WORD if self.bus.mapped else 2) * self.beats_per_step

    @property
    def cycles_per_step(self) -> int:
        return 3 * self.beats_per_step  # Rows are sent twice, and once with stalls.

    @property
    def timed_rows(self) -> int:
        """The most rows over which the rate is measured."""
        return TIMED_STEPS

    def driver_calls(self, X: TableLike) -> list[DriverCall]:
        def joined(beats: Packet, bits: int) -> bytes:
            return b"".join(beat.to_bytes(bits // 8, "little") for beat in beats)

        calls = []
        for row, (inputs, (sums, winner)) in enumerate(zip(self.inputs(X), self.model_results(X), strict=True)):
            sent, reply = (
                joined(self.sample(inputs), self.request_bits),
                joined(self.result(sums, winner), self.reply_bits),
            )
            calls.append(DriverCall("predict", "sample, sums", row, sent, reply, [winner, *sums]))
        return calls

    @property
    def describe(self) -> Describe:
        return functools.partial(mismatch.of_result, self.read_result)

    def results_for(self, inputs: Integers) -> Packet:
        """The engine's, one after another."""
        sums = native.class_sums(self.voter, self.bits(inputs))
        return [beat for pair in zip(sums, self.voter.head.decide(sums), strict=True) for beat in self.result(*pair)]

    def batch(self, row: Integers) -> Send:
        """Two samples in one packet, so that the first has no TLAST."""
        return Send(self.sample(row) * 2, self.results_for(row[None]) * 2, self.describe)

    def misframed(self, row: Integers) -> Iterator[Send]:
        """Packets of the wrong length, made from this row."""
        yield Send(self.sample(row)[:-1])

    def scenario(self, trial: Trial) -> Iterator[Action]:
        """Every row under stalls, with a sample cut short halfway, and then the first rows again, timed."""
        sums = native.class_sums(self.voter, self.bits(trial.inputs))
        winners, describe = self.voter.head.decide(sums), self.describe

        def send(row: int, timed: bool = False) -> Send:
            return Send(self.sample(trial.inputs[row]), self.result(sums[row], winners[row]), describe, row + 1, timed)

        yield Control(Command.RESET)
        yield Control(Command.STALL, STALL_PERCENT, trial.seed)
        for row in range(len(sums)):
            yield send(row)
            if row == len(sums) // 2 and trial.probe:
                yield dataclasses.replace(self.batch(trial.inputs[row]), step=row + 1)
                yield Control(Command.PINS, 0, 0)
            if row == len(sums) // 2 and len(send(row).packet) > 1:
                yield from (dataclasses.replace(one, step=row + 1) for one in self.misframed(trial.inputs[row]))
        if trial.probe:
            yield from (SETTLING, Control(Command.PINS, 0, int(len(send(0).packet) > 1)))
        yield Control(Command.STALL, 0, trial.seed)
        count = min(len(sums), self.timed_rows)
        yield from (send(row, timed=row in (0, count - 1)) for row in range(count))


class FrozenCore(FixedCore):
    own_options = ("pipeline", "stream_bits", "result_bits")
    template_folders = ("frozen", "common")

    design: FrozenDesign

    def __init__(self, estimator: Estimator, options: CoreOptions) -> None:
        super().__init__(estimator, options)
        widths = self.chosen_widths()
        self.design = design = FrozenDesign(self.voter, self.raw, options.pipeline, *widths, self.part.lut_inputs)
        self.options = dataclasses.replace(self.options, pipeline=design.pipeline, stream_bits=design.stream_bits)
        self.take_widths(beats_per_unit=1)

    @classmethod
    def suits(cls, trained: TrainedModel) -> bool:
        return not isinstance(trained, TrainedBandit)

    def circuit(self) -> FrozenCircuit:
        return FrozenCircuit(self.design)

    def sample(self, row: Integers) -> Packet:
        """One row of inputs as beats, with no gaps between its columns."""
        bits = (row.astype(np.int64)[:, None] >> np.arange(self.column_bits) & 1).ravel()
        return beats_of(np.packbits(bits, bitorder="little").tobytes(), self.request_bits)

    # Figures

    def find_memories(self) -> list[Memory]:
        queue = FrozenCircuit.queue(self.design)  # This is the only one, and finding it here saves building the logic.
        return [Memory(queue.width, queue.depth)]

    def own_figures(self) -> dict[str, int]:
        fuzzy = self.design.fuzzy
        return {
            "clauses": len(self.design.terms),
            "literals": sum(map(len, self.design.terms)),
            **({"tables": len(self.design.tables)} if self.design.tables else {}),
            **({"linear_bits": len(fuzzy.linear_bits)} if fuzzy else {}),
            "pipeline": self.design.pipeline,
            "latency_cycles": FrozenCircuit.latency(self.design),
            "cycles_per_prediction": self.beats_per_step,
        }

    @property
    def sweep_cycles(self) -> int:
        return FrozenCircuit.latency(self.design)

    # Proof

    def lemmas(self, outline: Outline) -> list[Lemma]:
        if not accounting.adds_up(self.design):
            raise ToolError("the lemmas of this core do not add up to its model; this is a fault in tmhw")
        return [*FrozenLemmas(self.name, self.design, outline).of_steps(), *self.bus_lemmas(["classify"])]

    def counterexample(self, outline: Outline, failure: dict[str, int], refute: Refuter) -> dict[str, object]:
        """A sample on which the whole logic differs from the model, and the model's sums for it."""
        inputs = FrozenLemmas(self.name, self.design, outline).differing_inputs(failure, refute)
        if inputs is None:
            return {"counterexample": None}
        sums = native.class_sums(self.voter, self.bits(inputs[None]))[0]
        return {"counterexample": inputs.tolist(), "model_sums": sums.tolist()}
