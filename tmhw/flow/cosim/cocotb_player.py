"""The cocotb bench behind `verify`. It plays commands from standard input, and reports as the Verilog bench does."""

from __future__ import annotations

import os

import cocotb
from cocotb.handle import HierarchyObject
from cocotb.simtime import convert, get_sim_time
from cocotb.triggers import ClockCycles, Event, Timer

from tmhw.flow.cosim.axi_bench import PERIOD_NS, AxiBench
from tmhw.flow.cosim.commands import Command

_TICK_CYCLES = 256


class _CommandPlayer:
    def __init__(self, dut: HierarchyObject) -> None:
        self.bench, self.patience = AxiBench(dut), int(os.environ["TMHW_PATIENCE"])
        self.replies = self.progress = 0
        self.arrived = Event()

    def report(self, kind: str, *numbers: int, time: float | None = None) -> None:
        cycle = int((get_sim_time("ns") if time is None else time) // PERIOD_NS)
        os.write(1, f"\n@{kind} {' '.join(f'{number:x}' for number in (cycle, *numbers))}\n".encode())

    async def play(self) -> None:
        bench, packet = self.bench, []
        for line in open(0, closefd=False):  # noqa: SIM115
            command, first, second = (int(field, 16) for field in line.split())
            self.progress += 1
            if command == Command.END:
                break
            if command == Command.SEND:
                packet.append(second)
                if first:
                    bench.send(packet)
                    packet = []
            elif command == Command.WAIT:
                await self.wait(first, second)
                self.report("done")
            elif command == Command.WRITE:
                self.report("done", await bench.write(first, second))
            elif command == Command.READ:
                self.report("done", *await bench.read(first))
            elif command == Command.STALL:
                bench.stall(first, second)
                self.report("done")
            elif command == Command.RESET:
                was_connected = bench.connected
                await bench.reset()
                if not was_connected:
                    cocotb.start_soon(self.listen())
                    cocotb.start_soon(self.watch())
                self.report("done")

    async def wait(self, replies: int, cycles: int) -> None:
        if self.bench.connected:
            await self.bench.source.wait()
        while self.replies < replies:
            self.arrived.clear()
            await self.arrived.wait()
        await ClockCycles(self.bench.clock, cycles + 1)

    async def listen(self) -> None:
        while True:
            frame = await self.bench.sink.recv()
            for i, word in enumerate(frame.tdata):
                self.report("word", i == len(frame.tdata) - 1, word, time=convert(frame.sim_time_end, "step", to="ns"))
            self.replies, self.progress = self.replies + 1, self.progress + 1
            self.arrived.set()

    async def watch(self) -> None:
        """Report that the simulator is alive, and end the test if no packet moves for too long."""
        silent, seen = 0, None
        while True:
            await Timer(_TICK_CYCLES * PERIOD_NS, "ns")
            now = (self.progress, self.bench.source.count())
            silent, seen = silent + _TICK_CYCLES if now == seen else 0, now
            if silent > self.patience:
                raise TimeoutError("the core stopped answering")
            self.report("tick")


@cocotb.test()
async def play(dut: HierarchyObject) -> None:
    try:
        await _CommandPlayer(dut).play()
    except BaseException as error:  # an X on a bus, or the watch, cancels the test from another task
        cause = "an output was X, or the core stopped answering" if not isinstance(error, Exception) else repr(error)
        os.write(1, f"\n@fault {cause}\n".encode())
        raise
