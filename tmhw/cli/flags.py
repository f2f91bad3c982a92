"""The flags that several commands share."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from tmhw.cli.grammar import Only, choice, count, flag, list_of, separator, switch, toggle, window, with_flag

MODEL = flag("MODEL", "a model file", Path)
BUNDLE = flag("DIR", "the folder that `tmhw verilog` wrote", Path)._replace(names=["bundle"])
DATA = flag("DATA", "a table, an npz file, or IDX pictures", Path)
NEW_MODEL = flag("-o --output MODEL", "the model file to write", Path, required=True)
TEST = flag("--test DATA", "report the score on this file", Path)
SEED = flag("--seed N", "of the random numbers (default: 0)", int, default=0)
NATIVE = switch("--native", "use the Yosys and nextpnr on PATH")
PARTS = "such as ice40-up5k, ecp5-25f or xc7a35t"
WORKERS = [
    flag("--jobs N", "processes; -1 for all cores (default: 1)", int, default=1),
    flag("--scheduler ADDRESS", "run on this Dask cluster instead"),
]

READING = "reading a table, in which a COLUMN is a name, or a position from 0"
LABEL = flag("--label COLUMN", "the column to predict (default: the last)")
DROP_UNLABELLED = switch("--drop-unlabelled", "leave out rows that have no label")
UNSEEN = choice("--unseen", "error warn ignore", "for a category or a gap that training never saw (default: warn)")
IGNORE = flag("--ignore COLUMN", "leave a column out; may be repeated", action="append")
KEEP = flag("--keep COLUMN", "learn from a column that looks like an identifier or a clock", action="append")
CATEGORICAL = flag("--categorical COLUMN", "treat a column of numbers as codes", action="append")
FILE_FORMAT = [
    flag("--sep CHARACTER", "the separator (default: found from the file)", separator, dest="separator"),
    choice("--decimal", ". ,", "the decimal mark, . or , (default: found from the file)", metavar="MARK"),
    flag("--encoding NAME", "such as cp1252 (default: UTF-8, or what a byte-order mark says)"),
    toggle("--header", "whether there is a row of names (default: found from the file)"),
    flag("--skip-rows N", "lines to skip at the top", count),
    flag("--missing TEXT", "another way of writing a missing value; the model remembers it", action="append"),
    toggle("--keep-case", "keep apart spellings such as red and Red, or 1 and 1.0 (default: found from the column)"),
]
SEGMENT = flag("--segment N", "the rows are time steps: make a sample of every N", int)
HOP = flag("--hop N", "rows from one segment's start to the next (default: as trained, or else a whole segment)", int)
GROUP = flag(
    "--group COLUMN", "rows that are held out together, and that no segment leaves; may be repeated", action="append"
)
#: For a file that a model is trained on, and for one that a trained model reads.
TRAINING_FILE = [IGNORE, KEEP, CATEGORICAL, DROP_UNLABELLED, UNSEEN, *FILE_FORMAT, GROUP, SEGMENT]
TRAINING_FILE += [HOP.needing(with_flag("--segment"))]
LATER_FILE = [LABEL, IGNORE, UNSEEN, *FILE_FORMAT, SEGMENT, HOP, GROUP]

_WITHOUT_THRESHOLDS = Only("without --thresholds", lambda args: not getattr(args, "thresholds", None))
_WITH_WEIGHTS = Only(
    "for a machine with weights",
    lambda args: args.weighted is not False or args.coalesced,
)
CLAUSES = flag("--clauses N", "clauses in each bank, usually even (default: 500)", int, dest="n_clauses")
T = flag("--T N", "the vote at which a bank stops learning (default: it follows the clauses)", int)
S = flag("--s X", "specificity: a larger one gives longer clauses (default: 3)", float)
STATE_BITS = flag("--state-bits N", "bits of an automaton (default: 8)", int)
BOOST = toggle("--boost", "always reinforce a true literal (default: yes)", dest="boost_true_positive")
EPOCHS = flag("--epochs N", "passes over the data (default: 20 for many rows, up to 100 for few)", int)
BITS = flag("--bits N", "thresholds of a numeric column (default: 16)", int, dest="n_bits").needing(_WITHOUT_THRESHOLDS)
STRATEGY = choice("--strategy", "labels quantile distinct", "how thresholds are placed (default: labels)")
MAX_LITERALS = flag("--max-literals N", "the literal budget of a clause", int)
TOLERANCE = flag("--tolerance N", "fuzzy clauses: each gives N less its false literals", int)
#: Those of the machine's flags for which `sweep` takes lists, and the others.
SIZES = [CLAUSES, T, S, BITS, STATE_BITS, MAX_LITERALS, TOLERANCE]
RULE = [
    EPOCHS,
    STRATEGY.needing(_WITHOUT_THRESHOLDS),
    flag("--thresholds X,...", "the same for every column (IDX pictures: 75)", list_of(float)),
    toggle("--weighted", "learn a weight for each clause (default: unless --T or --tolerance is given)"),
    flag("--weight-bits N", "bits of a weight (default: 12)", int).needing(_WITH_WEIGHTS),
    flag("--min-weight N", "the floor of a weight, 0 or 1 (default: 1)", int).needing(_WITH_WEIGHTS),
    BOOST,
    flag("--clause-drop X", "the share of clauses that sit out each pass", float),
    choice("--init", "boundary random", "where automata start (default: boundary)"),
]
CLASS_BANKS = [
    toggle("--bank-per-class", "give two classes a bank each, not one between them"),
    toggle("--coalesced", "one pool of clauses, which every class weighs (default: no)"),
    flag("--window HxW", "a clause may match anywhere: 10x10 on pictures, 4 on signals", window),
    flag("--dilation N", "the distance between the window's taps (default: 1)", int).needing(with_flag("--window")),
    toggle("--positions", "whether a clause can test where it is (default: yes)").needing(with_flag("--window")),
]


def searches(args: Namespace) -> bool:
    """Whether `train` chooses the settings itself: if asked to, or if no flag says anything about the machine."""
    own = [one.destination for one in (*SIZES, *RULE, *CLASS_BANKS)]
    return bool(
        all(getattr(args, name) is None for name in [*own, "early_stopping"]) if args.auto is None else args.auto
    )


_SEARCHING = Only("with --auto, or with no flag about the machine", searches)
SEARCH = [
    toggle("--auto", "choose the most accurate settings that you do not give, however large the model"),
    flag("--part PART", f"the learner core must fit this part, {PARTS}").needing(_SEARCHING),
    flag("--ram-share X", "the share of the part's block RAM to use (default: 1)", float).needing(with_flag("--part")),
    flag("--max-memory-bits N", "the most bits for automata and weights", count).needing(_SEARCHING),
]
