"""bandit."""

from __future__ import annotations

import dataclasses
import math
from argparse import Namespace

from tmhw._util import outputs
from tmhw._util.checks import real, whole
from tmhw._util.files import csv_text, replacing, write_text
from tmhw._util.text import cell, table
from tmhw.bandit import experiment, tasks
from tmhw.bandit.experiment import Entrant
from tmhw.bandit.settings import POLICIES
from tmhw.cli import bandit_logs, inputs
from tmhw.cli.models import dnf_outcome
from tmhw.cli.output import Outcome
from tmhw.errors import InputError, require
from tmhw.logic.rules import simplified_dnf
from tmhw.model.config import MAX_SEED
from tmhw.model.trained import with_origin

_MADE_UP = ("noisy-xor", "linear-clicks", "xor-clicks")


def _plain_task(args: Namespace) -> tasks.Task:
    if (args.task in _MADE_UP) != (args.data is None):
        raise InputError(f"give a DATA file, or --task {' or '.join(_MADE_UP)}, but not both")
    if args.task == "noisy-xor":
        return tasks.noisy_xor(args.noise)
    if args.task in _MADE_UP:
        return tasks.clicks(xor=args.task == "xor-clicks")
    if args.task == "clicks":
        return tasks.click_log(args.data, inputs.reading(args), bandit_logs.roles(args))
    if args.task == "ratings":
        return tasks.ratings_log(args.data, inputs.reading(args), args.context)
    return tasks.table(args.data, inputs.reading(args))


def _task(args: Namespace) -> tasks.Task:
    task = _plain_task(args)
    if args.pays:
        pays = tuple(real("each chance in --pays", chance, 0, 1) for chance in args.pays)
        if len(pays) != 2 or pays[0] <= pays[1]:
            raise InputError("--pays needs the best arm's chance and then a lower one, as in 0.06,0.03")
        task = dataclasses.replace(task, pays=(pays[0], pays[1]))
    if args.drift is not None:
        task = dataclasses.replace(task, drift=whole("--drift", args.drift, 1, max(1, args.rounds - 1)))
    return task


def _entrants(args: Namespace) -> list[Entrant]:
    entrants = []
    for policy in dict.fromkeys(args.policy or ["adaptive", "linucb"]):
        if policy not in POLICIES:
            limits = {"linucb": {"alpha": 1e6}, "discounted": {"alpha": 1e6, "discount": 1}}.get(policy, {})
            given = inputs.given(args, *limits).items()
            entrants.append(Entrant(policy, policy, {name: real(f"--{name}", x, 0, limits[name]) for name, x in given}))
            continue
        settings = inputs.bandit_settings(args, policy)
        for bits in args.n_bits or [None]:
            name = f"{policy}, {bits} bits" if len(args.n_bits or ()) > 1 else policy
            booleanizer = inputs.given(args, "strategy") | ({} if bits is None else {"n_bits": bits})
            entrants.append(Entrant(name, policy, settings, booleanizer))
    return entrants


def bandit(args: Namespace) -> Outcome:
    if args.warm_start or args.evaluate:
        return bandit_logs.from_log(args)
    if args.output:
        require("analysis", "matplotlib")
        for name, column in [("regret.csv", "regret"), ("curves.csv", "error")]:
            outputs.check_output(args.output / name, outputs.table_with(column), args.data)
    if args.save:
        outputs.check_output(args.save, outputs.MODEL, args.data)
    first = whole("--seed", args.seed, 0, MAX_SEED)
    task, seeds = _task(args), [(first + run) & MAX_SEED for run in range(whole("--runs", args.runs, 1, 10_000))]
    results = experiment.compare(task, _entrants(args), args.rounds, seeds, args.jobs, args.scheduler)
    rows = [result.row() for result in results]
    report, text = {"arms": task.arms, "results": rows}, table(rows)
    meaning = "the reward missed in the rounds that match the log" if args.task == "clicks" else "mean wrong picks"
    text += f"\nRegret is {meaning}, and error its standard error. The arms, from 0: {', '.join(map(cell, task.arms))}"
    last = next((result.last for result in results if result.last), None)
    if args.output:
        write_text(args.output / "regret.csv", csv_text([list(rows[0]), *(list(row.values()) for row in rows)]))
        parts = [[None if math.isnan(x) else x for x in part.tolist()] for r in results for part in r.curve()]
        curves = zip(range(1, len(parts[0]) + 1), *parts, strict=True)
        names = ["round", *(f"{result.name} {part}" for result in results for part in ("mean", "error"))]
        write_text(args.output / "curves.csv", csv_text([names, *curves]))
        with replacing(args.output / "regret.png") as file:
            file.write(experiment.picture(results))
    if last and args.save:
        with_origin(last, task.origin).save(args.save)
    if last and args.rules:
        rules = dnf_outcome(dict(zip(task.arms, simplified_dnf(last).values(), strict=True)))
        report, text = {**report, **rules.report}, f"{text}\n\n{rules.text}"
    return Outcome(report, text)
