// The C driver's registers on a Verilated Wishbone core, as a library that tests call step by step.
#include "Vtm_core.h"
#include "tm_core.h"

static Vtm_core &core() {
    static Vtm_core *only;
    if (!only) {
        VerilatedContext *const context = new VerilatedContext;
        context->threads(1);  // Otherwise it would leave idle threads in the process of the tests.
        only = new Vtm_core(context);
    }
    return *only;
}

static void tick() {
    core().clk = 0, core().eval();
    core().clk = 1, core().eval();
}

static uint32_t cycle(uint32_t offset, bool write, uint32_t value) {
    Vtm_core &bus = core();
    bus.wb_adr = offset / 4, bus.wb_we = write, bus.wb_dat_w = value, bus.wb_sel = 15, bus.wb_cyc = bus.wb_stb = 1;
    while (!bus.wb_ack) tick();
    const uint32_t answer = bus.wb_dat_r;
    tick();
    bus.wb_cyc = bus.wb_stb = 0;
    return answer;
}

static tm_core_device device;

extern "C" {
// While this is set, every register reads as `stuck_at` and no write arrives.
bool stuck;
uint32_t stuck_at;

uint32_t read_register(void *, uint32_t offset) { return stuck ? stuck_at : cycle(offset, false, 0); }

void write_register(void *, uint32_t offset, uint32_t value) {
    if (!stuck) cycle(offset, true, value);
}

void reset() { core().rst = 1, tick(), core().rst = 0; }

tm_core_device *attached() {
    tm_core_attach(&device, 0);
    device.read_register = read_register, device.write_register = write_register;
    return &device;
}
}
