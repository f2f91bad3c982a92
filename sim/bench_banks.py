import cocotb
import numpy as np
from harness import Harness, number

from tmhw.engine import spec


@cocotb.test()
async def a_clause_is_updated_in_place_and_copied_out(dut):
    control = [f"access_{name}" for name in ("open", "step", "fetch", "store", "blank", "shift", "dropped")]
    h = await Harness(dut).start("chosen_valid", "events_rare", "literals", *control)
    await h.cycle(access_open=1, access_row=3, access_column=1, access_blank=1, access_store=1, access_weight=1)
    for _ in range(6):
        await h.cycle(access_open=0, access_step=1)
    await h.cycle(access_step=0, access_blank=0, access_store=0)
    states, weight = np.full(14, 3), 1
    for _ in range(60):
        literal, rare = spec.literals(h.rng.rand(7) < 0.9), h.rng.rand() < 0.3
        fired, type_i = spec.clause_outputs(states >= 4, literal, learning=True), h.rng.rand() < 0.7
        await h.set(literals=number(literal), events_rare=31 * rare)
        await h.cycle(chosen_valid=1, chosen_row=3, chosen_column=1, chosen_type_i=type_i, chosen_fired=fired)
        await h.set(chosen_valid=0)
        if type_i:
            states, weight = spec.type_i(states, literal, fired, np.bool_(rare), 8, True), min(7, weight + fired)
        else:
            states, weight = spec.type_ii(states, literal, fired, 8), max(1, weight - fired)
        await h.until("written_valid")
        for word in range(3):
            assert (h["written_address"], h["written_includes"]) == (3 + 6 * word, number(states[5 * word :][:5] >= 4))
            assert not h["written_last"] or h["written_weight"] == weight
            await h.cycle()
    assert weight > 1
