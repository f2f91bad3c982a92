"""The order of imports, the privacy of names, and the public interface."""

import argparse
import ast
import importlib
import inspect
import os
import re
import sys
from collections import defaultdict

import pytest
from support import ROOT, config_of, run, small_iris, worn_regressor

from tmhw.bandit import TsetlinBandit
from tmhw.cli.parser import build_parser
from tmhw.flow.bundle.write import driver_files
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import KINDS, core_for
from tmhw.hw.bandit.design import AdaptiveDesign, Replay
from tmhw.hw.bus.protocol import Error, Flag
from tmhw.hw.datapath.geometry import Folding, Geometry
from tmhw.hw.learning.design import LearnerDesign, learner_design
from tmhw.model.trend import Trend

#: For a package, its parts from the bottom up. A part imports only from itself and from earlier lines.
LAYERS = {
    "tmhw": [
        "errors",
        "_util",
        "answers",
        "data",
        "model",
        "engine hw",
        "sound",
        "estimators bandit",
        "logic loading",
        "markov",
        "flow",
        "sim",
        "cli",
        "__main__",
    ],
    "tmhw.hw": [
        "lib",
        "bus",
        "datapath input verilog",
        "coalesced sound",
        "learning frozen board",
        "bandit streaming compact",
        "area",
    ],
    "tmhw.flow": [
        "tools",
        "yosys render",
        "host c_booleanizer",
        "c_model cosim formal synth",
        "cores",
        "bundle board",
        "advice audit sweep",
    ],
}
SOURCES = sorted((ROOT / "tmhw").rglob("*.py"))
#: Names with an underscore that their libraries document as public: those of named tuples, and of cocotb's handles.
PUBLIC_ELSEWHERE = {"_asdict", "_fields", "_replace", "_get", "_name"}


def module_of(path):
    return path.relative_to(ROOT).with_suffix("").parts


def imports_of(tree):
    """The dotted path of everything that a module imports, as a tuple."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports must be absolute"
            yield from ((*node.module.split("."), alias.name) for alias in node.names)


@pytest.fixture(scope="module")
def trees():
    return {module_of(path): ast.parse(path.read_text()) for path in SOURCES}


@pytest.mark.parametrize("package", LAYERS)
def test_imports_go_one_way(package, trees):
    prefix = tuple(package.split("."))
    depth = len(prefix)
    layer_of = {part: i for i, layer in enumerate(LAYERS[package]) for part in layer.split()}
    upwards = []
    for module, tree in trees.items():
        if module[:depth] != prefix or module[depth] == "__init__":
            continue
        assert module[depth] in layer_of, f"{'.'.join(module)} needs a place in LAYERS"
        for name in imports_of(tree):
            is_sibling = name[:depth] == prefix and len(name) > depth and name[depth] in layer_of
            if is_sibling and name[depth] != module[depth] and layer_of[name[depth]] >= layer_of[module[depth]]:
                upwards.append(f"{'.'.join(module)} imports {'.'.join(name)}")
    assert not upwards


def test_nothing_asks_a_core_for_its_kind():
    names, classes = "|".join(KINDS), "|".join(kind.__name__ for kind in KINDS.values())
    question = re.compile(rf"(==|!=|\bin \()\s*[\"']({names})[\"']|isinstance\(.*({classes}|LearningCore|FixedCore)")
    flow = ROOT / "tmhw/flow"
    paths = [*flow.rglob("*.py"), *flow.rglob("*.j2"), ROOT / "tmhw/sim.py", ROOT / "tmhw/cli/hardware.py"]
    assert not [path for path in paths if question.search(path.read_text())]


def test_only_a_heads_own_files_ask_whether_a_model_is_a_regressor():
    question = re.compile(r"isinstance\(.*(Level|Regressor)|\.regression\b|name == .levels?.|hasattr\(.*(low|levels)")
    files = [path for pattern in ("*.py", "*.j2") for path in (ROOT / "tmhw").rglob(pattern)]
    asking = {str(path.relative_to(ROOT / "tmhw")) for path in files if question.search(path.read_text())}
    with_a_loss_for_each_head = {"logic/descent.py", "logic/budget.py", "logic/pruning.py"}
    assert asking == {
        "answers/levels.py",
        "flow/formal/plain_model.py",
        "flow/templates/c/head.j2",
        *with_a_loss_for_each_head,
    }


def test_predict_starts_without_the_slow_imports():
    script = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "scipy", "joblib", "amaranth", "jinja2", "soundfile", "tqdm"]))
from tmhw.cli import main
assert main() == 0 and "pandas" not in sys.modules
"""
    stored = ROOT / "tests/stored/v1-bundles/frozen/model.npz"
    assert "setosa" in run(sys.executable, "-c", script, "predict", stored, ROOT / "tmhw/data/iris.csv")


