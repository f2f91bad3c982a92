// Clocks the SoC and prints what its UART sends, up to the character EOT. The arguments are the clock cycles in a bit,
// and the most cycles that may pass without a character.
#include <cstdio>
#include <cstdlib>

#include "Vsoc.h"

int main(int, char **arguments) {
    const double cycles_per_bit = atof(arguments[1]);
    const long patience = atol(arguments[2]);
    Vsoc soc;
    long cycles = 0;
    const auto run_until = [&](double end) {
        for (; cycles < end; cycles++) soc.clk = 0, soc.eval(), soc.clk = 1, soc.eval();
    };
    soc.serial_rx = 1;
    run_until(8);  // The line is not yet idle during the reset.
    for (;;) {
        for (const long since = cycles; soc.serial_tx; run_until(cycles + 1))
            if (cycles - since > patience) return puts("\nerror: the firmware has stopped sending"), 1;
        const long start = cycles;
        int character = 0;
        for (int bit = 0; bit < 8; bit++) {
            run_until(start + (bit + 1.5) * cycles_per_bit);
            character |= soc.serial_tx << bit;
        }
        run_until(start + 9.5 * cycles_per_bit);
        if (character == 4) return printf("cycles %lx\n", cycles), 0;
        putchar(character);
    }
}
