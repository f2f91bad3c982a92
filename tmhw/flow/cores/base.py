# amaranth: UnusedElaboratable=no
"""A model and the architecture chosen for it: what every later step of the flow starts from."""

from __future__ import annotations

import abc
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
from amaranth import Shape
from amaranth.lib import wiring
from numpy.typing import ArrayLike, NDArray

from tmhw import __version__
from tmhw._util.checks import one_of, real
from tmhw.bandit import TsetlinBandit
from tmhw.data.columns import TableLike
from tmhw.data.raw import RawInput
from tmhw.engine import native
from tmhw.errors import InputError
from tmhw.estimators.novelty import TsetlinNoveltyDetector
from tmhw.estimators.supervised import SupervisedEstimator
from tmhw.flow.c_booleanizer import SampleLayout
from tmhw.flow.cores.buses import BUSES, USUAL_BUS
from tmhw.flow.cores.names import checked_name
from tmhw.flow.cores.options import COMMON_OPTIONS, CoreOptions
from tmhw.flow.cosim import stimulus
from tmhw.flow.cosim.commands import Action, Command
from tmhw.flow.cosim.port_scenario import with_port_checks
from tmhw.flow.cosim.scenario import Trial
from tmhw.flow.formal import lemmas
from tmhw.flow.formal.lemmas import Lemma, Refuter
from tmhw.flow.formal.outline import Outline
from tmhw.flow.host import packets
from tmhw.flow.host.packets import Integers, Packet
from tmhw.flow.host.requests import Request
from tmhw.flow.render import render
from tmhw.flow.synth.memories import mapping_of
from tmhw.flow.synth.needs import USABLE_LOGIC
from tmhw.flow.synth.parts import part_named
from tmhw.hw.bus import port_map, protocol
from tmhw.hw.bus.ports import CoreCircuit
from tmhw.hw.bus.regmap import Register
from tmhw.hw.bus.vivado import interface_attributes
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.ram import Memory
from tmhw.hw.verilog.emit import to_verilog
from tmhw.model.trained import TrainedModel, trained_model

#: The flow saves an estimator, and looks at it only through `trained_model`.
Estimator: TypeAlias = SupervisedEstimator | TsetlinNoveltyDetector | TsetlinBandit


class Port(NamedTuple):
    name: str
    direction: str  #: This is "in" or "out".
    bits: int


class DriverCall(NamedTuple):
    """A call of a function of the C driver, after the booleanizer has made `sample` of one of some rows."""

    function: str
    arguments: str  #: Those after the bus, in C.
    row: int | None
    sent: bytes
    reply: bytes = b""
    results: Sequence[int] = (0,)  #: What it returns, and then what it leaves in `sums`.


