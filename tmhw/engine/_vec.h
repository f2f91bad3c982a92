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
#define ALWAYS_INLINE static CYTHON_INLINE

typedef uint64_t vec __attribute__((vector_size(32), aligned(1), may_alias));

/* The unit of the random streams' buffers and of batches: aligned, and as wide as the CPU's registers. It changes no result. */
#ifdef __AVX512F__
#define SLOT_BYTES 64
#else
#define SLOT_BYTES 32
#endif
typedef uint64_t slot __attribute__((vector_size(SLOT_BYTES), may_alias));

static inline slot s_fill(uint64_t lane) { return (slot){0} | lane; }

static inline vec v_fill(uint64_t lane) { return (vec){lane, lane, lane, lane}; }

#ifdef __AVX2__
#include <immintrin.h>

static inline int v_none(vec v) { return _mm256_testz_si256((__m256i)v, (__m256i)v); }

/* The lowest bit of each of the 32 bytes. */
static inline uint32_t v_low_bits(vec v) { return (uint32_t)_mm256_movemask_epi8((__m256i)(v << 7)); }

/* For each 16-bit word of the slot that starts at `words`, whether it is at most `limit`. */
static inline uint32_t words_at_most(const uint8_t *words, uint16_t limit) {
#ifdef __AVX512F__
    return _mm512_cmple_epu16_mask(_mm512_loadu_si512(words), _mm512_set1_epi16((short)limit));
#else
    const vec v = *(const vec *)words;
    __m256i hit = _mm256_cmpeq_epi16(_mm256_min_epu16((__m256i)v, _mm256_set1_epi16((short)limit)), (__m256i)v);
    return (uint32_t)_mm_movemask_epi8(_mm_packs_epi16(_mm256_castsi256_si128(hit), _mm256_extracti128_si256(hit, 1)));
#endif
}
#else
static inline int v_none(vec v) { return !(v[0] | v[1] | v[2] | v[3]); }

static inline uint32_t v_low_bits(vec v) {
    uint32_t bits = 0;
    for (int i = 0; i < 4; i++) /* the product gathers one bit of each byte in its top byte */
        bits |= (uint32_t)(((v[i] & 0x0101010101010101u) * 0x0102040810204080u) >> 56) << (8 * i);
    return bits;
}

static inline uint32_t words_at_most(const uint8_t *bytes, uint16_t limit) {
    uint16_t words[16];
    uint32_t bits = 0;
    memcpy(words, bytes, sizeof words);
    for (int i = 0; i < 16; i++)
        bits |= (uint32_t)(words[i] <= limit) << i;
    return bits;
}
#endif

#ifdef __AVX512F__
/* `so_far | (included & falses)`, as one instruction. Left to itself, the compiler regroups a chain of them into more. */
static inline __m512i add_conflicts(__m512i so_far, const vec *included, const vec *falses) {
    return _mm512_ternarylogic_epi64(so_far, _mm512_loadu_si512(included), _mm512_loadu_si512(falses), 0xF8);
}

/* `included & falses` for the last two vectors of a row. With `spare`, the very last is padding and is not read. */
static inline __m512i last_conflicts(const vec *included, const vec *falses, long vectors, int spare) {
    const long v = vectors - 2;
    if (spare) return _mm512_zextsi256_si512((__m256i)(included[v] & falses[v]));
    return _mm512_loadu_si512(included + v) & _mm512_loadu_si512(falses + v);
}
#endif

/* Whether no included literal is false. */
static inline int satisfied(const vec *included, const vec *falses, long vectors) {
#ifdef __AVX512F__
    if (vectors > 1) { /* then the count is even */
        __m512i pair = _mm512_loadu_si512(included) & _mm512_loadu_si512(falses);
        for (long v = 2; v < vectors; v += 2)
            pair = add_conflicts(pair, included + v, falses + v);
        return !_mm512_test_epi64_mask(pair, pair);
    }
#endif
    vec conflict = included[0] & falses[0];
    for (long v = 1; v < vectors; v++)
        conflict |= included[v] & falses[v];
    return v_none(conflict);
}

