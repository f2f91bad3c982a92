# Classifying BATCH samples at a time. A slot holds one literal or one clause, with a bit for each sample.

cdef inline void swap_fields(slot* rows, Py_ssize_t distance, uint64_t low_fields) noexcept nogil:
    """One of the three rounds that transpose an 8 x 8 block of bytes in each lane of eight slots."""
    cdef Py_ssize_t i
    cdef slot change
    for i in range(8):
        if (i & distance) == 0:
            change = ((rows[i] >> (8 * distance)) ^ rows[i + distance]) & s_fill(low_fields)
            rows[i + distance] ^= change
            rows[i] ^= change << (8 * distance)


cdef inline slot merge_eight(
    const uint8_t* data, Py_ssize_t size, Py_ssize_t features, Py_ssize_t chunks, slot* eights, bint near_end
) noexcept nogil:
    """Put a bit of each of eight samples in one byte, in every eighth slot of `eights`. Returns the OR of the values.

    Only `near_end` of the `size` bytes that may be read does a load need a check.
    """
    cdef Py_ssize_t chunk, j, at
    cdef slot value, merged, seen = s_fill(0)
    for chunk in range(chunks):
        merged = s_fill(0)
        for j in range(8):
            prefetch(data + 16 * features + SLOT_BYTES * (8 * chunk + j))  # the CPU does not foresee such short runs
            value = s_fill(0)
            at = j * features + SLOT_BYTES * chunk
            if not near_end or at + SLOT_BYTES <= size:
                memcpy(&value, data + at, SLOT_BYTES)
            elif at < size:
                value = load_partly(data + at, size - at)
            seen |= value
            merged |= value << j
        eights[8 * chunk] = merged
    return seen


cdef slot load_partly(const uint8_t* data, Py_ssize_t size) noexcept nogil:
    """A slot that starts with `size` bytes, and has zeros after them."""
    cdef slot value = s_fill(0)
    memcpy(&value, data, size)
    return value


