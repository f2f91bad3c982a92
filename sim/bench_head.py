import cocotb
import numpy as np
from harness import Harness
from subjects import CONFIG


@cocotb.test()
async def ties_go_to_the_lowest_class(dut):
    h = await Harness(dut).start("tallies_valid", "tallies_last")
    for sums in np.array(list(np.ndindex(3, 3, 3))) * 21 - 21:
        for bank, value in enumerate(sums):
            await h.cycle(tallies_valid=1, tallies_bank=bank, tallies_sum=value, tallies_last=bank == 2)
        assert (h["decision_valid"], h["decision_payload"]) == (1, CONFIG.head.decide(sums))
