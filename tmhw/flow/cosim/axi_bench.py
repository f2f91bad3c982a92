"""A core's clock, reset and buses under cocotb."""

from __future__ import annotations

import logging
import random
from collections.abc import Coroutine, Iterator
from typing import TypeVar, cast

import cocotb
from cocotb.clock import Clock
from cocotb.handle import HierarchyObject, LogicObject
from cocotb.task import Task
from cocotb.triggers import ClockCycles, First, RisingEdge, Timer, Trigger
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

from tmhw.errors import ToolError

PERIOD_NS = 10
_BURST_CYCLES, _BURST_CHANCE = 100, 0.002

Result = TypeVar("Result")


class _SleepingSource(AxiStreamSource):
    """cocotbext-axi's source, but asleep while its word waits for TREADY.

    A learner is busy for hundreds of cycles with each sample. The source would wake on every one of them only to find
    that nothing has changed, and that would take most of the time of a simulation.
    """

    async def _run(self) -> None:
        for trigger in super()._run().__await__():
            if self.active and self.bus.tready.value == 0 and self.bus.tvalid.value == 1:
                await self.bus.tready.value_change
            await trigger


class AxiBench:
    """Drives the ports of `dut` with cocotbext-axi. A frame's items are whole beats."""

    def __init__(self, dut: HierarchyObject) -> None:
        self.dut = dut
        self.clock, self._aresetn = cast(LogicObject, dut.aclk), cast(LogicObject, dut.aresetn)
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        self._aresetn.value = 0
        Clock(self.clock, PERIOD_NS, unit="ns", impl="gpi").start(start_high=False)  # it runs without calling Python
        self.connected = False
        self._stall_percent = 0
        self._stallers: list[Task[None]] = []

    async def reset(self) -> None:
        self._aresetn.value = 0
        await ClockCycles(self.clock, 2)
        if not self.connected:  # the drivers cannot read the outputs of a core that has never been reset
            self._connect()
            await ClockCycles(self.clock, 2)
        self._aresetn.value = 1
        await ClockCycles(self.clock, 1)

    def _connect(self) -> None:
        dut = self.dut
        clocking = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
        self.source = _SleepingSource(AxiStreamBus.from_prefix(dut, "s_axis"), byte_lanes=1, **clocking)
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), byte_lanes=1, **clocking)
        has_axi_lite = hasattr(dut, "s_axil_awaddr")  # The bench knows only the ports of the module that it is given.
        self.registers = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), **clocking) if has_axi_lite else None
        self.connected = True

    def stall(self, percent: int, seed: int) -> None:
        """Pause each stream at random, in bursts now and then so that the queues fill."""
        self._stall_percent = percent
        while self._stallers:
            self._stallers.pop().cancel()
        ends = [(self.source, self.source.bus.tready), (self.sink, self.sink.bus.tvalid)]
        for i, (stream, core_is_willing) in enumerate(ends):
            stream.pause = False
            if percent:
                pauses = _pauses(percent, random.Random(2 * seed + i))
                self._stallers.append(cocotb.start_soon(self._pause(stream, core_is_willing, pauses)))

    async def _pause(
        self, stream: AxiStreamSource | AxiStreamSink, core_is_willing: LogicObject, pauses: Iterator[bool]
    ) -> None:
        """While the core neither takes nor offers a word, the stream stays as it is, so that Python can sleep."""
        for stream.pause in pauses:
            await RisingEdge(self.clock)
            if core_is_willing.value != 1:
                await RisingEdge(core_is_willing)

    async def within(self, patience: int, wait: Coroutine[Trigger, None, Result]) -> Result:
        """Await `wait`, but give up once `patience` cycles, not counting stalls, have passed with no packet moving."""
        task, cycles = cocotb.start_soon(wait), patience * 100 // (100 - self._stall_percent)
        while not task.done():
            before = self.source.count(), self.sink.count()
            await First(task.complete, Timer(cycles * PERIOD_NS, "ns"))
            if not task.done() and before == (self.source.count(), self.sink.count()):
                task.cancel()
                raise ToolError(f"the core gave no answer in {cycles:,} cycles")
        return task.result()

    def send(self, packet: list[int]) -> None:
        self.source.send_nowait(AxiStreamFrame(list(packet)))

    async def write(self, address: int, value: int) -> int:
        """Write a register, and return the response code."""
        assert self.registers is not None
        return int((await self.registers.write(address, value.to_bytes(4, "little"))).resp)

    async def read(self, address: int) -> tuple[int, int]:
        """Read a register, and return the response code and the value."""
        assert self.registers is not None
        answer = await self.registers.read(address, 4)
        return int(answer.resp), int.from_bytes(answer.data, "little")


def _pauses(percent: int, rng: random.Random) -> Iterator[bool]:
    while True:
        yield from [True] * _BURST_CYCLES if rng.random() < _BURST_CHANCE else [rng.random() * 100 < percent]
