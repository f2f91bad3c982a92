import dataclasses

import numpy as np
import pytest
from sklearn.datasets import load_digits
from support import iris, long, make_bundle, small_iris
from verilog_faults import swap_connections, wrap

import tmhw
from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.formal import accounting
from tmhw.flow.formal.prove import prove
from tmhw.sim import SimulatedCore


def digits():
    return tmhw.TsetlinClassifier(20, 40, 5.0, weighted=True, booleanizer=tmhw.Booleanizer(thresholds=7)).fit(
        *load_digits(return_X_y=True)
    )


@pytest.mark.parametrize(
    ("model", "options"),
    [
        long(lambda: tmhw.TsetlinClassifier().fit(*iris()), {}),
        (small_iris, {"raw": "u8", "raw_scale": 10, "pipeline": 2}),
        (digits, {}),
    ],
    ids=["iris", "input stage", "digits"],
)
def test_the_proof_succeeds(tmp_path, model, options):
    proof = prove(*read_bundle(make_bundle(model(), tmp_path, core="frozen", **options)))
    assert not proof.refutation and "the steps are wired in a row" in proof.proved


@pytest.mark.long
def test_a_sound_learner_is_proved(iris_bundles):
    proof = prove(*read_bundle(iris_bundles("learner")))
    assert not proof.refutation and len(proof.proved) == 4


def assert_real(refutation, folder):
    """The counterexample makes the simulated Verilog differ from the model."""
    model, sample = tmhw.load(folder / "model.npz"), [refutation["counterexample"]]
    bare = tmhw.from_arrays(model.include_, model.weights_)
    bare.save(folder / "model.npz")
    with SimulatedCore(folder, "icarus") as simulated:
        sums = simulated.class_sums(sample)[0].tolist()
    assert sums != refutation["model_sums"] == bare.class_sums(sample)[0].tolist()


@pytest.mark.parametrize("model", [small_iris, long(digits)])
def test_one_literal_flipped_in_the_verilog_yields_a_counterexample(tmp_path, model):
    """The first clause comes from a copy of the clauses that sees one of its bits negated."""
    core, source = read_bundle(make_bundle(model(), tmp_path, core="frozen"))
    bit = core.design.terms[0][0] % core.voter.n_features
    flipped = {"in_0": f"in_0 ^ {core.voter.n_features}'h{1 << bit:x}"}
    wrap(source, "tm_core_classify_clauses", {}, flipped, outputs={"out_0": "out_0_0 >> 1 << 1 | out_0_1[0]"})
    refutation = prove(core, source).refutation
    assert refutation["refuted"].startswith("each clause is the AND")
    assert_real(refutation, tmp_path)


def test_one_literal_flipped_in_the_model_yields_a_counterexample(tmp_path):
    model = small_iris()
    make_bundle(model, tmp_path, core="frozen")
    include = model.include_.copy()
    bank, clause, literal = np.argwhere(include)[5]
    include[bank, clause, literal] = False
    tmhw.from_arrays(include, model.weights_).save(tmp_path / "model.npz")
    assert_real(prove(*read_bundle(tmp_path)).refutation, tmp_path)


def refuted_claim(source):
    refutation = prove(*read_bundle(source.parent)).refutation
    assert "misfit" not in refutation
    return refutation["refuted"]


@pytest.mark.parametrize(
    ("kind", "module", "inputs", "outputs", "claim"),
    [
        ("learner", "tm_core_automata", {}, {"updated": "updated_0 ^ (old == 0)"}, "every automaton"),
        ("learner", "tm_core", {"m_axis_tready": "1'b1"}, {}, "an offered word"),
        ("learner", "tm_core", {"s_axil_bready": "1'b1"}, {}, "an offered word"),
        ("frozen", "tm_core_classify_compress_1", {}, {"out_0": "out_0_0 ^ 1'b1"}, "level 1"),
        ("frozen", "tm_core_classify_add", {}, {"out_0": "out_0_0 ^ 1'b1"}, "each sum"),
    ],
    ids=["automata at the floor", "a word withdrawn", "a response withdrawn", "a counter", "a sum"],
)
def test_a_fault_refutes_its_lemma(iris_verilog, kind, module, inputs, outputs, claim):
    source = iris_verilog(kind)
    wrap(source, module, inputs, outputs=outputs)
    assert claim in refuted_claim(source)


def test_steps_that_are_wired_crosswise_are_refuted(iris_verilog):
    source = iris_verilog("frozen")
    swap_connections(source, "tm_core_classify", "tm_core_classify_decide", "in_0", "in_1")
    assert "wired in a row" in refuted_claim(source)


def test_verilog_that_lacks_a_lemmas_module_is_not_proved(iris_verilog):
    source = iris_verilog("learner")
    source.write_text(source.read_text().replace("tm_core_automata", "tm_core_renamed"))
    proof = prove(*read_bundle(source.parent))
    assert not proof.proved and "tm_core_automata" in proof.refutation["misfit"]


def test_verilog_whose_ports_have_other_widths_is_not_proved(iris_verilog):
    source = iris_verilog("learner")
    core = core_for(read_bundle(source.parent).core.estimator, CoreOptions(lanes=2))
    proof = prove(core, source)
    assert not proof.proved and "Resizing cell port" in proof.refutation["misfit"]


def test_the_accounting_catches_a_plan_that_loses_weight(iris_bundles):
    design = read_bundle(iris_bundles("frozen")).core.design
    assert accounting.adds_up(design)
    counters = design.levels[0][0].counters
    counters[0] = dataclasses.replace(counters[0], inputs=counters[0].inputs[1:])
    assert not accounting.adds_up(design)
