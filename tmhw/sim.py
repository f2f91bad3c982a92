"""A real core from Python: `SimulatedCore` for scripts, `CoreDriver` for cocotb benches, and `BoardCore` for a board.

Each takes the folder of a bundle, and they have the same methods; the driver's are awaited. Rows are raw columns, as
the model takes them. While a core has no model, a method that needs one raises `NoModelError`.

The flow needs optional packages, so it is imported only when one of these classes is made.
"""

from __future__ import annotations

from collections.abc import Iterator
from types import TracebackType
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmhw._util.checks import real, whole
from tmhw._util.files import StrPath
from tmhw.errors import InputError, NoModelError, ToolError, require
from tmhw.flow.cosim.commands import Command, beats
from tmhw.hw.board.frames import MAX_PASSES, Mark
from tmhw.model.trained import trained_model, with_trained

if TYPE_CHECKING:
    from cocotb.handle import HierarchyObject

    from tmhw.answers.base import Label
    from tmhw.data.columns import TableLike
    from tmhw.flow.board.line import SerialPort
    from tmhw.flow.cores.base import Estimator
    from tmhw.flow.host.requests import Request
    from tmhw.model.bands import Framing

__all__ = ["BoardCore", "CoreDriver", "SimulatedCore"]

Answer = TypeVar("Answer")
#: Nobody knows how many samples a script will send, so the simulator is chosen for this many.
_ASSUMED_SAMPLES = 500
_LONGEST_REPLY = 1 << 21
#: A bench may begin to wait for a reply well before it sends the packet, so the driver waits at least this many cycles.
_LEAST_PATIENCE = 100_000


class _Host:
    """The methods that all three classes have. Each returns what `_call` does: an answer, or a coroutine for it."""

    def __init__(self, bundle: StrPath) -> None:
        require("hw", "amaranth")
        from tmhw.flow.bundle.read import read_bundle

        self._core, self._verilog = read_bundle(bundle)

    def _call(self, request: Request[Answer]) -> Any:
        raise NotImplementedError

    def predict(self, X: TableLike) -> Any:
        """The core's label for each row."""
        return self._call(self._core.predict(X))

    def class_sums(self, X: TableLike) -> Any:
        """The core's class sums, as (samples, banks)."""
        return self._call(self._core.class_sums(X))

    def train(self, X: TableLike, y: ArrayLike = ()) -> Any:
        """Make one pass in the order given, as `partial_fit` does. A novelty detector needs no `y`."""
        return self._call(self._core.train(X, y))

    def watch(self, X: TableLike) -> Any:
        """Let a detector's core take each row as its phase says. It gives +1, -1 for an alarm, or None for not yet."""
        return self._call(self._core.watch(X))

    def set_mask(self, active: ArrayLike) -> Any:
        """Say which clauses take part in training, as `TsetlinClassifier.clause_mask` gives it."""
        return self._call(self._core.set_mask(active))

    def load(self, model: Estimator | None = None) -> Any:
        """Put in the whole state of a model of the core's shape, by default the bundle's. No register changes."""
        return self._call(self._core.load(self._core.trained if model is None else trained_model(model)))

    def read_back(self) -> Any:
        """A copy of the bundle's model that holds the core's automata, weights, streams and history.

        Its T and s are the bundle's, whatever the registers hold.
        """
        return self._call(self._core.read_back().then(lambda trained: with_trained(self._core.estimator, trained)))

    def load_image(self, image: bytes) -> Any:
        """Send the bytes of a model.bin, or those of `read_image`, as one transfer. This sets MARGIN and THRESHOLD too.

        The core judges them: afterwards, the register MODEL says whether it holds a whole model. For a core that was
        made with `--no-images`, they are checked here instead, and no register changes.
        """
        return self._call(self._core.load_image(bytes(image)))

    def read_image(self) -> Any:
        """The core's model as the bytes of an image. `tmhw restore` makes a model file of them."""
        return self._call(self._core.read_image())

    def choose(self, context: ArrayLike) -> Any:
        """A bandit core's arm and tag for one context, which is bits, or raw values if the core has an input stage."""
        return self._call(self._core.choose(context))

    def reward(self, tag: int, reward: float) -> Any:
        """Reward the decision that has this tag. If none is waiting, the core only sets TAG in ERRORS."""
        return self._call(self._core.reward(tag, reward))

    def example_rows(self, count: int, seed: int = 0) -> NDArray[np.generic]:
        """Seeded rows that lie on either side of the model's thresholds."""
        return self._core.example_rows(whole("count", count, 1, 1 << 24), np.random.RandomState(seed))


