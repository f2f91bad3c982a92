"""Every command, with the flags that it takes and when each of them applies."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from tmhw import __version__
from tmhw.cli import flags
from tmhw.cli.grammar import Command, Only, Section, choice, count, flag, list_of, seconds, switch, toggle, with_flag
from tmhw.errors import InputError

_WITH_DATA, _STOPPING = with_flag("--data"), with_flag("--early-stopping")
_CLASSIFYING = Only("without --regress or --novelty", lambda args: not (args.regress or args.novelty))
_TAUGHT = Only("without --novelty", lambda args: not args.novelty)
_LATER_DATA = Section(flags.READING, [*flags.LATER_FILE, flags.DROP_UNLABELLED])

_TRAIN = [
    flags.DATA,
    flags.NEW_MODEL,
    flags.LABEL,
    flag("--holdout X", "keep this share of the rows out of training, and report the score on them", float),
    flags.TEST.needing(Only("without --holdout", lambda args: args.holdout is None)),
    switch("--regress", "predict a number, and not a class").needing(_TAUGHT),
    switch("--novelty", "learn what is normal, with no labels, and raise an alarm for what is not"),
    flag("--false-alarm-rate P", "for new normal rows (default: 0.01)", float).needing(with_flag("--novelty")),
    flag("--rate HZ", "resample sound to this rate (default: that of the clips, up to 15625 or if steady 31250)", int),
    toggle("--steady", "sound that goes on, and not events such as words (default: as the clips suggest)"),
    flag("--reject P", "be unsure on this share of the rows, the weakest", float).needing(_CLASSIFYING),
]
#: A novelty detector has only these of the flags about the machine.
_OF_ANY_MACHINE = ("n_clauses", "s", "n_bits", "state_bits", "epochs", "strategy", "thresholds")
_MACHINE = [*flags.SIZES, *flags.RULE]
_TRAINING = [
    switch("--early-stopping", "keep the epoch that is best on validation rows").needing(_TAUGHT),
    flag("--validation-fraction X", "the share of the rows to validate on (default: 0.1)", float).needing(_STOPPING),
    flag("--n-iter-no-change N", "stop after so many epochs without a gain (default: 10)", int).needing(_STOPPING),
    flag("--target-range LOW,HIGH", "the ends of the predictions", list_of(float)).needing(with_flag("--regress")),
    flag("--jobs N", "threads (default: all cores)", int, default=-1),
    flags.SEED,
]
_CLASS_WEIGHT = flag("--class-weight LABEL=X", "show this class X times as often; or balanced", action="append")
_RULES = [
    flags.MODEL,
    flag("--data DATA", "add each rule's support and precision on this file", Path),
    flag("--explain ROW", "explain this row of DATA, counting from 0", count).needing(_WITH_DATA),
    switch("--dnf", "one simplified expression a class").needing(Only("without --data", lambda args: not args.data)),
]
_LISTING = [
    flag("--top N", "only the first rules of each class", count),
    choice("--order", "weight importance", "importance is the loss on DATA without a rule", default="weight"),
    flag("--plot PNG", "draw the clauses of a model of pictures or signals", Path),
]
_PHASES = [
    flag("--learn-samples N", "those that a blank novelty detector learns from (default: 3000)", int),
    flag("--level-samples N", "those that it then sets its level on (default: 10 / its false alarm rate)", int),
]
_RAW = [
    flag("--raw FORMAT", "apply the thresholds on the chip, to integers such as u8 or s16"),
    flag("--raw-scale X", "an integer n stands for n / X, as in 10 or 256 (default: as the data needs)", float).needing(
        with_flag("--raw")
    ),
]
_WITH_LUTS = with_flag("--luts")
_SHRINK = [
    flags.MODEL,
    flag("DATA", "the training data", Path),
    flags.NEW_MODEL,
    flag("--luts N", "the most LUTs that the whole frozen core may take", int),
    flag("--part PART", f"the FPGA whose LUTs those are: {flags.PARTS} (default: six-input LUTs)").needing(_WITH_LUTS),
    flag("--shifts N", "also teach each picture or signal moved by up to N places", int).needing(_WITH_LUTS),
    _RAW[0].needing(_WITH_LUTS),
    _RAW[1],
    flag("--keep N", "clauses to keep, over all classes", int, dest="kept"),
    flag("--max-literals N", "literals to keep in a clause", int),
    flag("--weight-bits N", "bits of a weight (default: 8 or more)", int),
    switch("--powers-of-two", "weights of one set bit, which add most cheaply"),
    toggle("--fine-tune", "fit the weights again (default: yes)"),
    flags.TEST,
]

_CORE = flag("--core KIND", "learner, compact, frozen or bandit (default: the first that suits the model and the part)")
_NAME = flag("--name NAME", "the top module's name (default: tm_core)")
_VERILOG = [
    flags.MODEL,
    flag("-o --output DIR", "the folder to write", Path, required=True),
    _CORE,
    flag("--part PART", f"fold the core to fit this part, {flags.PARTS} (default: few block RAMs of an ecp5-85f)"),
    _NAME,
    flag("--bus BUS", "axi-stream, or one memory-mapped port: axi-lite or wishbone (default: axi-stream)"),
    *_RAW,
    flag("--clock-mhz X", "for the constraint files (default: 100)", float),
    switch("--must-fit", "exit with 1 if the core is estimated not to fit, even with no --part"),
]
_LANES = flag("--lanes N", "literals of a clause in one cycle (default: up to 64)", int)
_CLAUSES_PER_CYCLE = flag("--clauses-per-cycle N", "a power of two (default: 4)", int)
_PIPELINE = flag("--pipeline N", "register stages (default: after every step)", int)
_LEARNING_CORE = [
    toggle("--preload", "hold the model from configuration on, and not start blank (default: yes)"),
    switch("--no-images", "save logic: leave out the port for whole model images", dest="images", action="store_false"),
    _LANES,
    _CLAUSES_PER_CYCLE,
    flag("--places-per-cycle N", "places of a window in one cycle", int),
    *_PHASES,
    flag("--pending N", "a bandit's decisions that can await a reward (default: 16)", int),
]
_FROZEN_CORE = [
    _PIPELINE,
    flag("--stream-bits N", "the input's width (default: a whole sample)", int),
    flag("--result-bits N", "the output's width (default: a whole result)", int),
]
_VERIFY = [
    flags.BUNDLE,
    flag("--data DATA", "use these rows rather than generated ones", Path),
    flag("--samples N", "default: all rows of DATA, or 200", int),
    switch("--formal", "also prove the Verilog with Yosys"),
    switch("--waves", "leave a waveform in DIR"),
    choice("--simulator", "icarus verilator", "default: whichever should finish first"),
    flags.NATIVE.needing(with_flag("--formal")),
    flag("--timeout SECONDS", "for a silent simulator (120) or a lemma (3600)", seconds),
    flags.SEED,
]
_SYNTH = [
    flags.BUNDLE,
    flag("--part PART", f"{flags.PARTS} (default: the bundle's)"),
    switch("--must-fit", "exit with 1 if it is too large or below its clock, as it always does"),
    toggle("--route", "route on iCE40 and ECP5 (default: yes)", default=True),
    flag("--seed N", "nextpnr's (default: 1)", int, default=1).needing(Only("when routing", lambda args: args.route)),
    flags.NATIVE,
    flag("--timeout SECONDS", "for each tool", seconds, default=3600),
]
_BITSTREAM = [
    flags.MODEL,
    flag("-o --output DIR", "the folder to write", Path, required=True),
    flag("--board BOARD", "icebreaker, icestick, tangnano9k, or the file of a description", required=True),
    _CORE,
    _NAME,
    *_RAW,
    *_PHASES,
    flag("--seed N", "nextpnr's (default: 1)", count, default=1),
    flags.NATIVE,
    flag("--timeout SECONDS", "for each tool", seconds, default=3600),
]
_SWEEP = [
    flags.DATA,
    flag("-o --output DIR", "the folder for the results; run again to resume", Path, required=True),
    flags.LABEL,
    choice("--core", "learner compact frozen", "default: frozen", default="frozen"),
    flag("--part PART", f"{flags.PARTS} (default: ecp5-85f)", default="ecp5-85f"),
    flag("--max-luts N", "the budget of logic", count),
    flag("--max-brams N", "the budget of block RAM", count),
    flag("--validation X", "the share of DATA to choose on (default: 0.25)", float, default=0.25),
    flags.TEST,
    flags.SEED,
    *flags.WORKERS,
]
_FROZEN = Only("with --core frozen", lambda args: args.core == "frozen")
_SHRUNK = [
    flag("--luts N", "budgets to shrink to (default: four up to --max-luts)", int).needing(_FROZEN),
    flag("--shrink-to N", "clauses to keep in all, in place of a budget", int).needing(_FROZEN),
]
_SWEPT = [one.listed() for one in (*flags.SIZES, _LANES, _CLAUSES_PER_CYCLE, _PIPELINE, *_SHRUNK)]


def _policies(args: argparse.Namespace) -> Sequence[str]:
    return [] if args.evaluate else args.policy or (["adaptive"] if args.warm_start else ["adaptive", "linucb"])


def _for_policy(*names: str) -> Only:
    return Only(f"with --policy {' or '.join(names)}", lambda args: set(names) & set(_policies(args)))


def _for_task(*names: str) -> Only:
    return Only(f"with --task {' or '.join(names)}", lambda args: _EXPERIMENT.holds(args) and args.task in names)


_TSETLIN = _for_policy("adaptive", "replay", "epsilon", "thompson")
_EXPERIMENT = Only("in an experiment", lambda args: not (args.warm_start or args.evaluate))
_LOG = Only("for a log", lambda args: args.warm_start or args.evaluate or args.task == "clicks")
_LEARNING = Only("without --evaluate", lambda args: not args.evaluate)
_PAYING = _for_task("table", "ratings", "noisy-xor", "linear-clicks", "xor-clicks")
_POLICIES = "of adaptive, replay, epsilon, thompson, linucb, discounted, tree, logistic and network"
_BANDIT = [
    flag("DATA", "a labelled table, or a log of contexts, arms and rewards", Path, nargs="?"),
    switch("--warm-start", "make a bandit of the log, by default an adaptive one").needing(_LEARNING),
    flag("--evaluate MODEL", "estimate what this bandit would have earned on the log", Path),
    flag("--policy NAME,...", f"{_POLICIES} (default: adaptive,linucb)", list_of(str)).needing(_LEARNING),
    flag("--save MODEL", "save the bandit, or in an experiment the last of them", Path).needing(_TSETLIN),
    switch("--rules", "print each arm's rules for a reward").needing(_TSETLIN),
    flags.SEED,
]
_BANDIT_LOG = [
    flag("--arm-column COLUMN", "default: arm, action or recommendation"),
    flag("--reward-column COLUMN", "default: reward or click"),
    flag(
        "--probability-column COLUMN",
        "default: probability or propensity, or else equal chances",
    ),
    flag("--reward-range LOW,HIGH", "default: 0,1", list_of(float)).needing(with_flag("--warm-start")),
]
_BANDIT_EXPERIMENT = [
    choice("--task", "table ratings clicks noisy-xor linear-clicks xor-clicks", "default: table", default="table"),
    flag("--rounds N", "of each run (default: 1000)", int, default=1000),
    flag("--runs N", "each with a fresh learner (default: 10)", int, default=10),
    flag("-o --output DIR", "write the table, the curves and a plot there", Path),
    flag("--pays X,Y", "the chances that the best arm and any other pay", list_of(float)).needing(_PAYING),
    flag("--drift N", "rotate the arms after so many rounds", int).needing(_PAYING),
    flag("--noise X", "the share of flipped labels (default: 0.4)", float, default=0.4).needing(_for_task("noisy-xor")),
    choice("--context", "arms others", "which items the SVD sees (default: others)", default="others").needing(
        _for_task("ratings")
    ),
    flag("--alpha X", "LinUCB's (default: 0.1)", float).needing(_for_policy("linucb", "discounted")),
    flag("--discount X", "discounted LinUCB's (default: 0.998)", float).needing(_for_policy("discounted")),
    *flags.WORKERS,
]
_BANDIT_MACHINE = [
    flag("--clauses N", "of each arm (default: 200; adaptive: 300)", int, dest="n_clauses"),
    flag("--T N", "the vote at which an arm stops learning (default: 400)", int),
    flag("--s X", "specificity (default: 2; adaptive: 5)", float),
    *(flags.BITS.needing(_TSETLIN).listed(), flags.STRATEGY, flags.STATE_BITS, flags.BOOST),
    flag("--history N", "entries that an arm remembers", int),
    flag("--replays N", "steps from history after each reward", int).needing(_for_policy("adaptive", "replay")),
    flag("--patience N", "test the arms once this many rewards short; 0 is never", int).needing(
        _for_policy("adaptive")
    ),
    flag("--epochs N", "passes over each bootstrap (default: 1)", int).needing(_for_policy("thompson")),
    choice("--refit", "warm fresh", "default: warm").needing(_for_policy("thompson")),
]
_EXPLORING = Only("for a Tsetlin policy", lambda args: args.evaluate or _TSETLIN.holds(args))
_WITH_CONTEXT = Only("for a table or a log", lambda args: _LOG.holds(args) or args.task == "table")
_BANDIT_FILE = [
    flags.LABEL.needing(_for_task("table")),
    *(one.needing(_WITH_CONTEXT) for one in (flags.IGNORE, flags.KEEP)),
    flags.CATEGORICAL.needing(Only("for a file to learn from", lambda a: _WITH_CONTEXT.holds(a) and not a.evaluate)),
    flags.UNSEEN.needing(Only("with --warm-start or --evaluate", lambda args: not _EXPERIMENT.holds(args))),
    *(flags.DROP_UNLABELLED, *flags.FILE_FORMAT),
]


def _for_action(*names: str) -> Only:
    return Only(f"with {' or '.join(names)}", lambda args: args.action in names)


_SOLVE, _AUDIT, _ADVISE = _for_action("solve"), _for_action("audit"), _for_action("solve", "advise")
_ACTIONS = (
    "list the book's scenarios; solve a chain; print the one-literal formula, or the literal game; advise on state "
    "bits and s; audit the engine and the Verilog; compare random generators"
)
_MARKOV = [
    choice("action", "list solve formula game advise audit generators", _ACTIONS),
    flag("--scenario NAME", "one of the book's, which `list` names").needing(_for_action("solve", "audit")),
    flag("--literal P,P,P", "P(Y), P(L|Y) and P(not L|not Y)", list_of(float)).needing(_ADVISE),
    flag("--data DATA", "to solve, a table of bits and y; to advise, any table", Path).needing(_ADVISE),
    flag("--s X", "the specificity (default: 4)", float).needing(_ADVISE),
    flag("--depth N", "states of an automaton", int).needing(_for_action("solve", "formula")),
    flag("--plot PNG", "draw the distribution", Path).needing(_for_action("solve", "audit")),
    flag("--steps N", "the length of the run", count).needing(_for_action("solve", "audit", "generators")),
    flag("--rules N", "rules that learn together (default: 1)", int).needing(_SOLVE),
    flag("--margin X", "the book's vote margin (default: none)", float).needing(_SOLVE),
    flag("--start N,...", "each automaton's first state, from 0", list_of(int)).needing(_SOLVE),
    flag("--chance X", "wanted for the right action", float, default=0.99).needing(_for_action("advise")),
    choice("--subject", "engine verilog both", "what to audit (default: both)", default="both").needing(_AUDIT),
    choice("--simulator", "icarus verilator", "default: verilator", default="verilator").needing(_AUDIT),
    flag("--seed N", "default: 0", count, default=0).needing(_for_action("audit", "generators")),
]
_MARKOV_FILE = [flags.LABEL, flags.IGNORE, flags.KEEP, flags.CATEGORICAL, flags.DROP_UNLABELLED, *flags.FILE_FORMAT]

COMMANDS = {
    "train": Command("training", "DATA -o MODEL", "learn from a table, sensor readings or pictures", _TRAIN, [
        Section("choosing the settings", flags.SEARCH, _TAUGHT),
        Section("the machine", [one for one in _MACHINE if one.destination in _OF_ANY_MACHINE]),
        Section("its votes", [one for one in _MACHINE if one.destination not in _OF_ANY_MACHINE], _TAUGHT),
        Section("classes and windows", [_CLASS_WEIGHT, *flags.CLASS_BANKS], _CLASSIFYING),
        Section("training", _TRAINING),
        Section(flags.READING, flags.TRAINING_FILE),
    ]),
    "predict": Command("predicting", "MODEL DATA", "print a label or a value for each row", [
        flags.MODEL, flags.DATA, flag("-o --output CSV", "write a table of answers there instead", Path),
        flag("--plot PNG", "draw a recording's band levels and events", Path),
    ], [Section(flags.READING, flags.LATER_FILE)]),
    "rules": Command("models", "MODEL", "print the clauses in your own columns and units", _RULES, [
        Section("the list of rules", _LISTING, Only("without --dnf", lambda args: not args.dnf)),
        _LATER_DATA._replace(only=_WITH_DATA),
    ]),
    "shrink": Command("models", "MODEL DATA -o MODEL", "make a model small for a frozen core", _SHRINK, [_LATER_DATA]),
    "verilog": Command("hardware", "MODEL -o DIR", "write a core and its bundle", _VERILOG, [
        Section("a learner or a bandit core", _LEARNING_CORE), Section("a frozen core", _FROZEN_CORE),
    ]),
    "c": Command("folders", "MODEL -o DIR", "write the model in plain C, for a microcontroller", [
        flags.MODEL, flag("-o --output DIR", "the folder to write", Path, required=True),
        flag("--name NAME", "the start of every name (default: tm_model)", default="tm_model"),
        switch("--predict-only", "a constant model, which needs no RAM and far less flash"),
        flag("--raw-scale X", "the integer reading n stands for n / X (default: as the training data needs)", float),
    ]),
    "verify": Command("folders", "DIR", "compare a bundle or a C model with the engine, bit for bit", _VERIFY, [
        _LATER_DATA._replace(only=_WITH_DATA),
    ]),
    "restore": Command("folders", "DIR IMAGE -o MODEL", "make a model file of an image from a core or a C model", [
        flags.BUNDLE, flag("IMAGE", "the words that were read from the core", Path), flags.NEW_MODEL,
    ]),
    "synth": Command("hardware", "DIR", "synthesize and route a bundle, and report its area and clock rate", _SYNTH),
    "bitstream": Command("hardware", "MODEL -o DIR --board BOARD", "make the file to flash to a board", _BITSTREAM),
    "sweep": Command("hardware", "DATA -o DIR", "search for the most accurate design within a budget", _SWEEP, [
        Section("the values to try", _SWEPT),
        Section("the rest of the machine", [*flags.RULE, *flags.CLASS_BANKS]),
        Section(flags.READING, flags.TRAINING_FILE),
    ]),
    "bandit": Command("bandits", "[DATA]", "learn from a log, or compare policies in an experiment", _BANDIT, [
        Section("a log's columns", _BANDIT_LOG, _LOG),
        Section("experiments", _BANDIT_EXPERIMENT, _EXPERIMENT),
        Section("exploring", [flag("--epsilon X", "the chance of a uniform pick", float)], _EXPLORING),
        Section("each arm's machine", _BANDIT_MACHINE, _TSETLIN),
        Section(flags.READING, _BANDIT_FILE, Only("with DATA", lambda args: args.data)),
    ]),
    "markov": Command("analysis", "ACTION", "exact analysis of learning, and the audit", _MARKOV, [
        Section(flags.READING, _MARKOV_FILE, _WITH_DATA),
    ]),
    "doctor": Command("doctor", "", "list the extras and tools that are present", []),
}  # fmt: skip


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("tmhw", description="Tsetlin Machines from a table of data to verified hardware.")
    parser.add_argument("--version", action="version", version=f"tmhw {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        about = {"usage": f"tmhw {name} {command.usage} [flags]", "description": f"{command.summary.capitalize()}."}
        own = commands.add_parser(name, help=command.summary, allow_abbrev=False, add_help=False, **about)  # type: ignore[arg-type]
        command.add_to(own)
        general = own.add_argument_group("every command")
        general.add_argument("--json", action="store_true", help="print the result as JSON")
        general.add_argument("-h", "--help", action="help", help="show this help")
    return parser


def parse(words: Sequence[str]) -> argparse.Namespace:
    """The command that these words give. Its attribute `words` has them too."""
    args, unknown = build_parser().parse_known_args(words, argparse.Namespace(words=list(words)))
    if unknown:
        raise InputError(f"{unknown[0]} does not apply to `tmhw {args.command}`; --help lists the flags that do")
    COMMANDS[args.command].refuse_what_does_not_apply(args, words)
    return args
