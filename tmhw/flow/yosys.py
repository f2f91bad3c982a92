"""Running Yosys and nextpnr: those from pip (YoWASP), or native ones if asked."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from tmhw.flow import tools


@dataclass(frozen=True)
class Toolchain:
    """YoWASP's tools see only their working folder, so every path given to them is relative."""

    folder: Path
    native: bool = False
    timeout: float = 3600

    def program(self, name: str) -> str:
        return name if self.native else f"yowasp-{name}"

    def run(self, name: str, *arguments: str, check: bool = True) -> str:
        return tools.run([tools.find(self.program(name)), *arguments], self.folder, self.timeout, check)

    def yosys(self, *commands: str, check: bool = True) -> str:
        (self.folder / "script.ys").write_text("\n".join(commands) + "\n")
        return self.run("yosys", "-q", "script.ys", check=check)

    def version(self, name: str) -> str:
        return tools.version(self.program(name))
