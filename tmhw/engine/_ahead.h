/* Evaluating strict clauses on several samples at once. `fire_ahead` in _pool.pxi describes the arguments. */
#ifndef TMHW_AHEAD_H
#define TMHW_AHEAD_H

#include "_vec.h"

enum { AHEAD = 4 };

#ifdef __AVX512F__
/* Testing a register costs as much as filling it, so the conflicts of the four samples are packed into one first.
 * Packing saturates, and so never turns a conflict into zero. */
ALWAYS_INLINE void fire_some(
    const vec *included, const vec **samples, uint64_t which, uint64_t *fires, long vectors, int spare
) {
    uint16_t failed[64] = {0}; /* for each clause, bits i, i + 4, i + 8 and i + 12 are about sample i */
    for (uint64_t left = which; left; left &= left - 1) {
        const long j = __builtin_ctzll(left);
        __m512i conflicts[AHEAD];
        for (int i = 0; i < AHEAD; i++)
            conflicts[i] = last_conflicts(included + j * vectors, samples[i], vectors, spare);
        for (long v = 0; v < vectors - 2; v += 2)
            for (int i = 0; i < AHEAD; i++)
                conflicts[i] = add_conflicts(conflicts[i], included + j * vectors + v, samples[i] + v);
        __m512i packed = _mm512_packs_epi16(
            _mm512_packs_epi32(conflicts[0], conflicts[1]), _mm512_packs_epi32(conflicts[2], conflicts[3])
        );
        failed[j] = _mm512_test_epi32_mask(packed, packed);
    }
    const __m512i first = _mm512_loadu_si512(failed), second = _mm512_loadu_si512(failed + 32);
    for (int i = 0; i < AHEAD; i++) {
        const __m512i bits = _mm512_set1_epi16((short)(0x1111 << i));
        uint64_t held = _mm512_testn_epi16_mask(first, bits) | (uint64_t)_mm512_testn_epi16_mask(second, bits) << 32;
        fires[i] = (fires[i] & ~which) | (held & which);
    }
}
#else
ALWAYS_INLINE void fire_some(
    const vec *included, const vec **samples, uint64_t which, uint64_t *fires, long vectors, int spare
) {
    uint64_t held[AHEAD] = {0};
    for (uint64_t left = which; left; left &= left - 1) {
        const vec *clause = included + __builtin_ctzll(left) * vectors;
        for (int i = 0; i < AHEAD; i++)
            held[i] |= left & -left & -(uint64_t)satisfied(clause, samples[i], vectors - spare);
    }
    for (int i = 0; i < AHEAD; i++)
        fires[i] = (fires[i] & ~which) | held[i];
}
#endif

#endif
