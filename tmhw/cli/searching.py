"""The search for settings, as `train` runs it. The flow is imported only for a part, since it needs Amaranth."""

from __future__ import annotations

import argparse
import dataclasses
import shlex
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from numpy.typing import ArrayLike

from tmhw._util.checks import real
from tmhw.cli import inputs
from tmhw.cli.flags import SEARCH
from tmhw.data.columns import TableLike
from tmhw.data.splitting import Groups
from tmhw.errors import require
from tmhw.estimators.search import Found, search
from tmhw.estimators.search_space import STRATEGY, THRESHOLDS, Settings
from tmhw.estimators.supervised import SupervisedEstimator
from tmhw.model.config import Config
from tmhw.model.trained import trained_model

#: The flags of the settings that a search can choose, where the flag is not simply the setting's name.
_FLAGS = {"n_clauses": "--clauses", THRESHOLDS: "--bits", STRATEGY: "--strategy"}


def best_model(
    args: Namespace,
    model: SupervisedEstimator,
    X: TableLike,
    y: ArrayLike,
    groups: Groups,
    fits: Callable[[Config], bool] | None,
) -> Found:
    """What a flag has set stays as it is."""
    fixed = [
        name for name in inputs.given(args, *model.get_params(deep=False)) if name not in ("class_weight", "reject")
    ]
    fixed += [f"booleanizer__{name}" for name in inputs.given(args, "n_bits", "strategy")]
    return search(
        model,
        X,
        y,
        fixed=fixed,
        groups=groups,
        max_memory_bits=args.max_memory_bits,
        fits=fits,
        is_thrifty=not args.auto,
    )


def add_commands(args: Namespace, report: dict[str, object], model: SupervisedEstimator, chosen: Settings) -> list[str]:
    """Put the choice into the report, with the commands that follow from it. The result says those in words."""
    report |= {"chosen": chosen, "train_command": _train_command(args, chosen, type(model)().get_params())}
    lines = [f"To train this model again:\n  {report['train_command']}"]
    if args.part:
        report["verilog_command"] = _verilog_command(args, trained_model(model).machine.config)
        lines.append(f"To write its learner core:\n  {report['verilog_command']}")
    return lines


def _flag(name: str) -> str:
    return _FLAGS.get(name, "--" + name.replace("_", "-"))


def _ram_share(args: Namespace) -> float:
    return 1.0 if args.ram_share is None else real("--ram-share", args.ram_share, 0.01, 1)


def fits_part(args: Namespace, spare_brams: int = 0) -> Callable[[Config], bool] | None:
    if args.part is None:
        return None
    require("hw", "amaranth")
    from tmhw.flow.synth.fitting import compact_fits, fastest_folding
    from tmhw.flow.synth.parts import part_named

    part, share = part_named(args.part), _ram_share(args)
    part = dataclasses.replace(part, brams=part.brams - spare_brams)
    return lambda config: compact_fits(config, part, share) or fastest_folding(config, part, share) is not None


def _verilog_command(args: Namespace, config: Config) -> str:
    from tmhw.flow.synth.fitting import fastest_folding
    from tmhw.flow.synth.parts import part_named

    model = f"./{args.output}" if str(args.output).startswith("-") else str(args.output)
    words = ["tmhw", "verilog", model, "-o", str(Path("rtl", args.output.stem)), "--part", args.part]
    if _ram_share(args) < 1:  # left to itself, that command would take more of the RAM to go faster
        folding = fastest_folding(config, part_named(args.part), _ram_share(args))
        fast = folding and ["--lanes", str(folding.lanes), "--clauses-per-cycle", str(folding.clauses_per_cycle)]
        words += fast or ["--core", "compact"]
    return shlex.join(words)


def _train_command(args: Namespace, chosen: Settings, defaults: Settings) -> str:
    """The user's own command, with the chosen settings in place of the flags of the search."""
    search_flags = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for one in SEARCH:
        search_flags.add_argument(*one.names, **one.options)
    own = search_flags.parse_known_args(args.words[1:])[1]
    flags = []
    for name, value in chosen.items():
        if value is False and defaults.get(name):
            flags.append(f"--no-{name}")
        elif value is not None and value is not False:
            flags += (
                [_flag(name)]
                if value is True
                else [_flag(name), "x".join(map(str, value)) if type(value) is tuple else str(value)]
            )
    end = own.index("--") if "--" in own else len(own)
    return shlex.join(["tmhw", "train", *own[:end], *flags, *own[end:]])
