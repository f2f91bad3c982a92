"""Builds and installs, each in an environment of its own."""

import os
import shutil
import sys
import tarfile
import zipfile

import pytest
from support import ROOT, run

from tmhw.data.read.dataset import IRIS

CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST", "PYTHONPATH"))}


@pytest.fixture
def checkout(tmp_path):
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (tmp_path / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "checkout" / name)
    return tmp_path / "checkout"


def test_the_sdist_holds_every_file_of_the_package(checkout, tmp_path):
    files = {path.relative_to(checkout).as_posix() for path in (checkout / "tmhw").rglob("*") if path.is_file()}
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", tmp_path / "dist", checkout)
    with tarfile.open(next((tmp_path / "dist").iterdir())) as sdist:
        assert files and not files - {name.partition("/")[2] for name in sdist.getnames()}


@pytest.mark.long
@pytest.mark.parametrize("form", ["sdist", "wheel", "git"])
def test_a_clean_install_trains_emits_and_verifies(form, checkout, tmp_path):
    if form == "git":
        for command in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=t", "-c", "user.email=t@localhost", "commit", "-m", "t"],
        ):
            run("git", *command, cwd=checkout)
        source = f"git+{checkout.as_uri()}"
    else:
        run(sys.executable, "-m", "build", f"--{form}", "--no-isolation", "--outdir", tmp_path / "dist", checkout)
        built = next((tmp_path / "dist").iterdir())
        assert form != "wheel" or "tmhw/py.typed" in zipfile.Path(built).root.namelist()
        source = built.as_uri()
    run(sys.executable, "-m", "venv", tmp_path / "env")

    def there(program, *arguments):
        return run(tmp_path / "env/bin" / program, *arguments, cwd=tmp_path, env=CLEAN)

    there("pip", "install", "--no-compile", source)
    assert "held-out accuracy" in there("tmhw", "train", IRIS, "--clauses", 10, "--holdout", 0.2, "-o", "m.npz")
    assert "amaranth" not in there("pip", "list") and 'pip install ".[sim]"' in there("tmhw", "doctor")
    there("tmhw", "c", "m.npz", "-o", "c")
    assert there("tmhw", "verify", "c").endswith("PASS\n")
    there("pip", "install", "--no-compile", "tmhw[sim]")  # already installed, so this adds only the extra
    there("tmhw", "verilog", "m.npz", "-o", "core")
    assert there("tmhw", "verify", "core", "--samples", 20).endswith("PASS\n")
    if form != "sdist":
        there("pip", "install", "--no-compile", "tmhw[synth]")
        assert "fmax" in there("tmhw", "bitstream", "m.npz", "-o", "board", "--board", "icebreaker", "--json")


@pytest.mark.long
def test_the_kernels_are_clean_with_bounds_checks_and_address_sanitizer(checkout):
    run(sys.executable, "setup.py", "build_ext", "--inplace", cwd=checkout, env=CLEAN | {"TMHW_CHECKED": "1"})
    sanitizer = {"LD_PRELOAD": run("cc", "-print-file-name=libasan.so").strip(), "ASAN_OPTIONS": "detect_leaks=0"}
    where = run(sys.executable, "-c", "import tmhw; print(tmhw.__file__)", cwd=checkout)
    assert where.startswith(str(checkout))
    tests = ["tests/engine", "tests/bandit/test_policy.py", "tests/estimators/test_classifier.py"]
    assert " passed" in run(
        sys.executable, "-m", "pytest", "-q", *tests, cwd=checkout, env=CLEAN | sanitizer | {"PYTHONMALLOC": "malloc"}
    )
