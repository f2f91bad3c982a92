// The C driver on a Verilated core. Reads rows of numbers, each with its label last, and prints what the driver gives.
// It uses only what the first release of the driver had, so leave it as it is: it shows that such programs still work.
#include <cstdio>
#include <cstring>
#include <vector>

#include "Vtm_core.h"
#include "tm_core.h"

static Vtm_core core;

static void tick() {
    core.aclk = 0, core.eval();
    core.aclk = 1, core.eval();
}

static int send(void *, const void *data, size_t bytes) {
    for (size_t at = 0; at < bytes; at += 4) {
        memcpy(&core.s_axis_tdata, (const char *)data + at, 4);
        core.s_axis_tlast = at + 4 >= bytes, core.s_axis_tvalid = 1;
        while (!core.s_axis_tready) tick();
        tick();
    }
    core.s_axis_tvalid = 0;
    return 0;
}

static int receive(void *, void *data, size_t bytes) {
    const size_t beat = sizeof core.m_axis_tdata;
    for (size_t at = 0; at < bytes; at += beat) {
        for (int wait = 0; !core.m_axis_tvalid; wait++, tick())
            if (wait > 100000) return 1;
        if (core.m_axis_tlast != (at + beat >= bytes)) return 1;
        memcpy((char *)data + at, &core.m_axis_tdata, beat);
        core.m_axis_tready = 1, tick(), core.m_axis_tready = 0;
    }
    return 0;
}

int main() {
    const tm_core_bus bus = {nullptr, send, receive};
    core.aresetn = 0, tick(), core.aresetn = 1;
#ifdef TM_CORE_STATE_WORDS
    std::vector<uint32_t> image(1 << 20);
    FILE *file = fopen("model.bin", "rb");
    if (tm_core_load(&bus, image.data(), fread(image.data(), 4, image.size(), file))) return 1;
#endif
    double row[TM_CORE_COLUMNS + 1];
    for (;;) {
        for (double &value : row)
            if (scanf("%lf", &value) != 1) goto done;
        uint32_t sample[TM_CORE_SAMPLE_WORDS];
        int32_t sums[TM_CORE_BANKS];
        if (tm_core_booleanize(row, sample)) return 2;
#ifdef TM_CORE_OP_DECIDE
        uint16_t tag;
        const int winner = tm_core_decide(&bus, sample, &tag, sums);
        tm_core_reward(&bus, tag, winner == row[TM_CORE_COLUMNS]);
#else
        const int winner = tm_core_predict(&bus, sample, sums);
#endif
#ifdef TM_CORE_OP_TRAIN
        tm_core_train(&bus, sample, (int)row[TM_CORE_COLUMNS]);
#endif
        printf("%d %d %d %d\n", winner, sums[0], sums[1], sums[2]);
    }
done:
#ifdef TM_CORE_STATE_WORDS
    if (tm_core_save(&bus, image.data())) return 3;
    fwrite(image.data(), 4, TM_CORE_STATE_WORDS, fopen("saved.bin", "wb"));
#endif
    return tm_core_category(1, "red") != 2 || tm_core_category(1, "re") != -1;
}
