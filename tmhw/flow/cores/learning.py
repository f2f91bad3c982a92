# amaranth: UnusedElaboratable=no
"""What the cores that learn have in common: automata in RAM, packets of 32-bit words, and registers."""

from __future__ import annotations

import abc
import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from tmhw.data.columns import TableLike
from tmhw.errors import InputError
from tmhw.flow.c_booleanizer import SampleLayout
from tmhw.flow.cores.base import Core, DriverCall, Estimator
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.formal import guard_lemmas
from tmhw.flow.formal.lemmas import Lemma
from tmhw.flow.formal.outline import Outline
from tmhw.flow.host import image, packets, requests
from tmhw.flow.host.packets import Packet
from tmhw.flow.host.requests import Request
from tmhw.flow.synth import fitting, needs
from tmhw.hw.bus.ports import CoreCircuit
from tmhw.hw.bus.protocol import WORD, Flag, Op, header, slot_bits, words_for
from tmhw.hw.bus.regmap import Register
from tmhw.hw.datapath.geometry import Folding, Geometry
from tmhw.hw.learning.design import LearningDesign
from tmhw.hw.learning.packets import image_packets
from tmhw.hw.lib.ram import Memory
from tmhw.hw.verilog.emit import rams_of
from tmhw.model.config import Config
from tmhw.model.machine import Machine
from tmhw.model.trained import TrainedModel, training_copy

_FEW_BLOCK_RAMS = 12


