"""The commands verilog, synth, bitstream and sweep, and verify on a bundle."""

from __future__ import annotations

import dataclasses
import re
import shlex
import sys
from argparse import Namespace

from tmhw._util import outputs
from tmhw._util.text import fields, table
from tmhw.cli import inputs
from tmhw.cli.output import Outcome
from tmhw.errors import InputError
from tmhw.estimators.classifier import TsetlinClassifier
from tmhw.estimators.supervised import predictions_on
from tmhw.flow import advice, yosys
from tmhw.flow import sweep as search
from tmhw.flow.board.build import build
from tmhw.flow.board.description import board_named
from tmhw.flow.board.design import core_on
from tmhw.flow.board.hearing import hearing_of
from tmhw.flow.bundle import check
from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.bundle.write import write_bundle
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import KINDS, core_for, fitted_core
from tmhw.flow.cosim import verify as cosimulation
from tmhw.flow.formal.prove import prove
from tmhw.flow.synth.synth import synthesize

_FOLDING = ("lanes", "clauses_per_cycle", "places_per_cycle")
_USUAL_GRID: dict[str, list[float]] = {"n_clauses": [10, 30, 100], "T": [4, 15], "s": [3.0], "n_bits": [4, 8]}


def _say_if_yosys_is_slow_to_start(native: bool = False) -> None:
    if not native and yosys.must_compile_itself():
        print("This is Yosys's first run here, so it compiles itself for a few minutes.", file=sys.stderr)


def verilog(args: Namespace) -> Outcome:
    options = CoreOptions(**inputs.given(args, *(field.name for field in dataclasses.fields(CoreOptions))))
    model, is_folded = inputs.model(args.model, args, bandit=True), inputs.given(args, *_FOLDING)
    core = fitted_core(model, options) if args.part and not is_folded else core_for(model, options)
    if not args.part and not is_folded:
        core = core.thrifty()
    write_bundle(core, args.output)
    report = core.figures() | core.rates(core.clock_mhz) | {"verilog": str(args.output / f"{core.name}.v")}
    if not core.fits:
        report["advice"] = advice.to_fit(core, args.model, args.output)
    text = re.sub(r"(?m)^(brams|logic fits|usual .*|.* a second):", r"\1 (estimated):", fields(report))
    return Outcome(report, text, failed=bool(args.must_fit or args.part) and not core.fits)


def verify_bundle(args: Namespace) -> Outcome:
    core, source = read_bundle(args.bundle)
    rows = labels = None
    faults = check.faults_in(core, args.bundle, args.timeout or 120)
    if args.data:
        data = inputs.rows_for(core.estimator, args.data, args, labels=core.uses_labels)
        rows = core.inputs(data.X)
        faults += check.faults_of_rounding(core, data.X)
        if data.y is not None and core.uses_labels:
            labels = core.trained.answers.numbers(data.y, len(rows))
    trial = cosimulation.trial_for(core, args.samples, args.seed, rows, labels)
    waves = args.bundle / core.name if args.waves else None
    report = cosimulation.verify(core, [source], trial, args.simulator, args.timeout or 120, waves)
    text, failed = fields(report), bool(report["mismatches"] or faults)
    report["faults"] = faults
    text += "".join(f"\nfault: {fault}" for fault in faults)
    if args.formal:
        _say_if_yosys_is_slow_to_start(args.native)
        proof = prove(core, source, args.native, args.timeout or 3600)
        unproved = {"left_to_simulation": list(core.left_to_simulation)} if core.left_to_simulation else {}
        report["formal"] = proof.report() | unproved
        text += "".join(f"\nproved: {claim}" for claim in proof.proved)
        text += "".join(f"\nleft to simulation: {part}" for part in core.left_to_simulation)
        text += "\n" + fields({"tool": proof.tool, **proof.refutation})
        failed |= bool(proof.refutation)
    return Outcome(report, f"{text}\n{'FAIL' if failed else 'PASS'}", failed)


