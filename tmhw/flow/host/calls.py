"""What a host can ask of a core, as packets to send and a way to read the replies. No transport is assumed."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tmhw._util.checks import real, whole
from tmhw.data.encoding import Encoding
from tmhw.errors import InputError
from tmhw.flow.cores.base import Core
from tmhw.flow.cosim import stimulus
from tmhw.flow.host import packets
from tmhw.flow.host.packets import Packet
from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, FULL_REWARD, Flag, Op, header
from tmhw.model.packing import unpack


class Call(NamedTuple):
    """Each request is a packet and whether it gets a reply."""

    requests: list[tuple[Packet, bool]]
    finish: Callable[[list[Packet]], Any]


def _built_in(model: Any) -> dict[str, Any]:
    """What of a model is fixed in its core's logic. T and s are registers."""
    _, encoding, labels = model._logic()
    fixed = {name: value for name, value in vars(model._machine.config).items() if name not in ("T", "s")}
    history = model._history.capacity if hasattr(model, "_history") else None
    return {"history": history, **fixed, "labels": labels, "thresholds": encoding}


class Calls:
    def __init__(self, core: Core) -> None:
        self.core = core

    def _need(self, *kinds: str) -> None:
        if self.core.kind not in kinds:
            raise InputError(f"that needs a {' or '.join(kinds)} core; this one is a {self.core.kind} core")

    def _tell(self, sent: Iterable[Packet]) -> Call:
        """Packets with no reply, then a read whose reply shows that they are done."""
        return Call([*((packet, False) for packet in sent), ([header(Op.READ_STREAMS)], True)], lambda replies: None)

    def _results(self, X: Any, pick: Callable[[NDArray[Any], NDArray[Any]], Any]) -> Call:
        self._need("learner", "frozen")
        head = [header(Op.PREDICT, 0, Flag.SUMS)] * self.core.has_registers
        return Call(
            [([*head, *packets.sample(self.core, row)], True) for row in self.core.inputs(X)],
            lambda replies: pick(
                *map(np.array, zip(*(packets.read_result(self.core, r) for r in replies), strict=True))
            ),
        )

    def class_sums(self, X: Any) -> Call:
        return self._results(X, lambda sums, winners: sums)

    def predict(self, X: Any) -> Call:
        return self._results(X, lambda sums, winners: self.core.model.classes_[winners])

    def train(self, X: Any, y: Any) -> Call:
        self._need("learner")
        rows = self.core.inputs(X)
        labelled = zip(self.core.model._class_numbers(y, len(rows)), rows, strict=True)
        return self._tell(
            [header(Op.TRAIN, label, Flag.QUIET), *packets.sample(self.core, row)] for label, row in labelled
        )

    def mask(self, active: Any) -> Call:
        self._need("learner", "bandit")
        if np.shape(active) != self.core.voter.weights.shape:
            raise InputError(f"the mask must have shape {self.core.voter.weights.shape}; got {np.shape(active)}")
        return self._tell(packets.mask(np.asarray(active, bool)))

    def load(self, model: Any) -> Call:
        self._need("learner", "bandit")
        ours, theirs = (_built_in(one) for one in (self.core.model, model))
        for name, value in ours.items():
            if theirs[name] != value:
                sizes = f": {value} and {theirs[name]}" if isinstance(value, int) else ""
                raise InputError(f"the core and this model differ in {name}{sizes}")
        return self._tell(packets.load(model))

    def read_back(self) -> Call:
        self._need("learner", "bandit")
        model = copy.deepcopy(self.core.model)
        reads = [read for read, _ in packets.state(model._machine)]
        rings = getattr(model, "_history", None)
        ages = list(np.ndindex(rings.rewards.shape)) if rings else []

        def finish(replies: list[Packet]) -> Any:
            packets.read_state(model._machine, replies[: len(reads)])
            if rings:
                for arm, entries in enumerate(np.array(replies[len(reads) :], "<u4").reshape(*rings.rewards.shape, -1)):
                    kept = entries[: entries[0, 0]][::-1]
                    rings.replace(arm, unpack(kept[:, 2:].copy().view(np.uint8), rings.n_features), kept[:, 1])
            return model

        return Call([(p, True) for p in reads + [[header(Op.READ_HISTORY, arm), age] for arm, age in ages]], finish)

    def choose(self, context: Any) -> Call:
        self._need("bandit")
        row = np.reshape(context, (1, -1))
        inputs = self.core.inputs(row) if self.core.raw else Encoding.check_bits(row)
        if not self.core.raw and inputs.shape[1] != self.core.voter.n_features:
            raise InputError(f"this core takes contexts of {self.core.voter.n_features} bits; got {inputs.shape[1]}")
        packet = [header(Op.DECIDE), *packets.sample(self.core, inputs[0])]
        return Call([(packet, True)], lambda replies: divmod(replies[0][0], 1 << ARGUMENT_SHIFT)[::-1])

    def reward(self, tag: int, reward: float) -> Call:
        self._need("bandit")
        value = round(real("reward", reward, 0, 1) * FULL_REWARD)
        return self._tell([[header(Op.REWARD, whole("tag", tag, 0, 0xFFFF)), value]])

    def address(self, name: str) -> int:
        self._need("learner", "bandit")
        addresses = {register.name: register.address for register in self.core.design.registers}
        if name.upper() not in addresses:
            raise InputError(f"there is no register {name!r}; the core has {', '.join(addresses)}")
        return addresses[name.upper()]

    def example_rows(self, count: int, seed: int) -> NDArray[Any]:
        rng, encoding, raw = np.random.RandomState(seed), self.core.encoding, self.core.raw
        if encoding.passthrough:
            return stimulus.generate(self.core, count, rng)
        columns = []
        for i, column in enumerate(encoding.columns):
            if raw:
                values: list[Any] = [(bound + step) / raw.scale for bound in raw.bounds[i] for step in (0, 1)]
            else:
                values = [*column.bounds(), *np.nextafter(column.bounds(), np.inf)]
            columns.append(rng.choice(np.array(column.categories or values or [0.0], object), count))
        return np.column_stack(columns)
