# Samples as the kernels take them: a bit for each literal, set if the literal is false.
#
# A clause then fires if its include bits and the sample have no bit in common. The padding after the last literal
# is zero.

cdef inline Py_ssize_t packed_bytes(Py_ssize_t features) noexcept nogil:
    """The size of a packed sample: one vector, or whole pairs of vectors."""
    return 32 if features <= 128 else 64 * ((features + 255) >> 8)


cdef vec pack_row(const uint8_t* bits, Py_ssize_t features, Py_ssize_t readable, uint32_t* words) noexcept nogil:
    """Mark one sample's false literals in zeroed `words`. The result is the OR of the bytes that were read.

    Up to `readable` bytes from `bits` on may be read, which saves copying the last vector of most samples.
    """
    cdef Py_ssize_t f, at
    cdef uint64_t ones, valid, moved
    cdef vec chunk, seen = v_fill(0)
    for f in range(0, features, 32):
        chunk = load_within(bits, f, readable)
        seen |= chunk
        valid = ((<uint64_t>1) << min(32, features - f)) - 1
        ones = v_low_bits(chunk) & valid
        words[f >> 5] |= <uint32_t>(ones ^ valid)
        at = features + f
        moved = ones << (at & 31)
        words[at >> 5] |= <uint32_t>moved
        if (at >> 5) + 1 <= ((2 * features - 1) >> 5):
            words[(at >> 5) + 1] |= <uint32_t>(moved >> 32)
    return seen


cdef inline bint only_bits(vec seen) noexcept nogil:
    """Whether every byte is 0 or 1."""
    return v_none(seen & ~v_fill(0x0101010101010101ULL))


cdef inline bint holds_only_bits(const uint8_t* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint8_t seen = 0
    for i in range(count):
        seen |= values[i]
    return seen <= 1


def pack_false(const uint8_t[:, ::1] bits, uint8_t[:, ::1] out):
    """Mark each sample's false literals in the zeroed rows of `out`. Returns whether all values were 0 or 1."""
    cdef Py_ssize_t features = bits.shape[1], rows = bits.shape[0], row
    cdef vec seen = v_fill(0)
    require_rows(out.shape[1], features)
    require_size("the number of packed rows", out.shape[0], rows)
    with nogil:
        for row in range(rows):
            seen |= pack_row(&bits[row, 0], features, (rows - row) * features, <uint32_t*>&out[row, 0])
    return only_bits(seen)
