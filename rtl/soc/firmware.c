/* Classifies rows of integer readings, trains on them, and carries the model over a reset of the core.
 * It is linked with no library, so any use of floating point would fail to link. */
#include "csr.h"
#include "mem.h"
#include "rows.h" /* ROWS, and the arrays `readings` and `labels` */
#include "tm_core.h"

#define CSR(address) (*(volatile uint32_t *)(address))

static tm_core_device core;
static uint32_t image[TM_CORE_IMAGE_WORDS];

static void print_char(char c)
{
    while (CSR(CSR_UART_TXFULL_ADDR)) continue;
    CSR(CSR_UART_RXTX_ADDR) = (uint8_t)c;
}

static void print(const char *text)
{
    while (*text) print_char(*text++);
}

static void print_word(uint32_t word)
{
    print_char(' ');
    int shift = 28;
    while (shift && !(word >> shift)) shift -= 4;
    for (; shift >= 0; shift -= 4) print_char("0123456789abcdef"[word >> shift & 15]);
}

/* The bench stops at the character EOT. */
__attribute__((noreturn)) static void stop(void)
{
    print("\n\4");
    for (;;) continue;
}

static void expect(int result, int wanted, const char *step)
{
    if (result == wanted) return;
    print("\nfailed: ");
    print(step);
    print_word((uint32_t)result);
    stop();
}

/* Prints a line for each row: its class, and then its class sums. */
static void classify(const char *heading)
{
    for (int row = 0; row < ROWS; row++) {
        uint32_t sample[TM_CORE_SAMPLE_WORDS];
        int32_t sums[TM_CORE_BANKS];
        expect(tm_core_booleanize_int(readings[row], sample), 0, "booleanize");
        const int winner = tm_core_predict(&core.bus, sample, sums);
        expect(tm_core_check(&core), 0, "predict");
        print(heading);
        print_word((uint32_t)winner);
        for (int bank = 0; bank < TM_CORE_BANKS; bank++) print_word((uint32_t)sums[bank]);
        print("\n");
    }
}

static void train(int first, int end)
{
    for (int row = first; row < end; row++) {
        uint32_t sample[TM_CORE_SAMPLE_WORDS];
        expect(tm_core_booleanize_int(readings[row], sample), 0, "booleanize");
        expect(tm_core_train(&core.bus, sample, labels[row]), 0, "train");
    }
    expect(tm_core_check(&core), 0, "check after training");
}

int main(void)
{
    tm_core_attach(&core, TM_CORE_BASE);
    expect(tm_core_open(&core), 0, "open");
    expect(tm_core_restore(&core, tm_core_model, TM_CORE_MODEL_WORDS), 0, "load the trained model");
    classify("before");
    train(0, ROWS / 2);
    expect(tm_core_save_image(&core.bus, image), 0, "save");

    CSR(CSR_TM_CORE_RESET_ADDR) = 1;
    CSR(CSR_TM_CORE_RESET_ADDR) = 0;
    expect(tm_core_check(&core), TM_CORE_WAS_RESET, "notice the reset");
    expect(tm_core_has_model(&core), 0, "be blank after the reset");
    expect(tm_core_restore(&core, image, TM_CORE_IMAGE_WORDS), 0, "restore");

    train(ROWS / 2, ROWS);
    classify("after");
    expect(tm_core_save_image(&core.bus, image), 0, "save again");
    print("image");
    for (int i = 0; i < TM_CORE_IMAGE_WORDS; i++) print_word(image[i]);
    stop();
}
