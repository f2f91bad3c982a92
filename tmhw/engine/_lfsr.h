/* The step from one block of a stream to the next; _lfsr.pxi describes the buffer. */
#ifndef TMHW_LFSR_H
#define TMHW_LFSR_H

#include "_vec.h"

#define EACH_SLOT _Pragma("GCC unroll 31") for (int i = 0; i < 31; i++)

/* Replace a stream's block with the next one: for degree 31 and constant taps, and then for any polynomial. */
ALWAYS_INLINE void advance_31(slot *buffer, int p, int q, int r) {
    slot *block = buffer + 1;
    buffer[0] = block[30];
    EACH_SLOT block[i] ^= block[(i + p) % 31] ^ block[(i + q) % 31] ^ block[(i + r) % 31];
}

static void advance_any(slot *buffer, int degree, int p, int q, int r) {
    slot *block = buffer + 1;
    buffer[0] = block[degree - 1];
    for (int i = 0; i < degree; i++)
        block[i] ^= block[(i + p) % degree] ^ block[(i + q) % degree] ^ block[(i + r) % degree];
}

/* The same for the stream that chooses clauses, whose usual taps are made constants. */
static void advance(slot *buffer, int degree, int p, int q, int r) {
    if (degree == 31 && p == 3 && q == 4 && r == 11)
        advance_31(buffer, 3, 4, 11);
    else
        advance_any(buffer, degree, p, q, r);
}

/* One step of comparing draws with a threshold, from the lowest bit up. `below` holds the result for the lower bits,
 * and `threshold` is this bit of the threshold. */
static __attribute__((noinline)) void compare_bit(slot *below, const slot *draws, long slots, int threshold) {
    if (threshold)
        for (long i = 0; i < slots; i++) below[i] |= ~draws[i];
    else
        for (long i = 0; i < slots; i++) below[i] &= ~draws[i];
}

/* Advance a stream by `blocks` blocks, and take each new slot into the comparison in `below`. */
typedef void (*draw_fn)(slot *buffer, slot *below, long blocks, int threshold, int degree, int p, int q, int r);

static void draw_any(slot *buffer, slot *below, long blocks, int threshold, int degree, int p, int q, int r) {
    for (; blocks; blocks--, below += degree) {
        advance_any(buffer, degree, p, q, r);
        compare_bit(below, buffer + 1, degree, threshold);
    }
}

/* With constant taps the loop unrolls, and under AVX-512 the block stays in registers from first to last.
 * These are the polynomials of degree 31 in lfsr.py that give draw bits. Any other works too, only more slowly. */
#define DRAW_TAPS(X) \
    X(1, 2, 3) X(2, 3, 5) X(2, 4, 5) X(1, 2, 6) X(2, 4, 6) X(1, 3, 7) X(3, 5, 7) X(2, 6, 8) \
    X(5, 6, 8) X(5, 7, 8) X(1, 3, 9) X(1, 5, 9) X(4, 5, 9) X(4, 8, 9) X(5, 6, 10) X(1, 9, 10)

#ifdef __AVX512F__
/* The empty statement holds the compiler to this order, in which the block only just fits the registers. */
ALWAYS_INLINE slot xor_four(slot a, slot b, slot c, slot d) {
    a = (slot)_mm512_ternarylogic_epi64((__m512i)a, (__m512i)b, (__m512i)c, 0x96) ^ d;
    __asm__ volatile("" : "+v"(a));
    return a;
}

#define DRAW_BLOCKS(P, Q, R, combine) \
    do { \
        buffer[0] = block[30]; \
        EACH_SLOT { \
            block[i] = xor_four(block[i], block[(i + P) % 31], block[(i + Q) % 31], block[(i + R) % 31]); \
            below[i] = below[i] combine ~block[i]; \
        } \
        below += 31; \
    } while (--blocks)
#define DEFINE_DRAW(P, Q, R) \
    static void draw_##P##_##Q##_##R( \
        slot *buffer, slot *below, long blocks, int threshold, int degree, int p, int q, int r \
    ) { \
        slot block[31]; \
        EACH_SLOT block[i] = buffer[1 + i]; \
        if (threshold) DRAW_BLOCKS(P, Q, R, |); else DRAW_BLOCKS(P, Q, R, &); \
        EACH_SLOT buffer[1 + i] = block[i]; \
    }
#else
#define DEFINE_DRAW(P, Q, R) \
    static void draw_##P##_##Q##_##R( \
        slot *buffer, slot *below, long blocks, int threshold, int degree, int p, int q, int r \
    ) { \
        for (; blocks; blocks--, below += 31) { \
            advance_31(buffer, P, Q, R); \
            compare_bit(below, buffer + 1, 31, threshold); \
        } \
    }
#endif
DRAW_TAPS(DEFINE_DRAW)

static inline draw_fn draw_for(int degree, int p, int q, int r) {
#define MATCH_DRAW(P, Q, R) if (degree == 31 && p == P && q == Q && r == R) return draw_##P##_##Q##_##R;
    DRAW_TAPS(MATCH_DRAW)
    return draw_any;
}

#endif
