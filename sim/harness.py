"""A block's clock and reset. Inputs change, and outputs are read, on the falling edge."""

import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, Timer


class Harness:
    def __init__(self, dut):
        self.dut, self.rng = dut, np.random.RandomState(0)

    async def start(self, *idle):
        """Reset, with the named inputs at zero."""
        Clock(self.dut.clk, 10, unit="ns").start(start_high=False)
        await self.cycle(rst=1, **dict.fromkeys(idle, 0))
        await self.cycle()
        await self.cycle(rst=0)
        return self

    async def set(self, **inputs):
        for name, value in inputs.items():
            getattr(self.dut, name).value = int(value)
        await Timer(1, "ns")

    async def cycle(self, **inputs):
        await self.set(**inputs)
        await FallingEdge(self.dut.clk)

    async def until(self, name, limit=100):
        """The number of cycles until an output is high."""
        for cycles in range(limit):
            if self[name]:
                return cycles
            await self.cycle()
        raise TimeoutError(name)

    def __getitem__(self, name):
        return int(getattr(self.dut, name).value)

    def signed(self, name):
        return getattr(self.dut, name).value.to_signed()


def number(values, bits=1):
    """Fields packed from the lowest bit."""
    return sum(int(value) << bits * i for i, value in enumerate(values))


def planes(states, bits):
    return number([state >> bit & 1 for bit in range(bits) for state in states])
