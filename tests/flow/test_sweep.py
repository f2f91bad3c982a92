import subprocess
import time

import pytest
from distributed import LocalCluster
from support import run

import tmhw
from tmhw.data.read.dataset import IRIS

GRID = ["--clauses", "2,6,12,30", "--T", "4", "--bits", "4", "--part", "ice40-up5k", "--max-luts", "150"]


@pytest.mark.filterwarnings("default")
@pytest.mark.long
def test_dask_gives_the_same_table_as_one_process_also_after_a_kill(cli, tmp_path):
    report = cli.json("sweep", IRIS, *GRID, "-o", "alone", "--test", IRIS)
    within = [row for row in report["rows"] if row["luts"] <= 150]
    assert 0 < len(within) < 4 and report["best"]["validation_accuracy"] == max(
        r["validation_accuracy"] for r in within
    )
    assert tmhw.load("alone/best.npz").n_clauses == report["best"]["n_clauses"] and "test_accuracy" in report["best"]
    assert (tmp_path / "alone/sweep.png").read_bytes().startswith(b"\x89PNG")

    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster:
        command = ["tmhw", "sweep", IRIS, *GRID, "-o", "shared", "--scheduler", cluster.scheduler_address]
        with subprocess.Popen(command) as first:
            while first.poll() is None and not list(tmp_path.glob("shared/rows/*.json")):
                time.sleep(0.01)
            first.kill()
        kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("shared/rows/*.json")}
        assert 0 < len(kept) < 4
        run(*command)
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert (tmp_path / "shared/sweep.csv").read_text() == (tmp_path / "alone/sweep.csv").read_text()


def test_no_design_within_the_budget_is_a_failure_and_needs_no_synthesis(cli):
    flags = [
        "--core",
        "learner",
        "--clauses",
        "2000",
        "--T",
        4,
        "--bits",
        8,
        "--lanes",
        "8,16",
        "--epochs",
        1,
        "--max-brams",
        1,
    ]
    report = cli.json("sweep", IRIS, *flags, "-o", "out", status=1)
    assert report["best"] is None and [(row["lanes"], row["luts"]) for row in report["rows"]] == [(8, None), (16, None)]
