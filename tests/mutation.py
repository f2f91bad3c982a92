"""Mutation testing: single faults, chosen by a seed, in the emitted Verilog of each kind of core.

    python tests/mutation.py [--seed N] [KIND ...]

It prints what became of each fault that `verify`'s scenario did not catch, and exits with 1 if any is left open.
"""

import argparse
import collections
import hashlib
import re
import sys
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from support import classifier_of, detector_config, detector_of, frozen_model, random_config, small_iris, worn_machine
from verilog_faults import module_text, wrap

from tmhw.bandit import TsetlinBandit
from tmhw.errors import ToolError
from tmhw.flow import tools
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.cosim import verify
from tmhw.flow.cosim.simulator import Simulation
from tmhw.flow.formal.prove import prove
from tmhw.flow.yosys import Toolchain
from tmhw.model.window import Window

FAULTS = {"learner": 40, "fuzzy": 40, "windowed": 40, "bandit": 40, "frozen": 20, "streaming": 20}
FAULTS |= {"compact": 30, "compact-fuzzy": 25, "compact-windowed": 45, "detector": 50}
ARGUMENTS = Path(__file__).with_name("harmless_faults.toml")
PROOF_SECONDS = 60
ICARUS_SAMPLES = 5

_SWAPS = {
    "&&": "||", "||": "&&", "&": "|", "|": "&", "^": "|", "+": "-", "-": "+", "*": "+", "!": "", "~": "",
    "==": "!=", "!=": "==", "<": "<=", "<=": "<", ">": ">=", ">=": ">",
}  # fmt: skip
_TOKEN = re.compile(r"\[[^\]]*\]|\d+'s?[bdh][0-9a-fA-F_]+|<<<?|>>>?|&&|\|\||[=!<>]=|[-+*&|^!~<>]")
_MODULE = re.compile(r"^module (\w+).*?^endmodule", re.MULTILINE | re.DOTALL)
#: Where an expression begins: after the target of an assignment, in a condition, or at an instance's port.
_START = re.compile(r"(?P<target>\w+(?:\[[^\]]*\])?|\}) <?= |\bif \(|\.(?P<port>[a-z]\w*)\(")
_NOT_LOGIC = re.compile(
    r"//.*|\(\* .*? \*\)|^\s*(?:localparam|parameter)\b.*|`ifdef(?s:.*?)`endif|^ +for \(.*", re.MULTILINE
)


def core_of(kind):
    """A small core of each kind, folded so that no counter or multiplexer is trivial."""
    shape = {"n_classes": 3, "n_clauses": 6, "n_features": 5, "T": 5, "s": 3.0, "state_bits": 3, "weight_bits": 3}
    shape |= {"weighted": True, "max_literals": 3, "min_weight": 1}
    window, rng = Window(4, 4, 1, 2, 2), np.random.RandomState(0)

    def worn(**changes):
        return classifier_of(worn_machine(random_config(0, **shape | changes), 0))

    if kind == "learner":
        return core_for(worn(boost_true_positive=False), CoreOptions(lanes=4, clauses_per_cycle=2))
    if kind == "fuzzy":
        model = worn(tolerance=3, n_classes=2, bank_per_class=False, n_features=7)
        return core_for(model, CoreOptions(preload=False, lanes=6, clauses_per_cycle=2))
    if kind == "windowed":
        model = worn(coalesced=True, window=window, n_features=16, n_clauses=5)
        return core_for(model, CoreOptions(preload=False, lanes=6, places_per_cycle=3))
    if kind == "compact":
        return core_for(worn(boost_true_positive=False), CoreOptions("compact"))
    if kind == "compact-fuzzy":
        model = worn(tolerance=3, n_classes=2, bank_per_class=False, n_features=7)
        return core_for(model, CoreOptions("compact", lanes=4, preload=False))
    if kind == "compact-windowed":
        model = worn(coalesced=True, window=Window(5, 5, 1, 2, 2, 2), n_features=25, n_clauses=5)
        return core_for(model, CoreOptions("compact", lanes=2, preload=False))
    if kind == "detector":
        config = detector_config(0, n_features=6, n_clauses=5, s=1.6, state_bits=3, T=4)
        return core_for(detector_of(worn_machine(config, 0)), CoreOptions(lanes=2, preload=False))
    if kind == "bandit":
        model = TsetlinBandit(3, n_clauses=4, T=4, state_bits=3, history=5, replays=2, epsilon=0.25, n_features=5)
        return core_for(model, CoreOptions(lanes=4, clauses_per_cycle=2, pending=4))
    if kind == "frozen":
        return core_for(small_iris(), CoreOptions(core="frozen", raw="u8", raw_scale=10, stream_bits=16))
    include = rng.random_sample((3, 6, 2 * window.clause_bits)) < 0.2
    weights = rng.randint(1, 6, (3, 6)) * [1, -1, 1, -1, 1, -1]
    return core_for(frozen_model(include, weights, window), CoreOptions(core="frozen"))


