import cocotb
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp
from harness import Harness
from subjects import DESIGN


@cocotb.test(timeout_time=50, timeout_unit="us")
async def a_refused_write_changes_nothing(dut):
    h = await Harness(dut).start("awvalid", "wvalid", "arvalid", "set_errors", "clear_errors", "status", "steps")
    master = AxiLiteMaster(AxiLiteBus.from_entity(dut), dut.clk, dut.rst)
    for channel in (
        master.write_if.aw_channel,
        master.write_if.w_channel,
        master.write_if.b_channel,
        master.read_if.r_channel,
    ):
        channel.set_pause_generator(iter(lambda: h.rng.rand() < 0.5, None))

    async def write(register, value, size=4):
        return (await master.write(register.address, value.to_bytes(size, "little"))).resp

    for r in DESIGN.registers:
        if r.access == "rw":
            assert await write(r, r.high) == AxiResp.OKAY
            assert {await write(r, r.high + 1), await write(r, r.low, size=1)} == {AxiResp.SLVERR}
            assert await master.read_dword(r.address) == r.high == h[r.name.lower()]
        elif r.access == "const":
            assert (await write(r, 0), await master.read_dword(r.address)) == (AxiResp.SLVERR, r.reset)
        elif r.access == "w1c":
            await h.cycle(set_errors=5)
            await h.cycle()
            await h.cycle(set_errors=0)
            await write(r, 4)
            assert await master.read_dword(r.address) == r.reset | 1
    assert await master.read_dword(0xFC) == 0
