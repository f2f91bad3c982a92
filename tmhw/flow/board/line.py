"""The host's end of a board's serial line."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

from tmhw.errors import InputError, ToolError, require
from tmhw.flow.host.packets import Packet
from tmhw.flow.host.requests import Request
from tmhw.hw.board.frames import BAUD, FRAME, Mark
from tmhw.hw.bus.protocol import NO_ANSWER, OPCODE_MASK, Error, Op, header
from tmhw.hw.bus.regmap import Register

Answer = TypeVar("Answer")
#: These keep a core busy and get no reply. A read follows each, so that the next words do not overrun the board.
_SLOW_AND_SILENT = (Op.TRAIN, Op.REWARD, Op.MASK_CLAUSE)
_BREAK_SECONDS = 0.01


class SerialPort(Protocol):
    """What is used of pyserial's port."""

    def write(self, data: bytes, /) -> object: ...
    def read(self, size: int, /) -> bytes: ...
    def send_break(self, duration: float, /) -> None: ...
    def reset_input_buffer(self) -> None: ...
    def close(self) -> None: ...


def _opened(name: str, timeout: float) -> SerialPort:
    require("board", "serial")
    import serial

    return serial.Serial(name, BAUD, timeout=timeout)


class Line:
    """`longest_packet` is in words. It is 0 for a frozen core, whose packets have no header."""

    def __init__(
        self, port: str | SerialPort, timeout: float, longest_packet: int, registers: Sequence[Register], hears: bool
    ) -> None:
        """Wait until the board is ready, end any packet that an earlier program left unfinished, and check the core."""
        self._port = _opened(port, timeout) if isinstance(port, str) else port
        self._hears, self._is_listening, self._reports = hears, False, collections.deque[tuple[int, int]]()
        try:
            self._get_attention()
            if longest_packet:
                self._send([NO_ANSWER] * (longest_packet + 1))
                self._send([header(Op.READ_STREAMS)])
                self._receive()
            self._has_registers = bool(registers) and self._command(Mark.READ | registers[0].index)[1] != 0
            for register in registers if self._has_registers else ():
                if register.access == "const" and self.read(register.address) != register.reset:
                    raise InputError(f"the board has another core than this folder: its {register.name} differs")
                if register.access == "w1c":  # Ending a packet has set some of these.
                    self.write(register.address, int(Error.OPCODE | Error.SHORT | Error.LONG | Error.RANGE))
        except BaseException:
            self._port.close()
            raise

    def _get_attention(self) -> None:
        self._port.send_break(_BREAK_SECONDS)
        if self._hears:  # It must fall silent, or the first byte to be read might be in the middle of a frame.
            self._port.write(FRAME.pack(Mark.PING, 0))
            self._port.send_break(_BREAK_SECONDS)
        self._port.reset_input_buffer()
        self.order(Mark.PING)

    def order(self, mark: Mark, number: int = 0) -> bool:
        """Give a command, and say whether it succeeded. Events from before it are dropped."""
        succeeded, self._is_listening = self._command(mark, number)[0], mark in (Mark.LISTEN, Mark.RECORD)
        self._reports.clear()
        return succeeded

    def events(self) -> Iterator[tuple[int, int]]:
        """The two words of each event, until the port's timeout passes without one."""
        if not self._is_listening:
            self.order(Mark.LISTEN)
        while self._reports or (data := self._port.read(FRAME.size)):
            if not self._reports:
                self._taken(data)
            yield self._reports.popleft()

    def read(self, address: int) -> int:
        return self._on_register(Mark.READ, address, 0)[1]

    def write(self, address: int, value: int) -> bool:
        return self._on_register(Mark.WRITE, address, value)[0]

    def save(self) -> None:
        if not self.order(Mark.SAVE):
            raise ToolError(
                "the model was not saved: the design has no flash, the core has no model, or the flash failed. "
                "A board with a flash has gone back to the model that it saved last"
            )

    def close(self) -> None:
        """A board with a microphone is left listening."""
        try:
            if self._hears and not self._is_listening:
                self._port.write(FRAME.pack(Mark.LISTEN, 0))
        finally:
            self._port.close()

    def _on_register(self, mark: Mark, address: int, value: int) -> tuple[bool, int]:
        if not self._has_registers:
            raise InputError("this board's design had no room for the registers")
        return self._command(mark | address // 4, value)

    def _command(self, mark: int, word: int = 0) -> tuple[bool, int]:
        """Whether it succeeded, and the word of its answer. Replies that nobody waits for are passed over."""
        self._port.write(FRAME.pack(mark, word))
        while (frame := self._frame())[0] & ~1 != Mark.ANSWER:
            pass
        return bool(frame[0] & 1), frame[1]

    def reset(self) -> None:
        self.order(Mark.PING)
        self._port.write(FRAME.pack(Mark.RESET, 0))
        self._get_attention()

    def call(self, request: Request[Answer]) -> Answer:
        if self._is_listening:
            self.order(Mark.PING)
        replies = []
        for packet, gets_reply in request.messages:
            self._send(packet)
            if gets_reply:
                replies.append(self._receive())
            elif packet[0] & OPCODE_MASK in _SLOW_AND_SILENT:
                self._send([header(Op.READ_STREAMS)])
                self._receive()
        return request.answer(replies)

    def _send(self, packet: Packet) -> None:
        self._port.write(
            b"".join(FRAME.pack(Mark.PACKET | (i == len(packet)), word) for i, word in enumerate(packet, 1))
        )

    def _receive(self) -> Packet:
        words: Packet = []
        while True:
            mark, word = self._frame()
            words.append(word)
            if mark & 1:
                return words

    def _frame(self) -> tuple[int, int]:
        """The next that is no part of an event."""
        while (frame := self._taken(self._port.read(FRAME.size)))[0] == Mark.EVENT:
            pass
        return frame

    def _taken(self, data: bytes) -> tuple[int, int]:
        """The mark and word of these bytes. If they begin an event, all of it is put among the reports."""
        if len(data) < FRAME.size or data[0] & ~1 not in (Mark.PACKET, Mark.ANSWER, Mark.EVENT):
            raise ToolError("the board does not answer; check the port, and that the board has this folder's bitstream")
        mark, word = FRAME.unpack(data)
        if mark == Mark.EVENT:
            self._reports.append((word, self._taken(self._port.read(FRAME.size))[1]))
        return mark, word
