"""A board in simulation, from its pins on, as the serial port at the other end of its cable."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tmhw.flow import tools
from tmhw.flow.board.design import BoardDesign
from tmhw.flow.cosim.pipe import BenchPipe

_SEND, _RECEIVE, _BREAK, _WAIT, _POWER_OFF, _BUTTON, _LIGHTS = range(7)
_TIMEOUT = 600


class SimulatedBoard:
    """Has what `BoardCore` uses of pyserial's port. Its flash starts as `tmhw bitstream` fills it.

    `verilog` may stand for the design's board.v, with `flags` for Verilator. `busy_share` scales busy times.
    `sound` is the 16-bit samples that a microphone hears from when the power comes on.
    """

    def __init__(
        self,
        design: BoardDesign,
        verilog: Sequence[Path] = (),
        flags: Sequence[str] = (),
        busy_share: float = 1.0,
        sound: ArrayLike = (),
    ) -> None:
        tools.check_simulator("verilator")
        self._temporary = tempfile.TemporaryDirectory(prefix="tmhw-")
        self._folder, self._busy_share, self._powerings = Path(self._temporary.name), busy_share, 0
        self._clock_hz, self._lights = design.clock_mhz * 1e6, design.board.lights
        #: Seconds of simulated time for which `read` waits.
        self.timeout = 10.0
        texts = {name: design.render(name) for name in ("top.v", "flash_model.v", "microphone_model.v", "bench.v")}
        texts |= {f"source_{i}.v": path.read_text() for i, path in enumerate(verilog)} or {
            "board.v": design.sources()["board.v"]
        }
        for name, text in texts.items():
            (self._folder / name).write_text(text)
        (self._folder / "flash.hex").write_text(design.flash_contents(b"\xff").hex("\n") + "\n")
        build = [
            tools.find("verilator"),
            "--cc",
            "--exe",
            "--build",
            "-j",
            "0",
            "-Wno-fatal",
            "-O3",
            *("-MAKEFLAGS", "OPT_FAST=-O2"),
            "--x-initial",
            "unique",
            *flags,
        ]
        (self._folder / "clock.cpp").write_text(design.render("clock.cpp"))
        tools.run([*build, "--top-module", "bench", "-o", "bench", "clock.cpp", *texts], self._folder, _TIMEOUT)
        self.power_on(sound)

    def power_on(self, sound: ArrayLike = ()) -> None:
        """Registers that have no initial value, and the SPRAMs, start with other contents each time."""
        self._powerings += 1
        (self._folder / "sound.raw").write_bytes(np.asarray(sound, ">i2").tobytes())
        chance = ["+verilator+rand+reset+2", f"+verilator+seed+{self._powerings}"]
        self._pipe = BenchPipe(["obj_dir/bench", *chance, f"+busy_share={self._busy_share}"], self._folder, _TIMEOUT)

    def power_off(self) -> None:
        """An erase or a write that is under way leaves a random part of its bits changed."""
        self._do(_POWER_OFF)
        self._pipe.close(_TIMEOUT)

    @property
    def cycles(self) -> int:
        """Clock cycles since the power came on."""
        return self._pipe.cycle

    def wait(self, cycles: int) -> None:
        self._do(_WAIT, cycles)

    def press_button(self, cycles: int) -> None:
        self._do(_BUTTON, 1)
        self.wait(cycles)
        self._do(_BUTTON, 0)

    def lights(self) -> set[str]:
        """Those that are on, by the names of their pins."""
        return {role for role, is_on in zip(self._lights, self._do(_LIGHTS), strict=True) if is_on}

    def write(self, data: bytes) -> None:
        self._pipe.send([(_SEND, byte, 0) for byte in data])

    def read(self, size: int) -> bytes:
        received = bytearray()
        while len(received) < size and (byte := self._do(_RECEIVE, int(self.timeout * self._clock_hz))):
            received += bytes(byte)
        return bytes(received)

    def send_break(self, duration: float) -> None:
        self._do(_BREAK)

    def reset_input_buffer(self) -> None:
        while self._do(_RECEIVE, 0):
            pass

    def close(self) -> None:
        self._pipe.close()
        self._temporary.cleanup()

    def _do(self, command: int, number: int = 0) -> list[int]:
        self._pipe.send([(command, number, 0)])
        return self._pipe.report("done")
