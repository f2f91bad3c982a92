"""A core's memory-mapped port under cocotb, driven as a CPU would drive it, through published bus models."""

from __future__ import annotations

import abc
import collections
import random
from typing import NamedTuple

import cocotb
from cocotb.handle import HierarchyObject
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, Lock, Timer
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp
from cocotbext.axi.stream import StreamBase
from cocotbext.wishbone.driver import WBOp, WishboneMaster

from tmhw.errors import ToolError
from tmhw.flow.cosim.bench import PERIOD_NS, Bench, Reply
from tmhw.hw.bus.port_map import PORT, PORT_ERRORS, RECEIVE, SEND, SEND_LAST, PortError, PortStatus

_LONGEST_PAUSE = 6
#: Python is slow, so the host polls ever less often while the core is busy, down to once in this many cycles.
_LONGEST_SLEEP = 256
#: When it can send and receive, the host mostly just sends, so that the core's queues fill.
_CHANCE_OF_BOTH = 0.25


class Access(NamedTuple):
    address: int
    written: int | None = None  #: This is None for a read.


class Answer(NamedTuple):
    response: int
    value: int


class MappedBench(Bench):
    """Carries packets through the registers of the port. It touches the bus only while someone awaits it."""

    #: Whether the bus itself says that an access was refused.
    reports_refusals: bool

    def __init__(self, dut: HierarchyObject) -> None:
        super().__init__(dut)
        self._rng, self._turn = random.Random(0), Lock()
        self._outbox: collections.deque[Access] = collections.deque()
        self._inbox: collections.deque[Reply] = collections.deque()
        self._words: list[int] = []
        self._words_sent = self._words_received = self._sleep = 0

    @abc.abstractmethod
    async def _transfer(self, *accesses: Access) -> list[Answer]:
        """Make these accesses, as close together as the bus allows. At most one reads, and at most one writes."""

    def _pause(self) -> int:
        """The cycles of the next pause, which is mostly none."""
        return self._rng.randint(1, _LONGEST_PAUSE) if self._rng.random() * 100 < self._stall_percent else 0

    @property
    def progress(self) -> tuple[int, int]:
        return self._words_sent, self._words_received

    def stall(self, percent: int, seed: int) -> None:
        self._stall_percent, self._rng = percent, random.Random(seed)

    def send(self, packet: list[int]) -> None:
        self._outbox.extend(Access(SEND.address, word) for word in packet[:-1])
        self._outbox.append(Access(SEND_LAST.address, packet[-1]))

    async def all_sent(self) -> None:
        while self._outbox:
            await self._poll()

    async def receive(self) -> Reply:
        while not self._inbox:
            await self._poll()
        return self._inbox.popleft()

    async def linger(self, cycles: int) -> None:
        await ClockCycles(self.clock, cycles + 1)
        while cycles and not self._inbox and await self._poll():
            pass

    def replies_at_hand(self) -> int:
        return len(self._inbox)

    async def write(self, address: int, value: int) -> int:
        return (await self._register(Access(address, value))).response

    async def read(self, address: int) -> tuple[int, int]:
        return await self._register(Access(address))

    async def _register(self, access: Access) -> Answer:
        """PORT_ERRORS says whether the access was refused. Where the bus says so too, they must agree."""
        async with self._turn:
            (answer,) = await self._transfer(access)
            (errors,) = await self._transfer(Access(PORT_ERRORS.address))
            response = AxiResp.SLVERR if errors.value & PortError.REFUSED else AxiResp.OKAY
            if response:
                await self._transfer(Access(PORT_ERRORS.address, int(PortError.REFUSED)))
        if self.reports_refusals and answer.response != response:
            raise ToolError(f"the response {answer.response} at {access.address:#x} does not agree with PORT_ERRORS")
        return Answer(int(response), answer.value)

    async def _poll(self) -> bool:
        """Read PORT, and move the words that can move. The result says whether any did."""
        async with self._turn:
            (port,) = await self._accepted(Access(PORT.address))
            sending = bool(self._outbox and port & PortStatus.ROOM)
            receiving = bool(port & PortStatus.REPLY) and (not sending or self._rng.random() < _CHANCE_OF_BOTH)
            accesses = [self._outbox[0]] if sending else []
            values = await self._accepted(*accesses, *([Access(RECEIVE.address)] if receiving else []))
            if sending:
                self._outbox.popleft()
                self._words_sent += 1
            if receiving:
                self._words.append(values[-1])
                self._words_received += 1
                if port & PortStatus.LAST:
                    self._inbox.append(Reply(self._words, get_sim_time("ns")))
                    self._words = []
        self._sleep = 0 if sending or receiving else min(2 * self._sleep + 4, _LONGEST_SLEEP)
        if self._sleep:
            await Timer(self._sleep * PERIOD_NS, "ns")
        return sending or receiving

    async def _accepted(self, *accesses: Access) -> list[int]:
        answers = await self._transfer(*accesses) if accesses else []
        if any(answer.response for answer in answers):
            raise ToolError("the port refused an access to one of its own registers")
        return [answer.value for answer in answers]


class AxiLiteBench(MappedBench):
    """Uses cocotbext-axi. Each of the five channels pauses by itself, and a read may overlap a write."""

    reports_refusals = True

    def _connect(self) -> None:
        bus = AxiLiteBus.from_prefix(self.dut, "s_axil")
        self._master = AxiLiteMaster(bus, self.clock, self._reset, reset_active_level=False)

    async def _transfer(self, *accesses: Access) -> list[Answer]:
        tasks = [cocotb.start_soon(self._access(access)) for access in accesses]
        return [await task for task in tasks]

    async def _access(self, access: Access) -> Answer:
        reader, writer = self._master.read_if, self._master.write_if
        if access.written is None:
            self._hold_back(reader.ar_channel, reader.r_channel)
            answer = await reader.read(access.address, 4)
            return Answer(int(answer.resp), int.from_bytes(answer.data, "little"))
        self._hold_back(writer.aw_channel, writer.w_channel, writer.b_channel)
        return Answer(int((await writer.write(access.address, access.written.to_bytes(4, "little"))).resp), 0)

    def _hold_back(self, *channels: StreamBase) -> None:
        """The last channel is the response's. It pauses for twice as long, since a response takes a while to come."""

        async def release(channel: StreamBase, cycles: int) -> None:
            await ClockCycles(self.clock, cycles)
            channel.pause = False

        for channel in channels:
            if cycles := self._pause():
                channel.pause = True
                cocotb.start_soon(release(channel, 2 * cycles if channel is channels[-1] else cycles))


class WishboneBench(MappedBench):
    """Uses cocotbext-wishbone. Two accesses share one block cycle, and STB pauses within a cycle."""

    clock_port, reset_port, reset_level = "clk", "rst", 1
    reports_refusals = False

    def _connect(self) -> None:
        names = {name: name for name in ("cyc", "stb", "we", "adr", "ack")} | {"datwr": "dat_w", "datrd": "dat_r"}
        self._master = WishboneMaster(self.dut, "wb", self.clock, signals_dict=names)

    async def _transfer(self, *accesses: Access) -> list[Answer]:
        operations = [WBOp(access.address // 4, access.written, idle=self._pause()) for access in accesses]
        results = await self._master.send_cycle(operations)
        if len(results) != len(accesses):
            raise ToolError("an access got no ACK")
        return [Answer(AxiResp.OKAY, int(result.datrd)) for result in results]
