import dataclasses
import re

import numpy as np
import pytest
from sklearn.datasets import load_digits
from support import break_block, iris, make_bundle, small_iris

import tmhw
from tmhw.flow.bundle import bundle
from tmhw.flow.formal import formal, lemmas
from tmhw.sim import SimulatedCore


def digits():
    return tmhw.TsetlinClassifier(20, 40, 5.0, weighted=True, booleanizer=tmhw.Booleanizer(thresholds=7)).fit(
        *load_digits(return_X_y=True)
    )


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (lambda: tmhw.TsetlinClassifier().fit(*iris()), {}),
        (small_iris, {"raw": "u8", "raw_scale": 10, "pipeline": 2}),
        (digits, {}),
    ],
    ids=["iris", "input stage", "digits"],
)
def test_the_proof_succeeds(cli, tmp_path, model, options):
    make_bundle(model(), tmp_path, core="frozen", **options)
    proof = cli.json("verify", ".", "--formal", "--samples", 10)["formal"]
    assert "refuted" not in proof and "the steps are wired in a row" in proof["proved"]


def assert_real(proof, folder):
    """The counterexample makes the simulated Verilog differ from the model."""
    core = bundle.read(folder)[0]
    bare = tmhw.from_arrays(core.model.include_, core.model.weights_)
    bare.save(folder / "model.npz")
    with SimulatedCore(folder) as simulated:
        sums = simulated.class_sums([proof["counterexample"]])[0].tolist()
    assert sums != proof["model_sums"] == bare.class_sums([proof["counterexample"]])[0].tolist()


@pytest.mark.parametrize("model", [small_iris, pytest.param(digits, marks=pytest.mark.long)])
def test_one_literal_flipped_in_the_verilog_yields_a_counterexample(tmp_path, model):
    core, source = bundle.read(make_bundle(model(), tmp_path, core="frozen"))
    before, marker, after = source.read_text().partition("module tm_core_classify_clauses")
    source.write_text(before + marker + re.sub(r"(& \{[^;]*?)negated\[", r"\1in_0[", after, count=1))
    proof = formal.prove(core, source)
    assert proof["refuted"].startswith("each clause is the AND")
    assert_real(proof, tmp_path)


def test_one_literal_flipped_in_the_model_yields_a_counterexample(tmp_path):
    model = small_iris()
    make_bundle(model, tmp_path, core="frozen")
    include = model.include_.copy()
    bank, clause, literal = np.argwhere(include)[5]
    include[bank, clause, literal] = False
    tmhw.from_arrays(include, model.weights_).save(tmp_path / "model.npz")
    assert_real(formal.prove(*bundle.read(tmp_path)), tmp_path)


@pytest.mark.parametrize(
    ("core", "fault", "claim"),
    [
        ("learner", ("datapath.automata.Automata", "planes)\n        new", "planes)\n        new"), None),
        ("learner", ("datapath.automata.Automata", " & tree(lambda a, b: a | b, planes)", ""), "every automaton"),
        ("learner", ("lib.fifo.Fifo", "~self.valid | self.ready", "1"), "an offered word"),
        ("learner", ("bus.axilite.RegisterFile", "self.bvalid & ~self.bready", "0"), "an offered word"),
        ("frozen", ("frozen.steps.Step", "port.eq(value)", "port.eq(value ^ (self.name == 'compress_1'))"), "level 1"),
        ("frozen", ("frozen.steps.Step", "port.eq(value)", "port.eq(value ^ (self.name == 'add'))"), "each sum"),
        ("frozen", ("frozen.core.Classify", "before.outputs,", "before.outputs[::-1],"), "wired in a row"),
    ],
)
def test_a_fault_refutes_its_lemma(monkeypatch, tmp_path, core, fault, claim):
    break_block(monkeypatch, *fault)
    proof = formal.prove(*bundle.read(make_bundle(small_iris(), tmp_path, core=core)))
    assert "misfit" not in proof
    assert claim in proof["refuted"] if claim else len(proof["proved"]) == 2


def test_the_books_catch_a_plan_that_loses_weight(tmp_path):
    design = bundle.read(make_bundle(small_iris(), tmp_path, core="frozen"))[0].design
    assert lemmas.check_books(design)
    counters = design.levels[0][0].counters
    counters[0] = dataclasses.replace(counters[0], inputs=counters[0].inputs[1:])
    assert not lemmas.check_books(design)
