"""Finding and running outside programs, never through a shell and never without a time limit."""

from __future__ import annotations

import contextlib
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tmhw.errors import ToolError, install_hint

_SIMULATOR_HINT = "Install it with your system's packages, or: micromamba install -c conda-forge iverilog verilator"
_OLDEST_VERILATOR = (5, 36)


def search_path() -> str:
    """The folder of this Python, and then PATH."""
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])


def find(name: str) -> str:
    """A program on PATH, or beside this Python."""
    path = shutil.which(name, path=search_path())
    if path is None:
        hint = install_hint("synth") if name.startswith(("yowasp", "gowin")) else "Put it on PATH"
        raise ToolError(
            f"{name} was not found. {_SIMULATOR_HINT if name in ('iverilog', 'vvp', 'verilator') else hint}"
        )
    return path


def start(
    command: Sequence[str], folder: Path, stdin: int, environment: Mapping[str, str] | None = None
) -> subprocess.Popen[str]:
    """Start a program in a process group of its own, so that `stop` also reaches whatever it starts."""
    return subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace",
        start_new_session=True, stdin=stdin, env={**os.environ, **(environment or {})},
    )  # fmt: skip


def stop(process: subprocess.Popen[str]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def run(
    command: Sequence[str],
    folder: Path,
    timeout: float,
    check: bool = True,
    name: str | None = None,
    environment: Mapping[str, str] | None = None,
    progress: Callable[[], int] = lambda: 0,
) -> str:
    """Run a program and return its output. The time limit starts afresh whenever `progress` counts another job done."""
    name = name or Path(command[0]).name
    with start(command, folder, subprocess.DEVNULL, environment) as process:
        try:
            output = _output_of(process, timeout, progress)
        except subprocess.TimeoutExpired:
            raise ToolError(f"{name} was stopped after {timeout:g} seconds; --timeout gives it longer") from None
        finally:
            stop(process)
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if process.returncode and limit != resource.RLIM_INFINITY and "wasmtime" in output:
        raise ToolError(
            f"{name} cannot start: it runs as WebAssembly, which reserves more address space than the "
            f"{limit >> 20:,} MB that `ulimit -v` allows. Lift that limit, or give --native to use the tools on PATH"
        )
    if check and process.returncode:
        raise ToolError(f"{name} failed:\n{last_words(output.splitlines())}")
    return output


def _output_of(process: subprocess.Popen[str], timeout: float, progress: Callable[[], int]) -> str:
    done, deadline = 0, time.monotonic() + timeout
    while True:
        try:
            return process.communicate(timeout=min(timeout, 1))[0]
        except subprocess.TimeoutExpired:
            if (done_now := progress()) > done:
                done, deadline = done_now, time.monotonic() + timeout
            elif time.monotonic() >= deadline:
                raise


def last_words(lines: Sequence[str]) -> str:
    """The lines of a log that name an error, or else its end."""
    errors = [line for line in lines if re.search(r"error", line, re.IGNORECASE)]
    return "\n".join(line[:300] for line in (errors[:8] or lines[-8:]))


def version(name: str) -> str:
    """A program's name and version number."""
    flag = "-V" if name.endswith(("iverilog", "yosys")) else "--version"
    return name_and_version(name, run([find(name), flag], Path(), 900))


def name_and_version(name: str, banner: str) -> str:
    """A program's name, and the first version number in what it says about itself."""
    number = re.search(r"\d+\.\d[\w.+-]*", banner)
    return f"{name} {number[0] if number else '(unknown version)'}"


def check_simulator(simulator: str) -> None:
    """Raise a ToolError that says what to install, unless this simulator is there and new enough."""
    if simulator == "icarus":
        find("iverilog")
        return
    found = version("verilator")
    if tuple(map(int, re.findall(r"\d+", found)[:2])) < _OLDEST_VERILATOR:
        raise ToolError(
            f"{found} is too old: cocotb needs 5.036 or later. Use --simulator icarus, or get a newer one with: "
            "micromamba install -c conda-forge verilator"
        )
