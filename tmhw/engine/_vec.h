/* A 256-bit vector. The compiler's vector extension gives &, |, ^, ~ and shifts on any target; the few
 * operations it lacks are spelled out here, once for AVX2 and once for everything else. */
#ifndef TMHW_VEC_H
#define TMHW_VEC_H

#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tmhw's kernels need a little-endian CPU"
#endif

typedef uint64_t vec __attribute__((vector_size(32), aligned(1), may_alias));
/* The same in the kernels' own buffers, where it is aligned and so never straddles two cache lines. */
typedef uint64_t slot __attribute__((vector_size(32), may_alias));

static inline vec v_fill(uint64_t lane) { return (vec){lane, lane, lane, lane}; }
static inline uint64_t v_lane(vec v, int lane) { return v[lane]; }

#ifdef __AVX2__
#include <immintrin.h>

static inline int v_none(vec v) { return _mm256_testz_si256((__m256i)v, (__m256i)v); }

/* The lowest bit of each of the 32 bytes. */
static inline uint32_t v_low_bits(vec v) { return (uint32_t)_mm256_movemask_epi8((__m256i)(v << 7)); }

/* For each of the sixteen 16-bit words, whether it is at most `limit`. */
static inline uint32_t v_at_most(vec v, uint16_t limit) {
    __m256i hit = _mm256_cmpeq_epi16(_mm256_min_epu16((__m256i)v, _mm256_set1_epi16((short)limit)), (__m256i)v);
    return (uint32_t)_mm_movemask_epi8(_mm_packs_epi16(_mm256_castsi256_si128(hit), _mm256_extracti128_si256(hit, 1)));
}
#else
static inline int v_none(vec v) { return !(v[0] | v[1] | v[2] | v[3]); }

static inline uint32_t v_low_bits(vec v) {
    uint32_t bits = 0;
    for (int i = 0; i < 4; i++) /* the product gathers one bit of each byte in its top byte */
        bits |= (uint32_t)((v[i] & 0x0101010101010101u) * 0x0102040810204080u >> 56) << 8 * i;
    return bits;
}

static inline uint32_t v_at_most(vec v, uint16_t limit) {
    uint16_t words[16];
    uint32_t bits = 0;
    memcpy(words, &v, sizeof words);
    for (int i = 0; i < 16; i++)
        bits |= (uint32_t)(words[i] <= limit) << i;
    return bits;
}
#endif

static inline int cpu_has_avx2(void) {
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("popcnt");
#else
    return 0;
#endif
}

#endif
