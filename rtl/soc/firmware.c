/* Classifies rows of integer readings, trains on them, and carries the model over a reset of the core.
 * Then the CPU does the same alone, with the model in C, and both are timed.
 * It is linked with no library, so any use of floating point would fail to link. */
#include "csr.h"
#include "mem.h"
#include "rows.h" /* ROWS, and the arrays `readings` and `labels` */
#include "tm_core.h"
#include "tm_core_ref.h"

#define CSR(address) (*(volatile uint32_t *)(address))
#define MOST_SAMPLE_WORDS (TM_CORE_SAMPLE_WORDS + TM_CORE_REF_SAMPLE_WORDS)

static tm_core_device core;
static tm_core_ref_machine machine;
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

static uint32_t cycles(void)
{
    CSR(CSR_TIMER0_UPDATE_VALUE_ADDR) = 1;
    return ~CSR(CSR_TIMER0_VALUE_ADDR);
}

static void print_line(const char *heading, const uint32_t *words, int count)
{
    print(heading);
    for (int i = 0; i < count; i++) print_word(words[i]);
    print("\n");
}

/* Prints a line for each row: the cycles from its readings to its class, that class, and then its class sums. */
static void classify(const char *heading, int on_the_core)
{
    for (int row = 0; row < ROWS; row++) {
        uint32_t sample[MOST_SAMPLE_WORDS], line[2 + TM_CORE_BANKS];
        int32_t *sums = (int32_t *)line + 2;
        const uint32_t start = cycles();
        expect((on_the_core ? tm_core_booleanize_int : tm_core_ref_booleanize_int)(readings[row], sample), 0, "booleanize");
        line[1] = (uint32_t)(on_the_core ? tm_core_predict(&core.bus, sample, sums) : tm_core_ref_predict(&machine, sample, sums));
        line[0] = cycles() - start;
        expect(tm_core_check(&core), 0, "predict");
        print_line(heading, line, 2 + TM_CORE_BANKS);
    }
}

/* Prints the cycles that all of these rows took. */
static void train(const char *heading, int on_the_core, int first, int end)
{
    const uint32_t start = cycles();
    for (int row = first; row < end; row++) {
        uint32_t sample[MOST_SAMPLE_WORDS];
        expect((on_the_core ? tm_core_booleanize_int : tm_core_ref_booleanize_int)(readings[row], sample), 0, "booleanize");
        expect(on_the_core ? tm_core_train(&core.bus, sample, labels[row]) : tm_core_ref_train(&machine, sample, labels[row]), 0, "train");
    }
    expect(tm_core_check(&core), 0, "check after training");
    const uint32_t taken = cycles() - start;
    print_line(heading, &taken, 1);
}

int main(void)
{
    CSR(CSR_TIMER0_LOAD_ADDR) = 0xFFFFFFFFu; /* The timer counts down from here. */
    CSR(CSR_TIMER0_EN_ADDR) = 1;
    tm_core_attach(&core, TM_CORE_BASE);
    expect(tm_core_open(&core), 0, "open");
    expect(tm_core_restore(&core, tm_core_model, TM_CORE_MODEL_WORDS), 0, "load the trained model");
    classify("core_before", 1);
    train("core_training", 1, 0, ROWS / 2);
    expect(tm_core_save_image(&core.bus, image), 0, "save");

    CSR(CSR_TM_CORE_RESET_ADDR) = 1;
    CSR(CSR_TM_CORE_RESET_ADDR) = 0;
    expect(tm_core_check(&core), TM_CORE_WAS_RESET, "notice the reset");
    expect(tm_core_has_model(&core), 0, "be blank after the reset");
    expect(tm_core_restore(&core, image, TM_CORE_IMAGE_WORDS), 0, "restore");

    train("core_training", 1, ROWS / 2, ROWS);
    classify("core_after", 1);
    expect(tm_core_save_image(&core.bus, image), 0, "save again");
    print_line("core_image", image, TM_CORE_IMAGE_WORDS);

    tm_core_ref_init(&machine);
    classify("cpu_before", 0);
    train("cpu_training", 0, 0, ROWS);
    classify("cpu_after", 0);
    tm_core_ref_save_image(&machine, image);
    print_line("cpu_image", image, TM_CORE_IMAGE_WORDS);
    stop();
}
