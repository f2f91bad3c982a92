# Which clauses fire on one sample.

cdef enum:
    SIEVE = 2


cdef inline uint64_t fire_all(const vec* included, const vec* falses, Py_ssize_t n, Py_ssize_t vectors) noexcept nogil:
    cdef uint64_t fires = 0
    cdef Py_ssize_t j
    for j in range(n - 1, -1, -1):
        fires = 2 * fires + satisfied(included + j * vectors, falses, vectors)
    return fires


cdef inline uint64_t sieve(const vec* included, const vec* falses, Py_ssize_t n, Py_ssize_t vectors) noexcept nogil:
    """Test the first vectors of every clause, and the others only of those still standing, which are few."""
    cdef uint64_t rest, fires = 0
    cdef Py_ssize_t j
    for j in range(n - 1, -1, -1):
        fires = 2 * fires + satisfied(included + j * vectors, falses, SIEVE)
    rest = fires
    while rest:
        j = lowest_bit(rest)
        rest &= rest - 1
        fires ^= <uint64_t>(not satisfied(included + j * vectors + SIEVE, falses + SIEVE, vectors - SIEVE)) << j
    return fires


cdef uint64_t fire(const vec* included, const vec* falses, Py_ssize_t n, Py_ssize_t vectors) noexcept nogil:
    """The outputs of `n` clauses, at most 64, with empty ones firing."""
    # A constant width lets the compiler unroll the loop and keep the sample in registers.
    if vectors == 1:
        return fire_all(included, falses, n, 1)
    if vectors == 2:
        return fire_all(included, falses, n, 2)
    if vectors == 3:
        return fire_all(included, falses, n, 3)
    if vectors == 4:
        return fire_all(included, falses, n, 4)
    if vectors == 5:
        return sieve(included, falses, n, 5)
    if vectors == 6:
        return sieve(included, falses, n, 6)
    if vectors == 7:
        return sieve(included, falses, n, 7)
    if vectors == 8:
        return sieve(included, falses, n, 8)
    return sieve(included, falses, n, vectors)


cdef int32_t bank_sum(
    const vec* included, const int32_t* weights, Py_ssize_t clauses, Py_ssize_t vectors, const vec* falses,
    bint empty_fires,
) noexcept nogil:
    cdef Py_ssize_t first, j
    cdef uint64_t fires
    cdef int32_t total = 0
    for first in range(0, clauses, 64):
        fires = fire(included + first * vectors, falses, min(64, clauses - first), vectors)
        while fires:
            j = first + lowest_bit(fires)
            fires &= fires - 1
            if empty_fires or not satisfied(included + j * vectors, included + j * vectors, vectors):
                total += weights[j]
    return total
