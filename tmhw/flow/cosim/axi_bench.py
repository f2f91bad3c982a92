"""A core's clock, reset and buses under cocotb."""

from __future__ import annotations

import logging
import random
from typing import Any

from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

PERIOD_NS = 10


class AxiBench:
    """A frame's items are whole beats. `registers` is None on a frozen core."""

    def __init__(self, dut: Any) -> None:
        self.dut = dut
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        dut.aresetn.value = 0
        Clock(dut.aclk, PERIOD_NS, unit="ns").start(start_high=False)
        self._connected = False

    async def reset(self) -> None:
        self.dut.aresetn.value = 0
        await ClockCycles(self.dut.aclk, 2)
        if not self._connected:  # the drivers cannot read the outputs of a core that has never been reset
            self._connect()
            await ClockCycles(self.dut.aclk, 2)
        self.dut.aresetn.value = 1
        await ClockCycles(self.dut.aclk, 1)

    def _connect(self) -> None:
        dut = self.dut
        clocking = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
        self.source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), byte_lanes=1, **clocking)
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), byte_lanes=1, **clocking)
        has_registers = hasattr(dut, "s_axil_awaddr")
        self.registers = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), **clocking) if has_registers else None
        self._connected = True

    def stall(self, percent: int, seed: int) -> None:
        """Pause each stream at random, in bursts now and then so that the queues fill."""
        for i, stream in enumerate((self.source, self.sink)):
            stream.clear_pause_generator()
            stream.pause = False
            if percent:
                stream.set_pause_generator(_pauses(percent, random.Random(2 * seed + i)))

    def send(self, packet: list[int]) -> None:
        self.source.send_nowait(AxiStreamFrame(list(packet)))

    async def write(self, address: int, value: int) -> int:
        """The response code."""
        assert self.registers is not None
        return int((await self.registers.write(address, value.to_bytes(4, "little"))).resp)

    async def read(self, address: int) -> tuple[int, int]:
        """The response code and the value."""
        assert self.registers is not None
        answer = await self.registers.read(address, 4)
        return int(answer.resp), int.from_bytes(answer.data, "little")


def _pauses(percent: int, rng: random.Random) -> Any:
    while True:
        yield from [True] * 100 if rng.random() < 0.002 else [rng.random() * 100 < percent]
