import cocotb
from harness import Harness, number
from subjects import CONFIG, GEOMETRY

from tmhw.engine import spec
from tmhw.model.machine import Machine


@cocotb.test()
async def each_bank_draws_as_the_specification_does(dut):
    draws_and_choices = ["events_draw", "events_last_word", "choices_take", "choices_last_group"]
    h = await Harness(dut).start("streams_want", "streams_bank", "streams_shift", *draws_and_choices)
    machine = Machine(CONFIG, 7)

    async def fetch(bank):
        await h.set(streams_want=1, streams_bank=bank, highest_rare=CONFIG.threshold - 1)
        await h.until("streams_present")

    for bank, states in enumerate(machine.streams):
        await fetch(bank)
        for state in states:
            await h.cycle(streams_shift=1, streams_shift_in=state)
        await h.set(streams_shift=0)
    for bank in h.rng.randint(3, size=30):
        await fetch(bank)
        rare = spec.rare_events(machine, bank)
        for word in range(GEOMETRY.words):
            await h.cycle(events_draw=1, events_last_word=word == GEOMETRY.words - 1)
            expected = rare[5 * word :][:5]
            assert h["events_rare"] % (1 << len(expected)) == number(expected)
        await h.set(events_draw=0)
        draws = spec.uniform(CONFIG.bank_polynomials[-1], machine.streams[bank], -1, 6, 1 << 16)
        for group, expected in enumerate([draws[:4], draws[4:]]):
            assert h["choices_draws"] % (1 << 16 * len(expected)) == number(expected, 16)
            await h.cycle(choices_take=1, choices_last_group=group)
        await h.set(choices_take=0)
