/* The inner loops of the descent on truth tables. All are in integers, so no vector path changes a result. */
#ifndef TMHW_DESCENT_H
#define TMHW_DESCENT_H

#include "_vec.h"

#ifdef __AVX512F__
#define LANES 32
typedef uint32_t lane_bits __attribute__((aligned(1), may_alias));
#elif defined(__AVX2__)
#define LANES 16
#define OWN_BITS {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, -32768}
typedef uint16_t lane_bits __attribute__((aligned(1), may_alias));
#else
#define LANES 8
#define OWN_BITS {1, 2, 4, 8, 16, 32, 64, 128}
typedef uint8_t lane_bits;
#endif
typedef int16_t lanes __attribute__((vector_size(2 * LANES), aligned(1), may_alias));

/* `totals`, with `amount` added in each lane whose bit is set. */
static inline lanes added_where(lanes totals, lane_bits where, int16_t amount) {
#ifdef __AVX512F__
    return (lanes)_mm512_mask_add_epi16((__m512i)totals, where, (__m512i)totals, _mm512_set1_epi16(amount));
#else
    const lanes own_bit = OWN_BITS;
    return totals + (((own_bit & (int16_t)where) == own_bit) & amount);
#endif
}

/* Add `vote` to the sums of those of 256 rows on which a table gives 1. `inputs` point at the bits of all rows. */
static inline void cast_votes(int16_t *sums, const uint8_t **inputs, int width, long first_row, uint64_t table,
                              int16_t vote) {
    vec choices[64];
    for (int cell = 0; cell < 1 << width; cell++)
        choices[cell] = v_fill(-(table >> cell & 1));
    for (int input = width - 1; input >= 0; input--) {
        const vec set = *(const vec *)(inputs[input] + first_row / 8);
        for (int cell = 0; cell < 1 << input; cell++)
            choices[cell] ^= (choices[cell] ^ choices[cell + (1 << input)]) & set;
    }
    for (int i = 0; i < 256 / LANES; i++)
        ((lanes *)sums)[i] = added_where(((lanes *)sums)[i], ((lane_bits *)choices)[i], vote);
}

/* The gains of 256 rows, as `DescentKernel.tally` defines them. Each row's draw depends on its number alone. */
static inline void rounded_gains(int16_t *restrict gains, const int16_t *sums, const int32_t *offsets, int32_t middle,
                                 const int32_t *costs, int32_t last, const int32_t *wanted, int32_t prize,
                                 const int32_t *weights, int vote, uint32_t first_draw, uint32_t stride) {
    int32_t cost[256];
    for (int i = 0; i < 256; i++) {
        const int32_t standing = 16 * sums[i] + offsets[i] + middle;
        cost[i] = standing < 0 ? 0 : standing > last ? last : standing;
    }
#ifdef __AVX2__
    for (__m256i *eight = (__m256i *)cost; eight < (__m256i *)(cost + 256); eight++)
        _mm256_storeu_si256(eight, _mm256_i32gather_epi32(costs, _mm256_loadu_si256(eight), 4));
#else
    for (int i = 0; i < 256; i++)
        cost[i] = costs[cost[i]];
#endif
    for (uint32_t i = 0; i < 256; i++) {
        const uint32_t mixed = (first_draw + i) * stride, draw = (mixed ^ mixed >> 15) * 0x2C1B3C6Du >> 16;
        const int32_t gain = (vote * ((prize & -wanted[i]) - cost[i]) * weights[i] + (int32_t)draw) >> 16;
        gains[i] = (int16_t)(gain < -127 ? -127 : gain > 127 ? 127 : gain);
    }
}

/* A bit for each of 64 values that is not 0. */
static inline uint64_t which_nonzero(const int16_t *values) {
    uint64_t zeros = 0;
    for (int i = 0; i < 64; i += SLOT_BYTES / 2)
        zeros |= (uint64_t)words_at_most((const uint8_t *)(values + i), 0) << i;
    return ~zeros;
}

/* For each of 256 bits of a row, the total gain of those `picked` rows that have it set. */
static inline void total_by_bit(int16_t *out, const uint8_t *rows, long row_bytes, const int32_t *picked,
                                const int16_t *gains, int count) {
    lanes totals[256 / LANES] = {{0}};
    for (int j = 0; j < count; j++) {
        const lane_bits *bits = (const lane_bits *)(rows + picked[j] * row_bytes);
        for (int i = 0; i < 256 / LANES; i++)
            totals[i] = added_where(totals[i], bits[i], gains[j]);
    }
    memcpy(out, totals, sizeof totals);
}

#endif
