"""The frozen core of a fuzzy model: against the specification, under proof, and with faults planted."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from support import cosimulate, long, make_bundle, mixed_table, quick_then_long, run, seeds
from verilog_faults import wrap

import tmhw
from tmhw.data.read.dataset import IRIS
from tmhw.engine import native, spec
from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.cosim import verify
from tmhw.flow.formal import accounting
from tmhw.flow.formal.prove import prove
from tmhw.hw.frozen import fuzzy_pool, vote
from tmhw.hw.frozen.design import FrozenDesign
from tmhw.model import fuzzy
from tmhw.model.trained import trained_model
from tmhw.sim import SimulatedCore


def random_model(seed):
    """Clauses of every sort: empty, linear, counted, with opposite pairs, and equal ones."""
    rng = np.random.RandomState(seed)
    features, tolerance = [(12, 3), (33, 8), (5, 1), (70, 20), (1, 2), (300, 255), (9, 40)][seed % 7]
    banks, clauses = rng.choice([1, 2, 3]), rng.choice([4, 7])
    shape = (banks if seed % 3 else 1, clauses, features)
    used, sign = rng.random_sample(shape) < rng.random_sample((*shape[:2], 1)), rng.random_sample(shape) < 0.5
    both = rng.random_sample(shape) < 0.4 / features
    used[:, 1] = True
    include = np.concatenate([used & sign | both, used & ~sign | both], axis=2)
    include[:, 0], include[0, -1] = False, include[0, -2]
    limit = rng.choice([3, 8, 5000])
    return tmhw.from_arrays(include, rng.randint(-limit, limit, (banks, clauses)), tolerance=tolerance)


def small_model():
    include = np.zeros((2, 3, 20), bool)
    include[0, 0, :8] = include[0, 1, [2, 13]] = include[1, 0, [0, 10, 11, 12, 4, 5, 19]] = include[1, 1, 13:] = True
    return tmhw.from_arrays(include, [[3, -1, 2], [1, -2, 1]], tolerance=4)


@pytest.mark.parametrize("seed", quick_then_long(5, 42))
def test_specification_engine_and_verilog_agree(seed, tmp_path):
    model = random_model(seed)
    options = {"pipeline": [None, 0, 2, None][seed % 4], "stream_bits": 8 if seed % 2 else None}
    core = core_for(model, CoreOptions(**options))
    rows = verify.trial_for(core, 60, 0).inputs
    np.testing.assert_array_equal(spec.class_sums(core.voter, rows), native.class_sums(core.voter, rows))
    assert accounting.adds_up(core.design)
    assert cosimulate(model, tmp_path, samples=60, **options)["mismatches"] == 0
    run("verilator", "--lint-only", "-Wall", "core.v", cwd=tmp_path)


@settings(max_examples=30)
@given(seeds)
def test_the_plan_keeps_every_sum(seed):
    voter = trained_model(random_model(seed)).voter
    design, rows = FrozenDesign(voter), np.random.RandomState(seed).randint(2, size=(8, voter.n_features))
    for row, sums in zip(rows.tolist(), spec.class_sums(voter, rows).tolist(), strict=True):
        is_false, bits = [1 - bit for bit in row] + row, []
        for top, literals in design.fuzzy.terms:
            output = max(0, top - sum(is_false[literal] for literal in literals))
            bits += [output >> place & 1 for place in range(top.bit_length())]
        bits += [row[bit] for bit in design.fuzzy.linear_bits]
        votes = [sum(weight * bits[at] for at, weight in bank.items()) for bank in design.weights]
        assert np.add(votes, design.fuzzy.constants).tolist() == sums
    assert accounting.adds_up(design)


@pytest.mark.parametrize("weight", [0, -3])
def test_a_model_whose_sums_are_constants(weight, tmp_path):
    model = tmhw.from_arrays(np.zeros((2, 1, 4), bool), [[weight], [weight]], tolerance=5)
    assert cosimulate(model, tmp_path)["mismatches"] == 0


def test_a_class_with_no_clause_left(tmp_path):
    """The first class's clauses cancel, and opposite pairs silence the second's."""
    include = np.zeros((3, 2, 12), bool)
    include[0, :, :5] = include[1] = include[2, 0, 2:6] = include[2, 1, 6:9] = True
    model = tmhw.from_arrays(include, [[4, -4], [1, 2], [3, -2]], tolerance=2)
    assert core_for(model).design.weights[:2] == [{}, {}]
    assert cosimulate(model, tmp_path)["mismatches"] == 0


@pytest.mark.parametrize(("features", "weight"), [(3, 128), (3, 129), (3, 8_421_504), long(256, 8_421_504)])
def test_the_largest_sums(features, weight, tmp_path):
    """The weights take the sums to either side of 16 bits, and to the end of 32."""
    include = np.arange(2 * features).reshape(1, -1) < features
    model = tmhw.from_arrays(include, [[weight], [-weight]], tolerance=255)
    core = core_for(model)
    sums = spec.class_sums(core.voter, verify.trial_for(core, 30, 0).inputs)
    assert (sums.min(), sums.max()) == (-255 * weight, 255 * weight) and accounting.adds_up(core.design)
    assert cosimulate(model, tmp_path, samples=30)["mismatches"] == 0


def test_the_commands_shrink_emit_and_verify_a_fuzzy_model(cli):
    cli("train", IRIS, "--clauses", 6, "--T", 8, "--bits", 4, "--tolerance", 3, "--epochs", 5, "-o", "m.npz")
    cli("shrink", "m.npz", IRIS, "--max-literals", 5, "--weight-bits", 2, "-o", "small.npz")
    figures = cli.json("verilog", "small.npz", "-o", "core")
    assert figures["core"] == "frozen" and 0 < figures["literals"] <= 5 * figures["clauses"]
    assert f"than the tolerance of {tmhw.load('small.npz').tolerance}" in Path("core/README.md").read_text()
    assert cli.json("verify", "core", "--data", IRIS, "--samples", 20)["mismatches"] == 0


@pytest.mark.long
def test_a_sweep_tries_each_tolerance(cli):
    grid = ["--clauses", 4, "--T", 8, "--bits", 2, "--tolerance", "2,3", "--shrink-to", 6]
    report = cli.json("sweep", IRIS, *grid, "--core", "frozen", "-o", "found")
    assert [row["tolerance"] for row in report["rows"]] == [2, 3]
    assert tmhw.load("found/best.npz").tolerance == report["best"]["tolerance"]


def test_with_an_input_stage(tmp_path):
    model = tmhw.TsetlinClassifier(4, 8, tolerance=3, epochs=3, booleanizer=tmhw.Booleanizer(5)).fit(*mixed_table())
    options = {"core": "frozen", "raw": "s9", "raw_scale": 4}
    assert cosimulate(model, tmp_path, samples=80, **options)["mismatches"] == 0
    assert not prove(*read_bundle(make_bundle(model, tmp_path / "bundle", **options))).refutation


@pytest.mark.parametrize("seed", quick_then_long(1, 7))
def test_the_proof_succeeds(seed, tmp_path):
    proof = prove(*read_bundle(make_bundle(random_model(seed), tmp_path)))
    assert not proof.refutation and any("false literals" in claim for claim in proof.proved)


def test_the_stimulus_takes_long_clauses_through_their_range():
    signs = np.random.RandomState(0).rand(1, 5, 200) < 0.5
    include = np.concatenate([signs, ~signs], axis=2)
    core = core_for(tmhw.from_arrays(include, np.ones((1, 5), int), tolerance=40), CoreOptions())
    rows = verify.trial_for(core, 40, 0).inputs
    for clause in signs[0]:
        assert {0, 1, 20, 40, 40 - 128} <= set((40 - (rows != clause).sum(axis=1)).tolist())


@pytest.mark.parametrize(
    ("step", "output", "claim"),
    [
        ("clauses", "out_0_0 ^ (out_0_0[2:0] == 3'd1)", "but at least 0"),
        long("clauses", "out_0_0 & ~3'd4", "but at least 0"),
        long("clauses", "out_0_0 | (in_0 != 0 && out_0_0[2:0] == 0)", "but at least 0"),
        long("clauses", "out_0_0 << 1 >> 1", "but at least 0"),
        long("failures", "out_0_0 >> 1 << 1", "holds its false literals"),
        long("count_0", "out_0_0 >> 1 << 1", "the pool's level 0"),
    ],
    ids=[
        "an output of 1 is lost",
        "the top is lost",
        "it stops at 1",
        "a linear bit is lost",
        "a literal never fails",
        "a counter",
    ],
)
def test_a_fault_is_caught_and_refuted_with_a_real_counterexample(step, output, claim, tmp_path):
    core, source = read_bundle(make_bundle(small_model(), tmp_path))
    wrap(source, f"tm_core_classify_{step}", outputs={"out_0": output})
    assert verify.verify(core, [source], verify.trial_for(core, 60, 0), "icarus", cocotb=False)["mismatches"]
    refutation = prove(core, source).refutation
    assert claim in refutation["refuted"]
    with SimulatedCore(tmp_path, "icarus") as simulated:
        assert simulated.class_sums([refutation["counterexample"]])[0].tolist() != refutation["model_sums"]


@pytest.mark.long
def test_a_count_that_wraps_is_caught(monkeypatch, tmp_path):
    """It shows only when 64 of a clause's 70 literals fail, which random rows do not reach."""
    signs = np.random.RandomState(0).rand(1, 2, 70) < 0.5
    model = tmhw.from_arrays(np.concatenate([signs, ~signs], axis=2), [[1, -1]], tolerance=3)
    with monkeypatch.context() as patch:
        patch.setattr(fuzzy_pool, "heap_total", lambda bits, columns, width: vote.heap_total(bits, columns, width - 1))
        core, source = read_bundle(make_bundle(model, tmp_path))
    assert verify.verify(core, [source], verify.trial_for(core, 20, 0), "icarus", cocotb=False)["mismatches"]
    assert "but at least 0" in prove(core, source).refutation["refuted"]


def test_the_accounting_catches_a_lost_failure_and_a_wrong_simplification(monkeypatch):
    design = core_for(small_model(), CoreOptions()).design
    assert accounting.adds_up(design) and len(design.terms) == 3 and design.fuzzy.linear_bits == [2, 3]
    counters = design.fuzzy.levels[0][0].counters
    counters[0] = dataclasses.replace(counters[0], inputs=counters[0].inputs[1:])
    assert not accounting.adds_up(design)
    sound = fuzzy.reduced
    monkeypatch.setattr(fuzzy, "reduced", lambda literals, top, n: sound(literals, top, n)._replace(top=top))
    assert not accounting.adds_up(core_for(small_model(), CoreOptions()).design)


def test_too_many_literals_to_count_are_refused():
    signs = np.random.RandomState(0).rand(1, 201, 1000) < 0.5
    model = tmhw.from_arrays(np.concatenate([signs, ~signs], axis=2), np.ones((1, 201), int), tolerance=9)
    with pytest.raises(ValueError, match="201,000 literals to count"):
        core_for(model, CoreOptions())
