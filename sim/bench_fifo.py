import cocotb
from harness import Harness


@cocotb.test()
async def only_committed_words_come_out_and_in_order(dut):
    h = await Harness(dut).start("write_valid", "commit", "discard", "read_ready")
    await h.cycle(awake=1)
    open_words, committed, got, was_full = [], [], [], False
    for cycle in range(1500):
        writing = cycle < 1400
        write, discard = writing and h["room"] and h.rng.rand() < 0.7, h.rng.rand() < 0.1
        commit, ready = h.rng.rand() < 0.4, h.rng.rand() < (0.2 if cycle % 200 < 100 else 0.9)
        got += [h["read_payload"]] * (h["read_valid"] and ready)
        open_words += [cycle % 256] * bool(write)
        if commit or discard:
            committed, open_words = committed + open_words * (not discard), []
        await h.cycle(write_valid=write, write_payload=cycle % 256, commit=commit, discard=discard, read_ready=ready)
        was_full |= not h["room"]
    assert (got, h["empty"], was_full) == (committed, 1, True)
