"""The model in plain C: it equals the engine, is what a firmware engineer asks for, and is a bundle's scoreboard."""

import dataclasses
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import support
from support import ROOT, iris, make_bundle, mixed_table, run, small_iris

import tmhw
from tmhw.bandit import TsetlinBandit
from tmhw.flow.bundle import c_trial
from tmhw.flow.bundle.c_folder import c_folder_of, read_c_folder, write_c_folder
from tmhw.flow.bundle.c_trial import Call, Function
from tmhw.flow.host.image import as_bytes, as_words
from tmhw.flow.host.packets import bit_words
from tmhw.model.machine import first_difference
from tmhw.model.trained import trained_model
from tmhw.model.window import Window
from tmhw.sim import SimulatedCore

pytestmark = pytest.mark.tool
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
SANITIZED = ["-std=c99", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", *STRICT]
CLANG = ROOT / ".riscv/bin/clang"


def classifier(seed, **fixed):
    config = support.random_config(seed, **fixed)
    head = dataclasses.replace(config.head, least_lead=seed % 3)
    if head.n_outputs > 1 and seed % 2:
        head = dataclasses.replace(head, sum_clamp=2)
    return support.classifier_of(support.worn_machine(dataclasses.replace(config, head=head), seed))


def under_a_window(seed, **fixed):
    rng = np.random.RandomState(seed)
    height, width, dilation = rng.randint(1, 4), rng.randint(1, 3), rng.randint(1, 3)
    columns = 1 if width == 1 else 3 + rng.randint(3)
    window = Window(5 + rng.randint(3), columns, rng.choice([1, 3, 35]), height, width, dilation, bool(seed % 2))
    return classifier(seed, n_features=window.n_features, window=window, **fixed)


def hearing(seed):
    rng = np.random.RandomState(seed)
    if seed % 2:
        bank = tmhw.FilterBank(
            steady=True, frame_samples=8, frames=1 + seed % 4, hop=2 + seed % 5, channels=1 + seed % 3
        )
        return tmhw.TsetlinNoveltyDetector(3, front_end=bank).fit([rng.normal(0, 0.1, (9000, bank.channels))])
    bank, clips = tmhw.FilterBank(frame_samples=64, frames=10 + seed % 23), rng.normal(0, 0.1, (2, 200))
    return tmhw.TsetlinClassifier(4, 4, coalesced=True, window=(2,), epochs=1, front_end=bank).fit(clips, ["a", "b"])


KINDS = {
    "strict": lambda seed: classifier(seed, n_features=support.AWKWARD_FEATURES[seed % 7]),
    "fuzzy": lambda seed: classifier(seed, tolerance=1 + seed % 5),
    "coalesced": lambda seed: classifier(seed, coalesced=True),
    "window": under_a_window,
    "coalesced window": lambda seed: under_a_window(seed + 1, coalesced=True),
    "regressor": support.worn_regressor,
    "fuzzy regressor": lambda seed: support.worn_regressor(seed, tolerance=3),
    "detector": lambda seed: support.detector_of(support.worn_machine(support.detector_config(seed), seed)),
    "table": lambda seed: tmhw.TsetlinClassifier(6, 4, epochs=3, reject=0.2 * (seed % 2) or None).fit(
        *mixed_table(seed=seed)
    ),
    "hearing": hearing,
}


def written(model, folder, predict_only=False, name="tm_model"):
    write_c_folder(contents := c_folder_of(model, name, predict_only, None), folder)
    return contents.c


def assert_equals_the_engine(kind, seed, compiler, tmp_path):
    for predict_only in (False, True):
        c = written(KINDS[kind](seed), folder := tmp_path / str(predict_only), predict_only)
        calls = c_trial.example_calls(c, 60, seed)
        results = c_trial.results_of(c, folder, calls, 120, [str(compiler), *SANITIZED, "-DTM_MODEL_FLOAT"])
        assert not c_trial.faults_among(c, calls, results)
        assert all(call.results for call in calls)
        run("g++", "-x", "c++", "-fsyntax-only", *STRICT, "tm_model.c", cwd=folder)


@pytest.mark.parametrize(("kind", "seed"), [*zip(KINDS, range(len(KINDS)), strict=True), ("hearing", 2)])
def test_it_equals_the_engine(kind, seed, tmp_path):
    assert_equals_the_engine(kind, seed, "gcc", tmp_path)


@pytest.mark.long
@pytest.mark.parametrize("compiler", ["gcc", CLANG], ids=["gcc", "clang"])
@pytest.mark.parametrize("seed", range(20, 26))
@pytest.mark.parametrize("kind", KINDS)
def test_it_equals_the_engine_over_a_sweep(kind, seed, compiler, tmp_path):
    assert_equals_the_engine(kind, seed, compiler, tmp_path)


def stated(folder, what):
    return int(re.search(rf"_{what}_BYTES (\d+)", (folder / "tm_model.h").read_text())[1])


@pytest.mark.long
@pytest.mark.parametrize("predict_only", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_on_small_cpus_it_needs_no_library_and_keeps_to_its_sizes(kind, predict_only, tmp_path):
    written(KINDS[kind](4), tmp_path, predict_only)
    for target in (
        ["--target=riscv32-unknown-elf", "-march=rv32i"],
        ["--target=thumbv6m-none-eabi", "-mcpu=cortex-m0"],
    ):
        run(
            CLANG,
            *target,
            "-std=c99",
            "-Os",
            "-ffreestanding",
            "-fstack-usage",
            *STRICT,
            "-c",
            "tm_model.c",
            cwd=tmp_path,
        )
        # RV32I has no instruction to multiply.
        assert set(run("nm", "--undefined-only", "--just-symbols", "tm_model.o", cwd=tmp_path).split()) <= {"__mulsi3"}
        frames = sorted(int(line.split()[1]) for line in (tmp_path / "tm_model.su").read_text().splitlines())
        assert sum(frames[-4:]) <= stated(tmp_path, "STACK")
    text, data, bss = map(int, run("size", "tm_model.o", cwd=tmp_path).splitlines()[1].split()[:3])
    assert data == bss == 0 and text <= stated(tmp_path, "FLASH") <= 2 * text + 2000


def test_it_links_beside_the_driver_and_another_model_with_no_library(tmp_path):
    make_bundle(small_iris(), tmp_path / "core")
    written(small_iris(weight_bits=5, n_clauses=6), tmp_path / "a")
    written(hearing(2), tmp_path / "b", name="other")
    (tmp_path / "main.c").write_text(
        '#include "core/tm_core.h"\n#include "core/tm_core_ref.h"\n#include "a/tm_model.h"\n#include "b/other.h"\n'
        "int main(void) { return sizeof(tm_model_machine) != TM_MODEL_RAM_BYTES"
        " || sizeof(other_machine) + sizeof(other_ear) != OTHER_RAM_BYTES; }\n"
    )
    sources = ["a/tm_model.c", "b/other.c", "core/tm_core_ref.c"]
    run("gcc", "-std=c99", "main.c", "core/tm_core.c", *sources, "-o", "main", cwd=tmp_path)
    run(tmp_path / "main")
    for source in sources:
        run(
            "gcc",
            "-O2",
            "-ffreestanding",
            "-fno-stack-protector",
            "-mgeneral-regs-only",
            "-c",
            source,
            "-o",
            "x.o",
            cwd=tmp_path,
        )
        assert not run("nm", "--undefined-only", "x.o", cwd=tmp_path).strip()


def test_training_moves_from_python_to_c_to_a_core_and_back(cli, tmp_path):
    (X, y), order = iris(), np.random.RandomState(0).permutation(150).reshape(3, -1)
    whole, start = small_iris(epochs=0), small_iris(epochs=0)
    c = written(start, tmp_path / "c")
    make_bundle(start, tmp_path / "core")
    whole.partial_fit(X[order.ravel()], y[order.ravel()])

    trained = trained_model(start.partial_fit(X[order[0]], y[order[0]]))
    rows = zip(trained.answers.numbers(y[order[1]], 50), trained.bits(X[order[1]]), strict=True)
    calls = [Call(Function.LOAD_IMAGE, as_words((make_bundle(start, tmp_path / "later") / "model.bin").read_bytes()))]
    calls += [*(Call(Function.TRAIN, [label, *bit_words(bits)]) for label, bits in rows), Call(Function.SAVE_IMAGE, [])]
    with SimulatedCore(tmp_path / "core") as core:
        core.load_image(as_bytes(c_trial.results_of(c, tmp_path / "c", calls, 60)[-1]))
        core.train(X[order[2]], y[order[2]])
        Path("image.bin").write_bytes(core.read_image())
    cli("restore", "c", "image.bin", "-o", "final.npz")
    assert first_difference(trained_model(whole).machine, trained_model(tmhw.load("final.npz")).machine) is None


def test_the_commands_need_no_amaranth_and_verify_finds_an_edit(cli):
    frame, labels = mixed_table()
    frame.rename(columns={"size": 'si"ze */ ??/'}).assign(label=labels).to_csv("t.csv", index=False)
    cli("train", "t.csv", "--clauses", 6, "-o", "m.npz")
    script = "import sys; sys.modules['amaranth'] = None; from tmhw.cli import main; "
    run(
        sys.executable, "-c", script + "sys.exit(main('c m.npz -o c'.split()) or main('verify c --data t.csv'.split()))"
    )
    assert cli.json("c", "m.npz", "-o", "c")["raw_scale"] == 100
    source = Path("c/tm_model.c")
    source.write_text(edited := source.read_text().replace("up &= before;", "up &= ~before;"))
    assert "fault: call" in cli("verify", "c", status=1)
    with pytest.warns(match="edited"):
        written(tmhw.load("m.npz"), Path("c"))
    assert Path("c/edited/tm_model.c").read_text() == edited and cli.json("verify", "c", "--samples", 5)["samples"] == 5


def test_what_cannot_be_done_is_refused(cli):
    (bandit := TsetlinBandit(2)).update(np.ones(3, np.uint8), 0, 1)
    bandit.save("bandit.npz")
    small_iris().save("m.npz")
    assert "bandit" in cli("c", "bandit.npz", "-o", "c", status=2) and not Path("c").exists()
    assert "name must be" in cli("c", "m.npz", "-o", "c", "--name", "a-b", status=2)
    cli("c", "m.npz", "-o", "c")
    assert "keep that --name" in cli("c", "m.npz", "-o", "c", "--name", "other", status=2)
    assert "--formal does not apply" in cli("verify", "c", "--formal", status=2)
    Path("tm_model.c").write_text("mine")
    assert "would be overwritten" in cli("c", "m.npz", "-o", ".", status=2) and Path("tm_model.c").read_text() == "mine"


def scoreboard(folder):
    command = ["make", "-s", "scoreboard", "OPT_FAST=-O0", "OPT_GLOBAL=-O0"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.long
def test_the_scoreboard_passes_and_finds_a_planted_fault(tmp_path):
    model = KINDS["table"](0)
    make_bundle(model, good := tmp_path / "a good one", raw="s13", bus="wishbone", preload=False)
    status, printed = scoreboard(good)
    assert status == 0 and "PASS" in printed, printed
    # This core differs only in how it learns: it has no boost.
    faulty = make_bundle(
        tmhw.TsetlinClassifier(**model.get_params(deep=False) | {"boost_true_positive": False}).fit(*mixed_table()),
        tmp_path / "faulty",
        raw="s13",
        bus="wishbone",
        preload=False,
        images=False,
    )
    make_bundle(model, good, raw="s13", bus="wishbone", preload=False, images=False)
    (good / "tm_core.v").write_text((faulty / "tm_core.v").read_text())
    status, printed = scoreboard(good)
    assert status != 0 and "FAIL: reply" in printed, printed


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("strict", {}),
        ("fuzzy", {"bus": "axi-lite", "images": False}),
        ("table", {"core": "frozen", "raw": "s32", "stream_bits": 16, "result_bits": 8}),
        ("regressor", {"core": "frozen", "bus": "wishbone"}),
        ("fuzzy regressor", {"core": "compact"}),
        ("coalesced window", {}),
        ("window", {"core": "frozen"}),
        ("detector", {}),
    ],
)
def test_every_kind_of_core_has_a_scoreboard(kind, options, tmp_path):
    status, printed = scoreboard(make_bundle(KINDS[kind](3), tmp_path, **options))
    assert status == 0 and "PASS" in printed, printed


def test_a_stored_folder_still_opens(cli):
    """Its source is written again, as that of any release may be."""
    shutil.copytree(ROOT / "tests/stored/v1-c-folder", "c")
    c = read_c_folder(Path("c")).c
    assert (c.name, c.scale, c.config) == ("sample", 100, None)
    for name, text in c.files().items():
        Path("c", name).write_text(text)
    cli("verify", "c", "--samples", 5)
