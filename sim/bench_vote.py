import cocotb
import numpy as np
from harness import Harness, number

from tmhw.model.config import alternating_polarity


@cocotb.test()
async def sums_are_signed_and_do_not_overflow(dut):
    h = await Harness(dut).start("group_valid", "group_last", "group_bank", "group_last_bank")
    extremes = [(np.tile([1, 0], 3), np.full(6, 7)), (np.tile([0, 1], 3), np.full(6, 7))]
    for fires, weights in extremes + [(h.rng.randint(2, size=6), h.rng.randint(8, size=6)) for _ in range(40)]:
        for group in (0, 1):
            await h.set(group_fires=number(fires[4 * group :][:4]), group_weights=number(weights[4 * group :][:4], 3))
            await h.cycle(group_valid=1, group_last=group, group_learning_fires=number(1 - fires[4 * group :][:4]))
        await h.cycle(group_valid=0)
        signed = weights * alternating_polarity(6)
        assert (h["tally_valid"], h.signed("tally_sum"), h.signed("tally_vote")) == (
            1,
            fires @ signed,
            (1 - fires) @ signed,
        )
