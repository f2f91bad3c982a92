"""The order of imports, and the public interface."""

import argparse
import ast
import importlib
import inspect

from support import ROOT

from tmhw.cli.parser import build_parser
from tmhw.hw.bus.protocol import Error, Flag
from tmhw.hw.datapath.geometry import Folding, Geometry
from tmhw.hw.learning.design import BusDesign, Replay
from tmhw.hw.learning.learner import Learner
from tmhw.hw.learning.shell import Shell
from tmhw.model.config import Config

LAYERS = [
    "errors _util",
    "data",
    "model",
    "engine",
    "estimators logic markov bandit loading",
    "hw",
    "flow",
    "sim cli __main__",
]
LAYER_OF = {name: i for i, layer in enumerate(LAYERS) for name in layer.split()}
SOURCES = [path for path in sorted((ROOT / "tmhw").rglob("*.py")) if path != ROOT / "tmhw/__init__.py"]


def imports_of(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [
                *package[: len(package) + 1 - node.level if node.level else 0],
                *filter(None, (node.module or "").split(".")),
            ]
            yield from ([*base, alias.name] for alias in node.names)


def test_imports_go_one_way():
    for path in SOURCES:
        home = path.relative_to(ROOT / "tmhw").parts[0].removesuffix(".py")
        for top, *rest in imports_of(path):
            assert top != "amaranth" or home in ("hw", "flow"), path
            if top == "tmhw" and rest[0] != "__version__":
                assert LAYER_OF[rest[0]] <= LAYER_OF[home], (path, rest)
                assert home != "hw" or rest[0] == "hw" or LAYER_OF[rest[0]] < LAYER_OF["engine"], (path, rest)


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
                    if (member[0] != "_" and not member.startswith("set_")) or member == "set_mask":
                        yield f"{module}.{name}.{member}{signature_of(value) if inspect.isfunction(value) else ''}"


def command_interface():
    commands = next(a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction)).choices
    for name, parser in commands.items():
        yield f"tmhw {name} " + " ".join(flag for a in parser._actions for flag in a.option_strings or [a.dest.upper()])


def core_interface():
    geometry = Geometry(Config(4, 3, 4, 4, 4.0), Folding(8, 4))
    learner, bandit = BusDesign(geometry), BusDesign(geometry, replay=Replay(0, 1, 4, 4))
    top = Shell(Learner(learner))
    top._MustUse__used = top.sequencer._MustUse__used = True
    yield from (f"port {name} {member.flow.name} {member.shape}" for name, member in top.signature.members.items())
    yield from (f"register {r.name} {r.address:#x} {r.access}" for r in bandit.registers)
    yield from dict.fromkeys(f"packet {p.op.name} {p.op:#x} {p.length}" for p in learner.packets + bandit.packets)
    yield from (f"bit {member.name} {member.value:#x}" for member in [*Flag, *Error])


def interface():
    return [*python_interface(), *command_interface(), *core_interface()]


def test_the_public_interface_is_the_promised_one():
    """A line of the stored file may be added to, never removed or changed in meaning."""
    assert interface() == (ROOT / "tests/stored/interface.txt").read_text().splitlines()
