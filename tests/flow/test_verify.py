import os
import shutil

import pytest
from support import long, run
from verilog_faults import wrap

from tmhw import ToolError
from tmhw.data.read.dataset import IRIS
from tmhw.flow import tools
from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.cosim import simulator


@pytest.fixture
def verilog(iris_verilog):
    return iris_verilog("learner")


@pytest.mark.parametrize("name", ["icarus", long("verilator")])
def test_a_bundle_verifies_on_its_data(cli, verilog, name):
    report = cli.json("verify", "bundle", "--data", IRIS, "--samples", 20, "--simulator", name)
    assert (report["simulator"], report["samples"], report["mismatches"]) == (name, 20, 0)
    assert report["cycles_per_training_sample"] > 10


def test_it_is_the_file_on_disk_that_is_simulated_and_a_mismatch_leaves_a_waveform(cli, verilog, tmp_path):
    """The fault hides the flag that asks for class sums, in the first training packet."""
    wrap(verilog, "tm_core", {"s_axis_tdata": "s_axis_tdata[15:0] == 16'h0102 ? s_axis_tdata ^ 32'h100 : s_axis_tdata"})
    report = cli.json("verify", "bundle", "--samples", 10, "--waves", status=1)
    assert report["first_mismatch"].startswith("step 1: ") and (tmp_path / report["waveform"]).stat().st_size > 1000


def test_a_core_that_stops_answering_is_a_mismatch(cli, iris_verilog):
    wrap(iris_verilog("frozen"), "tm_core", outputs={"m_axis_tvalid": "1'b0"})
    assert "stopped answering" in cli.json("verify", "bundle", "--samples", 5, status=1)["first_mismatch"]


def test_the_cocotb_driver_does_not_wait_for_ever(iris_verilog):
    folder = iris_verilog("frozen").parent
    wrap(folder / "tm_core.v", "tm_core", {"aclk": "aclk && !aresetn"})
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST", "MAKE"))}
    bench = (folder / "test_tm_core.py").read_text().partition("    core.stall")[0]
    bench += "    try:\n        await core.receive()\n    except tmhw.ToolError as error:\n        print(error)\n"
    (folder / "test_tm_core.py").write_text(bench)
    assert "gave no answer in 100,000 cycles" in run("make", cwd=folder, env=clean)


def test_a_simulator_that_hangs_is_stopped(cli, verilog):
    wrap(verilog, "tm_core", body="reg spin = 0;\ninitial #100 forever spin = !spin;")
    assert "hung" in cli("verify", "bundle", "--timeout", 1, "--simulator", "icarus", status=2)


def test_verilog_that_does_not_compile(cli, verilog):
    wrap(verilog, "tm_core", body="oops")
    assert "syntax error" in cli("verify", "bundle", status=2)


def test_a_missing_simulator_names_its_install_command(cli, verilog, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *arguments, **options: None)
    assert "conda-forge iverilog" in cli("verify", "bundle", status=2)


def test_debians_old_verilator_is_named_and_not_chosen(monkeypatch):
    monkeypatch.setattr(tools, "version", lambda name: "verilator 5.006")
    with pytest.raises(ToolError, match=r"5\.006 is too old"):
        tools.check_simulator("verilator")
    assert simulator.quicker_simulator(10**9, 200_000) == "icarus"


def test_the_simulator_is_chosen_by_the_work_to_do(iris_bundles):
    core, verilog = read_bundle(iris_bundles("learner"))
    choices = [
        simulator.quicker_simulator(simulator.estimated_cycles(core, steps), verilog.stat().st_size)
        for steps in (50, 50_000)
    ]
    assert choices == ["icarus", "verilator"]


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (None, "it has no core.json"),
        ("{", "cannot use bundle/core.json"),
        ("[]", "cannot use bundle/core.json"),
        ('{"version": 9}', "newer tmhw"),
        ('{"version": 1, "core": "learner", "lanes": "x"}', "lanes must be a whole number"),
        ('{"version": 1, "core": "learner", "name": "no"}', "lacks bundle/no.v"),
    ],
)
def test_a_broken_bundle(cli, verilog, manifest, words):
    path = verilog.with_name("core.json")
    path.unlink() if manifest is None else path.write_text(manifest)
    assert words in cli("verify", "bundle", status=2)
