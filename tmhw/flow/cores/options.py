"""The choices that turn a model into a core."""

from __future__ import annotations

from dataclasses import dataclass

from tmhw.flow.synth.parts import DEFAULT_PART

#: The options that every kind of core takes. A kind lists its others in `Core.own_options`.
COMMON_OPTIONS = ("core", "name", "part", "raw", "raw_scale", "bus", "clock_mhz")


@dataclass(frozen=True)
class CoreOptions:
    """The flags of `tmhw verilog`, which a bundle keeps in core.json. None stands for the default."""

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
    places_per_cycle: int | None = None
    result_bits: int | None = None
    bus: str | None = None
    clock_mhz: float | None = None
    preload: bool | None = None
    images: bool | None = None  #: Whether a core that learns has the port that takes and gives a whole model image.
