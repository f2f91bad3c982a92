import cocotb
from harness import Harness, number
from subjects import CONFIG, GEOMETRY

from tmhw.engine import spec
from tmhw.model.machine import Machine


@cocotb.test()
async def each_bank_draws_as_the_specification_does(dut):
    h = await Harness(dut).start("want", "bank", "draw", "last_word", "choose", "last_group", "shift")
    machine = Machine(CONFIG, 7)

    async def fetch(bank):
        await h.set(want=1, bank=bank, highest_rare=CONFIG.threshold - 1)
        await h.until("present")

    for bank, states in enumerate(machine.streams):
        await fetch(bank)
        for state in states:
            await h.cycle(shift=1, shift_in=state)
        await h.set(shift=0)
    for bank in h.rng.randint(3, size=30):
        await fetch(bank)
        rare = spec.rare_events(machine, bank)
        for word in range(GEOMETRY.words):
            await h.cycle(draw=1, last_word=word == GEOMETRY.words - 1)
            expected = rare[5 * word :][:5]
            assert h["rare"] % (1 << len(expected)) == number(expected)
        await h.set(draw=0)
        draws = spec.uniform(CONFIG.bank_polynomials[-1], machine.streams[bank], -1, 6, 1 << 16)
        for group, expected in enumerate([draws[:4], draws[4:]]):
            assert h["choices"] % (1 << 16 * len(expected)) == number(expected, 16)
            await h.cycle(choose=1, last_group=group)
        await h.set(choose=0)