def synth(args: Namespace) -> Outcome:
    core, source = read_bundle(args.bundle)
    _say_if_yosys_is_slow_to_start(args.native)
    part = args.part or core.options.part
    result = synthesize(core, source, part, args.route, args.seed, args.native, args.timeout)
    report = result.report()
    model = args.bundle / "model.npz"
    if not result.fits:
        report["advice"] = advice.to_fit(core, model, args.bundle, result)
    if result.routing and core.options.clock_mhz:
        report["meets_clock"] = result.routing.fmax_mhz >= core.options.clock_mhz
        if not report["meets_clock"]:
            report["advice"] = advice.to_meet_clock(core, model, args.bundle, result.part, result.routing.fmax_mhz)
    return Outcome(report, fields(report), failed="advice" in report)


def bitstream(args: Namespace) -> Outcome:
    board, options = (
        board_named(args.board),
        CoreOptions(**inputs.given(args, "core", "name", "raw", "raw_scale", "learn_samples", "level_samples")),
    )
    core = core_on(board, inputs.model(args.model, args, bandit=True), options)
    # A model that this board cannot hear with, or a folder that may not be written, is refused before the long work.
    hearing_of(board, core, board.clocks[0])
    write_bundle(core, args.output)
    report: dict[str, object] = {"board": args.board, "core": core.kind, "part": board.part}
    if core.memory_fits:
        _say_if_yosys_is_slow_to_start(args.native)
        design, synthesis, files, to_flash = build(board, core, args.seed, args.native, args.timeout)
        write_bundle(core, args.output, files)
        report |= synthesis.report() | design.figures()
        if to_flash:
            report["bitstream"] = str(path := args.output / to_flash)
            report |= {"program": board.program.replace("{file}", shlex.quote(str(path)))} if board.program else {}
            return Outcome(report, fields(report))
    report["advice"] = core.smaller_model(shlex.quote(str(args.model)), None)
    return Outcome(report, fields(report), failed=True)


def sweep(args: Namespace) -> Outcome:
    names = [*_USUAL_GRID, "state_bits", "max_literals", "tolerance", "lanes", "clauses_per_cycle", "pipeline"]
    grid = _USUAL_GRID | inputs.given(args, *names)
    if args.shrink_to and args.luts:
        raise InputError("--luts sets the number of clauses, so it cannot be combined with --shrink-to")
    if args.shrink_to:
        grid["keep"] = args.shrink_to
    elif args.luts or (args.max_luts and KINDS[args.core].shrinks and not inputs.given(args, *names)):
        # The descent replaces the clauses, so one start serves, unless others are asked for.
        grid = {name: values[-1:] for name, values in _USUAL_GRID.items()} | inputs.given(args, *names)
        grid["lut_budget"] = args.luts or [args.max_luts * quarters // 4 for quarters in (1, 2, 3, 4)]
    for name, kind in [("sweep.csv", outputs.table_with("within_budget")), ("best.npz", outputs.MODEL)]:
        outputs.check_output(args.output / name, kind, args.data, args.test)
    data = inputs.training_data(args)
    if (data.images or args.thresholds) and not args.n_bits:
        grid["n_bits"] = [1]
    unswept = Namespace(**vars(args) | dict.fromkeys(names))
    base = inputs.estimator(unswept, TsetlinClassifier, data.images and not args.n_bits)
    budget = args.core, args.part.lower(), args.max_luts, args.max_brams
    plan = search.Search(base, grid, *budget, args.validation, inputs.segmenting(args))
    _say_if_yosys_is_slow_to_start()
    rows, best, model = search.sweep(plan, data, args.output, args.jobs, args.scheduler)
    if best is None or model is None:
        return Outcome({"rows": rows, "best": None}, f"{table(rows)}\nNo design is within the budget.", failed=True)
    chosen = best | {"model": str(args.output / "best.npz")}
    if test := inputs.test_file(args):
        scored = inputs.labelled(model, test, args)
        chosen["test_accuracy"] = float((predictions_on(model, scored.X) == scored.y).mean())
    return Outcome({"rows": rows, "best": chosen}, f"{table(rows)}\n\nChosen:\n{fields(chosen)}")
