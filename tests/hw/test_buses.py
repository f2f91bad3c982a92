"""Every kind of core behind a memory-mapped port, and frozen cores on streams of other widths."""

import os
import re

import numpy as np
import pytest
from amaranth.sim import Simulator
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import classifier_of, cosimulate, long, make_bundle, random_config, run, seeds, worn_machine
from verilog_faults import module_text, wrap

from tmhw.bandit import TsetlinBandit
from tmhw.errors import InputError
from tmhw.flow.bundle.read import read_bundle
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.flow.cosim import verify
from tmhw.flow.formal.prove import prove
from tmhw.hw.bus.port_map import PortError, PortStatus
from tmhw.hw.bus.wishbone import Wishbone
from tmhw.model.window import Window
from tmhw.sim import SimulatedCore

MAPPED = ["axi-lite", "wishbone"]


def small(seed=0, **shape):
    usual = {"n_features": 12, "n_classes": 3, "n_clauses": 4, "state_bits": 3}
    return classifier_of(worn_machine(random_config(seed, **usual | shape), seed))


def windowed(depth, seed=0):
    window = Window(3, 3, depth, 2, 2, 1)
    return small(seed, n_features=window.n_features, window=window)


KINDS = {
    "learner": lambda: (small(), {}),
    "blank": lambda: (small(), {"preload": False}),
    "coalesced": lambda: (small(coalesced=True), {}),
    "bandit": lambda: (TsetlinBandit(["a", "b", "c"], "adaptive", n_clauses=4, history=4, n_features=8), {}),
    "frozen": lambda: (small(n_features=40), {"core": "frozen"}),
    "streaming": lambda: (windowed(2), {"core": "frozen"}),
    "wide pixels": lambda: (windowed(35), {"core": "frozen"}),
}


def bundle_of(kind, bus, folder):
    model, options = KINDS[kind]()
    return make_bundle(model, folder, bus=bus, **options)


QUICK = [("learner", "wishbone"), ("frozen", "axi-lite")]
EVERY_PAIR = [(kind, bus) if (kind, bus) in QUICK else long(kind, bus) for kind in KINDS for bus in MAPPED]


@pytest.mark.parametrize(("kind", "bus"), EVERY_PAIR)
def test_it_equals_the_engine_under_a_published_bus_model(kind, bus, tmp_path):
    model, options = KINDS[kind]()
    report = cosimulate(model, tmp_path, samples=8, cocotb=True, bus=bus, **options)
    assert report["mismatches"] == 0, report


@pytest.mark.parametrize(("kind", "bus"), [("wide pixels", "wishbone"), *(long(k, "axi-lite") for k in KINDS)])
def test_the_bundle_s_testbench_passes_and_its_verilog_is_lint_clean(kind, bus, tmp_path):
    bundle_of(kind, bus, tmp_path)
    run("iverilog", "-g2005", "-o", "tb", "tm_core_tb.v", "tm_core.v", cwd=tmp_path)
    assert run("vvp", "tb", cwd=tmp_path).startswith("PASS")
    run("verilator", "--lint-only", "-Wall", "tm_core.v", cwd=tmp_path)
    assert "| 0xC0 | RECEIVE |" in (tmp_path / "README.md").read_text()


@pytest.mark.long
@pytest.mark.parametrize("bus", MAPPED)
def test_the_bundle_s_cocotb_bench_passes(bus, tmp_path):
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST", "MAKE"))}
    assert "PASS=1 FAIL=0" in run("make", cwd=bundle_of("learner", bus, tmp_path), env=clean)


@pytest.mark.parametrize(("bus", "simulator"), [("axi-lite", "icarus"), long("wishbone", "verilator")])
def test_a_simulated_core_learns_as_the_model_does(bus, simulator, tmp_path):
    model = small()
    with SimulatedCore(make_bundle(model, tmp_path, bus=bus), simulator) as core:
        X, y = core.example_rows(9), np.arange(9) % 3
        core.load()
        core.train(X, y)
        np.testing.assert_array_equal(core.class_sums(X), model.partial_fit(X, y).class_sums(X))
        assert core.read("STEPS") == 9


@pytest.mark.parametrize("bus", MAPPED)
def test_a_host_that_never_looks_at_port_loses_words_but_never_hangs(bus, tmp_path):
    model = small(weighted=False)
    with SimulatedCore(make_bundle(model, tmp_path, core="frozen", bus=bus), "icarus") as core:
        assert (core.read("RECEIVE"), core.read("PORT_ERRORS")) == (0, PortError.EMPTY)
        core.write("PORT_ERRORS", PortError.EMPTY)
        kept = 0
        while core.read("PORT_ERRORS") != PortError.FULL:
            core.write("SEND_LAST", kept)
            kept += 1
            assert kept < 100
        assert core.read("PORT") == PortStatus.REPLY

        # All but the last sample were kept, and each has a result of two words.
        rows = np.arange(kept - 1)[:, None] >> np.arange(12) & 1
        results = np.array([core.read("RECEIVE") for _ in range(2 * len(rows))], "<u4").view("<i2").reshape(-1, 4)
        np.testing.assert_array_equal(results[:, 1:], model.class_sums(rows))
        assert core.read("PORT") == PortStatus.ROOM
        for register, value in [("PORT", 0), ("IRQ_ENABLE", 8)]:
            with pytest.raises(InputError, match="refused"):
                core.write(register, value)


