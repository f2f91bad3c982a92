import cocotb
import numpy as np
from harness import Harness, number
from subjects import CONFIG


@cocotb.test()
async def sums_are_signed_and_do_not_overflow_and_dropped_clauses_do_not_vote(dut):
    h = await Harness(dut).start("written_valid", "upcoming_valid", "outputs_valid", "outputs_last_group")
    extremes = [(np.tile([1, 0], 4), np.full(8, 7)), (np.tile([0, 1], 4), np.full(8, 7))]
    for fires, weights in extremes + [(h.rng.randint(2, size=8), h.rng.randint(8, size=8)) for _ in range(40)]:
        dropped = h.rng.rand(8) < 0.2
        active = ~dropped & (np.arange(8) < 6)  # the last group has two spare columns
        fires[6:] = 0
        for clause in range(8):
            await h.set(written_valid=1, written_last=1, written_row=clause // 4, written_column=clause % 4)
            await h.cycle(written_weight=weights[clause], written_dropped=dropped[clause])
        await h.cycle(written_valid=0, upcoming_valid=1, upcoming_payload=0)
        await h.cycle(upcoming_payload=1)
        for group, part in enumerate([slice(0, 4), slice(4, 8)]):
            await h.set(upcoming_valid=0, outputs_valid=1, outputs_last_group=group)
            await h.set(outputs_classifying=number(fires[part]), outputs_learning=number(1 - fires[part]))
            assert h["activity_active"] == number(active[part])
            assert h["activity_fired"] == number((active * (1 - fires))[part])
            await h.cycle()
        await h.cycle(outputs_valid=0)
        signed = weights[:6] * CONFIG.polarity
        assert h["tallies_valid"] == 1
        assert h.signed("tallies_sum") == fires[:6] @ signed
        assert h.signed("tallies_vote") == (active * (1 - fires))[:6] @ signed
