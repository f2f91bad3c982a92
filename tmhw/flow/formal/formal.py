"""Proofs about the Verilog as it is on disk, by Yosys's SAT solver."""

from __future__ import annotations

import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from tmhw.engine import native
from tmhw.errors import ToolError
from tmhw.flow import tools
from tmhw.flow.cores.base import Core
from tmhw.flow.formal import lemmas
from tmhw.flow.formal.lemmas import Lemma
from tmhw.flow.yosys import Toolchain

_SEARCH_SECONDS = 120


def prove(core: Core, verilog: Path, native_tools: bool = False, timeout: float = 3600) -> dict[str, Any]:
    """`proved` lists the claims that hold. The first that does not is `refuted`, with any counterexample found."""
    frozen = core.kind == "frozen"
    if frozen and not lemmas.check_books(core.design):
        raise ToolError("the lemmas of this core do not add up to its model; this is a fault in tmhw")
    with tempfile.TemporaryDirectory(prefix="tmhw-") as folder:
        chain = Toolchain(Path(folder), native_tools, timeout)
        shutil.copyfile(verilog, chain.folder / "core.v")
        chain.yosys("read_verilog core.v", f"hierarchy -check -top {core.name}", "proc", "write_rtlil core.il")
        report: dict[str, Any] = {"tool": chain.version("yosys"), "proved": []}
        claims = [*(lemmas.of_frozen(core) if frozen else ()), *lemmas.of_buses(core)]
        for lemma in tqdm(claims, "prove", unit=" lemmas", disable=None, delay=1, leave=False):
            try:
                failure = _refute(chain, lemma)
            except _MisfitError as error:
                failure, report["misfit"] = {}, str(error)
            if failure is not None:
                report["refuted"] = lemma.claim
                if frozen:
                    report |= _counterexample(chain, core, failure)
                break
            report["proved"].append(lemma.claim)
        return report


class _MisfitError(ToolError):
    """The Verilog lacks a module or a port that the lemma is about, or has it at another width."""


def _refute(chain: Toolchain, lemma: Lemma, *options: str) -> dict[str, int] | None:
    """None if the lemma holds; otherwise values of its signals under which it fails."""
    (chain.folder / "lemma.v").write_text(lemma.verilog + "\n")
    (chain.folder / "sat.log").write_text("")
    shown = " ".join(
        f"-show {name}" for name in ("held", "was_0", "sample") if re.search(rf"\] {name}\b", lemma.verilog)
    )
    cycles = [f"-seq {lemma.delay + 1}", *[f"-prove-skip {lemma.delay}"] * bool(lemma.delay)]
    output = chain.yosys(
        "read_rtlil core.il",
        *lemma.prepare,
        "read_verilog -formal lemma.v",
        "hierarchy -check -top lemma",
        "proc; flatten; opt_expr -keepdc; opt_merge; opt_clean; check -assert",
        " ".join(["tee -q -o sat.log sat -prove ok 1", *cycles, shown, *options]),
        check=False,
    )
    log = (chain.folder / "sat.log").read_text()
    if "no model found: SUCCESS" in log and "Resizing cell port" not in output:
        return None
    if "model found: FAIL" not in log:
        raise _MisfitError(tools.last_words((output + log).splitlines()))
    values = re.findall(rf"^ +{lemma.delay + 1} \\(\w+) .* ([01]+)$", log, re.MULTILINE)
    return {name: int(bits, 2) for name, bits in values}


def _counterexample(chain: Toolchain, core: Core, failure: dict[str, int]) -> dict[str, Any]:
    """A sample on which the whole logic differs from the model: the failed lemma's own, or else any."""
    d, lemma = core.design, lemmas.whole_model(core)
    hint = failure.get("sample", failure.get("was_0", 0)) % (1 << d.sample_bits)
    patient = Toolchain(chain.folder, chain.native, min(chain.timeout, _SEARCH_SECONDS))
    try:
        found = _refute(chain, lemma, f"-set held {d.sample_bits}'b{hint:b}") or _refute(patient, lemma)
    except ToolError:
        found = None
    if not found:
        return {"counterexample": None}
    inputs = np.array([found["held"] >> i & 1 for i in range(d.sample_bits)])
    if core.raw:
        inputs = inputs.reshape(-1, core.raw.bits) @ (1 << np.arange(core.raw.bits))
        inputs = np.where(inputs > core.raw.high, inputs - (1 << core.raw.bits), inputs)
    sums = native.class_sums(core.voter, core.bits(inputs[None]))[0]
    return {"counterexample": inputs.tolist(), "model_sums": sums.tolist()}
