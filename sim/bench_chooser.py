import cocotb
import numpy as np
from harness import Harness


@cocotb.test()
async def picks_among_the_best_or_among_all(dut):
    h = await Harness(dut).start("enabled", "tallies_valid", "tallies_last")
    for _ in range(100):
        votes, draw, explore = h.rng.randint(-1, 2, size=3), h.rng.randint(1 << 16), h.rng.rand() < 0.3
        others = not explore and h.rng.rand() < 0.4
        for arm, vote in enumerate(votes):
            await h.set(enabled=1, explore=explore, draw=draw, others=others)
            await h.cycle(tallies_valid=1, tallies_bank=arm, tallies_vote=vote, tallies_last=arm == 2)
        await h.set(tallies_valid=0)
        await h.until("decision_valid")
        candidates = np.flatnonzero(explore | ((votes == votes.max()) != (others and votes.min() < votes.max())))
        assert h["decision_payload"] == candidates[draw * len(candidates) >> 16]
