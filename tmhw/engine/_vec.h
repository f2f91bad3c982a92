/* A 256-bit vector. The compiler's vector extension gives &, |, ^, ~ and shifts on any target; the few
 * operations it lacks are spelled out here, once for AVX2 and once for everything else. */
#ifndef TMHW_VEC_H
#define TMHW_VEC_H

#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tmhw's kernels need a little-endian CPU"
#endif

/* The kernels pass constants to their `inline` functions, and are slow unless those really are inlined. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))

typedef uint64_t vec __attribute__((vector_size(32), aligned(1), may_alias));

/* The unit of the random streams' buffers: aligned, and as wide as the CPU's registers. It changes no result. */
#ifdef __AVX512F__
#define SLOT_BYTES 64
#else
#define SLOT_BYTES 32
#endif
typedef uint64_t slot __attribute__((vector_size(SLOT_BYTES), may_alias));

static inline slot s_fill(uint64_t lane) { return (slot){0} | lane; }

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
        bits |= (uint32_t)(((v[i] & 0x0101010101010101u) * 0x0102040810204080u) >> 56) << (8 * i);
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

/* Whether no included literal is false. */
static inline int satisfied(const vec *included, const vec *falses, long vectors) {
#ifdef __AVX512F__
    if (vectors > 1) { /* then the count is even */
        __m512i pair = _mm512_loadu_si512(included) & _mm512_loadu_si512(falses);
        for (long v = 2; v < vectors; v += 2)
            pair |= _mm512_loadu_si512(included + v) & _mm512_loadu_si512(falses + v);
        return !_mm512_test_epi64_mask(pair, pair);
    }
#endif
    vec conflict = included[0] & falses[0];
    for (long v = 1; v < vectors; v++)
        conflict |= included[v] & falses[v];
    return v_none(conflict);
}

/* The sum of the weights of the clauses that fire. No other weight is read. */
static inline int32_t weigh(uint64_t fires, const int32_t *weights) {
#ifdef __AVX512F__
    __m512i total = _mm512_setzero_si512();
    for (int i = 0; i < 64; i += 16)
        total = _mm512_add_epi32(total, _mm512_maskz_loadu_epi32((__mmask16)(fires >> i), weights + i));
    return _mm512_reduce_add_epi32(total);
#else
    int32_t total = 0;
    for (; fires; fires &= fires - 1)
        total += weights[__builtin_ctzll(fires)];
    return total;
#endif
}

/* 0 for the portable path alone, 1 with AVX2, 2 with AVX-512 too, and 3 if that can count bits, as Skylake's cannot. */
static inline int cpu_level(void) {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2")) return 0;
    if (!__builtin_cpu_supports("avx512vl") || !__builtin_cpu_supports("avx512bw")) return 1;
    return __builtin_cpu_supports("avx512vpopcntdq") ? 3 : 2;
#else
    return 0;
#endif
}

#endif