class Fault(NamedTuple):
    """`new` in place of the text from `start` to `end`, which lies in the expression at `around`."""

    name: str
    module: str
    around: tuple[int, int]
    start: int
    end: int
    new: str

    def planted(self, verilog):
        return verilog[: self.start] + self.new + verilog[self.end :]


def _end_of_expression(text, at):
    depth = 0
    while depth or text[at] not in ");":
        depth += (text[at] == "(") - (text[at] == ")")
        at += 1
    return at


def _changed(token):
    """An operator becomes its usual mistake, a negation goes, and a constant has its lowest bit flipped."""
    if number := re.fullmatch(r"(\d+'s?)([bdh])(.*)", token):
        return f"{number[1]}d{int(number[3], {'b': 2, 'd': 10, 'h': 16}[number[2]]) ^ 1}"
    return _SWAPS.get(token)


def all_faults(verilog):
    """A fault for every operator and constant. Its name says where it is, and outlasts changes elsewhere."""
    text, seen = _NOT_LOGIC.sub(lambda found: " " * len(found[0]), verilog), collections.Counter()
    for module in _MODULE.finditer(text):
        at = module.start()
        while start := _START.search(text, at, module.end()):
            at = _end_of_expression(text, start.end())
            for token in _TOKEN.finditer(text, start.end(), at):
                if (new := _changed(token[0])) is not None:
                    before = " ".join(text[start.end() : token.start()].split())[-30:]
                    after = " ".join(text[token.end() : at].split())[:30]
                    place = f"{module[1].removeprefix('tm_core_')}.{start['target'] or start['port'] or 'if'}"
                    name = f"{place}: {before} <{token[0]} to {new or 'nothing'}> {after}".strip()
                    seen[name] += 1
                    yield Fault(f"{name} #{seen[name]}", module[1], (start.end(), at), *token.span(), new)


def chosen_faults(verilog, kind, seed):
    """Every fault is as likely as any other. They are ranked by a hash, so new logic displaces only a few.

    A detector's are in the two blocks that only it has.
    """
    faults = [one for one in all_faults(verilog) if kind != "detector" or re.match("stepper|seeker|watcher", one.name)]
    ranked = sorted(faults, key=lambda f: hashlib.sha256(f"{seed} {kind} {f.name}".encode()).digest())
    return ranked[: FAULTS[kind]]


def with_selector(verilog, faults):
    """Verilog that holds all the faults. The number in fault.txt says which of them acts, from 1, or 0 for none."""
    for start, end in sorted({fault.around for fault in faults}, reverse=True):
        choices = [
            f"planted[0] == {number} ? ({verilog[start : fault.start]}{fault.new}{verilog[fault.end : end]}) : "
            for number, fault in enumerate(faults, 1)
            if fault.around == (start, end)
        ]
        verilog = f"{verilog[:start]}({''.join(choices)}({verilog[start:end]})){verilog[end:]}"
    selector = '\n  reg [15:0] planted [0:0];\n  initial $readmemh("fault.txt", planted);'
    return re.sub(r"^\);$", lambda ports_end: ports_end[0] + selector, verilog, flags=re.MULTILINE)


def mismatches(core, verilog, faults, folder, samples=None, simulator=None):
    """For each fault, the first mismatch in the scenario that `verify` runs, or None."""
    (folder / "faulty.v").write_text(with_selector(verilog, faults))
    trial = verify.trial_for(core, samples, 0)
    actions, found = list(core.actions(trial)), []
    with closing(Simulation(core, [folder / "faulty.v"], len(faults) * len(trial.inputs), simulator, 60)) as simulation:
        for number in range(len(faults) + 1):
            (simulation.folder / "fault.txt").write_text(f"{number:x}\n")
            found.append(verify._run(simulation, actions, False)[0])
    assert found[0] is None, f"the sound core fails: {found[0]}"
    return found[1:]


