import os

import cocotb

import tmhw
from tmhw.sim import CoreDriver


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_batch_goes_in_and_comes_out_as_one_packet(dut):
    core, model = CoreDriver(dut, os.environ["BUNDLE"]), tmhw.load(os.environ["BUNDLE"] + "/model.npz")
    await core.reset()
    core.stall(0.5)
    X = core.example_rows(300)
    await core.send([sum(int(bit) << i for i, bit in enumerate(row)) for row in model.booleanizer_.transform(X)])
    assert model.classes_[[word & 0xFFFF for word in await core.receive()]].tolist() == model.predict(X).tolist()
