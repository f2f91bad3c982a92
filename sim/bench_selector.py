import cocotb
import numpy as np
from harness import Harness, number

from tmhw.engine import spec
from tmhw.model.config import alternating_polarity


@cocotb.test(timeout_time=100, timeout_unit="us")
async def hands_on_exactly_the_clauses_that_change(dut):
    h = await Harness(dut).start(
        "start", "error_known", "chosen_ready", "choices_draws", "activity_fired", "activity_active"
    )
    total = 0
    for _ in range(60):
        draws, (fires, active) = h.rng.randint(1 << 16, size=8), h.rng.random_sample((2, 8)) < 0.7
        error, up = h.rng.randint(-2, 13), h.rng.randint(2)
        type_i = spec.gets_type_i(alternating_polarity(8), up)
        chosen = np.flatnonzero((draws * 10 >> 16 < error) & active & (type_i | fires))
        await h.cycle(start=1, error_known=0, margin=5, error=error, up=up, first_row=2)
        got, drawn, group = [], 0, 0
        while h["busy"]:
            await h.set(start=0, error_known=h["error_known"] | (h.rng.rand() < 0.3), chosen_ready=h.rng.rand() < 0.6)
            await h.set(choices_draws=number(draws[4 * drawn :][:4], 16))
            await h.set(activity_fired=number(fires[4 * group :][:4]), activity_active=number(active[4 * group :][:4]))
            if h["chosen_valid"] and h["chosen_ready"]:
                got.append((4 * (h["chosen_row"] - 2) + h["chosen_column"], h["chosen_type_i"], h["chosen_fired"]))
            drawn, group = drawn + h["choices_take"], h["next_group"]
            await h.cycle()
        assert (got, drawn) == ([(j, type_i[j], fires[j]) for j in chosen], 2)
        total += len(got)
    assert total > 50
