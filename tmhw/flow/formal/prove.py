"""Proofs about the Verilog as it is on disk, by Yosys's SAT solver."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from tqdm import tqdm

from tmhw.errors import ToolError
from tmhw.flow import tools
from tmhw.flow.formal.lemmas import Lemma, Refuter
from tmhw.flow.formal.outline import Outline
from tmhw.flow.yosys import Toolchain

_SEARCH_SECONDS = 120


class Provable(Protocol):
    """What `prove` needs of a core. `cores.base.Core` describes each member."""

    name: str

    def lemmas(self, outline: Outline) -> list[Lemma]: ...
    def counterexample(self, outline: Outline, failure: dict[str, int], refute: Refuter) -> dict[str, object]: ...


class Proof(NamedTuple):
    """`proved` lists the claims that hold. If one does not, `refutation` names it and gives any counterexample."""

    tool: str
    proved: list[str]
    refutation: dict[str, object]

    def report(self) -> dict[str, object]:
        return {"tool": self.tool, "proved": self.proved, **self.refutation}


class _Failure(NamedTuple):
    #: The place of the failed lemma in the list.
    number: int
    #: The values of its shown signals.
    values: dict[str, int]
    #: Yosys's complaint, if the Verilog lacks a module or a port that the lemma is about, or has it at another width.
    misfit: str | None = None


def prove(core: Provable, verilog: Path, native_tools: bool = False, timeout: float = 3600) -> Proof:
    """Try the core's lemmas in order, until one fails. Each may take `timeout` seconds."""
    outline = Outline(verilog.read_text(errors="replace"))
    lemmas = core.lemmas(outline)
    with tempfile.TemporaryDirectory(prefix="tmhw-") as folder:
        chain = Toolchain(Path(folder), native_tools, timeout)
        shutil.copyfile(verilog, chain.folder / "core.v")
        with tqdm(desc="prove", total=len(lemmas), unit=" lemmas", disable=None, delay=1, leave=False) as bar:
            failure = _first_failure(chain, core.name, lemmas, lambda done: bar.update(done - bar.n))
        tool, claims = chain.yosys_version(), [lemma.claim for lemma in lemmas]
        if failure is None:
            return Proof(tool, list(dict.fromkeys(claims)), {})  # Several lemmas may share a claim.

        def refute(lemma: Lemma) -> dict[str, int] | None:
            hurried = Toolchain(chain.folder, native_tools, min(timeout, _SEARCH_SECONDS))
            try:
                found = _first_failure(hurried, core.name, [lemma])
            except ToolError:
                return None  # The search ran out of time.
            return found.values if found and not found.misfit else None

        refutation: dict[str, object] = {"misfit": failure.misfit} if failure.misfit else {}
        refutation |= {"refuted": claims[failure.number], **core.counterexample(outline, failure.values, refute)}
        proved = [claim for claim in dict.fromkeys(claims[: failure.number]) if claim != claims[failure.number]]
        return Proof(tool, proved, refutation)


def _first_failure(
    chain: Toolchain, top: str, lemmas: Sequence[Lemma], show_done: Callable[[int], object] = lambda done: None
) -> _Failure | None:
    """Give all the lemmas to one run of Yosys, which stops at the first that fails. Each leaves a log of its own."""
    logs = [chain.folder / f"lemma_{number}.log" for number in range(len(lemmas))]
    script = ["read_verilog core.v", f"hierarchy -check -top {top}", "proc", "design -save core"]
    for lemma, log in zip(lemmas, logs, strict=True):
        log.unlink(missing_ok=True)
        log.with_suffix(".v").write_text(lemma.verilog + "\n")
        script += _commands_for(lemma, log)

    def lemmas_begun() -> int:
        begun = sum(log.exists() for log in logs)
        show_done(max(0, begun - 1))
        return begun

    output = chain.yosys(*script, check=False, progress=lemmas_begun)
    if not logs[0].exists():
        raise ToolError(f"{chain.program('yosys')} failed:\n{tools.last_words(output.splitlines())}")
    for number, (lemma, log) in enumerate(zip(lemmas, logs, strict=True)):
        text = log.read_text() if log.exists() else ""
        if resized := re.search(r"Resizing cell port.*", text):
            return _Failure(number, {}, resized[0])
        if "model found: FAIL" in text:
            values = re.findall(rf"^ +{lemma.delay + 1} \\(\w+) .* ([01]+)$", text, re.MULTILINE)
            return _Failure(number, {name: int(bits, 2) for name, bits in values})
        if "no model found: SUCCESS" not in text:
            return _Failure(number, {}, tools.last_words((output + text).splitlines()) or "Yosys gave no result")
    return None


def _commands_for(lemma: Lemma, log: Path) -> list[str]:
    sat = ["sat -verify -prove ok 1", f"-seq {lemma.delay + 1}", *lemma.assumptions]
    sat += [f"-show {signal}" for signal in lemma.shown]
    if lemma.delay:
        sat.append(f"-prove-skip {lemma.delay}")
    return [
        f"tee -q -o {log.name} design -load core",
        *lemma.prepare,
        f"read_verilog -formal {log.stem}.v",
        f"tee -q -a {log.name} hierarchy -check -top lemma",
        "proc; flatten; opt_expr -keepdc; opt_merge; opt_clean; check -assert",
        f"tee -q -a {log.name} {' '.join(sat)}",
    ]
