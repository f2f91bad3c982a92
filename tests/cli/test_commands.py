import csv
import importlib.util
import sys

import pytest
from support import run

import tmhw
from tmhw.cli import main
from tmhw.data.read.dataset import IRIS


def test_train_then_predict_one_label_a_line(cli):
    report = cli.json("train", IRIS, "--holdout", 0.2, "-o", "m.npz")
    assert (report["rows"], report["held_out_rows"]) == (120, 30) and report["held_out_accuracy"] >= 0.9
    truth = [line.rpartition(",")[2] for line in IRIS.read_text().splitlines()[1:]]
    assert sum(map(str.__eq__, cli("predict", "m.npz", IRIS).splitlines(), truth)) >= 143
    assert "prediction: setosa" in cli("rules", "m.npz", "--data", IRIS, "--explain", 0)


def test_flags_reach_the_model(cli):
    cli(
        "train",
        IRIS,
        "--test",
        IRIS,
        "--clauses",
        8,
        "--T",
        3,
        "--s",
        5,
        "--epochs",
        2,
        "--seed",
        9,
        "--weighted",
        "-o",
        "m.npz",
    )
    wanted = {"n_clauses": 8, "T": 3, "s": 5, "epochs": 2, "random_state": 9, "weighted": True}
    assert tmhw.load("m.npz").get_params().items() >= wanted.items()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["train", "absent.csv", "-o", "m.npz"], "absent.csv: No such file"),
        (["train", "absent.csv", "--clauses", 10**12, "-o", "m.npz"], "n_clauses must be"),
        (["train", IRIS, "--clauses", 7, "-o", "m.npz"], "even"),
        (["train", IRIS, "--label", "kind", "-o", "m.npz"], "'species'"),
        (["train", IRIS, "-o", "."], "is a folder"),
        (["train", IRIS, "--encoding", "runes", "-o", "m.npz"], "runes"),
        (["predict", IRIS, IRIS], "not a tmhw model"),
        (["markov", "game", "--plot", "g.png"], "does not apply"),
        (["verify", "."], "not a bundle"),
        (["bandit", IRIS, "--policy", "oracle"], "linucb"),
        (["markov", "solve", "--scenario", "vote-margin", "--depth", 1000], "limit"),
    ],
)
def test_bad_input_gets_one_clear_line(cli, arguments, words):
    message = cli(*arguments, status=2)
    assert words in message and message.count("\n") == 1


def test_an_input_is_never_overwritten(cli, tmp_path):
    (tmp_path / "t.csv").write_text(IRIS.read_text())
    assert "overwrite" in cli("train", "t.csv", "-o", "./t.csv", status=2)


def test_a_label_that_looks_like_a_formula_is_inert_in_a_csv(cli, tmp_path):
    (tmp_path / "t.csv").write_text("x,=y\n" + '1,=1+1\n2,"two\nlines"\n' * 10)
    cli("train", "t.csv", "-o", "m.npz")
    cli("predict", "m.npz", "t.csv", "-o", "out.csv")
    with (tmp_path / "out.csv").open() as file:
        assert [row[0] for row in csv.reader(file)][:3] == ["'=y", "'=1+1", "two\nlines"]
    assert cli("predict", "m.npz", "t.csv").splitlines()[:2] == ["=1+1", "'two\\nlines'"]


def test_help_imports_nothing_heavy():
    imported = run(sys.executable, "-X", "importtime", "-m", "tmhw", "--help")
    assert "verilog" in imported and not [name for name in ("numpy", "sklearn", "amaranth") if f" {name}\n" in imported]


@pytest.mark.tool
def test_doctor_and_a_missing_extra(cli, monkeypatch):
    assert all(row["present"] for row in cli.json("doctor")["rows"])
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert 'pip install ".[hw]"' in cli("verilog", "m.npz", "-o", "out", status=2)


def test_test_labels_that_match_no_class_and_hex_columns_are_refused(cli, tmp_path):
    (tmp_path / "other.csv").write_text(
        IRIS.read_text().replace("setosa", "0").replace("versicolor", "1").replace("virginica", "2")
    )
    assert "among the model's classes" in cli("train", IRIS, "--test", "other.csv", "-o", "m.npz", status=2)
    (tmp_path / "hex.csv").write_text("reg,y\n" + "0x1a,a\n0x20,b\n" * 10)
    assert "'0x1a'" in cli("train", "hex.csv", "-o", "m.npz", status=2)


def test_a_bundle_keeps_its_name(cli):
    cli("train", IRIS, "--clauses", 2, "-o", "m.npz")
    cli("verilog", "m.npz", "-o", "core", "--core", "frozen")
    assert "would go stale" in cli("verilog", "m.npz", "-o", "core", "--core", "frozen", "--name", "other", status=2)


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("bandit log.csv --warm-start", "--segment 8"),
        ("bandit log.csv --warm-start", "--rounds 3"),
        ("bandit log.csv --warm-start", "--label nonsense"),
        ("bandit log.csv --policy linucb", "--clauses 10"),
        ("train data.csv -o m.npz", "--hop 2"),
        ("train data.csv -o m.npz --regress", "--coalesced"),
        ("predict m.npz data.csv", "--categorical x"),
        ("rules m.npz", "--sep ;"),
        ("markov list", "--depth 4"),
    ],
)
def test_a_flag_that_does_not_apply_is_refused_before_any_file_is_read(cli, command, flag):
    assert f"{flag.split()[0]} does not apply" in cli(*command.split(), *flag.split(), status=2)


def test_help_begins_with_the_everyday_flags(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    text = capsys.readouterr().out
    assert text.index("everyday use") < text.index("--holdout") < text.index("--clauses") < text.index("--skip-rows")
