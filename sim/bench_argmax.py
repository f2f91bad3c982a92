import cocotb
import numpy as np
from harness import Harness

from tmhw.model.head import classifying_head


@cocotb.test()
async def ties_go_to_the_lowest_class(dut):
    h = await Harness(dut).start("tally_valid", "tally_last")
    for sums in np.array(list(np.ndindex(3, 3, 3))) * 21 - 21:
        for bank, value in enumerate(sums):
            await h.cycle(tally_valid=1, tally_bank=bank, tally_sum=value, tally_last=bank == 2)
        assert (h["valid"], h["winner"]) == (1, classifying_head(len(sums)).decide(sums))
