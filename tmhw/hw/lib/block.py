"""The base of every circuit."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, ClassVar, Protocol

from amaranth import Instance, Module
from amaranth.lib import wiring

if TYPE_CHECKING:
    from tmhw.hw.lib.ram import Ram


class Platform(Protocol):
    """What a block asks of whoever turns it into Verilog. Amaranth's simulator passes None instead."""

    def instantiate(self, block: Block) -> Instance | Module:
        """What stands for `block` inside its parent."""

    def module_for(self, ram: Ram) -> str:
        """The name of the Verilog module that `ram` is an instance of."""


class Block(wiring.Component):
    """A circuit that becomes a Verilog module of its own, with the ports of its signature.

    Left to itself, Amaranth makes up a submodule's ports from the nets that happen to cross into it. Those mean
    nothing in a waveform, and no lemma could be stated about them.

    A subclass builds its logic in `circuit`. Its docstring reaches the Verilog: the text heads the module, the
    section "Members" comments the ports, and the section "States" is the legend of its state machine.
    """

    #: Whether it makes its clock domain from its own ports. Any other block gets `clk` and `rst`.
    has_own_clock: ClassVar[bool] = False
    #: Whether ports that nothing reads stay in the Verilog, because a proof connects to them by name.
    keeps_its_ports: ClassVar[bool] = False

    @property
    def module_name(self) -> str:
        """What follows the core's name in the name of the Verilog module."""
        return re.sub(r"(?<=.)([A-Z])", r"_\1", type(self).__name__).lower()

    def circuit(self) -> Module:
        raise NotImplementedError

    def elaborate(self, platform: Platform | None) -> Instance | Module:
        return self.circuit() if platform is None else platform.instantiate(self)
