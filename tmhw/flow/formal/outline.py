"""The modules and ports of the Verilog that is on disk. Unused ones are pruned, so the lemmas must look."""

from __future__ import annotations

import re

#: An attribute, as in (* name = "value" *), counts as a comment.
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/|\(\* .*? \*\)", re.DOTALL)
_HEADER = re.compile(r"\bmodule\s+(\w+)\s*\(([^;]*)\)\s*;")
#: In a list of ports, with or without their declarations, a port's name is the word before a comma or the end.
_PORT = re.compile(r"(\w+)\s*(?:,|$)")


class Outline:
    def __init__(self, verilog: str) -> None:
        headers = _HEADER.findall(_COMMENT.sub("", verilog))
        self._ports = {module: _PORT.findall(ports) for module, ports in headers}

    def ports(self, module: str) -> list[str]:
        """The names of a module's ports. There are none if the module is missing."""
        return self._ports.get(module, [])

    def clocking(self, module: str) -> list[str]:
        """The connections of a module's clock and reset, as far as it has them, to wires of the same names."""
        return [f".{port}({port})" for port in ("clk", "rst") if port in self.ports(module)]
