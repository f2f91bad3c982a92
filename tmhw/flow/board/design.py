# amaranth: UnusedElaboratable=no
"""A core on a board, and the files that describe that design."""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import dataclass

from tmhw import __version__
from tmhw._util.checks import one_of
from tmhw.answers.alarms import Alarms
from tmhw.flow.board import hearing
from tmhw.flow.board.description import INPUT_PINS, Board, cycles_per_bit
from tmhw.flow.cores.base import Core, Estimator
from tmhw.flow.cores.compact import CompactCore
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import KINDS, core_for, fitted_core
from tmhw.flow.host.image import as_bytes
from tmhw.flow.render import render
from tmhw.flow.synth.needs import USABLE_LOGIC
from tmhw.flow.synth.parts import part_named
from tmhw.hw.board.board import BoardCircuit
from tmhw.hw.board.flash import PAGE_BYTES, Slots
from tmhw.hw.board.listener import Hearing
from tmhw.hw.verilog.emit import to_verilog
from tmhw.model.trained import trained_model

#: The logic that a UART and a flash take beside the core.
_UART_LUTS, _FLASH_LUTS = 150, 350
_ERASED = b"\xff"


def core_on(board: Board, estimator: Estimator, options: CoreOptions) -> Core:
    """The fastest core of the model that leaves room for the rest of the board's design."""
    trained = trained_model(estimator)
    hears = trained.front_end is not None
    if hears and trained.can_learn and not options.core:  # Sound leaves it ample time, and needs the block RAM.
        options = dataclasses.replace(options, core=CompactCore.kind)
    if (
        hears
        and isinstance(trained.answers, Alarms)
        and "preload" in KINDS[one_of("core", options.core, KINDS)].own_options
    ):
        options = dataclasses.replace(options, preload=False)  # Only then can the button make it blank.
    beside = (_UART_LUTS + _FLASH_LUTS * board.has_flash + hearing.LUTS * hears) / part_named(board.part).luts
    core = fitted_core(estimator, dataclasses.replace(options, part=board.part), USABLE_LOGIC - beside)
    return core_for(estimator, core.with_words())


@dataclass(frozen=True)
class BoardDesign:
    board: Board
    core: Core
    clock_mhz: float
    #: Whether the host can reach the core's registers, which takes some logic.
    with_registers: bool = True

    @property
    def name(self) -> str:
        return f"{self.core.name}_board"

    @property
    def slots(self) -> Slots | None:
        image = self.core.stored_image()
        return Slots(len(image)) if image and self.board.has_flash else None

    @functools.cached_property
    def hearing(self) -> Hearing | None:
        return hearing.hearing_of(self.board, self.core, self.clock_mhz)

    @property
    def relearns(self) -> bool:
        """Whether the button makes a detector learn anew. Otherwise it is a reset."""
        return self.hearing is not None and not self.hearing.label_bits

    def figures(self) -> dict[str, object]:
        figures = {"clock_mhz": self.clock_mhz} | self.core.rates(self.clock_mhz)
        figures |= {"has_registers": self.with_registers and bool(self.core.registers), "remembers": bool(self.slots)}
        if self.hearing:
            figures["microphone_hz"] = round(hearing.microphone_rate(self.hearing.framing, self.clock_mhz))
            figures |= {} if self.relearns else {"events_kept": self.hearing.capacity}
        return figures

    @property
    def uses_pll(self) -> bool:
        return self.clock_mhz != self.board.oscillator_mhz

    def sources(self) -> dict[str, str]:
        """The text of the Verilog and of the pins' constraints, by file. A PLL's module is not among them."""
        circuit = BoardCircuit(
            self.core.circuit(), cycles_per_bit(self.clock_mhz), self.slots, self.with_registers, self.hearing
        )
        banner = f"{self.name}: a Tsetlin Machine {self.core.kind} core behind a UART, made by tmhw {__version__}."
        constraints = "pins.pcf" if self.core.part.family == "ice40" else "pins.cst"
        return {
            "board.v": to_verilog(circuit, self.name, banner),
            "top.v": self.render("top.v"),
            constraints: self.render(constraints),
        }

    def render(self, template: str) -> str:
        unused = ("flash",) * (not self.slots) + ("microphone",) * (not self.hearing)
        pins = {role: pin for role, pin in self.board.pins.items() if not role.startswith(unused)}
        return render(template, ["board"], {"design": self, "board": self.board, "pins": pins, "inputs": INPUT_PINS})

    def flash_contents(self, bitstream: bytes) -> bytes:
        """The bitstream, with the model in the first slot. It reaches into the second, to erase what was there."""
        if (slots := self.slots) is None:
            return bitstream
        with_model = bitstream.ljust(slots.start(0), _ERASED) + as_bytes(self.core.stored_image())
        return with_model.ljust(slots.start(1) + PAGE_BYTES, _ERASED)
