"""A core's AXI4-Stream ports and its registers under cocotb."""

from __future__ import annotations

import random
from collections.abc import Iterator

import cocotb
from cocotb.handle import HierarchyObject, LogicObject
from cocotb.simtime import convert
from cocotb.task import Task
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

from tmhw.flow.cosim.bench import Bench, Reply

_BURST_CYCLES, _BURST_CHANCE = 100, 0.002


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


class AxiBench(Bench):
    """Drives the two streams, and the registers if there are any, with cocotbext-axi."""

    def __init__(self, dut: HierarchyObject) -> None:
        super().__init__(dut)
        self._stallers: list[Task[None]] = []

    def _connect(self) -> None:
        dut = self.dut
        clocking = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
        self.source = _SleepingSource(AxiStreamBus.from_prefix(dut, "s_axis"), byte_lanes=1, **clocking)
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), byte_lanes=1, **clocking)
        has_axi_lite = hasattr(dut, "s_axil_awaddr")  # The bench knows only the ports of the module that it is given.
        self.registers = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), **clocking) if has_axi_lite else None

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
            # A compact core raises TREADY only once it is offered a word, so a paused source must not wait for that.
            if core_is_willing.value != 1 and not (stream.pause and stream is self.source):
                await RisingEdge(core_is_willing)

    @property
    def progress(self) -> tuple[int, int]:
        return self.source.count(), self.sink.count()

    def send(self, packet: list[int]) -> None:
        self.source.send_nowait(AxiStreamFrame(list(packet)))

    async def all_sent(self) -> None:
        await self.source.wait()

    async def receive(self) -> Reply:
        frame = await self.sink.recv()
        return Reply(list(frame.tdata), convert(frame.sim_time_end, "step", to="ns"))

    async def linger(self, cycles: int) -> None:
        await ClockCycles(self.clock, cycles + 1)

    def replies_at_hand(self) -> int:
        return int(self.sink.count())

    async def write(self, address: int, value: int) -> int:
        assert self.registers is not None
        return int((await self.registers.write(address, value.to_bytes(4, "little"))).resp)

    async def read(self, address: int) -> tuple[int, int]:
        assert self.registers is not None
        answer = await self.registers.read(address, 4)
        return int(answer.resp), int.from_bytes(answer.data, "little")


def _pauses(percent: int, rng: random.Random) -> Iterator[bool]:
    while True:
        yield from [True] * _BURST_CYCLES if rng.random() < _BURST_CHANCE else [rng.random() * 100 < percent]
