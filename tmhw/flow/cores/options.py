"""The choices that turn a model into a core."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from tmhw.flow.synth.parts import DEFAULT_PART

#: The options that every kind of core takes. A kind lists its others in `Core.own_options`.
COMMON_OPTIONS = ("core", "name", "part", "raw", "raw_scale", "bus", "clock_mhz")
_USUAL = {"name": "tm_core", "bus": "axi-stream"}


@dataclass(frozen=True)
class CoreOptions:
    """The flags of `tmhw verilog`, which a bundle keeps in core.json. None stands for the default."""

    core: str | None = None
    name: str = "tm_core"
    part: str = DEFAULT_PART
    lanes: int | None = None
    clauses_per_cycle: int | None = None
    raw: str | None = None
    raw_scale: float | None = None
    pipeline: int | None = None
    stream_bits: int | None = None
    pending: int | None = None
    places_per_cycle: int | None = None
    result_bits: int | None = None
    bus: str | None = None
    clock_mhz: float | None = None
    preload: bool | None = None
    images: bool | None = None  #: Whether a core that learns has the port that takes and gives a whole model image.
    learn_samples: int | None = None
    level_samples: int | None = None

    def flags(self) -> list[str]:
        """The words of a command line that gives these options. Those that have their usual values are left out."""
        words = []
        for name, value in asdict(self).items():
            flag = name.replace("_", "-")
            if value is False:
                words.append(f"--no-{flag}")
            elif value is not True and value not in (None, _USUAL.get(name)):
                words += [f"--{flag}", f"{value:.15g}" if isinstance(value, float) else str(value)]
        return words
