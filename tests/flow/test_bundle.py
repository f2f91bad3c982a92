import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyslang
import pytest
from support import ROOT, long, make_bundle, mixed_table, run, small_iris

import tmhw
from tmhw.bandit import TsetlinBandit
from tmhw.flow.cores.registry import core_for
from tmhw.flow.host import packets
from tmhw.model.trained import trained_model

KINDS = ["learner", "frozen", "bandit"]
STRICT_C = ["cc", "-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]


def model_for(kind):
    model = tmhw.TsetlinClassifier(6, 6, weighted=True, epochs=3, booleanizer=tmhw.Booleanizer(3)).fit(*mixed_table())
    return (
        TsetlinBandit(3, n_clauses=4, T=4, history=8, replays=1, booleanizer=model.booleanizer_)
        if kind == "bandit"
        else model
    )


@pytest.fixture(scope="session")
def bundles(tmp_path_factory):
    return {kind: make_bundle(model_for(kind), tmp_path_factory.mktemp(kind), core=kind) for kind in KINDS}


@pytest.fixture(params=KINDS)
def folder(request, bundles, tmp_path):
    return shutil.copytree(bundles[request.param], tmp_path / "bundle")


@pytest.mark.parametrize("standard", ["-g2005", "-g2012"])
def test_the_testbench_passes_with_no_python(folder, standard, tmp_path):
    run("iverilog", standard, "-o", tmp_path / "tb", "tm_core_tb.v", "tm_core.v", cwd=folder)
    assert run("vvp", tmp_path / "tb", cwd=folder).startswith("PASS")
    lines = (folder / "tm_core_vectors.txt").read_text().splitlines()
    at = min(i for i, line in enumerate(lines) if line.startswith("2 "))
    (tmp_path / "wrong.txt").write_text("\n".join([*lines[:at], "2 1 5a5a", *lines[at + 1 :], ""]))
    failed = subprocess.run(["vvp", tmp_path / "tb", f"+vectors={tmp_path}/wrong.txt"], capture_output=True, text=True)
    assert failed.returncode and "FAIL" in failed.stdout


def test_the_verilog_is_clean(folder):
    assert "Warning" not in run("verilator", "--lint-only", "tm_core.v", cwd=folder)
    compilation = pyslang.ast.Compilation()
    compilation.addSyntaxTree(pyslang.syntax.SyntaxTree.fromFile(str(folder / "tm_core.v")))
    assert not [note for note in compilation.getAllDiagnostics() if note.isError()]
    text = (folder / "tm_core.v").read_text()
    assert not [word for word in ("always @*", "port$", "$signal") if word in text]
    assert text.count("initial begin") == text.count("initial begin : from_")  # Only preloaded RAMs have contents.


def test_the_cocotb_bench_passes(folder):
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST", "MAKE"))}
    assert "TESTS=1 PASS=1" in run("make", cwd=folder, env=clean)


def test_fusesoc_runs_the_testbench(folder, tmp_path):
    assert "PASS" in run("fusesoc", "--cores-root", folder, "run", "--target", "sim", "tm_core", cwd=tmp_path)


def test_another_process_gives_the_same_bytes_and_no_path(bundles, tmp_path):
    """It has other hashes, so that an order which comes from a set would show."""
    commands = [["verilog", str(bundles[kind] / "model.npz"), "-o", kind, "--core", kind] for kind in KINDS]
    program = f"from tmhw.cli import main; assert not any(map(main, {commands!r}))"
    run(sys.executable, "-c", program, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "12345"})
    for kind in KINDS:
        one, two = ({path.name: path.read_bytes() for path in at.iterdir()} for at in (bundles[kind], tmp_path / kind))
        assert one == two and len(one) >= 15
        assert not [name for name, data in two.items() if os.fsencode(tmp_path) in data or os.fsencode(ROOT) in data]


def test_making_a_core_leaves_the_model_alone():
    model = small_iris().set_params(T=9)
    assert core_for(model).design.geometry.config.T == 9 and trained_model(model).machine.config.T == 6