class LearningCore(Core):
    """A core that takes a model in packets, and gives it back. It starts with the trained one, or blank."""

    left_to_simulation = ("that only an image with the right checksum counts as sound",)

    #: The modules that play no part in the handshakes of the ports.
    inner_blocks: ClassVar[tuple[str, ...]] = ("datapath", "state_port", "sequencer")

    design: LearningDesign
    request_bits = reply_bits = in_bits = out_bits = WORD

    def __init__(self, estimator: Estimator, options: CoreOptions) -> None:
        super().__init__(training_copy(estimator), options)
        machine = self.trained.machine
        geometry = self.geometry_for(machine)
        self.fingerprint = image.fingerprint_of(self.built_in(self.trained))
        has_image_port = options.images is not False
        design = self.make_design(geometry, machine.seed)
        self.design = dataclasses.replace(design, fingerprint=self.fingerprint if has_image_port else None)
        chosen = self._options_for(self.design)
        self.options = dataclasses.replace(chosen, images=has_image_port, preload=geometry.preload is not None)

    def geometry_for(self, machine: Machine) -> Geometry:
        folding = Folding.choose(machine.config, self.options.lanes, self.options.clauses_per_cycle)
        return Geometry(machine.config, folding, None if self.options.preload is False else machine)

    def _options_for(self, design: LearningDesign) -> CoreOptions:
        folding = design.folding_options
        columns, places = folding.get("clauses_per_cycle"), folding.get("places_per_cycle")
        return dataclasses.replace(
            self.options, lanes=folding["lanes"], clauses_per_cycle=columns, places_per_cycle=places
        )

    @abc.abstractmethod
    def make_design(self, geometry: Geometry, seed: int) -> LearningDesign:
        """The parameters of this kind's circuit."""

    def circuit(self) -> CoreCircuit:
        return self.design.circuit()

    @property
    def sample_layout(self) -> SampleLayout:
        """Under a window, each row of a sample begins a word."""
        row_columns = len(self.encoding.columns) // self.voter.window.rows if self.voter.window else 0
        return SampleLayout(self.design.sample_words, WORD, row_columns, WORD)

    def image(self) -> Packet:
        return image.framed(self.trained.machine.config, self.fingerprint, self.load_packets(self.trained))

    def transfers(self, words: Packet) -> list[Packet]:
        """What a host sends for a model image. If the core has no port for those, the host checks and unframes it."""
        return [words] if self.options.images else self._unframed(words)[1]

    def _unframed(self, words: Packet) -> tuple[Config, list[Packet]]:
        lengths = {packet.op.value: packet.length for packet in self.design.packets if packet.in_images}
        return image.unframed(words, self.trained.machine.config, self.fingerprint, lengths)

    def render(self, template: str, **values: object) -> str:
        return super().render(
            template, image_opening=image_packets(self.design.geometry, self.fingerprint)[0], **values
        )

    def load_image(self, data: bytes) -> Request[None]:
        if not data:
            raise InputError("the model image is empty")
        return requests.tell(self.transfers(image.as_words(data)), needs_model=False)

    def read_image(self) -> Request[bytes]:
        if not self.options.images:
            raise InputError("this core was made with --no-images, so it gives its model only through read_back")
        return requests.ask([[header(Op.READ_IMAGE)]], lambda replies: image.as_bytes(replies[0]))

    def model_in(self, data: bytes) -> TrainedModel:
        trained = self.trained.copy()
        trained.machine.config, contents = self._unframed(image.as_words(data))
        image.check_whole(contents, trained.machine)
        self.fill(trained, contents)
        trained.machine.check()
        return trained

    def fill(self, trained: TrainedModel, contents: list[Packet]) -> None:
        """Give `trained` the state that the packets of an image hold."""
        packets.read_state(trained.machine, contents)

    def find_memories(self) -> list[Memory]:
        return [Memory(ram.width, ram.depth, ram.block) for ram in rams_of(self.top())]

    def own_figures(self) -> dict[str, int]:
        return {
            **self.design.folding_options,
            **({"image_bytes": 4 * self.design.image_words} if self.options.images else {}),
            **self.decision_figures(),
            "most_cycles_per_training_step": self.design.longest_step_with_result,
            "cycles_after_reset": self.design.clearing_cycles,
        }

    def decision_figures(self) -> dict[str, int]:
        """How long the core takes to decide on a sample."""
        return {"latency_cycles": self.design.result_latency}

    @property
    def sweep_cycles(self) -> int:
        return self.design.longest_step

    @property
    def own_memories(self) -> list[Memory]:
        """The memories that are not common to all cores that learn. No folding changes them."""
        return list((Counter(self.memories) - Counter(self.design.shared_memories)).elements())

    def memories_beside(self, design: LearningDesign) -> list[Memory]:
        """The same for another design of this kind."""
        built = Counter(Memory(ram.width, ram.depth, ram.block) for ram in rams_of(design.circuit()))
        return list((built - Counter(design.shared_memories)).elements())

    @property
    def logic_share(self) -> float:
        return needs.needs_of(self.design, self.part, self.own_memories).logic_share(self.part)

    def fitted(self, usable_logic: float = needs.USABLE_LOGIC) -> Core:
        return self._refolded(1.0, usable_logic)

    def thrifty(self) -> Core:
        return self._refolded(_FEW_BLOCK_RAMS / self.part.brams) if self.brams > _FEW_BLOCK_RAMS else self

    def _refolded(self, ram_share: float, logic_share: float = needs.USABLE_LOGIC) -> Core:
        design = fitting.fitting_design(self.design, self.part, self.own_memories, ram_share, logic_share)
        if design is None or design.folding_options == self.design.folding_options:
            return self
        return type(self)(self.estimator, self._options_for(design))

    @property
    def patience(self) -> int:
        return 1000 + self.design.longest_silence

    @property
    def state_words(self) -> int:
        config = self.design.geometry.config
        clause = 4 + words_for(config.n_literals * slot_bits(config.state_bits))
        return config.n_clauses * (config.n_pools * clause + (4 + config.n_banks) * config.coalesced)

    def driver_calls(self, X: TableLike) -> list[DriverCall]:
        """Loading the C array must send model.bin."""
        sent = image.as_bytes(word for packet in self.transfers(self.image()) for word in packet)
        return [DriverCall("load", f"{self.name}_model, {self.name.upper()}_MODEL_WORDS", None, sent)]

    def asking_calls(self, X: TableLike, function: str, arguments: str, op: Op) -> Iterator[DriverCall]:
        """For each row, the call that asks for a decision with its sums."""
        for row, (inputs, (sums, winner)) in enumerate(zip(self.inputs(X), self.model_results(X), strict=True)):
            sent = image.as_bytes([header(op, 0, Flag.SUMS), *packets.sample(self.raw, inputs, self.voter.window)])
            yield DriverCall(
                function, arguments, row, sent, image.as_bytes(packets.result(sums, winner)), [winner, *sums]
            )

    def lemmas(self, outline: Outline) -> list[Lemma]:
        automata = self.render("automata_lemma.v", automata_ports=outline.ports(f"{self.name}_automata"))
        rule = "Tables 1 and 2 say" if self.voter.tolerance is None else "the rule for fuzzy clauses says"
        return [
            Lemma(f"every automaton of a word moves as {rule}", automata, delay=1),
            *self.bus_lemmas(self.inner_blocks),
            *(guard_lemmas.of_images(self) if self.options.images else ()),
        ]

    @property
    def registers(self) -> Sequence[Register]:
        return self.design.registers

    @property
    def longest_packet(self) -> int:
        return max(packet.length for packet in self.design.packets)

    def set_mask(self, active: ArrayLike) -> Request[None]:
        if np.shape(active) != (shape := self.voter.include.shape[:2]):
            raise InputError(f"the mask must have shape {shape}; got {np.shape(active)}")
        return requests.tell(packets.mask(np.asarray(active, bool)), needs_model=False)

    def load(self, trained: TrainedModel) -> Request[None]:
        if trained.can_learn and not self.suits(trained):
            raise InputError(f"a {self.kind} core can only load a {self.made_from}")
        ours, theirs = (self.built_in(model) | {"columns": model.encoding.names} for model in (self.trained, trained))
        for name, value in ours.items():
            if theirs.get(name) != value:
                sizes = f": {value} and {theirs.get(name)}" if isinstance(value, int) else ""
                raise InputError(f"the core and this model differ in {name}{sizes}")
        return requests.tell(self.load_packets(trained))

    def built_in(self, trained: TrainedModel) -> dict[str, object]:
        """What of a model is fixed in its core's logic."""
        return image.built_in(trained)

    def load_packets(self, trained: TrainedModel) -> Iterator[Packet]:
        """The packets that put a model into a core of its shape."""
        return (write for _, write in packets.state(trained.machine))

    def read_back(self) -> Request[TrainedModel]:
        trained = self.trained.copy()

        def finish(replies: list[Packet]) -> TrainedModel:
            packets.read_state(trained.machine, replies)
            return trained

        return requests.ask((read for read, _ in packets.state(trained.machine)), finish)
