import cocotb
import numpy as np
from harness import Harness, number

from tmhw.engine import spec


@cocotb.test()
async def outputs_follow_equation_3(dut):
    h = await Harness(dut).start("valid", "copy_valid", "literals", "bank", "last_bank")
    include, dropped = h.rng.random_sample((6, 4, 14)) < 0.1, h.rng.random_sample((6, 4)) < 0.2
    for row, column, word in np.ndindex(6, 4, 3):
        await h.set(copy_row=row, copy_column=column, copy_address=row + 6 * word, copy_last=word == 2)
        await h.set(copy_include=number(include[row, column, 5 * word :][:5]), copy_weight=row + 1)
        await h.cycle(copy_valid=1, copy_dropped=dropped[row, column])
    for bank in h.rng.randint(3, size=40):
        literal = spec.literals(h.rng.randint(2, size=7))
        await h.cycle(copy_valid=0, valid=1, bank=bank, literals=number(literal))
        await h.set(valid=0)
        for row in (2 * bank, 2 * bank + 1):
            await h.until("group_valid")
            active = ~dropped[row] & (np.arange(4) < 4 - 2 * (row % 2))
            assert h["group_fires"] == number(spec.clause_outputs(include[row], literal, learning=False))
            assert h["group_learning_fires"] == number(spec.clause_outputs(include[row], literal, True) & active)
            assert (h["group_bank"], h["group_last"], h["group_weights"]) == (bank, row % 2, number([row + 1] * 4, 3))
            await h.cycle()