def _check_accepted(name: str, value: int, response: int) -> None:
    if response:
        raise InputError(f"the core refused to write {value} to {name}: it is read-only, or that is out of range")


class _Closing(_Host):
    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()


class SimulatedCore(_Closing):
    """Starts a simulator on the bundle's Verilog, and resets the core. Use it in a `with` block, or `close` it.

    `simulator` is "icarus" or "verilator". None chooses the one that would be done first with a few hundred samples;
    for many thousands, name Verilator. `timeout` is in seconds without progress.
    """

    def __init__(self, bundle: StrPath, simulator: str | None = None, timeout: float = 300) -> None:
        super().__init__(bundle)
        from tmhw.flow.cosim.simulator import Simulation

        self._replies = 0
        self._simulation = Simulation(
            self._core, [self._verilog], _ASSUMED_SAMPLES, simulator, timeout, open_ended=True
        )
        self._pipe = self._simulation.start()
        try:
            self.reset()
        except BaseException:
            self.close()
            raise

    @property
    def cycles(self) -> int:
        """Clock cycles simulated so far."""
        return self._pipe.cycle

    def reset(self) -> None:
        self._control(Command.RESET)

    def read(self, register: str) -> int:
        """Read a register, by its name in the datasheet."""
        return self._control(Command.READ, self._core.address_of(register))[1]

    def write(self, register: str, value: int) -> None:
        """Write a register, by its name in the datasheet."""
        answer = self._control(
            Command.WRITE, self._core.address_of(register), whole("value", int(value), 0, 0xFFFFFFFF)
        )
        _check_accepted(register, value, answer[0])

    def close(self) -> None:
        self._pipe.close()
        self._simulation.close()

    def _control(self, command: Command, first: int = 0, second: int = 0) -> list[int]:
        self._pipe.send([(command, first, second)])
        return self._pipe.report("done")

    def _call(self, request: Request[Answer]) -> Answer:
        self._replies += request.reply_count
        self._pipe.send(line for message in request.messages for line in beats(Command.SEND, message.packet))
        self._pipe.send([(Command.WAIT, self._replies, 0)])
        replies = [self._pipe.packet(_LONGEST_REPLY) for _ in range(request.reply_count)]
        self._pipe.report("done")
        return request.answer(replies)


class Heard(NamedTuple):
    """An event, or a hop of a steady signal. Times are seconds from the board's reset."""

    start: float
    end: float
    label: Label | None


