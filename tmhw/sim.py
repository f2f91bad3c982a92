"""A core's real Verilog from Python: `SimulatedCore` for scripts, and `CoreDriver` for cocotb benches.

Both take the folder of a bundle and have the same methods; the driver's are awaited. Rows are raw columns, as the
model takes them. A learner or bandit core is blank after reset, until `load`.
"""

from __future__ import annotations

from types import TracebackType
from typing import Any

from numpy.typing import NDArray

from tmhw._util.checks import real, whole
from tmhw._util.files import StrPath
from tmhw.errors import InputError, require

__all__ = ["CoreDriver", "SimulatedCore"]


class _Host:
    """Each method's result comes from `_call`, and is a coroutine under cocotb."""

    def __init__(self, bundle: StrPath) -> None:
        require("hw", "amaranth", "jinja2")
        from tmhw.flow.bundle.bundle import read
        from tmhw.flow.host.calls import Calls

        self._core, self._verilog = read(bundle)
        self._calls = Calls(self._core)

    def _call(self, call: Any) -> Any:
        raise NotImplementedError

    def predict(self, X: Any) -> Any:
        """The core's label for each row."""
        return self._call(self._calls.predict(X))

    def class_sums(self, X: Any) -> Any:
        """The core's class sums, as (samples, banks)."""
        return self._call(self._calls.class_sums(X))

    def train(self, X: Any, y: Any) -> Any:
        """One pass in the order given, as `partial_fit` makes."""
        return self._call(self._calls.train(X, y))

    def set_mask(self, active: Any) -> Any:
        """Say which clauses take part in training, as `TsetlinClassifier.clause_mask` gives it."""
        return self._call(self._calls.mask(active))

    def load(self, model: Any = None) -> Any:
        """Put in the whole state of a model of the core's shape, by default the bundle's. No register changes."""
        return self._call(self._calls.load(self._core.model if model is None else model))

    def read_back(self) -> Any:
        """A copy of the bundle's model that holds the core's automata, weights, streams and history.

        Its T and s are the bundle's, whatever the registers hold.
        """
        return self._call(self._calls.read_back())

    def choose(self, context: Any) -> Any:
        """A bandit core's arm and tag, for one context: bits, or raw values if it has an input stage."""
        return self._call(self._calls.choose(context))

    def reward(self, tag: int, reward: float) -> Any:
        """Reward the decision that has this tag. If none is waiting, the core only sets TAG in ERRORS."""
        return self._call(self._calls.reward(tag, reward))

    def example_rows(self, count: int, seed: int = 0) -> NDArray[Any]:
        """Seeded rows that lie on either side of the model's thresholds."""
        return self._calls.example_rows(whole("count", count, 1, 1 << 24), seed)


def _accepted(name: str, value: int, response: int) -> None:
    if response:
        raise InputError(f"the core refused to write {value} to {name}: it is read-only, or that is out of range")


class SimulatedCore(_Host):
    """Starts a simulator on the bundle's Verilog, and resets the core. Use it in a `with` block, or `close` it.

    `simulator` is "icarus" or "verilator"; None chooses by the core's size. `timeout` is in seconds without progress.
    """

    def __init__(self, bundle: StrPath, simulator: str | None = None, timeout: float = 300) -> None:
        super().__init__(bundle)
        from tmhw.flow.cosim import actions
        from tmhw.flow.cosim.simulator import Build

        self._actions, self._replies = actions, 0
        self._build = Build(self._core, [self._verilog], simulator, timeout)
        self._link = self._build.start()
        self.reset()

    @property
    def cycles(self) -> int:
        """Clock cycles simulated so far."""
        return self._link.cycle

    def reset(self) -> None:
        self._control("RESET")

    def read(self, register: str) -> int:
        """A register, by its name in the datasheet."""
        return self._control("READ", self._calls.address(register))[1]

    def write(self, register: str, value: int) -> None:
        answer = self._control("WRITE", self._calls.address(register), whole("value", int(value), 0, 0xFFFFFFFF))
        _accepted(register, value, answer[0])

    def close(self) -> None:
        self._link.close()
        self._build.close()

    def __enter__(self) -> SimulatedCore:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def _control(self, command: str, a: int = 0, b: int = 0) -> list[int]:
        self._link.send([(self._actions.Command[command], a, b)])
        return self._link.report("done")

    def _call(self, call: Any) -> Any:
        command, count = self._actions.Command, sum(replied for _, replied in call.requests)
        self._replies += count
        self._link.send(line for packet, _ in call.requests for line in self._actions.beats(command.SEND, packet))
        self._link.send([(command.WAIT, self._replies, 0)])
        replies = [self._link.packet(1 << 21) for _ in range(count)]
        self._link.report("done")
        return call.finish(replies)


class CoreDriver(_Host):
    """Drives `dut`, which has the core's ports, through cocotbext-axi. It starts the clock; await `reset` first."""

    def __init__(self, dut: Any, bundle: StrPath) -> None:
        super().__init__(bundle)
        require("sim", "cocotb", "cocotbext")
        from tmhw.flow.cosim.axi_bench import AxiBench

        self._bench = AxiBench(dut)

    async def reset(self) -> None:
        await self._bench.reset()

    def stall(self, chance: float, seed: int = 0) -> None:
        """From now on, pause each stream at random with this chance a cycle."""
        self._bench.stall(round(100 * real("chance", chance, 0, 0.99)), seed)

    async def read(self, register: str) -> int:
        """A register, by its name in the datasheet."""
        return (await self._bench.read(self._calls.address(register)))[1]

    async def write(self, register: str, value: int) -> None:
        _accepted(register, value, await self._bench.write(self._calls.address(register), int(value)))

    async def send(self, packet: list[int]) -> None:
        """Any packet, well-formed or not."""
        self._bench.send(packet)
        await self._bench.source.wait()

    async def receive(self) -> list[int]:
        """The next reply."""
        return list((await self._bench.sink.recv()).tdata)

    async def _call(self, call: Any) -> Any:
        for packet, _ in call.requests:
            self._bench.send(packet)
        return call.finish([await self.receive() for _, replied in call.requests if replied])
