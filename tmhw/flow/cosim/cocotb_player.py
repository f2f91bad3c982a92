"""The cocotb bench behind `verify`. It plays commands from standard input, and reports as the Verilog bench does."""

from __future__ import annotations

import os
from typing import cast

import cocotb
from cocotb.handle import HierarchyObject, LogicObject
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, Timer

from tmhw.flow.cosim.bench import PERIOD_NS
from tmhw.flow.cosim.benches import BENCHES
from tmhw.flow.cosim.commands import Command

_TICK_CYCLES = 256


class _CommandPlayer:
    def __init__(self, dut: HierarchyObject) -> None:
        self.bench, self.patience = BENCHES[os.environ["TMHW_BUS"]](dut), int(os.environ["TMHW_PATIENCE"])
        self.replies = self.progress = 0
        #: While a long run of packets is being sent, `watch` reports the replies, so that a mismatch shows early.
        self.sending = False

    def report(self, kind: str, *numbers: int, time: float | None = None) -> None:
        cycle = int((get_sim_time("ns") if time is None else time) // PERIOD_NS)
        os.write(1, f"\n@{kind} {' '.join(f'{number:x}' for number in (cycle, *numbers))}\n".encode())

    def pin(self, name: str) -> int:
        """The level of an output, or 0 if this core has none of that name."""
        port = getattr(self.bench.dut, name, None)
        return 0 if port is None else int(port.value)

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
            elif command == Command.PINS:
                self.report("done", self.pin("error") | self.pin("has_model") << 1 | self.pin("alarm") << 2)
            elif command == Command.STALL:
                bench.stall(first, second)
                self.report("done")
            elif command == Command.INTERRUPT:
                irq = cast(LogicObject, bench.dut.irq)
                while irq.value != first:
                    await irq.value_change
                self.report("done")
            elif command == Command.RESET:
                was_connected = bench.connected
                await bench.reset()
                if self.pin("error"):
                    raise ValueError("the pin error was high in reset")
                if not was_connected:
                    cocotb.start_soon(self.watch())
                self.report("done")

    async def wait(self, replies: int, cycles: int) -> None:
        bench = self.bench
        if not bench.connected:
            await ClockCycles(bench.clock, cycles + 1)
            return
        self.sending = True
        await bench.all_sent()
        self.sending = False
        while self.replies < replies:
            await self.report_reply()
        await bench.linger(cycles)
        await self.report_replies_at_hand()

    async def report_reply(self) -> None:
        words, time = await self.bench.receive()
        for i, word in enumerate(words):
            self.report("word", i == len(words) - 1, word, time=time)
        self.replies, self.progress = self.replies + 1, self.progress + 1

    async def report_replies_at_hand(self) -> None:
        while self.bench.replies_at_hand():
            await self.report_reply()

    async def watch(self) -> None:
        """Report that the simulator is alive and what has come, and end the test if no packet moves for too long."""
        silent, seen = 0, None
        while True:
            await Timer(_TICK_CYCLES * PERIOD_NS, "ns")
            if self.sending:
                await self.report_replies_at_hand()
            now = (self.progress, self.bench.progress)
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