class Core(abc.ABC):
    """All that the flow knows about one kind of core. `registry.core_for` makes one."""

    #: The name that `--core` takes.
    kind: ClassVar[str]
    #: What error messages call the estimator that this kind is made from.
    made_from: ClassVar[str] = "classifier, regressor or detector"
    #: The fields of `CoreOptions` that this kind takes, apart from the common ones.
    own_options: ClassVar[tuple[str, ...]]
    #: Where `render` looks for a template, in order.
    template_folders: ClassVar[tuple[str, ...]]
    #: The rate that `verify` measures, and how many steps of the scenario make one unit of it.
    rate_name: ClassVar[str]
    steps_per_rate: ClassVar[int] = 1
    #: Whether a model is made to fit it by `shrink`.
    shrinks: ClassVar[bool] = False
    #: Whether it cuts a signal that goes on into the model's segments by itself.
    follows_hops: ClassVar[bool] = False
    #: Whether `verify --data` reads the file's labels.
    uses_labels: ClassVar[bool] = False
    #: What `verify --formal` names as checked only by simulation.
    left_to_simulation: ClassVar[tuple[str, ...]] = ()

    #: The circuit's parameters, which templates read.
    design: object
    #: The widths of the input stream and the output stream.
    request_bits: int
    reply_bits: int
    #: The bits that one unit takes on each stream, with its padding: a word, or a frozen core's pixel and its result.
    in_bits: int
    out_bits: int

    def __init__(self, estimator: Estimator, options: CoreOptions) -> None:
        self.estimator, self.name = estimator, checked_name(options.name)
        self.voter, self.encoding = self.trained.voter, self.trained.encoding
        for name, value in sorted(dataclasses.asdict(options).items()):
            if value is not None and name not in (*COMMON_OPTIONS, *self.own_options):
                raise InputError(
                    f"--{'no-' * (value is False)}{name.replace('_', '-')} does not apply to a {self.kind} core"
                )
        if options.raw is None and options.raw_scale not in (None, 1):
            raise InputError("--raw-scale needs --raw, as in --raw s16")
        self.bus = BUSES[one_of("bus", USUAL_BUS.name if options.bus is None else options.bus, BUSES)]
        self.bus_name = self.bus.name
        if self.bus.mapped and (self.name == "irq" or self.name.startswith("wb_")):
            raise InputError(f"{self.name!r} is taken by a port of --bus {self.bus.name}; try --name my_{self.name}")
        self.part = part_named(options.part)
        self.clock_mhz = real("--clock-mhz", 100 if options.clock_mhz is None else options.clock_mhz, 0.001, 2000)
        self.raw = None if options.raw is None else RawInput.parse(self.encoding, options.raw, options.raw_scale)
        #: Each kind fills in its own defaults, so that a stored bundle does not depend on those of a later release.
        self.options = dataclasses.replace(options, core=self.kind, part=options.part.lower(), bus=self.bus.name)
        self.options = dataclasses.replace(self.options, raw_scale=self.raw.scale if self.raw else None)

    @classmethod
    @abc.abstractmethod
    def suits(cls, trained: TrainedModel) -> bool:
        """Whether a core of this kind can be made of this model."""

    @property
    def trained(self) -> TrainedModel:
        return trained_model(self.estimator)

    # The circuit and the files that go with it

    @abc.abstractmethod
    def circuit(self) -> CoreCircuit:
        """A new circuit, on no bus."""

    def top(self) -> Block:
        """A new top-level circuit, with its bus ports."""
        return self.bus.adapter(self.circuit())

    def with_words(self) -> CoreOptions:
        """The options of this core with streams of 32 bits."""
        return self.options

    @functools.cached_property
    def ports(self) -> list[Port]:
        return [
            Port(name, "in" if member.flow == wiring.In else "out", Shape.cast(member.shape).width)
            for name, member in self.top().signature.members.items()
        ]

    def has_port(self, name: str) -> bool:
        return any(port.name == name for port in self.ports)

    def verilog(self) -> str:
        banner = (
            f"{self.name}: a Tsetlin Machine {self.kind} core, made by tmhw {__version__} from model.npz.\n"
            "README.md beside this file is its datasheet. Make it again rather than editing it."
        )
        return to_verilog(self.top(), self.name, banner, interface_attributes([port.name for port in self.ports]))

    def render(self, template: str, **values: object) -> str:
        """Fill in this kind's version of a template."""
        usual = {"core": self, "design": self.design, "name": self.name, "NAME": self.name.upper(), "Command": Command}
        usual |= {"model": self.trained, "protocol": protocol, "port_map": port_map}
        return render(template, self.template_folders, usual | values)

    @property
    @abc.abstractmethod
    def sample_layout(self) -> SampleLayout:
        """How the C driver packs a sample for this core."""

    @property
    def alignment(self) -> int:
        """The bytes to which a DMA engine may need its buffers aligned: the wider stream's, as a power of two."""
        return 1 << (max(self.request_bits, self.reply_bits, protocol.WORD) // 8 - 1).bit_length()

    def image(self) -> Packet:
        """The words of model.bin. A frozen core has none."""
        return []

    def stored_image(self) -> Packet:
        """The image that the core would give of the trained model, if it is one that a flash can keep."""
        return []

    # Figures that are known before synthesis

    def figures(self) -> dict[str, object]:
        """Bits and cycles are exact. `brams` is an estimate of how the synthesizer packs the memories."""
        figures: dict[str, object] = {"core": self.kind, "name": self.name, "part": self.options.part}
        figures |= self.own_figures()
        if self.raw:
            figures["raw_scale"] = self.raw.scale
        if (cut := self.trained.segmenting) and cut.hop != cut.length and not self.follows_hops:
            figures["hop"] = f"the host must send a whole segment of {cut.length} steps for each hop of {cut.hop}"
        figures |= {"memory_bits": sum(memory.width * memory.depth for memory in self.memories), "brams": self.brams}
        figures |= {"part_brams": self.part.brams, "memory_fits": self.memory_fits}
        if self.logic_fits is not None:
            figures["logic_fits"] = self.logic_fits
        return figures

    def rates(self, clock_mhz: float) -> dict[str, object]:
        """Roughly how many samples a second the core itself can take at this clock."""
        rates = {
            f"{name}_a_second": float(f"{clock_mhz * 1e6 / count:.2g}") for name, count in self.usual_cycles.items()
        }
        return {"clock_mhz": clock_mhz, **rates} if rates else {}

    @property
    def usual_cycles(self) -> dict[str, int]:
        """The cycles that each kind of work usually takes, if the user has a choice of cores for it."""
        return {}

    @functools.cached_property
    def memories(self) -> list[Memory]:
        return self.find_memories()

    @property
    def brams(self) -> float:
        return mapping_of(self.memories, self.part).blocks

    @property
    def logic_share(self) -> float | None:
        """A cautious estimate of how much of the part's logic it takes. It is None if only synthesis can tell."""
        return None

    @property
    def logic_fits(self) -> bool | None:
        return None if self.logic_share is None else self.logic_share <= USABLE_LOGIC

    @property
    def memory_fits(self) -> bool:
        return self.brams <= self.part.brams

    @property
    def fits(self) -> bool:
        """Whether the estimates fit the part."""
        return self.memory_fits and self.logic_fits is not False

    @abc.abstractmethod
    def find_memories(self) -> list[Memory]:
        """Every memory in the circuit."""

    @abc.abstractmethod
    def own_figures(self) -> dict[str, int]:
        """The figures that are particular to this kind, such as its folding and its cycles."""

    @property
    @abc.abstractmethod
    def sweep_cycles(self) -> int:
        """The count of cycles by which `sweep` compares designs."""

    def fitted(self, usable_logic: float = USABLE_LOGIC) -> Core:
        """This core or, if it does not fit in that share of its part's logic, the fastest of its kind that does."""
        return self

    def open_options(self) -> CoreOptions:
        """The options with all left open that only changes the core's size and speed."""
        return dataclasses.replace(self.options, lanes=None, clauses_per_cycle=None, places_per_cycle=None)

    def thrifty(self) -> Core:
        """This core or, if it spreads a small model over many block RAMs, the fastest one that does not."""
        return self

    @abc.abstractmethod
    def smaller_model(self, model: str, logic_share: float | None) -> str:
        """The command that makes a model whose core fits. `model` names this one's file, ready for a shell."""

    # Inputs

    def inputs(self, X: TableLike) -> Integers:
        """What the core takes for these rows: raw codes if it has an input stage, and otherwise bits."""
        bits = self.trained.bits(X)  # This also checks the rows.
        return bits if self.raw is None else self.raw.codes(self.trained.samples(X))

    def bits(self, inputs: Integers) -> NDArray[np.uint8]:
        """The bits that software makes of `inputs`."""
        return packets.bits_of(self.raw, inputs)

    def example_inputs(self, count: int, rng: np.random.RandomState) -> Integers:
        """Inputs that exercise the model."""
        return stimulus.inputs(self.voter, self.raw, count, rng)

    def example_labels(self, count: int, rng: np.random.RandomState) -> Integers:
        return rng.randint(self.voter.n_classes, size=count)

    def example_rows(self, count: int, rng: np.random.RandomState) -> NDArray[np.generic]:
        """Rows as the model takes them, which exercise it."""
        if self.encoding.passthrough:
            return self.example_inputs(count, rng)
        rows = stimulus.table(self.encoding, self.raw, count, rng)
        # A front end would take flat rows for clips.
        return rows.astype(float).reshape(count, *self.encoding.shape or ()) if self.trained.front_end else rows

    # Simulation and proof

    @property
    @abc.abstractmethod
    def patience(self) -> int:
        """More cycles than a sound core can go without a transfer."""

    @property
    def state_words(self) -> int:
        """The words that it takes to read back what the core has learnt. It is 0 if the core does not learn."""
        return 0

    @property
    def cycles_per_state_word(self) -> int:
        """Roughly how long the scenario takes over each of those words. It only helps to choose a simulator."""
        return 10

    @property
    @abc.abstractmethod
    def cycles_per_step(self) -> int:
        """Roughly how long one step of the scenario takes. It only helps to choose a simulator."""

    @abc.abstractmethod
    def scenario(self, trial: Trial) -> Iterator[Action]:
        """What `verify` and the bundle's testbench put the core through, beginning with a reset."""

    def actions(self, trial: Trial) -> Iterator[Action]:
        """The scenario, with the checks of a memory-mapped port if the core has one."""
        if not self.bus.mapped:
            return self.scenario(trial)
        return with_port_checks(self.scenario(trial))

    @abc.abstractmethod
    def driver_calls(self, X: TableLike) -> list[DriverCall]:
        """What `verify` asks of the C driver, for these rows."""

    def model_results(self, X: TableLike) -> Iterator[tuple[Integers, int]]:
        """The engine's sums and decision for the inputs that the core gets for each row."""
        sums = native.class_sums(self.voter, self.bits(self.inputs(X)))
        return zip(sums, self.voter.head.decide(sums).tolist(), strict=True)

    @abc.abstractmethod
    def lemmas(self, outline: Outline) -> list[Lemma]:
        """What `verify --formal` proves about the Verilog that has this outline."""

    def bus_lemmas(self, blocks: Sequence[str]) -> list[Lemma]:
        """The lemmas about the core's ports. `blocks` are those of its modules that play no part in them."""
        if self.bus.mapped:
            return lemmas.of_mapped_port(self, self.bus.name)
        channels = lemmas.STREAM_CHANNELS | (lemmas.REGISTER_CHANNELS if self.registers else {})
        return [lemmas.handshakes(self, channels, blocks)]

    def counterexample(self, outline: Outline, failure: dict[str, int], refute: Refuter) -> dict[str, object]:
        """What to add to the report when a lemma has failed with its signals at the values in `failure`."""
        return {}

    # Requests from a host. A kind overrides those that it can serve, and `tmhw.sim` describes each.

    @property
    def registers(self) -> Sequence[Register]:
        """The core's own registers. A memory-mapped bus adds `bus.registers`."""
        return ()

    @property
    def longest_packet(self) -> int:
        """The words of the longest packet. It is 0 if packets have no header."""
        return 0

    def address_of(self, register: str) -> int:
        addresses = {known.name: known.address for known in (*self.registers, *self.bus.registers)}
        if not addresses:
            raise self._cannot("use registers")
        if register.upper() not in addresses:
            raise InputError(f"there is no register {register!r}; the core has {', '.join(addresses)}")
        return addresses[register.upper()]

    def classify(self, X: TableLike) -> Request[list[tuple[Integers, int]]]:
        """Ask for each row's class sums and class number."""
        raise self._cannot("classify")

    def class_sums(self, X: TableLike) -> Request[Integers]:
        return self.classify(X).then(lambda results: np.array([sums for sums, _ in results]))

    def predict(self, X: TableLike) -> Request[NDArray[np.generic]]:
        meaning = self.trained.answers.meaning
        return self.classify(X).then(
            lambda results: meaning(np.array([n for _, n in results]), np.array([sums for sums, _ in results]))
        )

    def watch(self, X: TableLike) -> Request[NDArray[np.generic]]:
        raise self._cannot("watch; that takes a novelty detector's compact core")

    def train(self, X: TableLike, y: ArrayLike) -> Request[None]:
        raise self._cannot("train on labels")

    def set_mask(self, active: ArrayLike) -> Request[None]:
        raise self._cannot("mask clauses")

    def load(self, trained: TrainedModel) -> Request[None]:
        raise self._cannot("load a model")

    def read_back(self) -> Request[TrainedModel]:
        raise self._cannot("read a model back")

    def load_image(self, data: bytes) -> Request[None]:
        raise self._cannot("load an image")

    def read_image(self) -> Request[bytes]:
        raise self._cannot("give an image")

    def model_in(self, data: bytes) -> TrainedModel:
        """The model that an image of this core holds."""
        raise self._cannot("have an image")

    def choose(self, context: ArrayLike) -> Request[tuple[int | str, int]]:
        raise self._cannot("choose an arm")

    def reward(self, tag: int, reward: float) -> Request[None]:
        raise self._cannot("take a reward")

    def _cannot(self, what: str) -> InputError:
        return InputError(f"this is a {self.kind} core, which cannot {what}")
