"""No command destroys a file, and the small slips of a user get a plain answer."""

import errno
import io
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from support import small_iris

from tmhw.cli import main
from tmhw.data.read.dataset import IRIS


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def folder(cli):
    small_iris().save("m.npz")
    small_iris().save("old.npz")
    np.savez("data.npz", X=np.eye(4), y=[0, 1, 0, 1])
    Path("test.csv").write_text(IRIS.read_text())
    Path("iris.csv").write_text(IRIS.read_text().partition("\n")[2])
    return contents()


@pytest.mark.parametrize(
    "command",
    [
        "train iris.csv -o test.csv",
        "train iris.csv -o data.npz",
        "predict m.npz iris.csv -o old.npz",
        "predict m.npz iris.csv -o test.csv",
        "shrink m.npz iris.csv -o m.npz",
        "shrink m.npz iris.csv -o ./data.npz",
        "restore b test.csv -o test.csv",
        "restore b test.csv -o data.npz",
        "rules m.npz --plot test.csv",
        "markov solve --literal 0.5,0.5,0.5 --plot m.npz",
        "bandit iris.csv --save test.csv",
    ],
)
def test_an_output_replaces_no_input_and_no_file_of_another_kind(cli, folder, command):
    assert "overwrit" in cli(*command.split(), status=2) and contents() == folder


def test_an_output_replaces_a_file_of_its_own_kind(cli, folder):
    for clauses in (4, 6):
        cli("train", "iris.csv", "--clauses", clauses, "-o", "old.npz")
        cli("predict", "old.npz", "iris.csv", "-o", "out.csv")
    assert Path("old.npz").read_bytes() != folder[Path("old.npz")]


@pytest.mark.tool
@pytest.mark.filterwarnings("ignore:.*may have been edited")
def test_no_edit_of_a_bundle_is_lost(cli, folder):
    cli("verilog", "m.npz", "-o", "b")
    edits = {"tm_core.xdc": "set_property PACKAGE_PIN W5 [get_ports aclk]\n", "tm_core.c": "int mine;\n"}
    for name, edit in edits.items():
        Path("b", name).write_text(Path("b", name).read_text() + edit)
    cli("verilog", "m.npz", "-o", "b", "--clock-mhz", 50)
    constraints = Path("b/tm_core.xdc").read_text()
    assert (
        constraints.endswith(edits["tm_core.xdc"])
        and constraints.count("create_clock") == 1
        and "20.000" in constraints
    )
    assert Path("b/edited/tm_core.c").read_text().endswith(edits["tm_core.c"])
    assert {path.name for path in Path("b/edited").iterdir()} == set(edits)


@pytest.mark.tool
@pytest.mark.parametrize("files", [2, 9])
def test_a_full_disk_leaves_the_old_bundle_whole(cli, folder, monkeypatch, files):
    cli("verilog", "m.npz", "-o", "b")
    before, room = contents(), iter(range(files))

    def fsync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    assert "No space" in cli("verilog", "m.npz", "-o", "b", "--lanes", 3, status=2) and contents() == before


@pytest.mark.tool
def test_the_limits_on_names_and_seeds_are_those_in_the_manual(cli, folder):
    for name in ("a_" * 40 + "a", "a" * 63 + "_b"):
        assert "64 characters" in cli("verilog", "m.npz", "-o", "b", "--name", name, status=2)
    cli("verilog", "m.npz", "-o", "b")
    cli("verify", "b", "--samples", 2, "--seed", 2**32 - 1)
    cli("bandit", "iris.csv", "--rounds", 5, "--runs", 2, "--seed", 2**32 - 1)


def test_a_failed_copy_blames_the_file_that_it_writes(cli, monkeypatch):
    def fail(args):
        raise OSError(errno.ENOSPC, "No space left on device", "read.v", None, "written.v")

    monkeypatch.setattr("tmhw.cli.folders.verify", fail)
    assert "written.v: No space" in cli("verify", "b", status=2)


@pytest.mark.parametrize("flags", [["--depth", 4, "--margin", 2], ["--depth", 2, "--margin", 1, "--rules", 2]])
def test_markov_solves_a_table_of_bits(cli, flags):
    Path("m.csv").write_text("a,y\n" + "1,1\n0,0\n1,0\n" * 4)
    assert np.sum(cli.json("markov", "solve", "--data", "m.csv", *flags)["distribution"]) == pytest.approx(1)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_text_that_the_terminal_cannot_show_is_escaped(cli, monkeypatch, encoding):
    Path("t.csv").write_text("温度,y\n" + "1,a\n5,b\n" * 9)
    cli("train", "t.csv", "--clauses", 4, "-o", "m.npz")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(out := io.BytesIO(), encoding))
    assert main(["rules", "m.npz"]) == 0 and rb"\u6e29" in out.getvalue()
