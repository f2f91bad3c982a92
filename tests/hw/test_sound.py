"""The circuits from a microphone to a sample's bits equal the specification."""

import numpy as np
import pytest
from amaranth.sim import Simulator

from tmhw import FilterBank
from tmhw.hw.sound import features, filters
from tmhw.hw.sound.finder import Finder, span_in
from tmhw.model import bands


def simulate(block, bench):
    simulator = Simulator(block)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


async def give_frame(context, port, levels):
    for band, level in enumerate(levels):
        context.set(port.payload, {"level": int(level), "band": band})
        context.set(port.valid, 1)
        await context.tick()
        context.set(port.valid, 0)
        await context.tick()


def test_the_filters_equal_the_specification_in_the_cycles_that_they_state():
    samples = [0] * 4 + [32767, -32768] * 6 + np.random.RandomState(0).randint(-300, 300, 8).tolist()
    block, levels = filters.Filters(4), []

    async def bench(context):
        await context.tick().repeat(filters.MEMORY.depth)
        for sample in [*samples, 0]:
            context.set(block.samples.payload, sample)
            for cycle in range(filters.CYCLES_A_SAMPLE):
                context.set(block.samples.valid, cycle == 0)
                levels.extend([context.get(block.levels.p.level)] * context.get(block.levels.valid))
                await context.tick()

    simulate(block, bench)
    assert np.reshape(levels, (-1, bands.BANDS)).tolist() == list(bands.band_levels(samples, 4))


@pytest.mark.parametrize("bank", [FilterBank(), FilterBank(steady=True, frames=5, hop=3)], ids=["events", "steady"])
def test_the_finder_equals_the_specification(bank):
    rng = np.random.RandomState(1)
    runs = [
        (rng.choice([30, 80, 90, 100, 108, 200, 255]), rng.choice([1, 2, 5, 6, 7, 12, 70], p=[0.16] * 6 + [0.04]))
        for _ in range(100)
    ]
    loudest = [int(level - rng.randint(3)) for level, length in runs for _ in range(length)]
    block, spans = Finder(bank.framing), []

    async def bench(context):
        for level in loudest:
            await give_frame(context, block.levels, rng.permutation([level, *rng.randint(level, size=15)]))
            for _ in range(4):
                if context.get(block.spans.valid):
                    spans.append(span_in(context.get(block.spans.payload.as_value()), bank.framing))
                await context.tick()

    simulate(block, bench)
    assert len(spans) > 5 and spans == list(filter(None, map(bands.Finder(bank.framing).step, loudest)))


@pytest.mark.parametrize(
    ("bank", "length"),
    [
        (FilterBank(frames=12), 7),
        (FilterBank(), 63),
        (FilterBank(steady=True), 1),
        (FilterBank(steady=True, frames=3), 3),
    ],
)
def test_the_bits_equal_the_specification(bank, length):
    rng, framing = np.random.RandomState(length), bank.framing
    levels = (rng.randint(20, 90, (70, 1, 1)) + rng.randint(25, size=(70, 1, 16))).astype(np.uint8)
    block, bits = features.Features(framing), []

    async def bench(context):
        for frame in levels:
            await give_frame(context, block.levels, frame[0])
        context.set(block.length, length)
        for cycle in range(features.cycles_for_a_sample(framing)):
            context.set(block.start, cycle == 0)
            await context.tick()
            bits.extend([context.get(block.bits.p.value)] * context.get(block.bits.valid))

    simulate(block, bench)
    assert bits == bank.encoding.transform(bank.features(levels, [bands.Span(70 - length, 0, 69)]))[0].tolist()
