# Classifying 256 samples at a time. A vector holds one literal or one clause, with a bit for each sample.

cdef inline void swap_fields(vec* rows, Py_ssize_t distance, uint64_t low_fields) noexcept nogil:
    """One of the three rounds that transpose an 8 x 8 block of bytes in each lane of eight vectors."""
    cdef Py_ssize_t i
    cdef vec change
    for i in range(8):
        if (i & distance) == 0:
            change = ((rows[i] >> (8 * distance)) ^ rows[i + distance]) & v_fill(low_fields)
            rows[i + distance] ^= change
            rows[i] ^= change << (8 * distance)


cdef bint transpose(
    const uint8_t* data, Py_ssize_t size, Py_ssize_t features, vec* eights, vec* literals
) noexcept nogil:
    """Make a vector for each literal from up to 256 unpacked samples. Returns whether all values were 0 or 1.

    `eights` is room to work in, where a byte holds one bit of eight samples. One more literal follows the real ones
    and is always true.
    """
    cdef Py_ssize_t quarter, chunk, i, j, lane, chunks = (features + 31) >> 5
    cdef vec rows[8]
    cdef vec value, merged, seen = v_fill(0)
    for quarter in range(4):
        for i in range(8):
            for chunk in range(chunks):
                merged = v_fill(0)
                for j in range(8):
                    value = load_within(data, (64 * quarter + 8 * i + j) * features + 32 * chunk, size)
                    seen |= value
                    merged |= value << j
                eights[8 * chunk + i] = merged
        for chunk in range(chunks):
            for i in range(8):
                rows[i] = eights[8 * chunk + i]
            swap_fields(rows, 1, 0x00FF00FF00FF00FFULL)
            swap_fields(rows, 2, 0x0000FFFF0000FFFFULL)
            swap_fields(rows, 4, 0x00000000FFFFFFFFULL)
            for lane in range(4):
                for i in range(8):
                    (<uint64_t*>&literals[32 * chunk + 8 * lane + i])[quarter] = v_lane(rows[i], lane)
    for i in range(features):
        literals[features + i] = ~literals[i]
    literals[2 * features] = ~v_fill(0)
    return only_bits(seen)


cdef inline vec conjunction(const vec* literals, const int32_t* at, const int32_t* end) noexcept nogil:
    """The AND of the listed literals, in two chains that the CPU can work on at the same time."""
    cdef vec one = ~v_fill(0), other = one
    while at < end:
        one &= literals[at[0]] & literals[at[1]]
        other &= literals[at[2]] & literals[at[3]]
        at += 4
    return one & other


cdef inline vec add_two(vec* total, vec one, vec other) noexcept nogil:
    """A full adder for each sample: add two bits to `total`, and return the carry."""
    cdef vec differ = one ^ other
    cdef vec carry = (differ & total[0]) | (~differ & one)
    total[0] ^= differ
    return carry


cdef inline vec add_four_falses(vec* count, const vec* literals, const int32_t* at) noexcept nogil:
    """Add the false ones among four listed literals to the two lowest bits of `count`, and return the carry."""
    cdef vec one = add_two(&count[0], ~literals[at[0]], ~literals[at[1]])
    cdef vec other = add_two(&count[0], ~literals[at[2]], ~literals[at[3]])
    return add_two(&count[1], one, other)


cdef inline void graded_output(
    const vec* literals, const int32_t* at, const int32_t* end, int tolerance, vec* output, Py_ssize_t output_bits
) noexcept nogil:
    """A fuzzy clause's output, as a vector for each of its bits from the lowest up.

    An 8-bit counter starts at 255 - tolerance and counts the false literals. Its complement is then the output,
    unless it has overflowed.
    """
    cdef vec count[8]
    cdef vec carry, other, overflow = v_fill(0)
    cdef Py_ssize_t bit
    for bit in range(8):
        count[bit] = v_fill(all_or_none(~(tolerance >> bit) & 1))
    while at < end:
        carry = add_four_falses(count, literals, at)
        other = add_four_falses(count, literals, at + 4)
        carry = add_two(&count[2], carry, other)
        for bit in range(3, 8):
            carry = add_two(&count[bit], carry, v_fill(0))
        overflow |= carry
        at += 8
    for bit in range(8):
        if bit < output_bits:
            output[bit] = ~(count[bit] | overflow)


