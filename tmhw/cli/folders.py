"""The command c; and verify and restore, which take its folder or a bundle. Only a bundle needs Amaranth."""

from __future__ import annotations

from argparse import Namespace

import numpy as np

from tmhw._util import outputs
from tmhw._util.checks import whole
from tmhw._util.text import fields
from tmhw.cli import inputs
from tmhw.cli.output import Outcome
from tmhw.errors import InputError, ToolError, require
from tmhw.flow import tools
from tmhw.flow.bundle import c_trial
from tmhw.flow.bundle.c_folder import c_folder_of, is_c_folder, read_c_folder, write_c_folder
from tmhw.flow.host import image
from tmhw.model.trained import with_trained

_LARGEST_IMAGE, _USUAL_SAMPLES, _MOST_SAMPLES = 1 << 28, 200, 1 << 24


def c(args: Namespace) -> Outcome:
    contents = c_folder_of(inputs.model(args.model, args, bandit=True), args.name, args.predict_only, args.raw_scale)
    write_c_folder(contents, args.output)
    code = contents.c
    report: dict[str, object] = {"name": code.name, "trains": bool(code.config), "ram_bytes": code.ram_bytes}
    report |= {"most_flash_bytes": code.flash_bytes, "most_stack_bytes": code.stack_bytes}
    report |= {"raw_scale": code.scale} if code.has_columns else {}
    report["source"] = str(args.output / f"{code.name}.c")
    return Outcome(report, fields(report))


def verify(args: Namespace) -> Outcome:
    if not is_c_folder(args.bundle):
        require("hw", "amaranth")
        from tmhw.cli.hardware import verify_bundle

        return verify_bundle(args)
    if given := [name for name in ("formal", "waves", "simulator") if getattr(args, name)]:
        raise InputError(f"--{given[0]} does not apply to a C model")
    model, code = read_c_folder(args.bundle)
    count = None if args.samples is None else whole("--samples", args.samples, 1, _MOST_SAMPLES)
    rng = np.random.RandomState(args.seed)
    if args.data:
        data = inputs.rows_for(model, args.data, args, labels=bool(code.config))
        bits = code.trained.bits(data.X)[:count]
        made_up = rng.randint(code.voter.n_classes, size=len(bits))
        labels = made_up if data.y is None else code.trained.answers.numbers(data.y[:count], len(bits))
        calls = list(c_trial.calls_for(code, bits, labels, rng))
    else:
        calls = c_trial.example_calls(code, count or _USUAL_SAMPLES, args.seed)
    tools.find("cc")
    try:
        faults = c_trial.faults_among(code, calls, c_trial.results_of(code, args.bundle, calls, args.timeout or 120))
    except (ToolError, FileNotFoundError) as error:
        faults = [f"the C model could not be tried: {error}"]
    report = {"name": code.name, "samples": sum(call.function == c_trial.Function.PREDICT for call in calls)}
    report |= {"calls": len(calls), "mismatches": len(faults)}
    text = fields(report) + "".join(f"\nfault: {fault}" for fault in faults)
    return Outcome(report | {"faults": faults}, f"{text}\n{'FAIL' if faults else 'PASS'}", bool(faults))


def restore(args: Namespace) -> Outcome:
    outputs.check_output(args.output, outputs.MODEL, args.image, args.bundle / "model.npz")
    if (size := args.image.stat().st_size) > _LARGEST_IMAGE:
        raise InputError(f"{args.image} has {size:,} bytes; the limit for a model image is {_LARGEST_IMAGE:,}")
    if is_c_folder(args.bundle):
        model, code = read_c_folder(args.bundle)
        trained = image.restored(code.trained, args.image.read_bytes())
    else:
        require("hw", "amaranth")
        from tmhw.flow.bundle.read import read_core

        core = read_core(args.bundle)
        model, trained = core.estimator, core.model_in(args.image.read_bytes())
    with_trained(model, trained).save(args.output)
    report = {"T": trained.machine.config.T, "s": trained.machine.config.s, "model": str(args.output)}
    return Outcome(report, fields(report))
