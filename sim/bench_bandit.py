import os

import cocotb

import tmhw
from tmhw.sim import CoreDriver


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def freeze_closes_a_decision_without_learning(dut):
    core, bandit = CoreDriver(dut, os.environ["BUNDLE"]), tmhw.load(os.environ["BUNDLE"] + "/model.npz")
    await core.reset()
    core.stall(0.3)
    for i, bits in enumerate(bandit.booleanizer.transform(core.example_rows(30))):
        await core.write("FREEZE", i % 3 == 0)
        arm, tag = await core.choose(bits)
        assert (arm, tag) == (bandit.choose(bits), i)
        await core.reward(tag, i / 30)
        if i % 3:
            bandit.update(bits, arm, i / 30)
    assert await core.read("STEPS") == 20 * 3
    assert ((await core.read_back()).votes(bits) == bandit.votes(bits)).all()
