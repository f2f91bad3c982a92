"""A small LiteX SoC: a VexRiscv, its ROM and RAM, a UART, and a tmhw core. Firmware takes the BIOS's place."""

from __future__ import annotations

import contextlib
import runpy
import shutil
from pathlib import Path

from litex.build.generic_platform import GenericPlatform, Pins, Subsignal
from litex.build.io import CRG
from litex.soc.integration import export
from litex.soc.integration.common import get_mem_data
from litex.soc.integration.soc_core import SoCCore

CLOCK_HZ = 25_000_000
BAUD = 3_000_000
_PINS = [("clk", 0, Pins(1)), ("serial", 0, Subsignal("tx", Pins(1)), Subsignal("rx", Pins(1)))]


class LearnerSoC(SoCCore):
    """`litex_module` is the file NAME_litex.py of a bundle. For a board, use its platform and its clocks instead."""

    def __init__(self, litex_module: Path, rom_bytes: int, ram_bytes: int) -> None:
        platform = GenericPlatform(device="", io=_PINS, name="soc")
        self.crg = CRG(platform.request("clk"))
        super().__init__(
            platform,
            CLOCK_HZ,
            cpu_type="vexriscv",
            cpu_variant="lite",
            integrated_rom_size=rom_bytes,
            integrated_sram_size=ram_bytes,
            uart_baudrate=BAUD,
        )
        runpy.run_path(str(litex_module))["add_to"](self)
        self.finalize()

    def write_addresses(self, folder: Path) -> None:
        """Write what the firmware and its linker need to know of the SoC."""
        (folder / "mem.h").write_text(export.get_mem_header(self.mem_regions))
        (folder / "regions.ld").write_text(export.get_linker_regions(self.mem_regions))
        (folder / "csr.h").write_text(
            export.get_csr_header(self.csr_regions, self.constants, with_access_functions=False)
        )

    def write_verilog(self, folder: Path, firmware: Path) -> list[str]:
        """Write the SoC with this firmware in its ROM, and copy its other sources beside it. Returns their names."""
        self.init_rom("rom", get_mem_data(str(firmware), endianness="little"), auto_size=False)
        with contextlib.chdir(folder):  # LiteX writes the contents of memories into the working folder.
            self.platform.get_verilog(self, name="soc").write("soc.v")
        return ["soc.v", *(Path(shutil.copy(path, folder)).name for path, *_ in self.platform.sources)]
