"""Every command and flag. A flag that is left out stays None, so that the library's default holds."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from tmhw import __version__

Parser = argparse.ArgumentParser
_SWITCH = argparse.BooleanOptionalAction


#: Turns a flag's text into its value.
_Converter = Callable[[str], object]
#: A parser's or a group's `add_argument`.
_Add = Callable[..., argparse.Action]


def _list_of(kind: _Converter) -> _Converter:
    def comma_separated_list(text: str) -> list[object]:
        return [None if item.strip().lower() == "none" else kind(item.strip()) for item in text.split(",")]

    return comma_separated_list


def _separator(text: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(text.lower(), text)
    if len(separator) != 1 or separator in '"\r\n\0':
        raise argparse.ArgumentTypeError("it must be one character, or tab or space")
    return separator


def _count(text: str) -> int:
    if not text.isdecimal() or len(text) > 15:
        raise argparse.ArgumentTypeError(f"it must be a whole number, 0 or more; got {text!r}")
    return int(text)


def _window(text: str) -> tuple[int, ...]:
    sizes = [size.strip() for size in re.split("[xX,\N{MULTIPLICATION SIGN}]", text)]
    if len(sizes) > 2 or not all(size.isdecimal() and len(size) < 8 for size in sizes):
        raise argparse.ArgumentTypeError(f"it must be like 10x10 for images, or like 4 for signals; got {text!r}")
    return tuple(map(int, sizes))


def _seconds(text: str) -> float:
    if not 0 < float(text) <= 1e6:
        raise argparse.ArgumentTypeError(f"it must be above 0 and at most 1000000; got {text!r}")
    return float(text)


def _reading(parser: Parser, training: bool = False) -> None:
    add = parser.add_argument_group("reading a table (a COLUMN is a name, or a position from 0)").add_argument
    add("--label", metavar="COLUMN", help="the column to predict (default: the last)")
    add("--ignore", metavar="COLUMN", action="append", default=[], help="leave a column out; may be repeated")
    add("--sep", type=_separator, help="the separator (default: found from the file)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or , (default: found from the file)")
    add("--encoding", help="such as cp1252 (default: UTF-8, or what a byte-order mark says)")
    add("--header", action=_SWITCH, help="whether there is a row of names (default: found from the file)")
    add("--skip-rows", type=_count, default=0, metavar="N", help="lines to skip at the top")
    add(
        "--missing",
        metavar="TEXT",
        action="append",
        default=[],
        help="another way of writing a missing value; the model remembers it",
    )
    add("--keep-case", action="store_true", help="keep apart spellings such as red and Red, or 1 and 1.0")
    add("--drop-unlabelled", action="store_true", help="leave out rows that have no label")
    add(
        "--unseen",
        choices=["error", "warn", "ignore"],
        help="what to do with a category or a gap that training never saw",
    )
    add(
        "--segment",
        type=int,
        metavar="N",
        help="the rows are time steps: make a sample of every N (default: as trained)",
    )
    add("--hop", type=int, metavar="N", help="rows from one segment's start to the next (default: a whole segment)")
    add("--group", metavar="COLUMN", action="append", default=[], help="no segment crosses a change in this column")
    if training:
        add("--keep", metavar="COLUMN", action="append", default=[], help="use a column that looks like an identifier")
        add("--categorical", metavar="COLUMN", action="append", default=[], help="treat a column of numbers as codes")


def _machine(parser: Parser, kind: Callable[[_Converter], _Converter] = lambda one: one) -> _Add:
    add = parser.add_argument_group("the machine").add_argument
    add(
        "--clauses",
        dest="n_clauses",
        type=kind(int),
        metavar="N",
        help="clauses in each bank, usually even (default: 100; bandit: 200, adaptive: 300)",
    )
    add(
        "--T", type=kind(int), metavar="N", help="the vote margin; scale it with the clauses (default: 15; bandit: 400)"
    )
    add(
        "--s",
        type=kind(float),
        metavar="X",
        help="specificity: larger gives longer clauses (default: 3; bandit: 2, adaptive: 5)",
    )
    add("--state-bits", type=kind(int), metavar="N", help="bits of an automaton (default: 8)")
    add("--boost", dest="boost_true_positive", action=_SWITCH, help="boost true positives (default: yes)")
    add("--epochs", type=int, metavar="N", help="passes over the data (default: 30; thompson: 1)")
    add("--seed", type=int, default=0, metavar="N")
    add("--strategy", choices=["quantile", "distinct"], help="how thresholds are placed (default: quantile)")
    return add


def _classifier(add: _Add, kind: Callable[[_Converter], _Converter] = lambda one: one) -> None:
    add("--bits", dest="n_bits", type=kind(int), metavar="N", help="thresholds a numeric column (default: 16)")
    add("--thresholds", type=_list_of(float), metavar="X,...", help="the same for every column (IDX images: 75)")
    add("--weighted", action=_SWITCH, help="learn a weight for each clause (default: no)")
    add("--bank-per-class", action=_SWITCH, help="give two classes a bank each, not one between them")
    add("--weight-bits", type=int, metavar="N", help="bits of a weight (default: 12)")
    add("--min-weight", type=int, metavar="N", help="the floor of a weight, 0 or 1 (default: 1)")
    add("--max-literals", type=kind(int), metavar="N", help="the literal budget of a clause")
    add("--tolerance", type=kind(int), metavar="N", help="fuzzy clauses: each gives N less its false literals")
    add("--coalesced", action=_SWITCH, help="one pool of clauses, which every class weighs (default: no)")
    add("--window", type=_window, metavar="HxW", help="a clause may match anywhere: 10x10 on images, 4 on signals")
    add("--dilation", type=int, metavar="N", help="the distance between the window's taps (default: 1)")
    add("--positions", action=_SWITCH, help="whether a clause can test where its window is (default: yes)")
    add("--clause-drop", type=float, metavar="X", help="the share of clauses that sit out each pass")
    add("--init", choices=["boundary", "random"], help="where automata start (default: boundary)")


def add_search_flags(parser: Parser) -> None:
    add = parser.add_argument_group("choosing the settings automatically").add_argument
    add("--auto", action="store_true", help="choose on validation rows every setting that you do not give")
    add("--part", help="the learner core must fit this part, such as ice40-up5k or ecp5-25f")
    add("--ram-share", type=float, metavar="X", help="the share of the part's block RAM that it may take (default: 1)")
    add("--max-memory-bits", type=_count, metavar="N", help="the most bits for the learner's automata and weights")


def _training(parser: Parser) -> None:
    add = parser.add_argument_group("rare classes, and when to stop").add_argument
    add(
        "--class-weight",
        action="append",
        metavar="LABEL=X",
        help="show this class's rows X times as often as the others; or balanced, to show all classes equally often",
    )
    add("--early-stopping", action="store_true", default=None, help="keep the epoch that is best on validation rows")
    add("--validation-fraction", type=float, metavar="X", help="the share of the rows to validate on (default: 0.1)")
    add("--n-iter-no-change", type=int, metavar="N", help="stop after so many epochs without a gain (default: 10)")


def _workers(parser: Parser) -> None:
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="processes; -1 for all cores")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster instead")


def _model_commands(command: Callable[..., Parser]) -> None:
    parser = command("train", "training", "learn from a table, sensor readings, an npz or IDX images")
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    scoring = parser.add_mutually_exclusive_group()
    scoring.add_argument("--test", type=Path, metavar="DATA", help="report accuracy on this")
    scoring.add_argument("--holdout", type=float, metavar="X", help="keep this share out of training, and report on it")
    parser.add_argument("--jobs", type=int, default=-1, metavar="N", help="threads (default: all cores)")
    parser.add_argument(
        "--regress",
        action="store_true",
        help="predict a number. The defaults are then 500 weighted clauses, T 2000 and s 2",
    )
    parser.add_argument(
        "--target-range",
        type=_list_of(float),
        metavar="LOW,HIGH",
        help="the ends of what --regress predicts (default: the lowest and the highest target)",
    )
    add_search_flags(parser)
    _classifier(_machine(parser))
    _training(parser)
    _reading(parser, training=True)

    parser = command("predict", "models", "print a label or a value for each row")
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("-o", "--output", type=Path, metavar="CSV", help="write labels and class sums there instead")
    _reading(parser)

    parser = command("rules", "models", "print the clauses in your own columns and units")
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("--data", type=Path, metavar="DATA", help="add support and precision on this")
    parser.add_argument("--top", type=_count, metavar="N", help="only the first rules of each class")
    parser.add_argument(
        "--order",
        choices=["weight", "importance"],
        default="weight",
        help="importance is the loss in accuracy or RMSE on DATA without a rule (default: weight)",
    )
    parser.add_argument("--plot", type=Path, metavar="PNG", help="draw the clauses of a model of images or signals")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--explain", type=_count, metavar="ROW", help="explain this row of DATA, counting from 0")
    form.add_argument("--dnf", action="store_true", help="one simplified expression for each class")
    _reading(parser)

    parser = command("shrink", "models", "make a model smaller for a frozen core, and report the cost")
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("data", type=Path, metavar="DATA", help="the training data")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    parser.add_argument("--test", type=Path, metavar="DATA", help="report accuracy on this")
    parser.add_argument("--keep", dest="kept", type=int, metavar="N", help="clauses to keep, over all classes")
    parser.add_argument("--max-literals", type=int, metavar="N", help="literals to keep in a clause")
    parser.add_argument("--weight-bits", type=int, metavar="N", help="bits of a weight (default: 8 or more)")
    parser.add_argument("--powers-of-two", action="store_true", help="weights of one set bit, which add most cheaply")
    parser.add_argument("--fine-tune", action=_SWITCH, default=True, help="fit the weights again (default: yes)")
    _reading(parser)


def _hardware_commands(command: Callable[..., Parser]) -> None:
    part = "such as ice40-up5k, ecp5-85f or xc7a35t"
    parser = command("verilog", "hardware", "write a core and its bundle")
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--core", choices=["learner", "frozen", "bandit"], help="default: as the model allows")
    parser.add_argument("--name", help="the top module's name (default: tm_core)")
    parser.add_argument("--part", help=f"fold the core to fit this part, {part} (default: only report on ecp5-85f)")
    parser.add_argument("--must-fit", action="store_true", help="exit with 1 if the core is estimated not to fit")
    parser.add_argument("--clock-mhz", type=float, metavar="X", help="for the constraint files (default: 100)")
    parser.add_argument("--preload", action="store_true", default=None, help="hold the model from configuration on")
    parser.add_argument(
        "--no-images", dest="images", action="store_false", help="save logic: load and read the model only by packets"
    )
    parser.add_argument("--lanes", type=int, metavar="N", help="literals of a clause in one cycle (default: up to 64)")
    parser.add_argument("--clauses-per-cycle", type=int, metavar="N", help="a power of two (default: 4)")
    parser.add_argument(
        "--places-per-cycle", type=int, metavar="N", help="places of a window in one cycle of a learner"
    )
    parser.add_argument(
        "--raw", metavar="FORMAT", help="apply the thresholds on the chip, to integers such as u8 or s16"
    )
    parser.add_argument("--raw-scale", type=float, metavar="X", help="an integer n stands for n / X, as in 10 or 256")
    parser.add_argument(
        "--bus",
        choices=("axi-stream", "axi-lite", "wishbone"),
        help="two streams, or one memory-mapped port with an interrupt (default: axi-stream)",
    )
    parser.add_argument("--pipeline", type=int, metavar="N", help="frozen: register stages (default: after every step)")
    parser.add_argument("--stream-bits", type=int, metavar="N", help="frozen: input width (default: a whole sample)")
    parser.add_argument("--result-bits", type=int, metavar="N", help="frozen: output width (default: a whole result)")
    parser.add_argument(
        "--pending", type=int, metavar="N", help="bandit: decisions that can await a reward (default: 16)"
    )

    parser = command("verify", "hardware", "simulate a bundle's Verilog against the engine, bit for bit")
    parser.add_argument("bundle", type=Path, metavar="DIR")
    parser.add_argument("--data", type=Path, metavar="DATA", help="use these rows rather than generated ones")
    parser.add_argument("--samples", type=int, metavar="N", help="default: all rows of DATA, or 200")
    parser.add_argument("--simulator", choices=["icarus", "verilator"], help="default: whichever should finish first")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--waves", action="store_true", help="leave a waveform in DIR")
    parser.add_argument("--formal", action="store_true", help="also prove the Verilog with Yosys")
    parser.add_argument("--native", action="store_true", help="use the Yosys on PATH")
    parser.add_argument(
        "--timeout", type=_seconds, metavar="SECONDS", help="for a silent simulator (120) or a lemma (3600)"
    )
    _reading(parser)

    parser = command("restore", "hardware", "make a model file of an image that was read from a core")
    parser.add_argument("bundle", type=Path, metavar="DIR", help="the core's bundle")
    parser.add_argument("image", type=Path, metavar="IMAGE")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")

    parser = command("synth", "hardware", "synthesize and route a bundle, and report its area and clock rate")
    parser.add_argument("bundle", type=Path, metavar="DIR")
    parser.add_argument("--part", help=f"{part} (default: the bundle's)")
    parser.add_argument("--must-fit", action="store_true", help="exit with 1 if it is too large, or below its clock")
    parser.add_argument("--route", action=_SWITCH, default=True, help="route on iCE40 and ECP5 (default: yes)")
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="nextpnr's")
    parser.add_argument("--native", action="store_true", help="use the Yosys and nextpnr on PATH")
    parser.add_argument("--timeout", type=_seconds, default=3600, metavar="SECONDS", help="for each tool")

    parser = command("sweep", "hardware", "search for the most accurate design within a budget; values may be lists")
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="run again to resume")
    parser.add_argument("--test", type=Path, metavar="DATA", help="score the chosen design, and only that, on this")
    parser.add_argument("--validation", type=float, default=0.25, metavar="X", help="the share of DATA to choose on")
    parser.add_argument("--core", choices=["learner", "frozen"], default="frozen")
    parser.add_argument("--part", default="ecp5-85f", help=part)
    parser.add_argument("--max-luts", type=_count, metavar="N")
    parser.add_argument("--max-brams", type=_count, metavar="N")
    for name in ("lanes", "clauses-per-cycle", "pipeline"):
        parser.add_argument(f"--{name}", type=_list_of(int), metavar="N,...", help="as for verilog")
    parser.add_argument("--shrink-to", type=_list_of(int), metavar="N,...", help="frozen: clauses to keep in all")
    _workers(parser)
    _classifier(_machine(parser, _list_of), _list_of)
    _reading(parser, training=True)


def _research_commands(command: Callable[..., Parser]) -> None:
    parser = command("bandit", "bandits", "compare bandit policies over seeded runs, or learn from a log")
    parser.add_argument("data", type=Path, metavar="DATA", nargs="?")
    tasks = ["table", "ratings", "clicks", "noisy-xor", "linear-clicks", "xor-clicks"]
    parser.add_argument("--task", choices=tasks, default="table")
    pays = "the chances that the best arm and any other pay (default: 0.06,0.03 for made-up clicks, or else 1,0)"
    parser.add_argument("--pays", type=_list_of(float), metavar="X,Y", help=pays)
    parser.add_argument("--drift", type=int, metavar="N", help="rotate the arms after so many rounds")
    parser.add_argument("--noise", type=float, default=0.4, metavar="X", help="noisy-xor: the share of flipped labels")
    parser.add_argument(
        "--context", choices=["arms", "others"], default="arms", help="ratings: which items the SVD sees"
    )
    policies = (
        "of adaptive, replay, epsilon, thompson, linucb, discounted, tree, logistic, network (default: replay,linucb)"
    )
    parser.add_argument("--policy", type=_list_of(str), metavar="NAME,...", help=policies)
    parser.add_argument("--rounds", type=int, default=1000, metavar="N", help="of each run (default: 1000)")
    parser.add_argument("--runs", type=int, default=10, metavar="N", help="each with a fresh learner (default: 10)")
    parser.add_argument("--rules", action="store_true", help="print each arm's rules for reward, from the last run")
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="write the table, curves and plot there")
    parser.add_argument("--save", type=Path, metavar="MODEL", help="save the first Tsetlin policy's last bandit")
    _workers(parser)
    add = _machine(parser)
    add(
        "--bits", dest="n_bits", type=_list_of(int), metavar="N,...", help="thresholds a column; a list is the ablation"
    )
    add("--epsilon", type=float, metavar="X", help="the chance of exploring")
    add("--replays", type=int, metavar="N", help="replay and adaptive: steps from history after each reward")
    add("--patience", type=int, metavar="N", help="adaptive: restart once this many rewards short (default: 16)")
    add("--history", type=int, metavar="N", help="entries that an arm remembers")
    add("--refit", choices=["warm", "fresh"], help="thompson (default: warm)")
    parser.add_argument("--alpha", type=float, metavar="X", help="LinUCB's (default: 0.1)")
    parser.add_argument("--discount", type=float, metavar="X", help="discounted LinUCB's (default: 0.998)")
    add = parser.add_argument_group("DATA as a log of contexts, arms, rewards and probabilities").add_argument
    add("--warm-start", action="store_true", help="make a bandit of the log, by default an adaptive one, and --save it")
    add("--evaluate", type=Path, metavar="MODEL", help="estimate what this bandit would have earned")
    add("--arm-column", metavar="COLUMN", help="default: arm, action or recommendation")
    add("--reward-column", metavar="COLUMN", help="default: reward or click")
    add("--probability-column", metavar="COLUMN", help="default: probability or propensity; without one, equal chances")
    add("--reward-range", type=_list_of(float), metavar="LOW,HIGH", help="for --warm-start (default: 0,1)")
    _reading(parser, training=True)

    parser = command("markov", "analysis", "exact analysis of learning, and the audit of the engine and the Verilog")
    actions = (
        "list the book's scenarios; solve a chain; print the one-literal formula, or the literal game; advise on state "
        "bits and s; audit the engine and the Verilog; compare random generators"
    )
    parser.add_argument(
        "action", choices=["list", "solve", "formula", "game", "advise", "audit", "generators"], help=actions
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--scenario", metavar="NAME", help="one of the book's; `list` names them")
    source.add_argument("--literal", type=_list_of(float), metavar="P,P,P", help="P(Y), P(L|Y) and P(not L|not Y)")
    source.add_argument("--data", type=Path, metavar="DATA", help="solve: a table of bits and y; advise: any table")
    parser.add_argument("--depth", type=int, metavar="N", help="states of an automaton")
    parser.add_argument("--s", type=float, metavar="X", help="solve, advise: the specificity (default: 4)")
    parser.add_argument("--rules", type=int, metavar="N", help="solve: rules that learn together (default: 1)")
    parser.add_argument("--margin", type=float, metavar="X", help="solve: the book's vote margin (default: none)")
    parser.add_argument(
        "--start", type=_list_of(int), metavar="N,...", help="solve: each automaton's first state, from 0"
    )
    parser.add_argument(
        "--steps", type=_count, metavar="N", help="solve: the distribution after so many; audit: its length"
    )
    parser.add_argument("--chance", type=float, default=0.99, metavar="X", help="advise: wanted for the right action")
    parser.add_argument("--subject", choices=["engine", "verilog", "both"], default="both", help="what to audit")
    parser.add_argument("--simulator", choices=["icarus", "verilator"], default="verilator")
    parser.add_argument("--seed", type=_count, default=0, metavar="N")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="solve, or audit of one scenario: draw it")
    _reading(parser, training=True)


def build_parser() -> Parser:
    parser = Parser(prog="tmhw", description="Tsetlin Machines from a table of data to verified hardware.")
    parser.add_argument("--version", action="version", version=f"tmhw {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str) -> Parser:
        sub = commands.add_parser(name, help=summary, description=summary.capitalize() + ".", allow_abbrev=False)
        sub.add_argument("--json", action="store_true", help="print the result as JSON")
        sub.set_defaults(module=module)
        return sub

    _model_commands(command)
    _hardware_commands(command)
    _research_commands(command)
    command("doctor", "doctor", "list the extras and tools that are present")
    return parser
