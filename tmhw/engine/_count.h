/* The outputs of fuzzy clauses, which come from counting the included literals that are false.
 *
 * Counting the bits of a register leaves a partial count in each 64-bit lane. Adding up the lanes costs more than the
 * counting, so it is done for eight clauses at once. */
#ifndef TMHW_COUNT_H
#define TMHW_COUNT_H

#include "_vec.h"

#ifdef __AVX2__
/* The number of set bits in each byte, from a table of the sixteen half bytes. */
ALWAYS_INLINE __m256i count_bytes(__m256i bits) {
    const __m256i table = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const __m256i low = _mm256_set1_epi8(15);
    return _mm256_add_epi8(
        _mm256_shuffle_epi8(table, bits & low), _mm256_shuffle_epi8(table, _mm256_srli_epi16(bits, 4) & low)
    );
}

/* The number of bits that two rows have in common, spread over four lanes. */
ALWAYS_INLINE __m256i count_common(const vec *one, const vec *other, long vectors) {
    const __m256i zero = _mm256_setzero_si256();
    __m256i total = zero;
    for (long first = 0; first < vectors; first += 31) { /* a byte has room for 31 counts of up to 8 */
        __m256i bytes = zero;
        for (long v = first; v < vectors && v < first + 31; v++)
            bytes = _mm256_add_epi8(bytes, count_bytes((__m256i)(one[v] & other[v])));
        total += _mm256_sad_epu8(bytes, zero);
    }
    return total;
}

/* The same as one number. */
ALWAYS_INLINE long total_common(const vec *one, const vec *other, long vectors) {
#ifdef __AVX512F__
    if (vectors > 1 && vectors <= 62) { /* then the count is even, and a byte has room for all */
        const __m512i table = _mm512_broadcast_i32x4(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
        const __m512i low = _mm512_set1_epi8(15);
        __m512i bytes = _mm512_setzero_si512();
        for (long v = 0; v < vectors; v += 2) {
            const __m512i bits = _mm512_loadu_si512(one + v) & _mm512_loadu_si512(other + v);
            bytes = _mm512_add_epi8(bytes, _mm512_shuffle_epi8(table, bits & low));
            bytes = _mm512_add_epi8(bytes, _mm512_shuffle_epi8(table, _mm512_srli_epi16(bits, 4) & low));
        }
        return _mm512_reduce_add_epi64(_mm512_sad_epu8(bytes, _mm512_setzero_si512()));
    }
#endif
    const __m256i lanes = count_common(one, other, vectors);
    return lanes[0] + lanes[1] + lanes[2] + lanes[3];
}

/* From the lanes of eight counts to 16-bit words, with a word for each count in every 128 bits. Packing saturates a
 * lane at 255, which changes no output because no tolerance is larger. */
#define GATHER_COUNTS(prefix, counts) \
    prefix##_maddubs_epi16( \
        prefix##_packus_epi16( \
            prefix##_packs_epi32(prefix##_packs_epi32(counts[0], counts[1]), prefix##_packs_epi32(counts[2], counts[3])), \
            prefix##_packs_epi32(prefix##_packs_epi32(counts[4], counts[5]), prefix##_packs_epi32(counts[6], counts[7])) \
        ), \
        prefix##_set1_epi8(1) \
    )

/* Write the outputs of eight clauses from their gathered counts, and return a bit for each that fires. */
ALWAYS_INLINE unsigned store_outputs(__m256i halves, int tolerance, uint8_t *outputs) {
    const __m128i zero = _mm_setzero_si128();
    __m128i failed = _mm_add_epi16(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
    __m128i bytes = _mm_packus_epi16(_mm_subs_epu16(_mm_set1_epi16((short)tolerance), failed), zero);
    _mm_storel_epi64((__m128i *)outputs, bytes);
    return ~_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, zero)) & 255;
}

/* Write the outputs of eight clauses, and return a bit for each that fires. Only the first `count` clauses are read;
 * what comes out for the others means nothing. */
ALWAYS_INLINE unsigned grade_eight(
    const vec *included, const vec *falses, long count, long vectors, int spare, int tolerance, uint8_t *outputs
) {
    __m256i counts[8];
    _Pragma("GCC unroll 8") for (int j = 0; j < 8; j++)
        counts[j] = j < count ? count_common(included + j * vectors, falses, vectors - spare) : _mm256_setzero_si256();
    return store_outputs(GATHER_COUNTS(_mm256, counts), tolerance, outputs);
}
#else
#define total_common count_common

