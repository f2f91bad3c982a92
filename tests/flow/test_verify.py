import shutil

import pytest
from support import make_bundle, small_iris

from tmhw import ToolError
from tmhw.data.read.dataset import IRIS
from tmhw.flow import tools


@pytest.fixture
def core(tmp_path):
    return make_bundle(small_iris(), tmp_path / "core") / "tm_core.v"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize("simulator", ["icarus", "verilator"])
def test_a_bundle_verifies_on_its_data(cli, core, simulator):
    report = cli.json("verify", "core", "--data", IRIS, "--samples", 40, "--simulator", simulator)
    assert (report["samples"], report["mismatches"]) == (40, 0) and report["cycles_per_training_sample"] > 10


def test_it_is_the_file_on_disk_that_is_simulated_and_a_mismatch_leaves_a_waveform(cli, core):
    edit(core, "words[w_addr] <= w_data;", "words[w_addr] <= w_data | (w_addr == 3);")
    report = cli.json("verify", "core", "--samples", 10, "--waves", status=1)
    assert (
        report["first_mismatch"].startswith("step ") and (core.parent.parent / report["waveform"]).stat().st_size > 1000
    )


def test_a_core_that_stops_answering_is_a_mismatch(cli, core):
    edit(core, ".ready(m_axis_tready)", ".ready(1'b1)")
    edit(core, ".valid(m_axis_tvalid)", ".valid()")
    edit(core, "  output m_axis_tvalid;", "  output m_axis_tvalid;\n  assign m_axis_tvalid = 1'b0;")
    assert "stopped answering" in cli.json("verify", "core", "--samples", 5, status=1)["first_mismatch"]


def test_a_simulator_that_hangs_is_stopped(cli, core):
    edit(core, "endmodule", "reg spin = 0;\ninitial #100 forever spin = !spin;\nendmodule")
    assert "hung" in cli("verify", "core", "--timeout", 2, status=2)


def test_verilog_that_does_not_compile(cli, core):
    edit(core, "endmodule", "oops")
    assert "syntax error" in cli("verify", "core", status=2)


def test_a_missing_simulator_names_its_install_command(cli, core, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *arguments, **options: None)
    assert "conda-forge iverilog" in cli("verify", "core", status=2)


def test_debians_old_verilator_is_named(monkeypatch):
    monkeypatch.setattr(tools, "version", lambda name: "verilator 5.006")
    with pytest.raises(ToolError, match=r"5\.006 is too old"):
        tools.check_simulator("verilator")


@pytest.mark.parametrize(
    "manifest", [None, "{", "[]", '{"version": 9}', '{"version": 1, "lanes": "x"}', '{"version": 1, "name": "no"}']
)
def test_a_broken_bundle(cli, core, manifest):
    core.with_name("core.json").unlink() if manifest is None else core.with_name("core.json").write_text(manifest)
    assert "core" in cli("verify", "core", status=2)