@pytest.mark.parametrize(("kind", "raw"), [("learner", None), long("frozen", "s10"), long("bandit", "s16")])
def test_the_c_driver_on_the_verilated_core(kind, raw, tmp_path):
    model, (frame, y) = model_for(kind), mixed_table(60)
    make_bundle(model, tmp_path, core=kind, raw=raw, raw_scale=4 if raw else 1)
    run(*STRICT_C, "-c", "tm_core.c", cwd=tmp_path)
    host = Path(__file__).with_name("c_host.cpp")
    sources = ["tm_core.v", host, tmp_path / "tm_core.o"]
    run("verilator", "--cc", "--exe", "--output-split", 0, "-CFLAGS", f"-I{tmp_path}", *sources, cwd=tmp_path)
    run("make", "-f", "Vtm_core.mk", "OPT_FAST=-O0", "OPT_GLOBAL=-O0", cwd=tmp_path / "obj_dir")
    labels = np.unique(y, return_inverse=True)[1]
    rows = frame.assign(colour=frame["colour"].map({"blue": 0, "green": 1, "red": 2}), label=labels).to_numpy(float)
    got = run(tmp_path / "obj_dir/Vtm_core", cwd=tmp_path, input=" ".join(map(str, rows.ravel())))
    expected = []
    for i, bits in enumerate(trained_model(model).bits(frame)):
        if kind == "bandit":
            votes, arm = model.votes(bits), model.choose(bits)
            model.update(bits, arm, arm == labels[i])
        else:
            votes = model.class_sums(frame[i : i + 1])[0]
            arm = votes.argmax()
        if kind == "learner":
            model.partial_fit(frame[i : i + 1], y[i : i + 1])
        expected += [arm, *votes]
    assert list(map(int, got.split())) == expected
    if kind != "frozen":
        saved = np.fromfile(tmp_path / "saved.bin", "<u4").tolist()
        assert saved == [word for _, write in packets.state(trained_model(model).machine) for word in write]


def test_hostile_names_stay_text(tmp_path):
    names = ['a"); system("x', "b */ #error /*", "c\n`define X ??/", "d\\", "module", "é|`"]
    frame = pd.DataFrame(np.random.RandomState(0).rand(30, 6), columns=names).assign(module=names[:5] * 6)
    model = tmhw.TsetlinClassifier(4, epochs=1, booleanizer=tmhw.Booleanizer(1)).fit(frame, names * 5)
    make_bundle(model, tmp_path)
    run(*STRICT_C, "-shared", "-fPIC", "-o", "driver.so", "tm_core.c", cwd=tmp_path)
    library = ctypes.CDLL(tmp_path / "driver.so")
    assert [name.decode() for name in (ctypes.c_char_p * 6).in_dll(library, "tm_core_column_names")] == names
    assert "#error" not in "".join(path.read_text() for path in tmp_path.glob("*.[vht]*") if path.suffix != ".npz")
    table = (tmp_path / "README.md").read_text().partition("Is 1 when")[2].partition("## Classes")[0]
    assert [line.count("|") for line in table.strip().splitlines()[2:]] == [3] * 10


@pytest.mark.parametrize(
    "name", ["module", "logic", 'a"b', "a*/", "a\nb", "1st", "a b", "../up", "", "x" * 200, "error"]
)
def test_a_name_that_is_no_identifier_is_refused_before_anything_is_written(cli, name, tmp_path):
    small_iris().save("m.npz")
    assert "name" in cli("verilog", "m.npz", "-o", "out", "--name", name, status=2) and not (tmp_path / "out").exists()


def test_a_folder_that_is_no_bundle_is_not_overwritten(cli, tmp_path):
    small_iris().save("m.npz")
    (tmp_path / "README.md").write_text("mine")
    assert (
        "no bundle" in cli("verilog", "m.npz", "-o", ".", status=2) and (tmp_path / "README.md").read_text() == "mine"
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--raw", "u4", "--raw-scale", 10], "runs from 0 to 1.5"),
        (["--raw", "f32"], "u8 or s16"),
        (["--lanes", 0], "lanes"),
        (["--clauses-per-cycle", 3], "power of two"),
        (["--core", "frozen", "--lanes", 4], "does not apply"),
        (["--core", "bandit"], "is a classifier"),
        (["--part", "z80"], "ecp5-85f"),
        (["--raw-scale", 3], "only with --raw"),
    ],
)
def test_options_that_cannot_work(cli, flags, words):
    small_iris().save("m.npz")
    assert words in cli("verilog", "m.npz", "-o", "out", *flags, status=2)
