"""The state port of a core that can start again by itself."""

from __future__ import annotations

from amaranth import Module, Signal
from amaranth.hdl import ValueLike
from amaranth.lib.wiring import In

from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.learning.state_port import Progress, StatePort


class RestartingStatePort(StatePort):
    """A state port that can also make every clause blank at any time. The LFSRs then stay as they are.

    Members
    -------
    blank_again : In
        Begins that, if the port is idle. The datapath must be idle too.
    """

    module_name = "state_port"

    def __init__(self, geometry: Geometry, seed: int) -> None:
        super().__init__(geometry, seed, blank_again=In(1))
        self._restarting = Signal(name="restarting")

    def _is_blanking(self) -> ValueLike:
        return self._restarting | super()._is_blanking()

    def _after_last_clause(self, m: Module) -> None:
        super()._after_last_clause(m)
        with m.If(self._restarting):
            m.next = "FINISH"

    def _while_idle(self, m: Module, at: Progress) -> None:
        super()._while_idle(m, at)
        m.d.sync += self._restarting.eq(self.blank_again)
        with m.If(self.blank_again):
            m.d.sync += [at.reads.eq(0), at.masks.eq(0), at.place.eq(0)]
            m.next = "BLANK"
