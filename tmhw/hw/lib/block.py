"""The base of every circuit."""

from __future__ import annotations

from typing import ClassVar, Protocol

from amaranth import Instance, Module
from amaranth.lib import wiring


class Platform(Protocol):
    """What a block asks of whoever turns it into Verilog. Amaranth's simulator passes None instead."""

    def instantiate(self, block: Block) -> Instance | Module:
        """What stands for `block` inside its parent."""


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
    #: What follows the core's name in the name of the Verilog module. By default it is made of the class's name.
    module_name: str | None = None

    def __init__(self, **ports: wiring.Member) -> None:
        super().__init__(ports)

    def circuit(self) -> Module:
        raise NotImplementedError

    def elaborate(self, platform: Platform | None) -> Instance | Module:
        return self.circuit() if platform is None else platform.instantiate(self)
