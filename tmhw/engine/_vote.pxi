# The vote: from the clauses that fire to a sum for each bank.
#
# The weights of one bank add up to less than 2^31 in magnitude, even when each is multiplied by the tolerance.
# So a sum always fits 32 bits.

cdef extern from "_vec.h" nogil:
    int32_t weigh(uint64_t fires, const int32_t* weights)
    void add_where_set(int32_t* totals, slot where, int bit)

cdef extern from "_count.h" nogil:
    int32_t weigh_outputs(uint64_t fires, const uint8_t* outputs, const int32_t* weights, Py_ssize_t count)

cdef enum:
    BATCH = 8 * SLOT_BYTES  # samples that have a bit each in one slot


cdef int32_t vote_on_sample(
    const Pool* pool, const int32_t* weights, const vec* falses, bint empty_fires
) noexcept nogil:
    """One bank's sum for one sample."""
    cdef Py_ssize_t first
    cdef int32_t total = 0
    cdef uint64_t fires
    cdef uint8_t outputs[64]
    for first in range(0, pool.clauses, 64):
        if pool.tolerance:
            fires = grade(pool, first, falses, outputs)
            total += weigh_outputs(fires, outputs, weights + first, min(64, pool.clauses - first))
        else:
            total += weigh(fire(pool, first, falses, empty_fires), weights + first)
    return total


cdef void vote_on_batch(
    const slot* fires, const int32_t* weights, Py_ssize_t clauses, slot* column, int32_t* totals
) noexcept nogil:
    """One bank's sums for BATCH samples. `fires` has a slot for each clause, with a bit for each sample.

    The weights are added one binary column at a time with bit-sliced full adders. `column` is room for the bits
    that wait to be added: 2 * clauses + 1 slots. A clause that votes against adds its magnitude where it does not
    fire, and the magnitude is taken off every total, so that only positive numbers are ever added.
    """
    cdef Py_ssize_t i, j, carries = 0, height
    cdef uint32_t magnitudes = 0, offset = 0
    cdef int bit = 0
    cdef slot total, a, b
    for j in range(clauses):
        offset += <uint32_t>min(weights[j], 0)
        magnitudes |= magnitude(weights[j])
    for i in range(BATCH):
        totals[i] = <int32_t>offset
    while bit < 32 and ((magnitudes >> bit) or carries):  # the totals fit 32 bits, though partial ones may wrap
        height = carries
        if (magnitudes >> bit) & 1:
            for j in range(clauses):
                column[height] = fires[j] ^ s_fill(all_or_none(weights[j] < 0))
                height += (magnitude(weights[j]) >> bit) & 1
        column[height] = s_fill(0)
        total = column[0]
        carries = height >> 1
        for j in range(carries):
            a, b = column[2 * j + 1], column[2 * j + 2]
            column[j] = (a & b) | (total & (a ^ b))
            total ^= a ^ b
        add_where_set(totals, total, bit)
        bit += 1
