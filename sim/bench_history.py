import cocotb
from harness import Harness


@cocotb.test()
async def each_ring_keeps_its_newest_entries(dut):
    h, rings = await Harness(dut).start("arm", "append", "forget", "age"), [[], [], []]
    for entry, arm in enumerate(h.rng.randint(3, size=80)):
        forget = h.rng.rand() < 0.05
        await h.cycle(arm=arm, entry=entry)
        await h.cycle(append=not forget, forget=forget)
        await h.cycle(append=0, forget=0)
        rings[arm] = [] if forget else [entry, *rings[arm]][:5]
        assert h["count"] == len(rings[arm])
        for age, expected in enumerate(rings[arm]):
            for _ in range(4):
                await h.cycle(age=age)
            assert h["found"] == expected
