"""bandit."""

from __future__ import annotations

from argparse import Namespace

from tmhw._util.checks import real, whole
from tmhw._util.files import csv_text, replacing, write_text
from tmhw.bandit import experiment, tasks
from tmhw.bandit.experiment import Entrant
from tmhw.bandit.policy import POLICIES
from tmhw.cli import inputs
from tmhw.cli.models import dnf_outcome
from tmhw.cli.output import Outcome, cell, table
from tmhw.errors import InputError, require
from tmhw.logic.rules import simplified_dnf
from tmhw.model.config import MAX_SEED


def _task(args: Namespace) -> tasks.Task:
    if (args.task == "noisy-xor") != (args.data is None):
        raise InputError("give a DATA file, or --task noisy-xor, but not both")
    if args.task == "noisy-xor":
        return tasks.noisy_xor(args.noise)
    if args.task == "table":
        return tasks.table(args.data, inputs.reading(args))
    return (tasks.ratings_log if args.task == "ratings" else tasks.click_log)(
        args.data, inputs.reading(args), args.context
    )


def _entrants(args: Namespace) -> list[Entrant]:
    entrants = []
    for policy in dict.fromkeys(args.policy):
        if policy not in POLICIES:
            alpha = (
                {"alpha": real("--alpha", args.alpha, 0, 1e6)} if policy == "linucb" and args.alpha is not None else {}
            )
            entrants.append(Entrant(policy, policy, alpha))
            continue
        settings = inputs.given(
            args, *inputs.MACHINE, "epsilon", "history", "refit", *["replays"] * (policy == "replay")
        )
        for bits in args.n_bits or [None]:
            name = f"{policy}, {bits} bits" if len(args.n_bits or ()) > 1 else policy
            booleanizer = inputs.given(args, "strategy") | ({} if bits is None else {"n_bits": bits})
            entrants.append(Entrant(name, policy, settings, booleanizer))
    return entrants


def bandit(args: Namespace) -> Outcome:
    if args.output:
        require("analysis", "matplotlib")
    if (args.save or args.rules) and not set(args.policy) & set(POLICIES):
        raise InputError(f"--save and --rules need one of the policies {', '.join(POLICIES)}")
    if args.save:
        inputs.check_output(args.save, args.data)
    first = whole("--seed", args.seed, 0, MAX_SEED - 10_000)
    task, seeds = _task(args), range(first, first + whole("--runs", args.runs, 1, 10_000))
    results = experiment.compare(task, _entrants(args), args.rounds, seeds, args.jobs, args.scheduler)
    rows = [result.row() for result in results]
    report, text = {"arms": task.arms, "results": rows}, table(rows)
    text += "\nRegret is mean wrong picks, and error its standard error. The arms, from 0: " + ", ".join(
        map(cell, task.arms)
    )
    last = next((result.last for result in results if result.last), None)
    if args.output:
        write_text(args.output / "regret.csv", csv_text([list(rows[0]), *(list(row.values()) for row in rows)]))
        curves = zip(range(1, args.rounds + 1), *(part.tolist() for r in results for part in r.curve()), strict=True)
        names = ["round", *(f"{result.name} {part}" for result in results for part in ("mean", "error"))]
        write_text(args.output / "curves.csv", csv_text([names, *curves]))
        with replacing(args.output / "regret.png") as file:
            file.write(experiment.picture(results))
    if last and args.save:
        last.save(args.save)
    if last and args.rules:
        rules = dnf_outcome(dict(zip(task.arms, simplified_dnf(last).values(), strict=True)))
        report, text = {**report, **rules.report}, f"{text}\n\n{rules.text}"
    return Outcome(report, text)
