"""What a cocotb bench does for a core on any bus: the clock, the reset, and giving up on a core that has hung."""

from __future__ import annotations

import abc
import logging
from collections.abc import Coroutine
from typing import NamedTuple, TypeVar, cast

import cocotb
from cocotb.clock import Clock
from cocotb.handle import HierarchyObject, LogicObject
from cocotb.triggers import ClockCycles, First, Timer, Trigger

from tmhw.errors import ToolError

PERIOD_NS = 10

Result = TypeVar("Result")


class Reply(NamedTuple):
    words: list[int]
    ended_ns: float


class Bench(abc.ABC):
    """Drives the ports of `dut`. A packet is a list of whole beats."""

    #: The names of the ports for the clock and the reset, and the level that resets the core.
    clock_port, reset_port, reset_level = "aclk", "aresetn", 0

    def __init__(self, dut: HierarchyObject) -> None:
        self.dut = dut
        self.clock, self._reset = cast(LogicObject, dut[self.clock_port]), cast(LogicObject, dut[self.reset_port])
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        self._reset.value = self.reset_level
        Clock(self.clock, PERIOD_NS, unit="ns", impl="gpi").start(start_high=False)  # it runs without calling Python
        self.connected = False
        self._stall_percent = 0

    async def reset(self) -> None:
        self._reset.value = self.reset_level
        await ClockCycles(self.clock, 2)
        if not self.connected:  # the drivers cannot read the outputs of a core that has never been reset
            self._connect()
            self.connected = True
            await ClockCycles(self.clock, 2)
        self._reset.value = 1 - self.reset_level
        await ClockCycles(self.clock, 1)

    async def within(self, patience: int, wait: Coroutine[Trigger, None, Result]) -> Result:
        """Await `wait`, but give up once `patience` cycles, not counting stalls, have passed with no packet moving."""
        task, cycles = cocotb.start_soon(wait), patience * 100 // (100 - self._stall_percent)
        while not task.done():
            before = self.progress
            await First(task.complete, Timer(cycles * PERIOD_NS, "ns"))
            if not task.done() and before == self.progress:
                task.cancel()
                raise ToolError(f"the core gave no answer in {cycles:,} cycles")
        return task.result()

    @abc.abstractmethod
    def _connect(self) -> None:
        """Put the bus models on the ports."""

    @property
    @abc.abstractmethod
    def progress(self) -> tuple[int, int]:
        """Two counts that change when packets move."""

    @abc.abstractmethod
    def stall(self, percent: int, seed: int) -> None:
        """From now on, pause at random."""

    @abc.abstractmethod
    def send(self, packet: list[int]) -> None:
        """Queue a packet, and return at once."""

    @abc.abstractmethod
    async def all_sent(self) -> None:
        """Wait until the core has been given every packet in the queue."""

    @abc.abstractmethod
    async def receive(self) -> Reply:
        """Wait for the next reply."""

    @abc.abstractmethod
    async def linger(self, cycles: int) -> None:
        """Let some cycles pass, and take what the core gives in them."""

    @abc.abstractmethod
    def replies_at_hand(self) -> int:
        """How often `receive` would return without waiting."""

    @abc.abstractmethod
    async def write(self, address: int, value: int) -> int:
        """Write a register, and return AXI's response code."""

    @abc.abstractmethod
    async def read(self, address: int) -> tuple[int, int]:
        """Read a register, and return AXI's response code and the value."""