/* A bit for each of 16 clauses in a row that is satisfied. */
ALWAYS_INLINE uint32_t satisfied_16(const vec *included, const vec *falses, long vectors) {
#ifdef __AVX2__
    /* Packing saturates, so what is not zero stays so. Four rounds leave a byte for each half of each clause. */
    __m256i conflicts[16];
    for (int j = 0; j < 16; j++) {
        vec conflict = included[j * vectors] & falses[0];
        for (long v = 1; v < vectors; v++)
            conflict |= included[j * vectors + v] & falses[v];
        conflicts[j] = (__m256i)conflict;
    }
#pragma GCC unroll 4
    for (int left = 8; left; left /= 2)
        for (int j = 0; j < left; j++)
            conflicts[j] = _mm256_packs_epi16(conflicts[2 * j], conflicts[2 * j + 1]);
    uint32_t halves = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(conflicts[0], _mm256_setzero_si256()));
    return halves & halves >> 16;
#else
    uint32_t bits = 0;
    for (int j = 15; j >= 0; j--)
        bits = 2 * bits + satisfied(included + j * vectors, falses, vectors);
    return bits;
#endif
}

/* The sum of the weights of the clauses that fire. No other weight is read. */
static inline int32_t weigh(uint64_t fires, const int32_t *weights) {
#ifdef __AVX512F__
    __m512i total = _mm512_setzero_si512();
    for (int i = 0; i < 64; i += 16)
        total = _mm512_add_epi32(total, _mm512_maskz_loadu_epi32((__mmask16)(fires >> i), weights + i));
    return _mm512_reduce_add_epi32(total);
#else
#ifdef __AVX2__
    if (__builtin_popcountll(fires) > 10) { /* With fewer, the loop below is quicker. */
        __m256i sums = _mm256_setzero_si256();
        for (int i = 0; i < 64; i += 8) {
            __m256i shifts = _mm256_sub_epi32(_mm256_set_epi32(24, 25, 26, 27, 28, 29, 30, 31), _mm256_set1_epi32(i % 32));
            __m256i in_sign_bits = _mm256_sllv_epi32(_mm256_set1_epi32((int32_t)(fires >> (i & 32))), shifts);
            sums = _mm256_add_epi32(sums, _mm256_maskload_epi32(weights + i, in_sign_bits));
        }
        __m128i four = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
        __m128i two = _mm_add_epi32(four, _mm_unpackhi_epi64(four, four));
        return _mm_cvtsi128_si32(two) + _mm_extract_epi32(two, 1);
    }
#endif
    int32_t total = 0;
    for (; fires; fires &= fires - 1)
        total += weights[__builtin_ctzll(fires)];
    return total;
#endif
}

/* `totals` has a number for each bit of `where`. Add 2^bit to those whose bit is set. They may wrap. */
static inline void add_where_set(int32_t *totals, slot where, int bit) {
#ifdef __AVX512F__
    uint16_t masks[32];
    memcpy(masks, &where, sizeof masks);
    for (int i = 0; i < 32; i++) {
        __m512i old = _mm512_loadu_si512(totals + 16 * i);
        _mm512_storeu_si512(totals + 16 * i, _mm512_mask_add_epi32(old, masks[i], old, _mm512_set1_epi32(1u << bit)));
    }
#else
    uint32_t words[8];
    memcpy(words, &where, sizeof words);
    for (int i = 0; i < 8; i++)
        for (uint32_t j = 0; j < 32; j++)
            ((uint32_t *)totals)[32 * i + j] += (words[i] >> j & 1) << bit;
#endif
}

/* Write `first` + `step` * i for each set bit i of `word`, in order. This may write 16 numbers too many. */
static inline void list_bits(uint32_t *out, uint64_t word, uint32_t first, uint32_t step) {
#ifdef __AVX512F__ /* A loop over the bits would end with a mispredicted branch. */
    const __m512i places = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    __m512i values = _mm512_add_epi32(_mm512_set1_epi32(first), _mm512_mullo_epi32(places, _mm512_set1_epi32(step)));
    for (int part = 0; part < 4; part++, word >>= 16) {
        _mm512_storeu_si512(out, _mm512_maskz_compress_epi32((__mmask16)word, values));
        out += __builtin_popcount((uint16_t)word);
        values = _mm512_add_epi32(values, _mm512_set1_epi32(16 * step));
    }
#else
    for (; word; word &= word - 1) *out++ = first + step * (uint32_t)__builtin_ctzll(word);
#endif
}

/* 0 for the portable path alone, 1 with AVX2, 2 with AVX-512 too. */
static inline int cpu_level(void) {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2")) return 0;
    return 1 + (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"));
#else
    return 0;
#endif
}

#endif
