"""Bundles and commands where folders, signals and limits are not as one would wish."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import ROOT, long, run

FROZEN = ROOT / "tests/stored/v1-frozen.npz"


@pytest.mark.parametrize("manifest", ['{"name": "my project", "version": 1}', "null", "not JSON"])
def test_a_folder_with_the_users_own_manifest_is_no_bundle(cli, tmp_path, manifest):
    own = {"core.json": manifest, "README.md": "mine"}
    for name, text in own.items():
        (tmp_path / name).write_text(text)
    assert "would be overwritten" in cli("verilog", FROZEN, "-o", ".", status=2)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == own


@pytest.mark.parametrize("manifest", ["null", "[]", "{", '{"version": 1, "core": "frozen", "name": "a", "x": 1}'])
def test_a_damaged_manifest_is_called_so(cli, tmp_path, manifest):
    cli("verilog", FROZEN, "-o", "core")
    (tmp_path / "core/core.json").write_text(manifest)
    assert "damaged" in cli("verify", "core", status=2)


@pytest.mark.parametrize("files_written", [1, 2, 3, 9])
def test_a_bundle_that_was_cut_short_says_so_and_can_be_written_again(cli, monkeypatch, files_written):
    def move_until_killed(path, target, moved=[], replace=Path.replace):  # noqa: B006
        if Path(target).parent.name == "core":
            if len(moved) == files_written:
                raise KeyboardInterrupt
            moved.append(target)
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", move_until_killed)
        cli("verilog", FROZEN, "-o", "core", status=128 + signal.SIGINT)
    assert "incomplete" in cli("verify", "core", status=2)
    cli("verilog", FROZEN, "-o", "core")
    assert cli.json("verify", "core", "--samples", 3)["mismatches"] == 0


@pytest.mark.parametrize("name", ["process", "TOP", "features", "SB_LUT4", "DP16KD", "CARRY4", "irq", "wb_ack"])
def test_a_name_on_which_a_tool_would_fail_is_refused(cli, tmp_path, name):
    assert f"--name my_{name}" in cli("verilog", FROZEN, "-o", "core", "--bus", "wishbone", "--name", name, status=2)
    assert not (tmp_path / "core").exists()


@pytest.mark.parametrize("simulator", ["icarus", long("verilator")])
def test_a_bundles_make_works_below_a_folder_with_a_space(cli, tmp_path, simulator):
    cli("verilog", FROZEN, "-o", "My Cores/core")
    assert "FAIL=0" in run("make", f"SIM={simulator}", cwd=tmp_path / "My Cores/core")


def test_a_hang_up_leaves_no_tool_running_and_no_folder(cli, tmp_path):
    cli("verilog", FROZEN, "-o", "core")
    for folder in ("bin", "scratch"):
        (tmp_path / folder).mkdir()
    (tmp_path / "bin/yosys").write_text(
        f"#!/bin/sh\necho $$ > '{tmp_path}/starting'\nmv '{tmp_path}/starting' '{tmp_path}/pid'\nexec sleep 600\n"
    )
    (tmp_path / "bin/yosys").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "TMPDIR": str(tmp_path / "scratch")}
    command = [sys.executable, "-m", "tmhw", "synth", "core", "--native", "--part", "ice40-hx8k"]
    with subprocess.Popen(
        command, env=environment, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    ) as synth:
        while synth.poll() is None and not (tmp_path / "pid").exists():
            time.sleep(0.05)
        synth.send_signal(signal.SIGHUP)
    assert not Path("/proc", (tmp_path / "pid").read_text().strip()).exists()
    assert not list((tmp_path / "scratch").iterdir())


def test_under_a_limit_on_address_space_verilog_works_and_synth_says_why_it_cannot(tmp_path):
    def limited(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "tmhw", *arguments], cwd=tmp_path, capture_output=True, text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30)),
        )  # fmt: skip

    assert limited("verilog", FROZEN, "-o", "core").returncode == 0
    synth = limited("synth", "core", "--part", "ice40-hx8k", "--no-route")
    assert synth.returncode == 2 and "ulimit -v" in synth.stderr and "Traceback" not in synth.stderr
