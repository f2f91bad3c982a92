"""The cocotb bench behind `verify`: it plays commands from standard input, and reports as the Verilog bench does.

Run as a program, it builds or starts the simulation that loads it as a test.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

import cocotb
from cocotb.simtime import convert, get_sim_time
from cocotb.triggers import ClockCycles, Event, Timer

from tmhw.flow.cosim.axi_bench import PERIOD_NS, AxiBench

END, SEND, EXPECT, WAIT, WRITE, READ, RESET, STALL = range(8)  # actions.Command, which is slow to import
_TICK_CYCLES = 256


class _Player:
    def __init__(self, dut: Any) -> None:
        self.bench, self.patience = AxiBench(dut), int(os.environ["TMHW_PATIENCE"])
        self.replies = self.progress = 0
        self.arrived = Event()

    def report(self, kind: str, *numbers: int, time: float | None = None) -> None:
        cycle = int((get_sim_time("ns") if time is None else time) // PERIOD_NS)
        os.write(1, f"\n@{kind} {' '.join(f'{number:x}' for number in (cycle, *numbers))}\n".encode())

    async def play(self) -> None:
        bench, packet = self.bench, []
        for line in open(0, closefd=False):  # noqa: SIM115
            command, a, b = (int(field, 16) for field in line.split())
            self.progress += 1
            if command == END:
                break
            if command == SEND:
                packet.append(b)
                if a:
                    bench.send(packet)
                    packet = []
            elif command == WAIT:
                await self.wait(a, b)
                self.report("done")
            elif command == WRITE:
                self.report("done", await bench.write(a, b))
            elif command == READ:
                self.report("done", *await bench.read(a))
            elif command == STALL:
                bench.stall(a, b)
                self.report("done")
            elif command == RESET:
                first = not hasattr(bench, "sink")
                await bench.reset()
                if first:
                    cocotb.start_soon(self.listen())
                    cocotb.start_soon(self.watch())
                self.report("done")

    async def wait(self, replies: int, cycles: int) -> None:
        if hasattr(self.bench, "source"):
            await self.bench.source.wait()
        while self.replies < replies:
            self.arrived.clear()
            await self.arrived.wait()
        await ClockCycles(self.bench.dut.aclk, cycles + 1)

    async def listen(self) -> None:
        while True:
            frame = await self.bench.sink.recv()
            for i, word in enumerate(frame.tdata):
                self.report("word", i == len(frame.tdata) - 1, word, time=convert(frame.sim_time_end, "step", to="ns"))
            self.replies, self.progress = self.replies + 1, self.progress + 1
            self.arrived.set()

    async def watch(self) -> None:
        silent, seen = 0, None
        while True:
            await Timer(_TICK_CYCLES * PERIOD_NS, "ns")
            now = (self.progress, self.bench.source.count())
            silent, seen = silent + _TICK_CYCLES if now == seen else 0, now
            if silent > self.patience:
                raise TimeoutError("the core stopped answering")
            self.report("tick")


@cocotb.test()
async def play(dut: Any) -> None:
    try:
        await _Player(dut).play()
    except BaseException as error:  # an X on a bus, or the watch, cancels the test from another task
        cause = "an output was X, or the core stopped answering" if not isinstance(error, Exception) else repr(error)
        os.write(1, f"\n@fault {cause}\n".encode())
        raise


def main(action: str, simulator: str, top: str, patience: str, waves: str, *files: str) -> None:
    from cocotb_tools.runner import get_runner

    runner, shared = get_runner(simulator), {"hdl_toplevel": top, "waves": waves == "1", "build_dir": "build"}
    if action == "run":
        os.environ.pop("PYTEST_CURRENT_TEST", None)
        settings = {"TMHW_PATIENCE": patience, "PYTHONWARNINGS": "ignore", "COCOTB_REWRITE_ASSERTION_FILES": ""}
        runner.test("tmhw.flow.cosim.player", hdl_toplevel_lang="verilog", extra_env=settings, **shared)  # type: ignore[arg-type]
        return
    arguments = []
    if simulator == "verilator":  # with every signal open to the bench, a large core runs many times slower
        Path("ports.vlt").write_text(f'`verilator_config\npublic_flat_rw -module "{top}" -var "*"\n')
        arguments = ["-Wno-fatal", "--no-public-flat-rw", str(Path("ports.vlt").resolve())]
    try:
        runner.build(sources=files, build_args=arguments, **shared)  # type: ignore[arg-type]
    except RuntimeError:
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
