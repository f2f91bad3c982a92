"""`verify` and the files of a bundle beside its Verilog."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, make_bundle, run, small_iris

import tmhw
from tmhw.data.values import whole_scale
from tmhw.flow import tools
from tmhw.flow.bundle import check
from tmhw.flow.bundle.read import read_core
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for

IRIS = ROOT / "tmhw/data/iris.csv"
DAMAGE = {
    "half of model.bin": ("model.bin", lambda data: data[: len(data) // 2], "model.bin does not"),
    "a word of the array": ("tm_core_model.c", lambda data: data.replace(b"0x00000010", b"0x00010010", 1), "load"),
    "an opcode": ("tm_core.h", lambda data: data.replace(b"OP_TRAIN 0x02u", b"OP_TRAIN 0x01u"), "train sends"),
    "the sums": ("tm_core.c", lambda data: data.replace(b"(int32_t)result[i]", b"0"), "predict gives"),
    "the booleanizer": ("tm_core.c", lambda data: data.replace(b"i < level", b"i <= level"), "predict sends"),
    "the syntax": ("tm_core.c", lambda data: data + b"}", "could not be tried"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_each_damaged_or_missing_file_is_a_fault(iris_verilog, damage):
    name, change, words = DAMAGE[damage]
    path = iris_verilog("learner").with_name(name)
    core = read_core(path.parent)
    path.write_bytes(change(path.read_bytes()))
    (fault,) = check.faults_in(core, path.parent, 60)
    path.unlink()
    assert words in fault and check.faults_in(core, path.parent, 60) == [f"{name} is missing"]


def test_verify_fails_on_such_a_fault_but_not_on_a_comment(cli, iris_verilog, monkeypatch):
    folder = iris_verilog("learner").parent
    (folder / "tm_core.c").write_text((folder / "tm_core.c").read_text() + "/* mine */\n")
    assert cli("verify", folder, "--samples", 2).endswith("PASS\n")
    (folder / "model.bin").unlink()
    assert "model.bin is missing\nFAIL" in cli("verify", folder, "--samples", 2, status=1)


def test_without_a_compiler_only_the_generated_driver_passes(iris_verilog, monkeypatch):
    folder = iris_verilog("frozen").parent
    monkeypatch.setattr(tools, "search_path", lambda: str(folder))
    assert check.faults_in(read_core(folder), folder, 60) == []
    (folder / "tm_core.c").write_text("")
    assert "no C compiler" in check.faults_in(read_core(folder), folder, 60)[0]


def test_the_raw_scale_follows_the_data_and_verify_finds_one_that_does_not(cli):
    cli("train", IRIS, "--clauses", 6, "--epochs", 5, "-o", "model.npz")
    make = ["verilog", "model.npz", "-o", "core", "--core", "frozen", "--raw", "u8"]
    assert cli.json(*make)["raw_scale"] == 10 and not cli.json("verify", "core", "--data", IRIS)["faults"]
    cli(*make, "--raw-scale", 1)
    assert "rounding to the scale 1 changes the sums" in cli("verify", "core", "--data", IRIS, status=1)


@given(st.lists(st.integers(-9999, 9999), max_size=9), st.sampled_from([1, 10, 1000, 256]), st.booleans())
def test_the_scale_of_readings_is_found(codes, scale, as_float32):
    values = np.array([1, *codes]) / scale
    assert whole_scale(values.astype(np.float32) if as_float32 else values) == scale


def test_readings_that_no_scale_makes_whole_are_refused_unless_one_is_named():
    X = np.random.RandomState(0).normal(size=(40, 1))
    model = tmhw.TsetlinClassifier(2, epochs=1).fit(X, X[:, 0] > 0)
    with pytest.raises(tmhw.InputError, match="--raw-scale 1000"):
        core_for(model, CoreOptions(raw="s16"))
    assert core_for(model, CoreOptions(raw="s16", raw_scale=1000)).raw.scale == 1000


@pytest.mark.tool
@pytest.mark.parametrize(
    ("hop", "flags"), [(1, []), (3, ["--raw", "s16", "--stream-bits", 8]), (7, ["--bus", "wishbone"]), (21, [])]
)
def test_the_streaming_core_answers_at_every_hop_and_a_learner_says_that_it_does_not(hop, flags, cli):
    rng = np.random.RandomState(0)
    labels = np.repeat(list("abab"), 150)
    pd.DataFrame({"x": rng.randint(9, size=600) + 3 * (labels == "a"), "label": labels}).to_csv("log.csv", index=False)
    cli(
        "train",
        "log.csv",
        "--segment",
        8,
        "--hop",
        hop,
        "--window",
        3,
        "--coalesced",
        "--clauses",
        8,
        "--bits",
        4,
        "-o",
        "m.npz",
    )
    assert f"each hop of {hop}" in cli.json("verilog", "m.npz", "-o", "learner")["hop"]
    assert "hop" not in cli.json("verilog", "m.npz", "-o", "core", "--core", "frozen", *flags)
    assert f"after every {hop} more" in Path("core/README.md").read_text()
    cli("verify", "core", "--samples", 20, *["--formal"] * (hop == 3))


@pytest.mark.parametrize("bus", ["axi-stream", "wishbone"])
def test_the_quartus_script_makes_every_port_but_the_clock_virtual(bus, tmp_path):
    core = read_core(make_bundle(small_iris(n_clauses=2), tmp_path, bus=bus))
    named = re.findall(r"VIRTUAL_PIN ON -to \{(\w+)", (tmp_path / "quartus.tcl").read_text())
    assert named == [port.name for port in core.ports if port.name != core.bus.clock] and "has_model" in named


def test_icarus_beside_python_and_a_leftover_filter_do_not_disturb_verify(iris_bundles, tmp_path):
    beside = tmp_path / "venv/bin"
    beside.mkdir(parents=True)
    for name, target in [("python", sys.executable), *((tool, shutil.which(tool)) for tool in ("iverilog", "vvp"))]:
        (beside / name).symlink_to(target)
    (beside.parent / "lib").symlink_to(Path(sys.prefix, "lib"))
    (beside.parent / "pyvenv.cfg").write_text(f"home = {Path(sys.executable).resolve().parent}\n")
    environment = os.environ | {"PATH": str(tmp_path), "COCOTB_TEST_FILTER": "mine"}
    command = ["verify", iris_bundles("frozen"), "--samples", 3, "--simulator", "icarus"]
    assert "PASS" in run(beside / "python", "-m", "tmhw", *command, env=environment)
