"""The frozen core of a model with a window: against the specification, under proof, and with faults planted."""

import ctypes

import numpy as np
import pytest
from amaranth.sim import Simulator
from faults import miswire, plant
from support import (
    classifier_of,
    cosimulate,
    frozen_model,
    long,
    make_bundle,
    quick_then_long,
    random_config,
    random_window,
    run,
    worn_machine,
)
from verilog_faults import wrap

import tmhw
from tmhw.engine import native, spec
from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.cosim import verify
from tmhw.flow.formal import accounting
from tmhw.flow.formal.prove import prove
from tmhw.hw.streaming.core import StreamingCircuit
from tmhw.hw.streaming.lines import Delay, Slide
from tmhw.hw.verilog.emit import rams_of
from tmhw.model.window import Window
from tmhw.sim import SimulatedCore

#: Line buffers in RAM, for rows and for a dilated signal; a frame of one pixel; and more turns than one table holds.
AWKWARD = [Window(4, 40, 2, 3, 2), Window(80, 1, 9, 3, 1, 33), Window(1, 1, 7, 1, 1), Window(9, 10, 2, 3, 3)]
SMALL = Window(5, 6, 2, 2, 3)


def random_model(window, seed, clauses=None, banks=None):
    """Clauses that fire on some frames and not on others, among them an empty one and two that are equal."""
    rng = np.random.RandomState(seed)
    banks, clauses, taps = banks or rng.choice([1, 2, 5]), clauses or rng.choice([4, 9, 70]), window.position_bits
    include = np.zeros((banks if seed % 2 else 1, clauses, 2, window.clause_bits), bool)
    for clause in include.reshape(-1, 2, window.clause_bits):
        bits = rng.permutation(np.arange(taps, window.clause_bits))[: rng.randint(2, 16)]
        bits = np.append(bits, rng.permutation(taps)[: rng.randint(4)])
        clause[rng.randint(2, size=len(bits)), bits] = True
    include[:, 0], include[0, -1] = False, include[0, -2]
    limit = rng.choice([2, 40, 60_000])
    weights, clamp = rng.randint(-limit, limit, (banks, clauses)), limit if seed % 7 == 3 else None
    return frozen_model(include.reshape(*include.shape[:2], -1), weights, window, clamp)


def small_model():
    return random_model(SMALL, 2, clauses=40, banks=3)


def assert_all_agree(model, folder, samples=24):
    core = core_for(model)
    rows = verify.trial_for(core, samples, 0).inputs
    sums = spec.class_sums(core.voter, rows)
    np.testing.assert_array_equal(sums, native.class_sums(core.voter, rows))
    assert accounting.turns_add_up(core.design)
    report = cosimulate(model, folder, samples)
    assert report["mismatches"] == 0 and report["cycles_per_prediction"] == core.design.beats
    run("verilator", "--lint-only", "-Wall", "core.v", cwd=folder)
    assert sorted(memory[:2] for memory in core.memories) == sorted((r.width, r.depth) for r in rams_of(core.top()))


@pytest.mark.parametrize("seed", quick_then_long(5, 40))
def test_specification_engine_and_verilog_agree(seed, tmp_path):
    assert_all_agree(random_model(random_window(seed), seed), tmp_path)


@pytest.mark.parametrize("case", [0, long(1), 2, long(3)])
def test_awkward_shapes(case, tmp_path):
    assert_all_agree(random_model(AWKWARD[case], case, clauses=[9, 9, 7, 170][case], banks=2), tmp_path)


def test_a_model_with_no_clause_that_can_fire(tmp_path):
    assert_all_agree(frozen_model(np.zeros((1, 2, 2 * SMALL.clause_bits)), np.ones((3, 2)), SMALL), tmp_path, samples=4)


@pytest.mark.parametrize("seed", quick_then_long(1, 6))
def test_a_coalesced_model_without_a_window_gets_the_plain_frozen_core(seed, tmp_path):
    model = classifier_of(worn_machine(random_config(seed, coalesced=True, n_clauses=7), seed))
    assert cosimulate(model, tmp_path, core="frozen")["mismatches"] == 0
    assert not prove(*read_bundle(make_bundle(model, tmp_path / "bundle", core="frozen"))).refutation


@pytest.mark.parametrize("window", [Window(1, 1, 7, 1, 1), Window(2, 2, 3, 1, 2), long(SMALL)])
def test_a_blocked_output_loses_no_result_and_the_latency_is_as_stated(window):
    core = core_for(random_model(window, 4, clauses=9, banks=2))
    circuit, frames = StreamingCircuit(core.design), 3 * StreamingCircuit.queue(core.design).depth
    rows = verify.trial_for(core, frames, 0).inputs
    pixels, beats = [pixel for row in rows for pixel in core.sample(row)], core.design.beats
    sent, offered, replies = [], [], []

    async def bench(ctx):
        for cycle in range(2 * len(pixels) + 100):
            ctx.set(circuit.requests.valid, len(sent) < len(pixels))
            ctx.set(circuit.requests.p.data, pixels[len(sent) % len(pixels)])
            ctx.set(circuit.replies.ready, cycle >= len(pixels))
            if ctx.get(circuit.requests.valid & circuit.requests.ready):
                sent.append(cycle)
            if ctx.get(circuit.replies.valid):
                offered.append(cycle)
                replies.extend([ctx.get(circuit.replies.p.data)] * ctx.get(circuit.replies.ready))
            await ctx.tick()
        assert not ctx.get(circuit.error)
        ctx.set(circuit.requests.valid, 1)
        ctx.set(circuit.requests.p.last, 1)
        await ctx.tick().repeat(5)
        assert ctx.get(circuit.error) == (beats > 1)

    simulator = Simulator(circuit)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    assert sent[-1] > len(pixels) and offered[0] - sent[beats - 1] == core.figures()["latency_cycles"]
    np.testing.assert_array_equal([core.read_result([r])[0] for r in replies], spec.class_sums(core.voter, rows))