class BoardCore(_Closing):
    """The core on a board that has the bitstream of this folder. Use it in a `with` block, or `close` it.

    `port` names the serial port, such as "/dev/ttyUSB1". `timeout` is in seconds without an answer.
    """

    def __init__(self, bundle: StrPath, port: str | SerialPort, timeout: float = 20) -> None:
        super().__init__(bundle)
        from tmhw.flow.board.line import Line

        hears = self._core.trained.front_end is not None
        self._line = Line(port, timeout, self._core.longest_packet, self._core.registers, hears)

    def listen(self) -> Iterator[Heard]:
        """What the board's microphone hears from now on, until `timeout` passes with nothing. No word is among it."""
        from tmhw.hw.bus.protocol import NO_ANSWER
        from tmhw.hw.sound.finder import span_in

        framing, meaning = self._framing(), self._core.trained.answers.meaning
        for word, decision in self._line.events():
            if decision == NO_ANSWER:
                raise NoModelError("the board has no model. Give it a sound one with load_image, and save that")
            (label,) = meaning(np.array([decision]), np.zeros((1, 1), np.int32)).tolist()
            yield Heard(*framing.seconds_of(span_in(word, framing)), label)

    def record(self, label: Label) -> Heard:
        """Have the board keep its next event as one of this class, and return what it took that event for."""
        self._framing(to_teach=True)
        if not self._line.order(Mark.RECORD, int(self._core.trained.answers.numbers([label], 1)[0])):
            raise InputError("the board has no room for another event; let it learn these, and then forget them")
        if (heard := next(self.listen(), None)) is None:
            self._line.order(Mark.PING)  # Otherwise it would keep whatever it hears later.
            raise ToolError("the board heard nothing")
        return heard

    def learn(self, passes: int = 10) -> None:
        """Have the board train on the events that it keeps, in their order. `save` makes that last."""
        self._framing(to_teach=True)
        if not self._line.order(Mark.LEARN, whole("passes", passes, 1, MAX_PASSES)):
            raise InputError("the board keeps no events to learn from; record some first")

    def forget(self) -> None:
        """Drop the events that the board keeps, to make room for others. What it has learnt from them stays."""
        self._framing(to_teach=True)
        self._line.order(Mark.FORGET)

    def _framing(self, to_teach: bool = False) -> Framing:
        trained = self._core.trained
        if trained.front_end is None:
            raise InputError("this board has no microphone, since its model has no front end")
        if to_teach and not trained.voter.head.adds_votes:
            raise InputError("a detector takes no labels; the board's button makes it learn what is normal")
        return trained.front_end.framing

    def reset(self) -> None:
        """A board with a flash then has the model that was saved last."""
        self._line.reset()

    def save(self) -> None:
        """Store the core's model in the board's flash, from where it is loaded at each power-up."""
        self._line.save()

    def read(self, register: str) -> int:
        """Read a register, by its name in the datasheet."""
        return self._line.read(self._core.address_of(register))

    def write(self, register: str, value: int) -> None:
        """Write a register, by its name in the datasheet."""
        accepted = self._line.write(self._core.address_of(register), whole("value", int(value), 0, 0xFFFFFFFF))
        _check_accepted(register, value, not accepted)

    def close(self) -> None:
        self._line.close()

    def _call(self, request: Request[Answer]) -> Answer:
        return self._line.call(request)


class CoreDriver(_Host):
    """Drives `dut`, which has the core's ports, through published bus models. It starts the clock.

    Await `reset` first.

    A method raises `ToolError` if no packet moves for 100,000 cycles, or for as long as this core can be busy.
    """

    def __init__(self, dut: HierarchyObject, bundle: StrPath) -> None:
        super().__init__(bundle)
        require("sim", "cocotb", "cocotbext", "cocotbext.wishbone")
        from tmhw.flow.cosim.benches import BENCHES

        self._bench = BENCHES[self._core.bus_name](dut)
        self._patience = max(self._core.patience, _LEAST_PATIENCE)

    async def reset(self) -> None:
        await self._bench.reset()

    def stall(self, chance: float, seed: int = 0) -> None:
        """From now on, pause at random with this chance: each stream in each cycle, or each access to a port."""
        self._bench.stall(round(100 * real("chance", chance, 0, 0.99)), seed)

    async def read(self, register: str) -> int:
        """Read a register, by its name in the datasheet."""
        return (await self._bench.within(self._patience, self._bench.read(self._core.address_of(register))))[1]

    async def write(self, register: str, value: int) -> None:
        """Write a register, by its name in the datasheet."""
        address = self._core.address_of(register)
        _check_accepted(
            register, value, await self._bench.within(self._patience, self._bench.write(address, int(value)))
        )

    async def send(self, packet: list[int]) -> None:
        """Send any packet, well-formed or not."""
        self._bench.send(packet)
        await self._bench.within(self._patience, self._bench.all_sent())

    async def receive(self) -> list[int]:
        """The next reply."""
        return (await self._bench.within(self._patience, self._bench.receive())).words

    async def _call(self, request: Request[Answer]) -> Answer:
        for message in request.messages:
            self._bench.send(message.packet)
        return request.answer([await self.receive() for _ in range(request.reply_count)])