cdef bint transpose(
    const uint8_t* data, Py_ssize_t samples, Py_ssize_t features, slot* eights, slot* literals
) noexcept nogil:
    """Make a slot for each literal from up to BATCH unpacked samples. Returns whether all values were 0 or 1.

    `eights` is room to work in, where a byte holds one bit of eight samples. One more literal follows the real ones
    and is always true. The bits beyond the last sample mean nothing.
    """
    cdef Py_ssize_t word, chunk, i, lane, at, left, chunks = (features + SLOT_BYTES - 1) // SLOT_BYTES
    cdef slot rows[8]
    cdef slot seen = s_fill(0)
    for word in range((samples + 63) >> 6):
        for i in range(8):
            at = min(64 * word + 8 * i, samples) * features
            left = samples * features - at
            if left >= 8 * features + SLOT_BYTES:
                seen |= merge_eight(data + at, left, features, chunks, eights + i, False)
            else:
                seen |= merge_eight(data + at, left, features, chunks, eights + i, True)
        for chunk in range(chunks):
            for i in range(8):
                rows[i] = eights[8 * chunk + i]
            swap_fields(rows, 1, 0x00FF00FF00FF00FFULL)
            swap_fields(rows, 2, 0x0000FFFF0000FFFFULL)
            swap_fields(rows, 4, 0x00000000FFFFFFFFULL)
            for i in range(8):
                eights[8 * chunk + i] = rows[i]
        for chunk in range(chunks):
            for lane in range(SLOT_BYTES // 8):
                for i in range(8):
                    (<uint64_t*>&literals[SLOT_BYTES * chunk + 8 * lane + i])[word] = (
                        (<uint64_t*>&eights[8 * chunk + i])[lane]
                    )
    for i in range(features):
        literals[features + i] = ~literals[i]
    literals[2 * features] = ~s_fill(0)
    return holds_only_bits(<uint8_t*>&seen, SLOT_BYTES)


cdef inline slot conjunction(const slot* literals, const int32_t* at, const int32_t* end) noexcept nogil:
    """The AND of the listed literals, in two chains that the CPU can work on at the same time."""
    cdef slot one = ~s_fill(0), other = one
    while at < end:
        one &= literals[at[0]] & literals[at[1]]
        other &= literals[at[2]] & literals[at[3]]
        at += 4
    return one & other


cdef inline slot add_two(slot* total, slot one, slot other) noexcept nogil:
    """A full adder for each sample: add two bits to `total`, and return the carry."""
    cdef slot differ = one ^ other
    cdef slot carry = (differ & total[0]) | (~differ & one)
    total[0] ^= differ
    return carry


cdef inline slot add_four_falses(slot* count, const slot* literals, const int32_t* at) noexcept nogil:
    """Add the false ones among four listed literals to the two lowest bits of `count`, and return the carry."""
    cdef slot one = add_two(&count[0], ~literals[at[0]], ~literals[at[1]])
    cdef slot other = add_two(&count[0], ~literals[at[2]], ~literals[at[3]])
    return add_two(&count[1], one, other)


cdef inline void graded_output(
    const slot* literals, const int32_t* at, const int32_t* end, int tolerance, slot* output, Py_ssize_t output_bits
) noexcept nogil:
    """A fuzzy clause's output, as a slot for each of its bits from the lowest up.

    An 8-bit counter starts at 255 - tolerance and counts the false literals. Its complement is then the output,
    unless it has overflowed.
    """
    cdef slot count[8]
    cdef slot carry, other, overflow = s_fill(0)
    cdef Py_ssize_t bit
    for bit in range(8):
        count[bit] = s_fill(all_or_none(~(tolerance >> bit) & 1))
    while at < end:
        carry = add_four_falses(count, literals, at)
        other = add_four_falses(count, literals, at + 4)
        carry = add_two(&count[2], carry, other)
        for bit in range(3, 8):
            carry = add_two(&count[bit], carry, s_fill(0))
        overflow |= carry
        at += 8
    for bit in range(8):
        if bit < output_bits:
            output[bit] = ~(count[bit] | overflow)


cdef void list_literals(const uint64_t* clause, Py_ssize_t words, int32_t* listed) noexcept nogil:
    """Write the numbers of a clause's included literals. Most words are 0, and are passed over 64 at a time."""
    cdef Py_ssize_t first, w
    cdef uint64_t word, occupied
    for first in range(0, words, 64):
        occupied = 0
        for w in range(min(64, words - first)):
            occupied |= <uint64_t>(clause[first + w] != 0) << w
        word = 0
        while occupied:  # one turn for each literal, since an inner loop's end would often be mispredicted
            w = first + lowest_bit(occupied)
            word |= clause[w] & all_or_none(word == 0)
            listed[0] = 64 * w + lowest_bit(word)
            listed += 1
            word &= word - 1
            occupied &= occupied - (word == 0)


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
        cdef Py_ssize_t vectors = included.shape[2] // 32, n = included.shape[0] * included.shape[1], j
        cdef const vec* clause = <const vec*>&included[0, 0, 0]
        self.features, self.clauses, self.pools = features, included.shape[1], included.shape[0]
        self.tolerance, self.output_bits = checked_tolerance(tolerance), (tolerance or 1).bit_length()
        self.weights = (weights[:, :, None] << np.arange(self.output_bits, dtype=np.int32)).reshape(len(weights), -1)
        cdef Py_ssize_t padding = 7 if self.tolerance else 3  # the literals are taken eight or four at a time
        self.starts = np.zeros(n + 1, np.int64)
        for j in range(n):
            self.starts[j + 1] = self.starts[j] + ((count_included(clause + j * vectors, vectors) + padding) & ~padding)
        self.literals = np.full(self.starts[n] + 1, 2 * features, np.int32)
        for j in range(n):
            list_literals(<const uint64_t*>(clause + j * vectors), 4 * vectors, &self.literals[self.starts[j]])

    cdef void fire(self, Py_ssize_t pool, const slot* literals, slot* fires) noexcept nogil:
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
            fires[j] &= s_fill(all_or_none(starts[j] != starts[j + 1]))

    def sums(self, const uint8_t[:, ::1] bits, int32_t[:, ::1] out):
        """Write the sums of unpacked samples to `out`. Returns whether all values were 0 or 1."""
        cdef Py_ssize_t features = self.features, clauses = self.weights.shape[1], first, rows, bank, i
        require_sums(bits, out, features, self.weights.shape[0])
        # Four arrays of slots share one allocation. `transpose` takes SLOT_BYTES features at a time, and may run over.
        cdef Py_ssize_t n_literals = 2 * features + SLOT_BYTES, n_eights = 8 * (features // SLOT_BYTES + 1)
        cdef Py_ssize_t n_column = 2 * clauses + 1
        cdef uint8_t[::1] scratch = np.empty(SLOT_BYTES * (n_literals + n_eights + clauses + n_column + 1), np.uint8)
        cdef slot* literals = <slot*>aligned(&scratch[0])
        cdef slot* eights = literals + n_literals
        cdef slot* fires = eights + n_eights
        cdef slot* column = fires + clauses
        cdef int32_t totals[BATCH]
        cdef bint valid = True
        with nogil:
            first = 0
            while first < bits.shape[0]:
                rows = min(BATCH, bits.shape[0] - first)
                valid &= transpose(&bits[first, 0], rows, features, eights, literals)
                for bank in range(self.weights.shape[0]):
                    if bank < self.pools:  # otherwise the only pool has been evaluated already
                        self.fire(pool_of(bank, self.pools), literals, fires)
                    vote_on_batch(fires, &self.weights[bank, 0], clauses, column, totals)
                    for i in range(rows):
                        out[first + i, bank] = totals[i]
                first += rows
        return valid
