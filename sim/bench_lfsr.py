import cocotb
from harness import Harness
from subjects import SMALL_POLYNOMIAL


@cocotb.test()
async def leaps_through_its_whole_period(dut):
    h, state, seen = await Harness(dut).start("leap", "last", "load"), 1, set()
    for _ in range(255):
        assert (h["state"], h["bits"]) == (state, SMALL_POLYNOMIAL.leap(state, 37)[0])
        seen.add(state)
        await h.cycle(leap=1)
        state = SMALL_POLYNOMIAL.leap(state, 37)[1]
    assert (state, len(seen)) == (1, 255)


@cocotb.test()
async def load_wins_over_leap_and_the_last_leap_is_shorter(dut):
    h = await Harness(dut).start("leap", "last", "load")
    await h.cycle(load=1, leap=1, new_state=0x5A)
    await h.cycle(load=0, last=1)
    await h.cycle(leap=0)
    assert h["state"] == SMALL_POLYNOMIAL.leap(0x5A, 11)[1]
