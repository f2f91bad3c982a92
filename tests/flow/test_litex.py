"""A core behind each bus that LiteX offers, at each width, under Icarus."""

import contextlib
import itertools
import re
import runpy

import pytest
from litex.build.generic_platform import GenericPlatform, Pins
from litex.soc.integration.soc_core import SoCMini
from litex.soc.interconnect import wishbone
from migen import ClockDomain
from support import iris, make_bundle, run, small_iris

from tmhw.flow.bundle.read import read_core
from tmhw.flow.host.packets import read_result
from tmhw.hw.bus.port_map import PORT, PORT_ERRORS, RECEIVE, SEND, SEND_LAST

MODEL = small_iris(n_clauses=4)
SIGNALS = {"cyc": 1, "we": 1, "adr": 30, "dat_w": 32, "dat_r": 32, "ack": 1}
#: A 32-bit host, as a CPU is. It polls PORT between any two words.
BENCH = """module bench;
  reg clk = 0, rst = 1, cyc = 0, we = 0; reg [29:0] adr = 0; reg [31:0] dat_w = 0, got; wire [31:0] dat_r; wire ack;
  always #5 clk = !clk;
  soc soc (.clk(clk), .rst(rst), .cyc(cyc), .we(we), .adr(adr), .dat_w(dat_w), .dat_r(dat_r), .ack(ack));
  task access(input writes, input [31:0] address, input [31:0] word); begin
    @(posedge clk) {{cyc, we, adr, dat_w}} <= {{1'b1, writes, address[31:2], word}};
    @(posedge clk) while (ack !== 1) @(posedge clk);
    got = dat_r; cyc <= 0;
  end endtask
  task await_bit(input integer number); begin got = 0; while (!got[number]) access(0, {port}, 0); end endtask
  initial #400000 $finish;
  initial begin repeat (4) @(posedge clk); rst <= 0; {steps} $finish; end
endmodule"""


def soc_with(bundle, standard, width):
    io = [(name, 0, Pins(bits)) for name, bits in {"clk": 1, "rst": 1, **SIGNALS}.items()]
    soc = SoCMini(platform := GenericPlatform("", io), int(1e8), bus_standard=standard, bus_data_width=width)
    soc.cd_sys, host = ClockDomain("sys"), wishbone.Interface(data_width=32, address_width=32, addressing="word")
    soc.comb += [soc.cd_sys.clk.eq(platform.request("clk")), soc.cd_sys.rst.eq(platform.request("rst"))]
    soc.comb += [host.stb.eq(host.cyc), host.sel.eq(15)]
    for name in SIGNALS:
        pin, signal = platform.request(name), getattr(host, name)
        soc.comb += pin.eq(signal) if name in ("dat_r", "ack") else signal.eq(pin)
    soc.bus.add_master("host", host)
    runpy.run_path(str(bundle / "tm_core_litex.py"))["add_to"](soc)
    soc.finalize()
    with contextlib.chdir(bundle):
        platform.get_verilog(soc, name="soc", regular_comb=False).write("soc.v")
    return soc


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("bus", "standard", "width"),
    [
        pytest.param(*case, marks=[pytest.mark.long] * (case[2] != 64))
        for case in itertools.product(["wishbone", "axi-lite"], ["wishbone", "axi-lite", "axi"], [32, 64, 128])
    ],
)
def test_a_reply_is_whole_in_a_soc_with_no_cpu(bus, standard, width, tmp_path):
    row = iris()[0][:1]
    (packet,) = (one.packet for one in read_core(make_bundle(MODEL, tmp_path, bus=bus)).classify(row).messages)
    base = soc_with(tmp_path, standard, width).bus.regions["tm_core"].origin
    targets = [SEND] * (len(packet) - 1) + [SEND_LAST]
    steps = [f"await_bit(0); access(1, {base + to.address}, {word});" for to, word in zip(targets, packet, strict=True)]
    steps += [f'await_bit(1); access(0, {base + RECEIVE.address}, 0); $display("got %0d", got);'] * 4
    steps += [f'access(0, {base + PORT_ERRORS.address}, 0); $display("got %0d", got);']
    (tmp_path / "bench.v").write_text(BENCH.format(port=base + PORT.address, steps="\n".join(steps)))
    run("iverilog", "-g2005", "-o", "bench", "bench.v", "soc.v", "tm_core.v", cwd=tmp_path)
    *reply, errors = map(int, re.findall(r"got (\d+)", run("vvp", "bench", cwd=tmp_path)))
    sums, winner = read_result(reply)
    assert sums.tolist() == MODEL.class_sums(row)[0].tolist() and winner == sums.argmax() and errors == 0
