# Which clauses fire on one sample, or on a few.

cdef enum:
    AHEAD = 4
    AHEAD_FROM_VECTORS = 4


cdef inline uint64_t fire_word(
    const vec* included, const vec* falses, Py_ssize_t n, bint empty_fires, Py_ssize_t vectors
) noexcept nogil:
    cdef uint64_t rest, fires = 0
    cdef Py_ssize_t j
    for j in range(n - 1, -1, -1):
        fires = 2 * fires + satisfied(included + j * vectors, falses, vectors)
    rest = 0 if empty_fires else fires
    while rest:
        j = lowest_bit(rest)
        rest &= rest - 1
        fires ^= <uint64_t>satisfied(included + j * vectors, included + j * vectors, vectors) << j
    return fires


cdef uint64_t fire(
    const vec* included, const vec* falses, Py_ssize_t n, bint empty_fires, Py_ssize_t vectors
) noexcept nogil:
    """The outputs of `n` clauses, at most 64."""
    # A constant width lets the compiler unroll the loop and keep the sample in registers.
    if vectors == 1:
        return fire_word(included, falses, n, empty_fires, 1)
    if vectors == 2:
        return fire_word(included, falses, n, empty_fires, 2)
    if vectors == 4:
        return fire_word(included, falses, n, empty_fires, 4)
    if vectors == 6:
        return fire_word(included, falses, n, empty_fires, 6)
    if vectors == 8:
        return fire_word(included, falses, n, empty_fires, 8)
    return fire_word(included, falses, n, empty_fires, vectors)


cdef inline void fire_some(
    const vec* included, const vec** samples, uint64_t which, uint64_t* fires, Py_ssize_t vectors
) noexcept nogil:
    cdef uint64_t bit, outputs[AHEAD]
    cdef const vec* clause
    cdef Py_ssize_t i
    for i in range(AHEAD):
        outputs[i] = fires[i] & ~which
    while which:
        clause, bit = included + lowest_bit(which) * vectors, which & -which
        which ^= bit
        for i in range(AHEAD):
            outputs[i] |= bit & -<uint64_t>satisfied(clause, samples[i], vectors)
    memcpy(fires, outputs, sizeof(outputs))


cdef void fire_ahead(
    const vec* included, const vec** samples, uint64_t which, uint64_t* fires, Py_ssize_t vectors
) noexcept nogil:
    """Set the outputs of the clauses in `which` on AHEAD samples, a word each, with empty ones firing."""
    if vectors == 4:
        fire_some(included, samples, which, fires, 4)
    elif vectors == 6:
        fire_some(included, samples, which, fires, 6)
    elif vectors == 8:
        fire_some(included, samples, which, fires, 8)
    else:
        fire_some(included, samples, which, fires, vectors)


cdef int32_t bank_sum(
    const vec* included, const int32_t* weights, Py_ssize_t clauses, Py_ssize_t vectors, const vec* falses,
    bint empty_fires,
) noexcept nogil:
    cdef Py_ssize_t first
    cdef uint64_t fires
    cdef int32_t total = 0
    for first in range(0, clauses, 64):
        fires = fire(included + first * vectors, falses, min(64, clauses - first), empty_fires, vectors)
        total += weigh(fires, weights + first)
    return total
