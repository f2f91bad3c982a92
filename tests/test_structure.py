"""The order of imports, the privacy of names, and the public interface."""

import argparse
import ast
import importlib
import inspect
import re
from collections import defaultdict

import pytest
from support import ROOT

from tmhw.cli.parser import build_parser
from tmhw.flow.cores.registry import KINDS
from tmhw.hw.bandit.design import AdaptiveDesign, Replay
from tmhw.hw.bus.axi import AxiAdapter
from tmhw.hw.bus.protocol import Error, Flag
from tmhw.hw.datapath.geometry import Folding, Geometry
from tmhw.hw.learning.design import LearnerDesign, learner_design
from tmhw.hw.verilog.emit import rams_of
from tmhw.model.config import Config
from tmhw.model.trend import Trend

#: For a package, its parts from the bottom up. A part imports only from itself and from earlier lines.
LAYERS = {
    "tmhw": [
        "errors",
        "_util",
        "data",
        "model",
        "engine hw",
        "estimators bandit",
        "logic loading",
        "markov",
        "flow",
        "sim",
        "cli",
        "__main__",
    ],
    "tmhw.hw": ["lib", "bus", "datapath input verilog", "coalesced", "learning frozen", "bandit streaming"],
    "tmhw.flow": ["tools", "yosys render", "host", "cosim formal synth", "cores", "bundle", "audit sweep"],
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


def test_nothing_compares_the_name_of_a_kind_of_core():
    comparison = re.compile(rf"(==|!=|\bin \()\s*[\"']({'|'.join(KINDS)})[\"']")
    flow = ROOT / "tmhw/flow"
    paths = [*flow.rglob("*.py"), *flow.rglob("*.j2"), ROOT / "tmhw/sim.py", ROOT / "tmhw/cli/hardware.py"]
    assert not [path for path in paths if comparison.search(path.read_text())]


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
    geometry = Geometry(Config(4, 3, 4, 4, 4.0), Folding(8, 4))
    learner = LearnerDesign(geometry, fingerprint=1)
    bandit = AdaptiveDesign(geometry, replay=Replay(0, 1, 4, 4), fingerprint=1, patience=1, trend=Trend())
    top = AxiAdapter(learner.circuit())
    rams_of(top)  # Amaranth warns of a circuit that is never elaborated
    yield from (f"port {name} {member.flow.name} {member.shape}" for name, member in top.signature.members.items())
    yield from (f"register {r.name} {r.address:#x} {r.access}" for r in bandit.registers)
    yield from dict.fromkeys(f"packet {p.name} {p.op:#x} {p.length}" for p in learner.packets + bandit.packets)
    coalesced = learner_design(Geometry(Config(4, 3, 4, 4, 4.0, coalesced=True), Folding(8, 1)))
    yield from (f"packet {p.op.name} {p.op:#x} {p.length}" for p in coalesced.packets if "WEIGHTS" in p.op.name)
    yield from (f"bit {member.name} {member.value:#x}" for member in [*Flag, *Error])


def interface():
    return [*python_interface(), *command_interface(), *core_interface()]


def parameters_of(signature):
    """The parameters in a line such as ``f(a, b=1, *, c=2)``: those with a position, then the others."""
    arguments = ast.parse(f"def f{signature}: pass").body[0].args
    positional = arguments.posonlyargs + arguments.args
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults

    def described(names, values):
        return [(name.arg, value and ast.unparse(value)) for name, value in zip(names, values, strict=True)]

    stars = [(star, "any") for star, name in (("*", arguments.vararg), ("**", arguments.kwarg)) if name]
    return described(positional, defaults), described(arguments.kwonlyargs, arguments.kw_defaults) + stars


def subject_of(line):
    """What a line of the interface is about, and what it promises of that."""
    if line.startswith("tmhw."):
        name, parenthesis, rest = line.partition("(")
        return name, parenthesis + rest
    kind, name, *rest = line.split()
    return f"{kind} {name}", " ".join(rest)


def keeps_promise(subject, promised, now):
    if subject.startswith("tmhw.") and promised and now:
        (old, old_keywords), (new, new_keywords) = parameters_of(promised), parameters_of(now)
        added = {*new[len(old) :], *new_keywords} - {*old_keywords}
        kept = new[: len(old)] == old and {*old_keywords} <= {*new_keywords}
        return kept and all(default is not None for _, default in added)
    if subject.startswith("tmhw "):
        old, new = promised.split(), now.split()
        same_positions = [word for word in old if word[0] != "-"] == [word for word in new if word[0] != "-"]
        return same_positions and {*old} <= {*new}
    return promised == now


def broken_promises(promised, lines):
    """The promised lines that no longer hold, and any new input port, which a user's design would leave floating."""
    now = defaultdict(list)
    for subject, promise in map(subject_of, lines):
        now[subject].append(promise)
    for line in promised:
        subject, promise = subject_of(line)
        if not any(keeps_promise(subject, promise, candidate) for candidate in now[subject]):
            yield f"{line} is now {now[subject] or 'gone'}"
    yield from (line for line in lines if line.startswith("port ") and " In " in line and line not in promised)


def test_the_public_interface_keeps_its_promises():
    """The interface may gain names, parameters with defaults, flags and outputs. What was released never changes."""
    promised = (ROOT / "tests/stored/interface.txt").read_text().splitlines()
    assert len(promised) > 150 and list(broken_promises(promised, interface())) == []


@pytest.mark.parametrize(
    ("promised", "now", "allowed"),
    [
        ("tmhw.f(a, b=1, *, c=2)", ["tmhw.g()", "tmhw.f(a, b=1, d=0, *, e=3, c=2)"], True),
        ("tmhw.f(a, b=1)", ["tmhw.f(a, b=2)"], False),
        ("tmhw.f(a, b=1)", ["tmhw.f(a, d=0, b=1)"], False),
        ("tmhw.f(a, b=1)", ["tmhw.f(a, *, b=1)"], False),
        ("tmhw.f(a)", ["tmhw.f(a, *, c)"], False),
        ("tmhw.f(a, *, c=2)", ["tmhw.f(a)"], False),
        ("tmhw.f(a)", [], False),
        ("tmhw train DATA --seed", ["tmhw train --new DATA --seed"], True),
        ("tmhw train DATA --seed", ["tmhw train DATA"], False),
        ("tmhw train DATA --seed", ["tmhw train MODEL DATA --seed"], False),
        ("port a In 1", ["port b Out 1", "port a In 1"], True),
        ("port a In 1", ["port a In 1", "port b In 1"], False),
        ("register T 0x10 rw", ["register T 0x14 rw"], False),
    ],
)
def test_what_counts_as_a_broken_promise(promised, now, allowed):
    assert (not list(broken_promises([promised], now))) == allowed
