# amaranth: UnusedElaboratable=no
"""A model and the architecture chosen for it: what every later step of the flow starts from."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import one_of, whole
from tmhw.bandit import TsetlinBandit
from tmhw.data.columns import Columns
from tmhw.errors import InputError
from tmhw.flow.cores.names import checked_name
from tmhw.flow.synth.parts import DEFAULT_PART, part_named
from tmhw.hw.bandit.sequencer import Bandit
from tmhw.hw.bus.protocol import WORD
from tmhw.hw.bus.top import Top
from tmhw.hw.datapath.datapath import Probe
from tmhw.hw.datapath.geometry import Folding, Geometry
from tmhw.hw.frozen.core import Frozen
from tmhw.hw.frozen.design import FrozenDesign
from tmhw.hw.input.raw_format import RawInput
from tmhw.hw.learning import timing
from tmhw.hw.learning.design import BusDesign, Replay
from tmhw.hw.learning.learner import Learner
from tmhw.hw.learning.shell import Shell
from tmhw.model.machine import Machine

#: The options that only some kinds of core take.
_OWN_OPTIONS = {
    "learner": ("lanes", "clauses_per_cycle"),
    "frozen": ("pipeline", "stream_bits"),
    "bandit": ("lanes", "clauses_per_cycle", "pending"),
}


@dataclass(frozen=True)
class Options:
    """The architecture, as `tmhw verilog` takes it. None is the default."""

    core: str | None = None
    name: str = "tm_core"
    part: str = DEFAULT_PART
    lanes: int | None = None
    clauses_per_cycle: int | None = None
    raw: str | None = None
    raw_scale: float = 1.0
    pipeline: int | None = None
    stream_bits: int | None = None
    pending: int | None = None


class Core:
    """`design` is a `FrozenDesign` for the kind "frozen", and a `BusDesign` for "learner" and "bandit"."""

    def __init__(self, model: Any, options: Options, probe: Probe | None = None) -> None:
        self.model, self.name = model, checked_name(options.name)
        self.voter, self.encoding, self.labels = model._logic()
        is_bandit = isinstance(model, TsetlinBandit)
        usual = "bandit" if is_bandit else "learner" if isinstance(model._model, Machine) else "frozen"
        self.kind = one_of("core", options.core or usual, _OWN_OPTIONS)
        if is_bandit != (self.kind == "bandit"):
            raise InputError(f"this model is a {'bandit' if is_bandit else 'classifier'}; use --core {usual}")
        for name in sorted({name for names in _OWN_OPTIONS.values() for name in names} - {*_OWN_OPTIONS[self.kind]}):
            if getattr(options, name) is not None:
                raise InputError(f"--{name.replace('_', '-')} does not apply to a {self.kind} core")
        if options.raw is None and options.raw_scale != 1:
            raise InputError("--raw-scale needs --raw, as in --raw s16")
        part_named(options.part)
        self.raw = None if options.raw is None else RawInput.parse(self.encoding, options.raw, options.raw_scale)
        self.design: Any
        if self.kind == "frozen":
            self.design = FrozenDesign(self.voter, self.raw, options.pipeline, options.stream_bits)
            chosen = {"pipeline": self.design.pipeline, "stream_bits": self.design.stream_bits}
            self.in_bits, self.out_bits = self.design.stream_bits, self.design.result_bits
        else:
            if not is_bandit:
                model._follow_parameters()
            machine = model._machine
            folding = Folding.choose(machine.config, options.lanes, options.clauses_per_cycle)
            replay = _replay(model, options.pending) if is_bandit else None
            self.design = BusDesign(Geometry(machine.config, folding), machine.seed, self.raw, replay, probe or Probe())
            chosen = dataclasses.asdict(folding) | ({"pending": replay.pending} if replay else {})
            self.in_bits = self.out_bits = WORD
        #: With every default filled in, so that a stored bundle does not depend on later defaults.
        self.options = dataclasses.replace(options, core=self.kind, part=options.part.lower(), **chosen)

    @property
    def has_registers(self) -> bool:
        return self.kind != "frozen"

    def component(self) -> Top:
        if self.kind == "frozen":
            return Frozen(self.design)
        return Shell((Bandit if self.kind == "bandit" else Learner)(self.design))

    def patience(self) -> int:
        """More cycles than a sound core can go without a transfer."""
        return 1000 + (2 * self.design.beats if self.kind == "frozen" else timing.longest_silence(self.design))

    def inputs(self, X: Any) -> NDArray[Any]:
        """What the core takes for these rows: raw codes if it has an input stage, else bits."""
        bits = self.model._bits(X)
        return bits if self.raw is None else self.raw.codes(Columns.of(X))

    def bits(self, inputs: NDArray[Any]) -> NDArray[np.uint8]:
        """The bits that software makes of `inputs`."""
        return np.ascontiguousarray(inputs, np.uint8) if self.raw is None else self.raw.bits_of(inputs)


def _replay(bandit: TsetlinBandit, pending: int | None) -> Replay:
    settings = bandit._settings
    if settings.policy == "thompson":
        raise InputError("the bandit core plays the policies 'replay' and 'epsilon'; this bandit is 'thompson'")
    slots = 16 if pending is None else whole("pending", pending, 2, 1024)
    if slots & (slots - 1):
        raise InputError(f"pending must be a power of two; got {slots}")
    return Replay(bandit._exploration, settings.replays, settings.history, slots)
