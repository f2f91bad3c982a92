import cocotb
from harness import Harness

from tmhw.hw.bus.protocol import Error, Op, header


@cocotb.test()
async def a_malformed_packet_is_dropped_whole_and_the_next_passes(dut):
    h = await Harness(dut).start("requests_valid", "requests_data", "requests_last", "words_ready")
    await h.cycle(awake=1)
    good, clause = [header(Op.TRAIN, 2), 0x55], [header(Op.WRITE_CLAUSE, 2), 5 | 7 << 16, 1, 2, 3, 4]
    for packet, error in [
        (clause, 0),
        (good[:1], Error.SHORT),
        (good * 100, Error.LONG),
        ([header(Op.TRAIN, 3), 0], Error.RANGE),
        ([header(Op.PREDICT, 0, 1 << 15), 0], Error.OPCODE),
        ([header(Op.DECIDE), 0], Error.OPCODE),
        ([clause[0], 6, *clause[2:]], Error.RANGE),
        ([clause[0], 8 << 16, *clause[2:]], Error.RANGE),
        ([*clause[:-1], 8 << 8], Error.RANGE),
    ]:
        beats = [(word, i == len(p) - 1) for p in (packet, good) for i, word in enumerate(p)]
        got, errors = [], []
        for _ in range(2 * len(beats) + 30):
            valid, ready = bool(beats) and h.rng.rand() < 0.8, h.rng.rand() < 0.7
            word, last = beats.pop(0) if valid and h["requests_ready"] else beats[0] if beats else (0, 0)
            got += [h["words_payload"]] * (h["words_valid"] and ready)
            await h.cycle(requests_valid=valid, requests_data=word, requests_last=last, words_ready=ready)
            errors += [h["error"]] * bool(h["error"])
        assert (got, errors) == ((good, [error]) if error else (packet + good, []))
