"""How the registers and pins of any core that learns are joined to its receiver and its guard."""

from __future__ import annotations

from typing import Protocol

from amaranth import Module, Mux, Signal, Value

from tmhw.hw.bus.ports import CoreCircuit
from tmhw.hw.bus.protocol import MARGIN_FIELD_BITS, WORD, Error
from tmhw.hw.bus.receiver import Receiver
from tmhw.hw.bus.register_file import RegisterFile
from tmhw.hw.learning.guard import Guard
from tmhw.hw.lib.logic import stage


class TakesImages(Protocol):
    """The block that carries out the frame of an image."""

    sound: Value
    load_settings: Value


def connect_status(
    m: Module,
    core: CoreCircuit,
    registers: RegisterFile,
    guard: Guard,
    receiver: Receiver,
    status: Value,
    errors: Value,
    stepped: Value,
) -> None:
    """`errors` are those that the receiver does not find, and `stepped` marks each training step."""
    steps_started = Signal(WORD)
    with m.If(stepped):
        m.d.sync += steps_started.eq(steps_started + 1)
    m.d.sync += core.error.eq((registers.errors & int(~Error.RESET)).any())
    m.d.comb += [
        receiver.awake.eq(guard.awake),
        registers.status.eq(stage(m, "status", status)),
        registers.set_errors.eq(errors | receiver.error),
        registers.steps.eq(steps_started),
    ]


def connect_images(
    m: Module, core: CoreCircuit, registers: RegisterFile, guard: Guard, receiver: Receiver, port: TakesImages
) -> None:
    settings = receiver.words.payload
    m.d.comb += [
        guard.sound.eq(port.sound),
        registers.load_margin.valid.eq(port.load_settings),
        registers.load_margin.payload.eq(settings[:MARGIN_FIELD_BITS]),
        registers.load_threshold.valid.eq(port.load_settings),
        registers.load_threshold.payload.eq(settings[MARGIN_FIELD_BITS:]),
        registers.clear_errors.eq(Mux(port.sound & receiver.faultless, int(~Error.RESET), 0)),
        registers.model.eq(guard.whole),
        core.has_model.eq(stage(m, "whole", guard.whole, reset=True)),
    ]
