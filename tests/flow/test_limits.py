"""`verify` notices a comparison that is wrong in any bit."""

import dataclasses

import mutation
import pytest
from amaranth.sim import Simulator
from hypothesis import given
from hypothesis import strategies as st
from support import classifier_of, make_bundle, random_config, small_iris, worn_machine

from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.cosim import limits
from tmhw.flow.cosim.scenario import THOROUGH_SAMPLES
from tmhw.flow.cosim.verify import trial_for, verify
from tmhw.flow.formal.prove import prove
from tmhw.hw.bus.protocol import Error, Field, Op, header
from tmhw.hw.frozen.steps import steps_of

SHAPE = {"n_classes": 3, "n_clauses": 2, "n_features": 2, "T": 3, "s": 3.0, "state_bits": 3, "weighted": True}


def tiny_learner():
    return core_for(classifier_of(worn_machine(random_config(0, **SHAPE), 0)), CoreOptions())


@given(st.integers(1, 7), st.data())
def test_the_values_tell_a_bound_from_one_with_any_gate_swapped(width, data):
    bound = data.draw(st.integers(0, (1 << width) - 2))
    tried = limits.values_to_try(Field(0, bound, width=width), every_bit=True)

    def above(value, swapped):
        result = False
        for bit in range(width):
            is_and = bool(bound >> bit & 1) != (bit == swapped)
            result = (value >> bit & 1 and result) if is_and else (value >> bit & 1 or result)
        return bool(result)

    assert {bound, bound + 1} <= set(tried)
    assert all(any(above(value, bit) != (value > bound) for value in tried) for bit in range(width))


def test_a_signed_field_is_tried_on_both_sides():
    assert limits.values_to_try(Field(-7, 7), every_bit=False) == [-8, -7, 7, 8]


def test_every_bank_is_tried_at_its_limit_and_one_past_it():
    probes = list(limits.probes(tiny_learner().design.packets, every_bit=False))
    for op in (Op.WRITE_CLAUSE, Op.READ_CLAUSE, Op.MASK_CLAUSE, Op.WRITE_STREAMS, Op.READ_STREAMS, Op.TRAIN):
        refused = {probe.packet[0] for probe in probes if probe.errors == Error.RANGE}
        taken = {probe.packet[0] for probe in probes if probe.errors in (Error.SHORT, Error.LONG)}
        assert header(op, 3) in refused and header(op, 2) in taken


def test_a_bank_check_that_is_off_by_one_for_one_packet_fails_with_few_samples(tmp_path):
    core = tiny_learner()
    for op in (Op.WRITE_CLAUSE, Op.READ_CLAUSE):
        lenient = tiny_learner()
        for at, packet in enumerate(lenient.design.packets):
            if packet.op == op:
                lenient.design.packets[at] = dataclasses.replace(packet, arguments=packet.arguments + 1)
        (tmp_path / "core.v").write_text(lenient.verilog())
        report = verify(core, [tmp_path / "core.v"], trial_for(core, 1, 0), "icarus", cocotb=False)
        assert f"after {op.name} with the argument 3" in report["first_mismatch"]


@pytest.mark.long
def test_every_swapped_gate_in_the_comparators_of_draws_and_of_upper_limits_fails(tmp_path):
    core = tiny_learner()
    verilog = core.verilog()
    gates = [fault for fault in mutation.all_faults(verilog) if fault.new in ("&", "|", "&&", "||")]
    draws = [fault for fault in gates if fault.name.startswith("sampler.at_most")]
    # FREEZE has no lower limit, whose check would repeat most of that of the upper one.
    freeze = [fault for fault in gates if fault.name.startswith("register_file.write_freeze")]
    assert len(draws) == 2 * (core.design.geometry.config.draw_bits - 1) and len(freeze) >= 30
    found = mutation.mismatches(core, verilog, draws + freeze, tmp_path, THOROUGH_SAMPLES, "verilator")
    assert [fault.name for fault, mismatch in zip(draws + freeze, found, strict=True) if not mismatch] == []


def test_a_swapped_gate_in_the_lowest_bits_of_the_comparator_of_draws_fails(tmp_path):
    core = tiny_learner()
    verilog = core.verilog()
    fault = next(f for f in mutation.all_faults(verilog) if f.name.startswith("sampler.at_most_1") and f.new == "|")
    assert mutation.mismatches(core, verilog, [fault], tmp_path, THOROUGH_SAMPLES, "icarus")[0]


def test_a_comparator_that_no_clause_reads_is_not_emitted_and_the_core_is_proved(tmp_path):
    options = {"core": "frozen", "raw": "u8", "raw_scale": 10, "pipeline": 0}
    core, source = read_bundle(make_bundle(small_iris(n_clauses=2, max_literals=2), tmp_path, **options))
    read = {literal % core.voter.n_features for term in core.design.terms for literal in term}
    assert 0 < len(read) < core.voter.n_features and not prove(core, source).refutation
    step = steps_of(core.design)[0]

    async def bench(sim):
        sim.set(step.in_0, 0xFFFFFFFF)  # This is above every threshold.
        assert sim.get(step.out_0) == sum(1 << bit for bit in read)

    simulator = Simulator(step)
    simulator.add_testbench(bench)
    simulator.run()
