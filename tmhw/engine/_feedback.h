/* Feedback to a clause's automata, which are bit planes: `lower_bits` rows of `stride` vectors, and the include row.
 * The function comes twice: for one `vec`, and for one `wide`, which is two vectors under AVX-512. */
#ifndef TMHW_FEEDBACK_H
#define TMHW_FEEDBACK_H

#include "_vec.h"

typedef uint64_t wide __attribute__((vector_size(SLOT_BYTES), aligned(1), may_alias));

enum { FORGET, RECOGNIZE, RECOGNIZE_BOOSTED, REJECT, REINFORCE, SUPPRESS, IMPRINT };
enum { MAX_LOWER_BITS = 15 };

static inline int takes_draws(int kind) { return kind < REJECT; }

/* Each bit of a vector is one automaton. `move` marks those that take a step, and `down` those whose step goes down.
 *
 * An automaton is at the end of its range if all its bits are 1 on the way up, or 0 on the way down, and then it
 * stays. The others count by one, with `move` as the carry or borrow that ripples up through the planes.
 *
 * The result marks the automata whose action changed. _feedback.pxi says what each kind is for. */
#define DEFINE_UPDATE(type) \
    ALWAYS_INLINE type update_##type( \
        int kind, vec *included, vec *planes, long stride, long lower_bits, const vec *falses, const void *rare_events, \
        const void *in_use \
    ) { \
        const type none = {0}, is_false = *(const type *)falses, valid = *(const type *)in_use; \
        type down = none, move = is_false & ~*(type *)included, rare = none; \
        if (takes_draws(kind)) rare = *(const type *)rare_events; \
        if (kind == FORGET) { \
            down = ~none; \
            move = rare; /* the padding sits at state 0, where it cannot move down */ \
        } else if (kind == RECOGNIZE) { \
            down = is_false; \
            move = valid & ~(is_false ^ rare); \
        } else if (kind == RECOGNIZE_BOOSTED) { \
            down = is_false; \
            move = valid & (~is_false | rare); \
        } else if (kind == REINFORCE) { \
            down = is_false; \
            move |= valid & ~is_false; \
        } else if (kind == SUPPRESS) { \
            down = ~none; \
        } else if (kind == IMPRINT) { \
            move = valid & ~is_false; \
        } \
        type at_end = move & (*(type *)included ^ down); \
        type old[MAX_LOWER_BITS]; \
        for (long bit = 0; bit < lower_bits; bit++) { \
            old[bit] = *(type *)(planes + bit * stride); \
            at_end &= old[bit] ^ down; \
        } \
        move ^= at_end; \
        for (long bit = 0; bit < lower_bits; bit++) { \
            *(type *)(planes + bit * stride) = old[bit] ^ move; \
            move &= old[bit] ^ down; \
        } \
        *(type *)included ^= move; \
        return move; \
    }
DEFINE_UPDATE(vec)
DEFINE_UPDATE(wide)

/* A `vec` as a slot, with zeros after it, and whether a slot is all zeros. */
#ifdef __AVX512F__
static inline slot widened(vec v) { return (slot)_mm512_zextsi256_si512((__m256i)v); }
static inline int s_none(slot s) { return !_mm512_test_epi64_mask((__m512i)s, (__m512i)s); }
#else
static inline slot widened(vec v) { return v; }
static inline int s_none(slot s) { return v_none(s); }
#endif

#endif
