"""What tmhw needs to know of a board. The files beside this one are such descriptions, and users can write more."""

from __future__ import annotations

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from tmhw._util.checks import one_of, real
from tmhw.errors import InputError
from tmhw.flow.synth.parts import part_named
from tmhw.hw.board.frames import BAUD

BOARDS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
_NEEDED_PINS = ("clock", "rx", "tx")
_FLASH_PINS = ("flash_clock", "flash_select", "flash_in", "flash_out")
_MICROPHONE_PINS = ("microphone_clock", "microphone_select", "microphone_data")
_LIGHTS = ("error", "has_model", "alarm")
_MAY_BE_ACTIVE_LOW = ("button", *_LIGHTS)
_PINS = (*_NEEDED_PINS, *_MAY_BE_ACTIVE_LOW, *_FLASH_PINS, "flash_protect", "flash_hold", *_MICROPHONE_PINS)
INPUT_PINS = ("clock", "rx", "button", "flash_out", "microphone_data")
#: Both ends of a serial line may be off by about this share.
_BAUD_TOLERANCE = 0.02
_LEAST_CYCLES_PER_BIT = 8


@dataclass(frozen=True)
class Board:
    """The fields of a description. `docs/boards.md` explains them."""

    part: str
    oscillator_mhz: float
    pins: dict[str, int | str]
    clock_mhz: float | None = None
    pll: str | None = None
    active_low: list[str] = field(default_factory=list)
    standards: dict[str, str] = field(default_factory=dict)
    program: str | None = None

    def __post_init__(self) -> None:
        family = one_of("the part's family", part_named(self.part).family, ("ice40", "gowin"))
        for role, text in [*self.pins.items(), *self.standards.items()]:
            if not re.fullmatch(r"\w+", str(text), re.ASCII):
                raise InputError(f"{role} must be letters and digits; got {text!r}")
            one_of("a pin", role, _PINS)
        for role in self.active_low:
            one_of("a pin in active_low", role, _MAY_BE_ACTIVE_LOW)
        has_flash = any(role.startswith("flash") for role in self.pins)
        needed = (*_NEEDED_PINS, *_FLASH_PINS * has_flash, *_MICROPHONE_PINS * self.has_microphone)
        if missing := [role for role in needed if role not in self.pins]:
            raise InputError(f"it lacks the pin {missing[0]}")
        if family != "ice40" and (self.pll or has_flash):
            raise InputError("only an iCE40 board can have a PLL or a flash")
        if self.clock_mhz is not None:
            one_of("pll, which clock_mhz needs,", self.pll, ("pad", "core"))
        for mhz in self.clocks:
            cycles_per_bit(real("a clock", mhz, 1, 170))

    @property
    def has_flash(self) -> bool:
        return "flash_clock" in self.pins

    @property
    def has_microphone(self) -> bool:
        return any(role in self.pins for role in _MICROPHONE_PINS)

    @property
    def lights(self) -> list[str]:
        return [role for role in _LIGHTS if role in self.pins]

    @property
    def clocks(self) -> list[float]:
        """The clock rates to try, the fastest first."""
        return [mhz for mhz in (self.clock_mhz, self.oscillator_mhz) if mhz is not None]


def cycles_per_bit(clock_mhz: float) -> int:
    exact = clock_mhz * 1e6 / BAUD
    if abs(round(exact) / exact - 1) > _BAUD_TOLERANCE or exact < _LEAST_CYCLES_PER_BIT:
        raise InputError(f"a clock of {clock_mhz:g} MHz cannot make {BAUD:,} baud; it should be whole, and 8 or more")
    return round(exact)


def board_named(name: str) -> Board:
    """One of `BOARDS`, or the path of a description."""
    path = BOARDS.get(name.lower(), Path(name))
    if not path.is_file():
        raise InputError(f"the board must be {', '.join(BOARDS)} or the file of a description; got {name!r}")
    try:
        return Board(**tomllib.loads(path.read_text("utf-8-sig")))
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path} does not describe a board: {str(error).removeprefix('Board.__init__() ')}") from None