/* The number of bits that two rows have in common. Compilers turn this into whatever vectors the CPU has. */
ALWAYS_INLINE long count_common(const vec *one, const vec *other, long vectors) {
    long total = 0;
    for (long first = 0; first < vectors; first += 31) { /* a byte has room for 31 counts of up to 8 */
        vec bytes = {0};
        for (long v = first; v < vectors && v < first + 31; v++) {
            vec bits = one[v] & other[v];
            bits -= (bits >> 1) & 0x5555555555555555u;
            bits = (bits & 0x3333333333333333u) + ((bits >> 2) & 0x3333333333333333u);
            bytes += (bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0Fu;
        }
        vec words = (bytes & 0x00FF00FF00FF00FFu) + ((bytes >> 8) & 0x00FF00FF00FF00FFu);
        total += ((words[0] + words[1] + words[2] + words[3]) * 0x0001000100010001u) >> 48;
    }
    return total;
}

ALWAYS_INLINE unsigned grade_eight(
    const vec *included, const vec *falses, long count, long vectors, int spare, int tolerance, uint8_t *outputs
) {
    unsigned fires = 0;
    for (long j = 0; j < count; j++) {
        long output = tolerance - count_common(included + j * vectors, falses, vectors - spare);
        outputs[j] = output > 0 ? output : 0;
        fires |= (unsigned)(output > 0) << j;
    }
    return fires;
}
#endif

/* The body of a function that grades `count` clauses, of at most 64, with a function that grades eight. */
#define GRADE_WORD(grade_eight, vectors, spare) \
    { \
        uint64_t fires = 0; \
        for (long j = 0; j < count; j += 8) \
            fires |= (uint64_t)grade_eight( \
                included + j * vectors, falses, count - j < 8 ? count - j : 8, vectors, spare, tolerance, outputs + j \
            ) << j; \
        return fires & ~(uint64_t)0 >> (64 - count); \
    }

#ifdef __AVX512F__
/* AVX-512 came without an instruction that counts bits, so these functions run only once the CPU is known to have it. */
#define WITH_POPCOUNT __attribute__((target("avx512vpopcntdq")))

/* As `grade_eight`, for an even number of vectors. */
ALWAYS_INLINE WITH_POPCOUNT unsigned popcount_eight(
    const vec *included, const vec *falses, long count, long vectors, int spare, int tolerance, uint8_t *outputs
) {
    __m512i counts[8] = {0};
    _Pragma("GCC unroll 8") for (int j = 0; j < 8; j++)
        if (j < count) {
            const vec *clause = included + j * vectors;
            const __m512i last = last_conflicts(clause, falses, vectors, spare);
            counts[j] = spare ? _mm512_zextsi256_si512(_mm256_popcnt_epi64(_mm512_castsi512_si256(last)))
                              : _mm512_popcnt_epi64(last);
            for (long v = 0; v < vectors - 2; v += 2)
                counts[j] += _mm512_popcnt_epi64(_mm512_loadu_si512(clause + v) & _mm512_loadu_si512(falses + v));
        }
    __m512i quarters = GATHER_COUNTS(_mm512, counts);
    __m256i halves = _mm256_add_epi16(_mm512_castsi512_si256(quarters), _mm512_extracti64x4_epi64(quarters, 1));
    return store_outputs(halves, tolerance, outputs);
}

static WITH_POPCOUNT uint64_t popcount_word(
    const vec *included, const vec *falses, long count, long vectors, int spare, int tolerance, uint8_t *restrict outputs
) {
    /* A constant width lets the compiler unroll the loop and keep the sample in registers. */
    if (vectors == 2) GRADE_WORD(popcount_eight, 2, 0)
    if (vectors == 4) GRADE_WORD(popcount_eight, 4, 0)
    if (vectors == 8 && spare) GRADE_WORD(popcount_eight, 8, 1)
    GRADE_WORD(popcount_eight, vectors, 0)
}
#endif

/* Write the outputs of `count` clauses to `outputs`, which has room for 64, and return a bit for each that fires. */
static uint64_t grade_word(
    const vec *included, const vec *falses, long count, long vectors, int spare, int tolerance, uint8_t *restrict outputs
) {
    if (vectors == 1) GRADE_WORD(grade_eight, 1, 0)
#ifdef __AVX512F__
    if (__builtin_cpu_supports("avx512vpopcntdq"))
        return popcount_word(included, falses, count, vectors, spare, tolerance, outputs);
#endif
    if (vectors == 8 && spare) GRADE_WORD(grade_eight, 8, 1)
    GRADE_WORD(grade_eight, vectors, spare)
}

/* The sum of weight times output over the first `count` clauses, of at most 64. Only the clauses that have a bit in
 * `fires` take part, and no bit from number `count` on may be set. */
ALWAYS_INLINE int32_t weigh_outputs(uint64_t fires, const uint8_t *outputs, const int32_t *weights, long count) {
#ifdef __AVX2__
    const __m256i bits = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
    __m256i total = _mm256_setzero_si256();
    for (long j = 0; j < count; j += 8, fires >>= 8) {
        __m256i wanted = _mm256_cmpeq_epi32(_mm256_set1_epi32((int)fires) & bits, bits);
        __m256i output = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(outputs + j)));
        total = _mm256_add_epi32(total, _mm256_mullo_epi32(output, _mm256_maskload_epi32(weights + j, wanted)));
    }
    __m128i half = _mm_add_epi32(_mm256_castsi256_si128(total), _mm256_extracti128_si256(total, 1));
    half = _mm_add_epi32(half, _mm_unpackhi_epi64(half, half));
    return _mm_cvtsi128_si32(half) + _mm_extract_epi32(half, 1);
#else
    int32_t total = 0;
    for (; fires; fires &= fires - 1)
        total += weights[__builtin_ctzll(fires)] * outputs[__builtin_ctzll(fires)];
    return total;
#endif
}

#endif
