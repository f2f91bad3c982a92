import os

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

import tmhw
from tmhw.flow.host import packets
from tmhw.hw.bus.protocol import Error, Flag, Op, header
from tmhw.model.machine import Machine, first_difference
from tmhw.sim import CoreDriver

BUNDLE = os.environ["BUNDLE"]


async def started(dut):
    core = CoreDriver(dut, BUNDLE)
    await core.reset()
    core.stall(0.3)
    return core, tmhw.load(f"{BUNDLE}/model.npz")


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def trains_with_a_clause_mask_as_the_engine_does(dut):
    core, model = await started(dut)
    X, y = core.example_rows(30), np.resize(model.classes_, 30)
    await core.load()
    await core.set_mask(model.set_params(clause_drop=0.3).clause_mask())
    await core.train(X, y)
    assert first_difference(model.partial_fit(X, y)._machine, (await core.read_back())._machine) is None
    assert (await core.predict(X) == model.predict(X)).all()


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def a_reset_at_any_point_of_an_update_leaves_a_blank_core_that_says_so(dut):
    core, model = await started(dut)
    blank = Machine(model._machine.config, model._machine.seed)
    for delay in range(6, 50, 4):
        await core.write("ERRORS", Error.RESET)
        await core.send([header(Op.TRAIN, 1, Flag.QUIET), 0xABC])
        await ClockCycles(dut.aclk, delay)
        await core.reset()
        assert await core.read("ERRORS") == Error.RESET
        await core.send(next(packets.state(blank))[1])  # A blank core shows nothing until a clause is written.
        assert first_difference(blank, (await core.read_back())._machine) is None


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def the_error_pin_follows_the_register(dut):
    core, _ = await started(dut)
    await core.load()
    await core.send([header(Op.TRAIN, 3), 0])
    await core.predict(core.example_rows(1))
    assert dut.error.value == 1
    await core.write("ERRORS", Error.RANGE)
    await ClockCycles(dut.aclk, 2)
    assert dut.error.value == 0
