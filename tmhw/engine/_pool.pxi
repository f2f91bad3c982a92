# The pool: which clauses fire. Outputs come as words, with a bit for each of 64 clauses and the first in bit 0.
# A fuzzy clause fires if its output is above 0. The outputs themselves then come beside the word, a byte for each.

cdef extern from "_count.h" nogil:
    uint64_t grade_word(const vec*, const vec*, long count, long vectors, bint spare, int tolerance, uint8_t* outputs)

cdef extern from "_ahead.h" nogil:
    enum: AHEAD  # samples on which training evaluates a wide clause while it has the clause in registers
    void fire_some(const vec*, const vec** samples, uint64_t which, uint64_t* fires, Py_ssize_t vectors, bint spare)

cdef enum:
    AHEAD_FROM_VECTORS = 4  # clauses count as wide from this many vectors on

cdef struct Pool:
    vec* included  # (clauses, vectors): a bit for each literal, and zeros after the last
    Py_ssize_t clauses
    Py_ssize_t vectors  # of one clause or packed sample: 1, or an even number
    int tolerance  # of fuzzy clauses; 0 for strict ones
    bint spare  # whether the last vector is known to be all padding, so that the inner loops can leave it out


cdef inline Py_ssize_t pool_of(Py_ssize_t bank, Py_ssize_t pools) noexcept nogil:
    """The pool whose clauses a bank weighs: its own, or the only one."""
    return bank if pools > 1 else 0


cdef inline Pool pool_at(
    const uint8_t* included, Py_ssize_t clauses, Py_ssize_t row_bytes, int tolerance
) noexcept nogil:
    return Pool(<vec*>included, clauses, row_bytes // 32, tolerance, False)


cdef inline Py_ssize_t count_included(const vec* clause, Py_ssize_t vectors) noexcept nogil:
    cdef Py_ssize_t i, total = 0
    for i in range(4 * vectors):
        total += count_bits((<const uint64_t*>clause)[i])
    return total


cdef inline uint64_t fire_word(
    const vec* included, const vec* falses, Py_ssize_t count, bint empty_fires, Py_ssize_t vectors
) noexcept nogil:
    cdef uint64_t unchecked, fires = 0
    # For a narrow clause, testing the result takes longer than finding it, so sixteen share one test.
    cdef Py_ssize_t j, sixteens = count >> 4 if vectors <= 2 else 0
    for j in range(count - 1, 16 * sixteens - 1, -1):
        fires = 2 * fires + satisfied(included + j * vectors, falses, vectors)
    for j in range(sixteens - 1, -1, -1):
        fires = (fires << 16) | satisfied_16(included + 16 * j * vectors, falses, vectors)
    # Only an empty clause is satisfied when all of its own literals are false.
    unchecked = 0 if empty_fires else fires
    while unchecked:
        j = lowest_bit(unchecked)
        unchecked &= unchecked - 1
        fires ^= (<uint64_t>satisfied(included + j * vectors, included + j * vectors, vectors)) << j
    return fires


cdef uint64_t fire(const Pool* pool, Py_ssize_t first, const vec* falses, bint empty_fires) noexcept nogil:
    """The outputs on one sample of the 64 clauses from number `first` on. Bits past the last clause are 0."""
    cdef Py_ssize_t vectors = pool.vectors, count = min(64, pool.clauses - first)
    cdef const vec* included = pool.included + first * vectors
    # A constant width lets the compiler unroll the loop and keep the sample in registers.
    if vectors == 1:
        return fire_word(included, falses, count, empty_fires, 1)
    if vectors == 2:
        return fire_word(included, falses, count, empty_fires, 2)
    if vectors == 4:
        return fire_word(included, falses, count, empty_fires, 4)
    if vectors == 6:
        return fire_word(included, falses, count, empty_fires, 6)
    if vectors == 8:
        return fire_word(included, falses, count, empty_fires, 8)
    return fire_word(included, falses, count, empty_fires, vectors)


cdef void fire_ahead(
    const Pool* pool, Py_ssize_t first, const vec** samples, uint64_t which, uint64_t* fires
) noexcept nogil:
    """Evaluate some of the 64 clauses from number `first` on, on AHEAD samples, with empty clauses firing.

    `fires` has a word for each sample. Only the bits that are set in `which` change.
    """
    cdef Py_ssize_t vectors = pool.vectors
    cdef const vec* included = pool.included + first * vectors
    if vectors == 4:
        fire_some(included, samples, which, fires, 4, False)
    elif vectors == 6:
        fire_some(included, samples, which, fires, 6, False)
    elif vectors == 8 and pool.spare:
        fire_some(included, samples, which, fires, 8, True)
    elif vectors == 8:
        fire_some(included, samples, which, fires, 8, False)
    else:
        fire_some(included, samples, which, fires, vectors, False)


cdef inline uint64_t empty_among(const Pool* pool, Py_ssize_t first, uint64_t which) noexcept nogil:
    """Those that include nothing, of some of the 64 clauses from number `first` on."""
    cdef uint64_t empty = 0
    cdef const vec* clause
    cdef Py_ssize_t j
    while which:
        j = lowest_bit(which)
        which &= which - 1
        clause = pool.included + (first + j) * pool.vectors
        empty |= (<uint64_t>satisfied(clause, clause, pool.vectors)) << j
    return empty


cdef inline uint64_t grade(const Pool* pool, Py_ssize_t first, const vec* falses, uint8_t* outputs) noexcept nogil:
    """As `fire`, for fuzzy clauses. It also writes their outputs to `outputs`, which has room for 64."""
    cdef Py_ssize_t vectors = pool.vectors, count = min(64, pool.clauses - first)
    return grade_word(pool.included + first * vectors, falses, count, vectors, pool.spare, pool.tolerance, outputs)
