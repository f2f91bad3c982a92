"""markov."""

from __future__ import annotations

import functools
from argparse import Namespace
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw._util import outputs
from tmhw._util.checks import whole
from tmhw._util.files import replacing
from tmhw._util.text import fields, table
from tmhw.cli import inputs
from tmhw.cli.output import Outcome
from tmhw.data.booleanizer import Booleanizer, encoding_of
from tmhw.data.read import dataset
from tmhw.errors import InputError, require
from tmhw.markov import Chain, advise, audit, generators, literal, pictures, scenarios

_USUAL_STEPS = 1_000_000


def markov(args: Namespace) -> Outcome:
    if len(sources := inputs.given(args, "scenario", "literal", "data")) > 1:
        raise InputError(f"--{' cannot be combined with --'.join(sources)}")
    if args.plot:
        outputs.check_output(args.plot, outputs.PICTURE, args.data)
    actions = {"list": _list, "solve": _solve, "formula": _formula, "game": _game, "advise": _advise}
    return (actions | {"audit": _audit, "generators": _generators})[args.action](args)


def _rows(rows: list[dict[str, Any]], note: str = "") -> Outcome:
    return Outcome({"rows": rows}, table(rows) + note)


def _list(args: Namespace) -> Outcome:
    cases = {name: scenarios.scenario(name) for name in scenarios.NAMES}
    return _rows(
        [
            {"scenario": name, "literals": len(next(iter(case.pop("observations")))[0])} | case
            for name, case in cases.items()
        ]
    )


def _statistics(args: Namespace) -> tuple[float, float, float]:
    if len(args.literal or ()) != 3 or None in args.literal:
        raise InputError("give --literal with P(Y), P(L|Y) and P(not L|not Y), as in --literal 0.9,0.1,0.9, or --data")
    return tuple(args.literal)


def _solve(args: Namespace) -> Outcome:
    if args.scenario:
        case = scenarios.scenario(args.scenario)
    elif args.data:
        data = dataset.for_training(args.data, inputs.reading(args))
        if not encoding_of(Booleanizer().fit(data.X)).passthrough or not set(data.y.tolist()) <= {0, 1}:
            raise InputError(f"{args.data} must hold only 0 and 1: a column for each literal, then y")
        rows = np.column_stack([*data.X.values, data.y]).astype(int).tolist()
        case = {"observations": {(row[:-1], row[-1]): n / len(rows) for row, n in Counter(map(tuple, rows)).items()}}
    else:
        case = {"observations": literal.cases(*_statistics(args))}
    case |= inputs.given(args, "depth", "s", "rules", "margin")
    chain = Chain(**case)
    pi = chain.stationary(args.start) if args.steps is None else chain.after(args.steps, args.start)
    memorized = [float(np.moveaxis(pi, axis, 0)[len(pi) // 2 :].sum()) for axis in range(pi.ndim)]
    _plot(args, {args.scenario or "exact": pi}, case.get("rules", 1))
    peak = {
        "likeliest_state": [int(i) for i in np.unravel_index(pi.argmax(), pi.shape)],
        "its_probability": float(pi.max()),
    }
    report = {"states": pi.size, "memorized": memorized} | peak
    text = fields(report | {"memorized": ", ".join(f"{p:.7g}" for p in memorized)})
    if pi.ndim <= 2 and len(pi) <= 32:
        text += "".join("\n" + " ".join(f"{p:.4f}" for p in row) for row in np.atleast_2d(pi))
    return Outcome(report | {"distribution": pi.tolist()}, text)


def _plot(args: Namespace, distributions: dict[str, NDArray[np.float64]], rules: int) -> None:
    if args.plot:
        with replacing(args.plot) as file:
            file.write(pictures.picture(distributions, rules))


def _formula(args: Namespace) -> Outcome:
    require("analysis", "sympy")
    import sympy

    p_y, p_true, p_false, s = sympy.symbols("P_Y P_L_Y P_nL_nY s")
    pi = literal.single_literal(p_y, p_true, p_false, s, whole("--depth", args.depth or 4, 2, 64))
    ratios = [sympy.factor(p / pi[0]) for p in pi]
    scaled = (sympy.factor(-ratio * sympy.denom(ratios[-1])) for ratio in ratios)
    rows = [{"state": i + 1, "weight": str(w.subs(p_true - 1, -sympy.Symbol("P_nL_Y")))} for i, w in enumerate(scaled)]
    return _rows(rows, "\nA state's probability is its share of the weights. P_nL_Y is P(not L|Y), and so on.")


def _game(args: Namespace) -> Outcome:
    words = {1: "memorize", 0: "-", -1: "forget"}
    return _rows(
        [
            {"memorized": list(held), "literals": list(values), "y": y, "rule": rule, "one": words[a], "two": words[b]}
            for (held, values, y), (rule, (a, b)) in literal.literal_game().items()
        ]
    )


def _advise(args: Namespace) -> Outcome:
    s, note = args.s or 4.0, "\nThis assumes that the literal is alone in its rule, with no vote margin."
    if not args.data:
        return _rows([vars(advise(*_statistics(args), s, args.chance))], note)
    data = dataset.for_training(args.data, inputs.reading(args))
    booleanizer = Booleanizer().fit(data.X)
    bits, names = booleanizer.transform(data.X), booleanizer.get_feature_names_out().tolist()
    names += [f"not {name}" for name in names]
    rows = []
    for label in np.unique(data.y).tolist():
        mine = data.y == label
        inside, outside = (np.append(share := bits[part].mean(axis=0), 1 - share) for part in (mine, ~mine))
        for i in np.argsort(outside - inside, kind="stable")[:3]:  # the literals that best tell the class apart
            advice = advise(float(mine.mean()), inside[i], 1 - outside[i], s, args.chance)
            rows.append({"class": label, "literal": names[i]} | vars(advice))
    return _rows(rows, note)


def _audit(args: Namespace) -> Outcome:
    subjects: dict[str, audit.Subject] = {} if args.subject == "verilog" else {"engine": audit.engine}
    if args.subject != "engine":
        require("hw", "amaranth")
        from tmhw.flow.audit import verilog

        subjects["verilog"] = functools.partial(verilog, simulator=args.simulator)
    names, steps = [args.scenario] if args.scenario else list(scenarios.NAMES), _steps(args)
    if args.plot and not args.scenario:
        raise InputError("--plot needs --scenario")
    rows, drawn = [], {}
    for name, subject in subjects.items():
        checks, (drawn["exact"], drawn[name]) = audit.audit(subject, names, steps, args.seed)
        rows += [{"subject": name} | check for check in checks]
    _plot(args, drawn, scenarios.scenario(names[-1])["rules"])
    failed = not all(row["passed"] for row in rows)
    return Outcome({"rows": rows, "passed": not failed}, f"{table(rows)}\n{'FAIL' if failed else 'PASS'}", failed)


def _steps(args: Namespace) -> int:
    return whole("--steps", args.steps or _USUAL_STEPS, 1000, 50_000_000)


def _generators(args: Namespace) -> Outcome:
    return _rows(list(generators.table(_steps(args), range(args.seed, args.seed + 10))))
