"""bandit --warm-start and bandit --evaluate."""

from __future__ import annotations

import copy
import math
from argparse import Namespace

from tmhw._util import outputs
from tmhw._util.text import fields, table
from tmhw.bandit import Log, TsetlinBandit, evaluate
from tmhw.bandit.log import log_of
from tmhw.bandit.policy import log_columns, remember_log_columns
from tmhw.bandit.settings import POLICIES
from tmhw.cli import inputs
from tmhw.cli.models import dnf_outcome
from tmhw.cli.output import Outcome
from tmhw.data.booleanizer import Booleanizer
from tmhw.data.origin import Habits
from tmhw.data.read import logs
from tmhw.data.read.logs import Roles
from tmhw.errors import InputError
from tmhw.loading import load
from tmhw.logic.rules import simplified_dnf
from tmhw.model.trained import trained_model, with_origin

_LEARNT_FIRST = 0.7


def roles(args: Namespace) -> Roles:
    return Roles(args.arm_column, args.reward_column, args.probability_column)


def from_log(args: Namespace) -> Outcome:
    if args.data is None:
        raise InputError("give a log as DATA")
    return _warm_start(args) if args.warm_start else _evaluate(args)


def _evaluate(args: Namespace) -> Outcome:
    bandit = load(args.evaluate)
    if not isinstance(bandit, TsetlinBandit):
        raise InputError(f"{args.evaluate} is not a bandit, which --evaluate needs")
    if args.epsilon is not None:
        bandit.epsilon = args.epsilon
    if args.unseen and bandit.booleanizer:
        bandit.booleanizer.unseen = args.unseen
    trained = trained_model(bandit)
    options = inputs.reading(args).following(trained.origin.habits if trained.origin else Habits())
    log = log_of(logs.read(args.data, options, roles(args), trained.encoding, log_columns(bandit)), args.data)
    return _estimates(bandit, log, args.seed, {})


def _warm_start(args: Namespace) -> Outcome:
    """The estimates are those of a bandit that has learnt only the earlier rounds, on the later ones."""
    policy, *others = args.policy or ["adaptive"]
    if others or policy not in POLICIES or len(args.n_bits or ()) > 1:
        raise InputError(f"--warm-start needs one policy of {', '.join(POLICIES)}, and at most one number of --bits")
    if args.save:
        outputs.check_output(args.save, outputs.MODEL, args.data)
    rounds = logs.read(args.data, inputs.reading(args), roles(args))
    log = log_of(rounds, args.data)
    cuts = inputs.given(args, "strategy", "unseen") | ({"n_bits": args.n_bits[0]} if args.n_bits else {})
    low, high = log.rewards.min(), log.rewards.max()
    if not args.reward_range and not 0 <= low <= high <= 1:
        raise InputError(f"the rewards are from {low:g} to {high:g}; give their limits, as in --reward-range=0,10")
    settings = inputs.bandit_settings(args, policy) | inputs.given(args, "reward_range")
    booleanizer = Booleanizer(**cuts).fit(log.contexts)
    bandit = TsetlinBandit(set(log.arms), policy, booleanizer=booleanizer, random_state=args.seed, **settings)

    about: dict[str, object] = {
        "arms": bandit.arms,
        "context": log.contexts.names,
        "left_out": rounds.left_out,
        "rounds_learnt": len(log),
    }
    outcome, split = Outcome(about, fields(about)), round(_LEARNT_FIRST * len(log))
    if policy != "thompson" and len(log) - split >= 2:
        earlier = copy.deepcopy(bandit)
        earlier.warm_start(log[:split])
        try:
            report, text, _ = _estimates(earlier, log[split:], args.seed, about)
            outcome = Outcome(report, f"{text}\nThese are for a bandit that learnt only the earlier rounds.")
        except InputError as error:  # A log that allows no estimate can still be learnt from.
            outcome = Outcome(
                about | {"estimates": [], "no_estimates": str(error)}, f"{outcome.text}\nno estimates: {error}"
            )
    bandit.warm_start(log)
    remember_log_columns(bandit, rounds.roles)
    if args.save:
        with_origin(bandit, rounds.origin).save(args.save)
    if args.rules:
        rules = dnf_outcome(simplified_dnf(bandit))
        return Outcome({**outcome.report, **rules.report}, f"{outcome.text}\n\n{rules.text}")
    return outcome


def _estimates(bandit: TsetlinBandit, log: Log, seed: int, about: dict[str, object]) -> Outcome:
    about = about | {"rounds_evaluated": len(log), "logged_reward": float(log.rewards.mean())}
    rows: list[dict[str, object]] = [
        {"estimator": name, **{part: None if math.isnan(x) else x for part, x in estimate._asdict().items()}}
        for name, estimate in evaluate(bandit, log, random_state=seed).items()
    ]
    text = f"{fields(about)}\n{table(rows)}\nEach value is a mean reward, and low and high end its 95% interval."
    return Outcome(about | {"estimates": rows}, text)