@pytest.mark.parametrize("seed", quick_then_long(1, 8))
def test_the_proof_succeeds(seed, tmp_path):
    window = AWKWARD[seed - 4] if seed > 4 else random_window(seed)
    proof = prove(*read_bundle(make_bundle(random_model(window, seed, 70 if seed == 7 else 9), tmp_path)))
    assert not proof.refutation and any("at any place" in claim for claim in proof.proved)


@pytest.mark.parametrize(
    ("step", "fault", "claim"),
    [
        ("sticky", {"in_1": "in_1 & ~4'd2"}, "since the first"),
        long("sticky", {"in_1": "in_1 | 4'd2"}, "since the first"),
        long("clauses", {"in_0": "in_0 | 1"}, "AND of its included literals"),
        long("hold", {"in_0": "in_0 >> 1 << 1"}, "are held"),
        long("weights", {"in_2": "in_2 ^ 1"}, "its clause's weight"),
        long("add_2", {"in_0": "in_0 >> 1 << 1"}, "added in pairs"),
        long("total", {"in_3": "in_3 & ~4'd2"}, "its turns since the first"),
        long("decide", {"in_1": "in_1 ^ 1"}, "largest sum"),
    ],
    ids=["never cleared", "only the last place", "a position", "a clause lost", "wrong turn", "lane", "sum", "head"],
)
def test_a_fault_in_a_step_is_caught_and_refuted(step, fault, claim, tmp_path):
    core, source = read_bundle(make_bundle(small_model(), tmp_path))
    wrap(source, f"tm_core_classify_{step}", fault)
    assert verify.verify(core, [source], verify.trial_for(core, 60, 0), "icarus", cocotb=False)["mismatches"]
    assert claim in prove(core, source).refutation["refuted"]


@pytest.mark.parametrize(
    "fault",
    [
        lambda patch: miswire(patch, Delay, lambda width, length: (width, length + (length > 1))),
        long(lambda patch: plant(patch, Delay, "shift", lambda shift: 1)),
        long(lambda patch: plant(patch, Slide, "pixel.payload.last", lambda last: 0)),
        long(lambda patch: plant(patch, Slide, "place.valid", lambda valid, slide: valid & slide.view[0])),
    ],
    ids=["a line is too long", "lines move in a gap", "a short frame is not dropped", "the first row is skipped"],
)
def test_a_fault_in_the_line_buffers_is_caught(fault, monkeypatch, tmp_path):
    fault(monkeypatch)
    assert cosimulate(small_model(), tmp_path, samples=60)["mismatches"]


def test_the_accounting_catches_a_lost_turn_and_an_overflow():
    design = core_for(small_model()).design
    assert accounting.turns_add_up(design) and design.lanes == 2
    design.sum_bits -= 1
    assert not accounting.turns_add_up(design)
    design.sum_bits, design.turns = design.sum_bits + 1, design.turns - 1
    assert not accounting.turns_add_up(design)


def test_a_pipeline_is_refused():
    with pytest.raises(ValueError, match="takes a pixel a clock"):
        core_for(small_model(), CoreOptions(pipeline=8))


@pytest.mark.parametrize(
    ("raw", "bus"),
    [("s9", None), *(long(*case) for case in [(None, None), ("s16", "wishbone")])],
)
def test_a_bundle_for_readings_in_several_channels(raw, bus, tmp_path):
    """The C driver must make the same beats as Python, and the simulated core must give the model's sums."""
    X = np.random.RandomState(0).randint(-200, 200, (60, 12, 3))
    settings = {"coalesced": True, "window": (2,), "dilation": 3, "epochs": 3, "booleanizer": tmhw.Booleanizer(3)}
    model = tmhw.TsetlinClassifier(9, 10, 3.0, **settings).fit(X, X[:, :4].max(axis=1).argmax(axis=1))
    core, source = read_bundle(make_bundle(model, tmp_path, core="frozen", raw=raw, bus=bus))
    with SimulatedCore(tmp_path, "icarus") as simulated:
        np.testing.assert_array_equal(simulated.class_sums(X), model.class_sums(X))
    assert not prove(core, source).refutation

    run("cc", "-std=c99", "-Wall", "-Werror", "-shared", "-fPIC", "tm_core.c", "-o", "driver.so", cwd=tmp_path)
    values, words = X[0].astype(np.float64), np.zeros(core.sample_layout.words, "<u4")
    assert ctypes.CDLL(tmp_path / "driver.so").tm_core_booleanize(values.ctypes, words.ctypes) == 0
    assert words.view(f"<u{core.request_bits // 8}").tolist() == core.sample(core.inputs(X[:1])[0])