@cython.final
cdef class BatchKernel:
    """The included literals of every clause as lists. It is a copy, so it is made anew for each batch.

    To the vote, each bit of a fuzzy clause's output is a clause of its own, whose weight is scaled by the bit's value.
    """

    cdef Py_ssize_t features, pools, clauses
    cdef int tolerance  # 0 for strict clauses
    cdef Py_ssize_t output_bits  # of one clause
    cdef int32_t[::1] literals  # all the lists, each padded with the literal that is always true
    cdef int64_t[::1] starts  # (pools * clauses + 1,): where each clause's list starts, and where the last one ends
    cdef const int32_t[:, ::1] weights  # (banks, clauses * output_bits)

    def __init__(self, const uint8_t[:, :, ::1] included, weights, Py_ssize_t features, tolerance):
        require_voter(included, weights, features)
        cdef Py_ssize_t vectors = included.shape[2] // 32, n = included.shape[0] * included.shape[1], j, w, at
        cdef const vec* clause = <const vec*>&included[0, 0, 0]
        cdef uint64_t word
        self.features, self.clauses, self.pools = features, included.shape[1], included.shape[0]
        self.tolerance, self.output_bits = checked_tolerance(tolerance), (tolerance or 1).bit_length()
        self.weights = (weights[:, :, None] << np.arange(self.output_bits, dtype=np.int32)).reshape(len(weights), -1)
        cdef Py_ssize_t padding = 7 if self.tolerance else 3  # the literals are taken eight or four at a time
        self.starts = np.zeros(n + 1, np.int64)
        for j in range(n):
            self.starts[j + 1] = self.starts[j] + ((count_included(clause + j * vectors, vectors) + padding) & ~padding)
        self.literals = np.full(self.starts[n] + 1, 2 * features, np.int32)
        for j in range(n):
            at = self.starts[j]
            for w in range(4 * vectors):
                word = (<const uint64_t*>(clause + j * vectors))[w]
                while word:
                    self.literals[at] = 64 * w + lowest_bit(word)
                    word &= word - 1
                    at += 1

    cdef void fire(self, Py_ssize_t pool, const vec* literals, vec* fires) noexcept nogil:
        """The outputs of a pool's clauses. An empty strict clause does not fire."""
        cdef const int32_t* lists = &self.literals[0]
        cdef const int64_t* starts = &self.starts[pool * self.clauses]
        cdef Py_ssize_t j
        if self.tolerance:
            for j in range(self.clauses):
                graded_output(
                    literals, lists + starts[j], lists + starts[j + 1], self.tolerance,
                    fires + j * self.output_bits, self.output_bits,
                )
            return
        for j in range(self.clauses):
            fires[j] = conjunction(literals, lists + starts[j], lists + starts[j + 1])
            fires[j] &= v_fill(all_or_none(starts[j] != starts[j + 1]))

    def sums(self, const uint8_t[:, ::1] bits, int32_t[:, ::1] out):
        """Write the sums of unpacked samples to `out`. Returns whether all values were 0 or 1."""
        cdef Py_ssize_t features = self.features, clauses = self.weights.shape[1], first, rows, bank, i
        require_sums(bits, out, features, self.weights.shape[0])
        # Four arrays of vectors share one allocation. `transpose` works on 32 features at a time, and may run over.
        cdef Py_ssize_t n_literals = 2 * features + 33, n_eights = features // 4 + 8, n_column = 2 * clauses + 1
        cdef uint8_t[::1] scratch = np.empty(32 * (n_literals + n_eights + clauses + n_column) + SLOT_BYTES, np.uint8)
        cdef vec* literals = <vec*>aligned(&scratch[0])
        cdef vec* eights = literals + n_literals
        cdef vec* fires = eights + n_eights
        cdef vec* column = fires + clauses
        cdef int32_t totals[256]
        cdef bint valid = True
        with nogil:
            for first in range(0, bits.shape[0], 256):
                rows = min(256, bits.shape[0] - first)
                valid &= transpose(&bits[first, 0], rows * features, features, eights, literals)
                for bank in range(self.weights.shape[0]):
                    if bank < self.pools:  # otherwise the only pool has been evaluated already
                        self.fire(pool_of(bank, self.pools), literals, fires)
                    vote_on_batch(fires, &self.weights[bank, 0], clauses, column, totals)
                    for i in range(rows):
                        out[first + i, bank] = totals[i]
        return valid
