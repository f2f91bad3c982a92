"""What the datasheet says, against the circuit, with packets that are written out by hand."""

import re

import numpy as np
import pytest
from amaranth.sim import Simulator
from support import classifier_of, config_of, make_bundle, mixed_table

import tmhw
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.cosim.commands import Command
from tmhw.flow.host import requests
from tmhw.model.machine import Machine
from tmhw.sim import SimulatedCore

MODEL = classifier_of(Machine(config_of(2, 2, 2, T=2, s=2.0, state_bits=3, weighted=True, weight_bits=3)))
WRITE_CLAUSE, PREDICT_WITH_SUMS, TRAIN_QUIETLY, SLVERR = 0x10, 0x101, 0x202, 2


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return make_bundle(MODEL, tmp_path_factory.mktemp("datasheet"))


@pytest.fixture
def core(bundle):
    with SimulatedCore(bundle, "icarus") as simulated:
        yield simulated


def says(folder, *sentences):
    text = " ".join((folder / "README.md").read_text().split())
    return all(sentence in text for sentence in sentences)


def write_clause(core, clause, weight, states):
    core._call(requests.tell([[WRITE_CLAUSE, clause | weight << 16, int.from_bytes(bytes(states), "little")]]))


def sums(core):
    """The one sum for the samples 0 to 3."""
    replies = core._call(requests.ask([[PREDICT_WITH_SUMS, sample] for sample in range(4)], list))
    return np.array(replies, np.uint32)[:, 0].view(np.int32).tolist()


def test_the_order_of_literals_the_states_that_include_and_polarity(bundle, core):
    assert says(bundle, "literal 2 + i is its negation", "its literal from 4 up", "even number votes for class 1")
    write_clause(core, 0, 5, [4, 3, 3, 3])
    write_clause(core, 1, 2, [0, 0, 0, 7])
    assert sums(core) == [-2, 5 - 2, 0, 5]


def test_a_weight_of_zero_is_taken_and_its_clause_still_learns(bundle, core):
    assert says(bundle, "With 0 it adds nothing to the sum, but still learns")
    write_clause(core, 0, 0, [7, 0, 0, 0])
    assert sums(core) == [0] * 4 and not core.read("ERRORS") & 0x1F
    core._call(requests.tell([[TRAIN_QUIETLY | 1 << 16, 1]] * 10))
    assert sums(core)[1] > 0


def test_freeze_does_not_stop_a_write_and_a_load_does_not_clear_reset(bundle, core):
    assert says(bundle, "FREEZE stops training only", "Loading a model does not clear it")
    core.load()
    assert core.read("ERRORS") == 1 << 5
    core.write("FREEZE", 1)
    write_clause(core, 0, 3, [7, 0, 0, 0])
    assert sums(core) == [0, 3, 0, 3]


def test_unmapped_and_unaligned_addresses(bundle, core):
    assert says(
        bundle, "no register reads as 0, and a write to it is refused", "two lowest bits of a byte address are ignored"
    )
    assert core._control(Command.READ, 0x1C) == [0, 0] and core._control(Command.WRITE, 0x1C, 1) == [SLVERR]
    assert core._control(Command.WRITE, 0x2F, 3) == [0] and core._control(Command.READ, 0x2D) == [0, 3]
    assert core.read("MARGIN") == 3


def test_status_with_a_reply_waiting_and_tready_in_reset(bundle):
    assert says(bundle, "STATUS does not count a reply that waits", "falls only after the first clock edge of a reset")
    top = core_for(MODEL, CoreOptions()).top()

    async def bench(sim):
        async def cycles(count=1, **inputs):
            for port, value in inputs.items():
                sim.set(getattr(top, port), value)
            for level in [1, 0] * count:
                sim.set(top.aclk, level)

        await cycles(aresetn=0)
        await cycles(1100, aresetn=1)
        await cycles(s_axis_tdata=PREDICT_WITH_SUMS, s_axis_tvalid=1)
        await cycles(s_axis_tdata=0, s_axis_tlast=1)
        await cycles(60, s_axis_tvalid=0)
        await cycles(3, s_axil_araddr=0x20, s_axil_arvalid=1)
        assert [sim.get(port) for port in (top.m_axis_tvalid, top.s_axil_rvalid, top.s_axil_rdata)] == [1, 1, 0]
        sim.set(top.aresetn, 0)
        assert sim.get(top.s_axis_tready)
        await cycles()
        assert not sim.get(top.s_axis_tready)

    simulator = Simulator(top)
    simulator.add_testbench(bench)
    simulator.run()


def test_the_table_of_raw_bounds_gives_the_models_bits(tmp_path):
    model = tmhw.TsetlinClassifier(4, 2, epochs=1, booleanizer=tmhw.Booleanizer(3)).fit(*mixed_table())
    core = core_for(model, CoreOptions(core="frozen", raw="s16", raw_scale=8))
    text = core.render("datasheet.md", figures={}, golden=None, waivers={})
    rows = re.findall(r"^\| (\d) \|.*\| (\d+) \| ([-\d, ]+) \|$", text, re.MULTILINE)
    codes = core.example_inputs(40, np.random.RandomState(0))
    present = (codes != core.raw.missing).T
    assert len(rows) == 2
    for column, first, bounds in rows:
        for bit, bound in enumerate(bounds.split(", "), int(first)):
            above = present[int(column)] & (codes[:, int(column)] > int(bound))
            np.testing.assert_array_equal(core.bits(codes)[:, bit], above)


def test_a_frozen_core_ignores_padding_and_explains_its_count_of_clauses(tmp_path):
    model = tmhw.from_arrays(np.array([[[1, 0, 0, 0], [0, 0, 0, 1]] * 2], bool), np.array([[1, -1, 1, -1]]))
    folder = make_bundle(model, tmp_path, core="frozen")
    assert says(folder, "beyond the sample's 2 are ignored", "4 clauses in the model", "| clauses | 2 |", "are merged")
    with SimulatedCore(folder, "icarus") as core:
        plain, padded = (core._call(requests.ask([[x | spare] for x in range(4)], list)) for spare in (0, 0xFC))
    assert plain == padded and len({reply[0] for reply in plain}) == 3