@pytest.mark.parametrize(
    ("sel", "cycles", "expected"),
    [(0b1111, 3, (1, 0, 1)), (0b0111, 3, (0, 1, 1)), (0b1110, 3, (0, 1, 1)), (0b1111, 1, (0, 0, 0))],
    ids=["whole", "low bytes", "high bytes", "given up"],
)
def test_wishbone_writes_only_a_whole_word_that_is_held(sel, cycles, expected):
    """`expected` counts the writes, the refusals and the ACKs."""
    bus, seen = Wishbone(), []

    async def master(ctx):
        ctx.set(bus.sel, sel)
        for cycle in range(8):
            for signal in (bus.cyc, bus.stb, bus.we):
                ctx.set(signal, cycle < cycles)
            ctx.set(bus.access.write_accepted, ctx.get(bus.access.write))
            seen.append([ctx.get(signal) for signal in (bus.access.write, bus.refused, bus.ack)])
            await ctx.tick()

    simulator = Simulator(bus)
    simulator.add_clock(1e-8)
    simulator.add_testbench(master)
    simulator.run()
    assert tuple(np.sum(seen, axis=0)) == expected


@pytest.mark.parametrize("bus", ["axi-lite", long("wishbone")])
def test_a_sound_port_is_proved(bus, tmp_path):
    proof = prove(*read_bundle(make_bundle(small(n_clauses=2), tmp_path, core="frozen", bus=bus)))
    assert not proof.refutation and "PORT and irq tell the truth" in proof.proved[-1]


FAULTS = {
    "a write gets no ACK": ("wishbone", "wishbone", {}, {"ack": "ack_0 & ~we"}, "each Wishbone access"),
    "STB counts without CYC": ("wishbone", "wishbone", {"cyc": "1'b1"}, {}, "each Wishbone access"),
    "a response does not wait": ("axi-lite", "axi_lite", {"rready": "1'b1"}, {}, "each AXI4-Lite access"),
    "a write does not wait for data": ("axi-lite", "axi_lite", {"wvalid": "1'b1"}, {}, "each AXI4-Lite access"),
    "irq is stuck": ("wishbone", "mapped_port", {}, {"irq": "1'b0"}, "irq tell the truth"),
    "a word does not wait": ("axi-lite", "mapped_port", {"requests_ready": "1'b1"}, {}, "passes the port once"),
}
QUICK_FAULTS = ["a write gets no ACK"]


def planted(fault, folder):
    bus, module, inputs, outputs, _ = FAULTS[fault]
    core, source = read_bundle(make_bundle(small(n_clauses=2), folder, core="frozen", bus=bus))
    wrap(source, f"tm_core_{module}", inputs, outputs=outputs)
    return core, source


@pytest.mark.parametrize("fault", [fault if fault in QUICK_FAULTS else long(fault) for fault in FAULTS])
def test_a_planted_fault_is_refuted(fault, tmp_path):
    refutation = prove(*planted(fault, tmp_path)).refutation
    assert FAULTS[fault][-1] in refutation["refuted"] and "misfit" not in refutation


@pytest.mark.long
@pytest.mark.parametrize("fault", [fault for fault in FAULTS if fault != "STB counts without CYC"])
def test_a_planted_fault_fails_verify(fault, tmp_path):
    """The Wishbone model never raises STB without CYC, so that fault is left to the proof."""
    core, source = planted(fault, tmp_path)
    assert verify.verify(core, [source], verify.trial_for(core, 60, 0), "icarus")["mismatches"] == 1


@settings(max_examples=2)
@given(seeds, st.booleans(), st.sampled_from([8, 16, 64, 1024]), st.sampled_from([8, 16, 32, 128, 1024]))
@example(0, False, 32, 32)
@example(1, True, 8, 256)
def test_both_streams_take_powers_of_two(tmp_path_factory, seed, has_window, stream_bits, result_bits):
    model = windowed(11, seed) if has_window else small(seed, n_classes=10)
    widths = {"core": "frozen", "stream_bits": stream_bits, "result_bits": result_bits}
    core = core_for(model, CoreOptions(**widths))
    ports = {port.name: port.bits for port in core.ports}
    assert (ports["s_axis_tdata"], ports["m_axis_tdata"]) == (stream_bits, result_bits)
    report = cosimulate(model, tmp_path_factory.mktemp("widths"), samples=20, **widths)
    assert report["mismatches"] == 0, report
    assert report["cycles_per_prediction"] == core.figures()["cycles_per_prediction"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"bus": "apb"}, "bus"),
        ({"result_bits": 32}, "does not apply to a learner"),
        ({"core": "frozen", "result_bits": 24}, "power of two"),
        ({"core": "frozen", "stream_bits": 2048}, "stream_bits"),
        ({"core": "frozen", "bus": "wishbone", "stream_bits": 8}, "carries words of 32 bits"),
        ({"bus": "wishbone", "name": "wb_ack"}, "taken by a port"),
    ],
)
def test_what_is_not_built_is_refused(options, complaint):
    with pytest.raises(InputError, match=complaint):
        core_for(small(), CoreOptions(**options))


@pytest.mark.parametrize(("bus", "interfaces"), [("axi-stream", "s_axis:m_axis"), ("axi-lite", "s_axil")])
def test_vivado_is_told_the_interface_of_each_port(bus, interfaces, tmp_path):
    core, source = read_bundle(make_bundle(small(n_clauses=2), tmp_path, core="frozen", bus=bus))
    top = module_text(source, "tm_core")
    pattern = r'X_INTERFACE_INFO = "xilinx.com:\w+:\w+:1.0 (\w+) (\w+)" \*\)\n(?: *\(\*.*\n)? *(?:in|out)put.* (\w+),'
    told = {port: f"{interface}_{role.lower()}" for interface, role, port in re.findall(pattern, top)}
    assert set(told) == {port.name for port in core.ports} - {"error"}
    assert all(port == name for port, name in told.items() if "axi" in port)
    assert f'"ASSOCIATED_BUSIF {interfaces}, ASSOCIATED_RESET aresetn"' in top
