/* Feedback to a clause's automata, which are bit planes: `lower_bits` rows of `stride` vectors, and the include row.
 * Each function comes for one vector, and for one `wide`, which is two of them under AVX-512. */
#ifndef TMHW_COUNT_H
#define TMHW_COUNT_H

#include "_vec.h"

typedef uint64_t wide __attribute__((vector_size(SLOT_BYTES), aligned(1), may_alias));

enum { FORGET, RECOGNIZE, RECOGNIZE_BOOSTED, REJECT };

#define DEFINE_UPDATE(type) \
    static inline __attribute__((always_inline)) void update_##type( \
        int kind, vec *included, vec *planes, long stride, long lower_bits, const vec *falses, const void *rare_events, \
        const void *in_use \
    ) { \
        const type none = {0}, is_false = *(const type *)falses, valid = *(const type *)in_use; \
        type down = none, move = is_false, rare = none; \
        if (kind != REJECT) rare = *(const type *)rare_events; \
        if (kind == FORGET) down = ~none, move = rare; /* padding sits at state 0, where it cannot move down */ \
        if (kind == RECOGNIZE) down = is_false, move = valid & ~(is_false ^ rare); \
        if (kind == RECOGNIZE_BOOSTED) down = is_false, move = valid & (~is_false | rare); \
        type at_end = move & (*(type *)included ^ down); \
        type old[15]; \
        for (long bit = 0; bit < lower_bits; bit++) at_end &= (old[bit] = *(type *)(planes + bit * stride)) ^ down; \
        move ^= at_end; \
        for (long bit = 0; bit < lower_bits; bit++) { \
            *(type *)(planes + bit * stride) = old[bit] ^ move; \
            move &= old[bit] ^ down; \
        } \
        *(type *)included ^= move; \
    }
DEFINE_UPDATE(vec)
DEFINE_UPDATE(wide)

#endif
