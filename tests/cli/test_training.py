"""`tmhw train`: the search, weights, early stopping and the report."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import tmhw
from tmhw.cli import main
from tmhw.data.read.dataset import IRIS
from tmhw.flow.synth.parts import part_named

pytestmark = pytest.mark.usefixtures("short_search")


def run_printed(cli, command):
    program, *words = shlex.split(command)
    assert program == "tmhw"
    return cli.json(*words)


@pytest.mark.parametrize(
    "flags",
    [
        "--auto",
        "--auto --holdout 0.2 --seed 5 --class-weight balanced --max-memory-bits=5000",
        "--clauses 8 --bits 3 --no-weighted --tolerance 4 --auto --epochs 7",
        "--auto --part ecp5-25f --ram-share 0.5 --no-weighted --tolerance 3",
        # More than 256 such clauses could overflow a sum. They are also too tolerant to learn Iris.
        pytest.param(
            "--auto --tolerance 255 --weighted --weight-bits 16",
            marks=pytest.mark.filterwarnings("ignore:.*never predicts"),
        ),
        "--no-boost --auto --max-memory-bits 9000",
    ],
)
def test_the_printed_command_trains_the_same_model(cli, flags):
    output = Path("my model.npz")
    command = cli.json("train", IRIS, *flags.split(), "-o", output)["train_command"]
    searched = output.read_bytes()
    output.unlink()
    assert "chosen" not in run_printed(cli, command) and output.read_bytes() == searched


def test_settings_that_the_user_gives_are_kept(cli):
    cli("train", IRIS, "--auto", "--clauses", 8, "--bits", 3, "--s", 7, "--state-bits", 5, "-o", "m.npz")
    wanted = {"n_clauses": 8, "booleanizer__n_bits": 3, "s": 7, "state_bits": 5}
    assert tmhw.load("m.npz").get_params().items() >= wanted.items()


@pytest.mark.filterwarnings("default")
def test_the_report_has_each_class_and_warns_of_one_that_is_never_predicted(cli, capsys):
    rows = ["0,a"] * 40 + ["9,b"] * 38 + ["9,rare"] * 2
    Path("t.csv").write_text("\n".join(["x,label", *rows]))
    assert main(["train", "t.csv", "-o", "m.npz", "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["recall"] == {"a": 1, "b": 1, "rare": 0} and "never predicts rare" in err


def test_class_weights_go_by_label(cli):
    cli("train", IRIS, "--class-weight", "setosa=2", "--class-weight", "virginica=0.5", "-o", "m.npz")
    assert tmhw.load("m.npz").class_weight == {"setosa": 2, "virginica": 0.5}


def test_early_stopping(cli):
    report = cli.json("train", IRIS, "--early-stopping", "--n-iter-no-change", 2, "--epochs", 99, "-o", "m.npz")
    scores = tmhw.load("m.npz").validation_scores_
    assert report["epochs"] == len(scores) == np.argmax(scores) + 3 and scores[report["best_epoch"] - 1] == max(scores)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--part ice40-up5k --s 3", "only with --auto"),
        ("--auto --part z80", "ice40-up5k"),
        ("--auto --ram-share 0.5", "only with --part"),
        ("--auto --early-stopping", "cannot be combined"),
        ("--auto --max-memory-bits 10", "no model of this data fits"),
        ("--n-iter-no-change 3", "only with --early-stopping"),
        ("--class-weight daisy=2", "'setosa'"),
        ("--class-weight setosa=-1", "setosa"),
    ],
)
def test_bad_flags_get_one_clear_line(cli, flags, words):
    message = cli("train", IRIS, *flags.split(), "-o", "m.npz", status=2)
    assert words in message and message.count("\n") == 1 and not Path("m.npz").exists()


@pytest.mark.long
@pytest.mark.tool
@pytest.mark.parametrize(("name", "share"), [("ice40-up5k", 1), ("ecp5-25f", 0.5)])
def test_the_learner_of_the_chosen_model_fits_the_part(cli, name, share):
    report = cli.json("train", IRIS, "--auto", "--part", name, "--ram-share", share, "-o", "m.npz")
    run_printed(cli, report["verilog_command"])
    used, part = cli.json("synth", "rtl/m", "--no-route"), part_named(name)
    assert used["luts"] <= part.luts and used["brams"] <= share * part.brams
    # It makes use of the part. With SPRAM, the model is larger than all the block RAM.
    assert report["model_memory_bits"] > 4096 * part.brams if part.sprams else used["brams"] > share * part.brams / 2
