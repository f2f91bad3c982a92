/* The step from one block of a stream to the next; _lfsr.pxi describes the buffer. */
#ifndef TMHW_LFSR_H
#define TMHW_LFSR_H

#include "_vec.h"

typedef void (*advance_fn)(slot *buffer, int degree, int p, int q, int r);

static void advance_any(slot *buffer, int degree, int p, int q, int r) {
    slot *block = buffer + 1;
    buffer[0] = block[degree - 1];
    for (int i = 0; i < degree; i++)
        block[i] ^= block[(i + p) % degree] ^ block[(i + q) % degree] ^ block[(i + r) % degree];
}

/* With constant taps the loop unrolls and its window stays in registers: one load a vector instead of four.
 * These are the polynomials of degree 31 in lfsr.py. Any other works too, only more slowly. */
#define USUAL_TAPS(X) \
    X(1, 2, 3) X(2, 3, 5) X(2, 4, 5) X(1, 2, 6) X(2, 4, 6) X(1, 3, 7) \
    X(3, 5, 7) X(2, 6, 8) X(5, 6, 8) X(5, 7, 8) X(1, 3, 9) X(1, 5, 9) \
    X(4, 5, 9) X(4, 8, 9) X(5, 6, 10) X(1, 9, 10) X(1, 2, 11) X(3, 4, 11)

#define DEFINE_ADVANCE(P, Q, R) \
    static void advance_##P##_##Q##_##R(slot *buffer, int degree, int p, int q, int r) { \
        slot *block = buffer + 1; \
        buffer[0] = block[30]; \
        _Pragma("GCC unroll 31") for (int i = 0; i < 31; i++) \
            block[i] ^= block[(i + P) % 31] ^ block[(i + Q) % 31] ^ block[(i + R) % 31]; \
    }
USUAL_TAPS(DEFINE_ADVANCE)

static inline advance_fn advance_for(int degree, int p, int q, int r) {
#define MATCH_ADVANCE(P, Q, R) if (degree == 31 && p == P && q == Q && r == R) return advance_##P##_##Q##_##R;
    USUAL_TAPS(MATCH_ADVANCE)
    return advance_any;
}

#endif
