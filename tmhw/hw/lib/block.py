"""The base of every circuit."""

from __future__ import annotations

import re
from typing import Any

from amaranth import Module
from amaranth.lib import wiring


class Block(wiring.Component):
    """Becomes a Verilog module with exactly the ports of its signature, and `clk` and `rst`.

    Left to itself, Amaranth makes up a submodule's ports from the nets that happen to cross into it. Those mean
    nothing in a waveform, and no lemma could be stated about them.
    """

    @property
    def module_name(self) -> str:
        return re.sub(r"(?<=.)([A-Z])", r"_\1", type(self).__name__).lower()

    def circuit(self) -> Module:
        raise NotImplementedError

    def elaborate(self, platform: Any) -> Any:
        return platform.instantiate(self)