def test_only_the_hardware_needs_amaranth(trees):
    users = {module[1] for module, tree in trees.items() if any(name[0] == "amaranth" for name in imports_of(tree))}
    assert "hw" in users and users <= {"hw", "flow"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in PUBLIC_ELSEWHERE


def names_defined_in(tree):
    """Functions, classes, variables, and the attributes that objects set on themselves."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            yield node.attr


def attributes_used_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr", "setattr"):
            yield from (name.value for name in node.args[1:2] if isinstance(name, ast.Constant))


def trespasses(trees):
    """Every use of a private name that the user's own package does not define."""
    defined = defaultdict(set)
    for module, tree in trees.items():
        defined[module[:-1]].update(names_defined_in(tree))
    for module, tree in trees.items():
        package = module[:-1]
        for name in attributes_used_in(tree):
            if is_private(name) and name not in defined[package]:
                yield f"{'.'.join(module)} uses .{name}"
        for name in imports_of(tree):
            for i, part in enumerate(name):
                # A private module serves all of the package that holds it. A private name serves its own folder.
                holder = name[:i]
                is_mine = holder[:-1] == package if holder in trees else package[:i] == holder
                if is_private(part) and not (is_mine and holder):
                    yield f"{'.'.join(module)} imports {'.'.join(name)}"


def test_no_module_uses_another_packages_private_names(trees):
    assert sorted(set(trespasses(trees))) == []


@pytest.mark.parametrize(
    "line",
    [
        "a._x",
        "a._x = 1",
        "getattr(a, '_x')",
        "from tmhw.one.a import _f",
        "import tmhw.one._b",
        "from numpy._core import y",
    ],
)
def test_a_trespass_is_noticed(line):
    owner = {("tmhw", "one", "a"): ast.parse("def _f(self): self._x = 1")}
    assert list(trespasses(owner | {("tmhw", "two", "b"): ast.parse(line)}))
    assert "numpy" in line or not list(trespasses(owner | {("tmhw", "one", "b"): ast.parse(line)}))


def signature_of(function):
    parameters = [
        p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values() if p.name[0] != "_"
    ]
    return str(inspect.Signature(parameters))


def python_interface():
    for module in ("tmhw", "tmhw.bandit", "tmhw.markov", "tmhw.sim"):
        for name in importlib.import_module(module).__all__:
            thing = getattr(importlib.import_module(module), name)
            yield f"{module}.{name}{'' if name.endswith('Error') else signature_of(thing)}"
            for owner in getattr(thing, "__mro__", ()):
                for member, value in vars(owner).items() if owner.__module__.startswith("tmhw") else ():
                    is_public = (member[0] != "_" and not member.startswith("set_")) or member == "set_mask"
                    if is_public and inspect.getattr_static(thing, member) is value:  # and not overridden
                        yield f"{module}.{name}.{member}{signature_of(value) if inspect.isfunction(value) else ''}"


def command_interface():
    commands = next(a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction)).choices
    for name, parser in commands.items():
        yield f"tmhw {name} " + " ".join(flag for a in parser._actions for flag in a.option_strings or [a.dest.upper()])


def core_interface():
    geometry = Geometry(config_of(4, 3, 4, 4, 4.0), Folding(8, 4))
    learner = LearnerDesign(geometry, fingerprint=1)
    bandit = AdaptiveDesign(geometry, replay=Replay(0, 1, 4, 4), fingerprint=1, patience=1, trend=Trend())
    yield from (f"register {r.name} {r.address:#x} {r.access}" for r in bandit.registers)
    yield from dict.fromkeys(f"packet {p.name} {p.op:#x} {p.length}" for p in learner.packets + bandit.packets)
    coalesced = learner_design(Geometry(config_of(4, 3, 4, 4, 4.0, coalesced=True), Folding(8, 1)))
    yield from (f"packet {p.op.name} {p.op:#x} {p.length}" for p in coalesced.packets if "WEIGHTS" in p.op.name)
    yield from (f"bit {member.name} {member.value:#x}" for member in [*Flag, *Error])


def driver_interface():
    """The functions in the headers of a learner, a regressor and a bandit, and the top level of each other bus."""
    bandit = TsetlinBandit(2, n_clauses=2, n_features=2, history=2)
    for model, bus in [(small_iris(epochs=0), "axi-lite"), (worn_regressor(0), "axi-stream"), (bandit, "wishbone")]:
        core = core_for(model, CoreOptions(bus=bus))
        yield from (f"function {line}" for line in re.findall(r"(?m)^\w.*\(.*\);", driver_files(core)["tm_core.h"]))
        yield from (f"port {port.name} {port.direction} {port.bits}" for port in core.ports)
        yield from (f"register {r.name} {r.address:#x} {r.access}" for r in core.bus.registers)


def test_the_public_interface_is_the_listed_one():
    """After a change that is meant, TMHW_WRITE_INTERFACE=1 writes the listing. Give any upgrade step too."""
    lines = [*python_interface(), *command_interface(), *core_interface(), *driver_interface()]
    listing = "".join(f"{line}\n" for line in dict.fromkeys(lines))
    if os.environ.get("TMHW_WRITE_INTERFACE"):
        (ROOT / "tests/stored/interface.txt").write_text(listing)
    assert listing == (ROOT / "tests/stored/interface.txt").read_text()