def _as_gates(verilog, module, folder):
    """The name of an AIGER file of `module`. Its registers and RAMs start as zeros, and its first cycle is a reset."""
    name = hashlib.sha256((module + verilog).encode()).hexdigest()
    if not (source := folder / f"{name}.v").exists():
        source.write_text(verilog)
        ports = module_text(source, module).partition("\n);")[0]
        resets = {"aresetn": "aresetn && started", "rst": "rst || !started"}
        inputs = {port: value for port, value in resets.items() if re.search(rf"wire +{port}\b", ports)}
        clock = "aclk" if "aresetn" in inputs else "clk"
        body = f"reg started; always @(posedge {clock}) started <= 1;" * bool(inputs)
        # A stream's payload means nothing while TVALID is low.
        outputs = {
            port: f"m_axis_tvalid_0 ? {port}_0 : 0" for port in ("m_axis_tdata", "m_axis_tlast") if port in ports
        }
        wrap(source, module, inputs, outputs=outputs, body=body)
        Toolchain(folder, native=True).yosys(
            f"read_verilog -defer {name}.v; hierarchy -top {module}; proc; flatten; memory; opt_expr -undriven",
            f"setundef -zero -init; techmap; dffunmap; setundef -zero; aigmap; opt_clean; write_aiger {name}.aig",
        )
    return f"{name}.aig"


def proved_equal(verilog, fault, module, folder):
    """Whether ABC proves that the fault never changes an output of `module`, whatever its inputs do."""
    sound, faulty = (_as_gates(text, module, folder) for text in (verilog, fault.planted(verilog)))
    command = [tools.find("yosys-abc"), "-c", f"miter -n {sound} {faulty}; dprove"]
    try:
        return "Networks are equivalent" in tools.run(command, folder, PROOF_SECONDS)
    except ToolError:  # It has run out of time.
        return False


def fate_of_survivor(core, verilog, fault, arguments, folder):
    """What becomes of a fault that the scenario did not catch. The cheapest ways to settle that come first."""
    (source := folder / "survivor.v").write_text(fault.planted(verilog))
    # A RAM's module gets its sizes from outside, so a proof about it alone would hold only for the default ones.
    if "_ram" not in fault.module and proved_equal(verilog, fault, fault.module, folder):
        return "proved harmless"
    if verify.verify(core, [source], verify.trial_for(core, ICARUS_SAMPLES, 0), "icarus")["mismatches"]:
        return "caught under cocotb and Icarus"
    if core.kind == "frozen" and prove(core, source, native_tools=True).refutation:
        return "caught by --formal"
    if fault.name in arguments:
        return "argued harmless"
    return "proved harmless" if proved_equal(verilog, fault, core.name, folder) else "open"


def outcomes(kind, seed, folder):
    """Each chosen fault, with what became of it."""
    core, arguments = core_of(kind), tomllib.loads(ARGUMENTS.read_text()).get(kind, {})
    faults = chosen_faults(verilog := core.verilog(), kind, seed)
    simulator = "icarus" if core.kind == "frozen" else "verilator"
    for fault, mismatch in zip(faults, mismatches(core, verilog, faults, folder, simulator=simulator), strict=True):
        yield fault, "caught" if mismatch else fate_of_survivor(core, verilog, fault, arguments, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", default=list(FAULTS), metavar="KIND", help=", ".join(FAULTS))
    parser.add_argument("--seed", type=int, default=0)
    options, counts = parser.parse_args(), collections.Counter()
    if unknown := set(options.kinds) - set(FAULTS):
        parser.error(f"there is no kind {min(unknown)!r}")
    for kind in options.kinds:
        with tempfile.TemporaryDirectory() as folder:
            for fault, outcome in outcomes(kind, options.seed, Path(folder)):
                counts[outcome] += 1
                if outcome != "caught":
                    print(f"{kind}, {outcome}: {fault.name}", flush=True)
    print(f"{counts.total()} faults:", ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    return int(counts["open"] > 0)


if __name__ == "__main__":
    sys.exit(main())
