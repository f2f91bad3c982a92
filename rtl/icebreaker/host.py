"""Try the iCEBreaker's learner as it is, train it from blank, check it against the engine, and restore model.bin."""

from __future__ import annotations

import argparse
import struct
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from tmhw import InputError, ToolError
from tmhw.data.dataset import Dataset
from tmhw.data.read import dataset
from tmhw.data.read.options import ReadOptions
from tmhw.data.splitting import split
from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.cores.base import Core
from tmhw.flow.cores.learner import LearnerCore
from tmhw.flow.cores.registry import core_for
from tmhw.flow.host.image import as_bytes
from tmhw.flow.host.requests import Request
from tmhw.model.machine import first_difference
from tmhw.model.trained import trained_model, with_trained

BAUD = 1_000_000
FRAME, MARK = struct.Struct("<BI"), 0xA0

Answer = TypeVar("Answer")


class SerialPort(Protocol):
    """What this script uses of pyserial's port."""

    def write(self, data: bytes) -> object: ...
    def read(self, size: int) -> bytes: ...


def ask(port: SerialPort, request: Request[Answer]) -> Answer:
    """Carry out a request. Each word travels in a frame: a mark whose lowest bit is TLAST, and then four bytes."""
    replies = []
    for packet, replied in request.messages:
        port.write(b"".join(FRAME.pack(MARK | (i == len(packet) - 1), word) for i, word in enumerate(packet)))
        words = []
        while replied:
            frame = port.read(FRAME.size)
            if len(frame) < FRAME.size or frame[0] & ~1 != MARK:
                raise ToolError("the board does not answer; check the port, and press its button to reset it")
            mark, word = FRAME.unpack(frame)
            words.append(word)
            if mark & 1:
                replies.append(words)
                break
    return request.answer(replies)


def accuracy(port: SerialPort, core: Core, test: Dataset) -> float:
    return float(np.mean(ask(port, core.predict(test.X)) == test.y))


def restore(port: SerialPort, folder: Path) -> None:
    """Send the bundle's model.bin as one transfer, and make sure that the board then gives the same image."""
    core, image = read_bundle(folder).core, (folder / "model.bin").read_bytes()
    ask(port, core.load_image(image))
    if ask(port, core.read_image()) != image:
        raise ToolError(f"the board did not take {folder / 'model.bin'}; was its bitstream built from that bundle?")


def learn(port: SerialPort, folder: Path, train: Dataset, test: Dataset, epochs: int) -> str | None:
    """Train and print the accuracy after each epoch. Return how the board then differs from the engine, or None."""
    core = read_bundle(folder).core
    assert isinstance(core, LearnerCore)
    model = with_trained(core.estimator, core.trained.blank())
    print(f"as it is: held-out accuracy {accuracy(port, core, test):.3f}")
    ask(port, core.load_image(as_bytes(core_for(model, core.options).image())))
    for epoch in range(epochs):
        rows = train.take(np.random.RandomState(epoch).permutation(train.X.shape[0]))
        ask(port, core.train(rows.X, rows.y))
        model.partial_fit(rows.X, rows.y)
        print(f"epoch {epoch + 1}: held-out accuracy {accuracy(port, core, test):.3f}")
    return first_difference(trained_model(model).machine, ask(port, core.read_back()).machine)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", help="such as /dev/ttyUSB1")
    parser.add_argument("--bundle", type=Path, default=Path("build/icebreaker"))
    parser.add_argument("--data", type=Path, default=dataset.IRIS, help="the table that the bitstream was built for")
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()
    import serial

    try:
        with serial.Serial(args.port, BAUD, timeout=2) as line:
            parts = split(dataset.for_training(args.data, ReadOptions()), 0.2, 0)
            difference = learn(line, args.bundle, *parts, args.epochs)
            restore(line, args.bundle)
    except (InputError, ToolError, OSError) as error:
        raise SystemExit(str(error)) from None
    print(
        f"The board differs from the engine: {difference}" if difference else "The board's state equals the engine's."
    )
    raise SystemExit(bool(difference))
