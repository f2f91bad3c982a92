"""A running bench, at the other end of a pipe."""

from __future__ import annotations

import collections
import contextlib
import queue
import subprocess
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

from tmhw.errors import ToolError
from tmhw.flow import tools
from tmhw.flow.cosim import commands
from tmhw.flow.host.packets import Packet


class CoreFault(ToolError):
    """The simulated core broke a rule of its ports, or stopped answering."""


class BenchPipe:
    """Sends `commands.Command` lines and reads the bench's reports, which start with "@".

    The bench reports a tick every few hundred cycles. If it says nothing for `timeout` seconds it is killed.
    """

    def __init__(self, command: Sequence[str], folder: Path, timeout: float) -> None:
        self.timeout = timeout
        self.cycle = 0  #: The cycle of the latest report.
        self.last_word = 0  #: The cycle of the latest word out of the core.
        self.last_sent = 0  #: The cycle of the latest TLAST into the core. Only the Verilog bench reports it.
        self._process = tools.start(command, folder, stdin=subprocess.PIPE)
        self._log: collections.deque[str] = collections.deque(maxlen=50)
        self._reports: queue.SimpleQueue[list[str] | None] = queue.SimpleQueue()
        self._outbox: queue.SimpleQueue[Iterable[commands.Line] | None] = queue.SimpleQueue()
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._write, self._read)]
        for thread in self._threads:
            thread.start()

    def send(self, lines: Iterable[commands.Line]) -> None:
        """Queue these commands for the bench, and return at once."""
        self._outbox.put(lines)

    def packet(self, longest: int) -> Packet:
        """The next reply. One that runs past `longest` words is cut there."""
        words: Packet = []
        while len(words) <= longest:
            last, word = self.report("word")
            words.append(word)
            self.last_word = self.cycle
            if last:
                break
        return words

    def report(self, kind: str) -> list[int]:
        """The numbers of the next report, which must be of this kind."""
        while True:
            try:
                fields = self._reports.get(timeout=self.timeout)
            except queue.Empty:
                raise ToolError(
                    f"the simulator hung: it made no progress for {self.timeout:g} seconds, and was stopped"
                ) from None
            if fields is None:
                raise ToolError(f"the simulator ended early:\n{tools.last_words(list(self._log))}")
            if fields[0] == "fault":
                raise CoreFault(" ".join(fields[1:]))
            self.cycle = int(fields[1], 16)
            if fields[0] == kind:
                return [int(field, 16) for field in fields[2:]]
            if fields[0] == "sent":
                self.last_sent = self.cycle
            elif fields[0] != "tick":
                raise CoreFault("the core sent a word that no packet asked for")

    def close(self, patience: float = 0) -> None:
        """Stop the bench, after `patience` seconds in which it may end by itself."""
        self._outbox.put(None)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        tools.stop(self._process)
        for thread in self._threads:
            thread.join()

    def _write(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError), self._process.stdin as pipe:
            for lines in iter(self._outbox.get, None):
                pipe.writelines(commands.text(lines))
                pipe.flush()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            for line in pipe:
                if line.startswith("@"):
                    self._reports.put(line[1:].split())
                else:
                    self._log.append(line.rstrip())
        self._reports.put(None)
