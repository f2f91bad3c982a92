import cocotb
import numpy as np
from harness import Harness, planes

from tmhw.engine import spec


@cocotb.test()
async def every_state_follows_tables_1_and_2(dut):
    h, states = await Harness(dut).start("over_budget"), np.arange(8)
    for kind, literal, rare in np.ndindex(4, 2, 2):
        literal, rare = np.bool_(literal), np.bool_(rare)
        old = states // 2 if kind == 3 and not literal else states  # a clause that fired includes no false literal
        await h.cycle(feedback=kind, literals=255 * literal, rare=255 * rare)
        await h.set(old=planes(old, 3))
        type_i = spec.type_i(old, literal, np.bool_(kind == 1), rare, 8, boost=False)
        assert h["updated"] == planes([old, type_i, type_i, spec.type_ii(old, literal, np.True_, 8)][kind], 3)
