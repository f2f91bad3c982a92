import cocotb
import numpy as np
from harness import Harness, number

from tmhw.engine import spec


@cocotb.test()
async def outputs_follow_equation_3(dut):
    h = await Harness(dut).start("banks_valid", "written_valid", "literals", "banks_bank", "banks_last")
    include = h.rng.random_sample((6, 4, 14)) < 0.1
    for row, column, word in np.ndindex(6, 4, 3):
        await h.set(written_column=column, written_address=row + 6 * word)
        await h.cycle(written_valid=1, written_includes=number(include[row, column, 5 * word :][:5]))
    for bank in h.rng.randint(3, size=40):
        literal = spec.literals(h.rng.randint(2, size=7))
        await h.cycle(written_valid=0, banks_valid=1, banks_bank=bank, literals=number(literal))
        await h.set(banks_valid=0)
        for row in (2 * bank, 2 * bank + 1):
            await h.until("upcoming_valid")
            assert h["upcoming_payload"] == row
            assert await h.until("outputs_valid") == 2
            assert h["outputs_classifying"] == number(spec.clause_outputs(include[row], literal, learning=False))
            assert h["outputs_learning"] == number(spec.clause_outputs(include[row], literal, learning=True))
            assert (h["outputs_bank"], h["outputs_last_group"]) == (bank, row % 2)
            await h.cycle()
