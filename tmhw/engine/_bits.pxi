# Runs of bits that start and end anywhere. Whatever is read or written has eight bytes to spare after its end.

cdef enum:
    RUN_BITS = 56  # the longest run that one word holds, wherever in a byte it starts

cdef struct Writer:
    # Appends runs to a row. It leaves zeros in up to eight bytes after the last.
    uint8_t* at  # the byte that the next bit goes to
    uint64_t begun  # the bits that this byte has so far
    uint64_t count  # of those, from 0 to 7


cdef inline uint64_t bits_from(const uint8_t* source, Py_ssize_t first) noexcept nogil:
    """A word that starts with the RUN_BITS bits from number `first` on."""
    return load64(source + (first >> 3)) >> (first & 7)


cdef inline slot slot_from(const uint8_t* source, Py_ssize_t first) noexcept nogil:
    """A slot of the bits from number `first` on."""
    cdef slot low, high
    cdef uint64_t shift = first & 63
    memcpy(&low, source + 8 * (first >> 6), SLOT_BYTES)
    memcpy(&high, source + 8 * (first >> 6) + 8, SLOT_BYTES)
    return (low >> shift) | ((high << 1) << (63 - shift))  # in two steps, since C leaves a shift by 64 undefined


cdef inline void append(Writer* writer, uint64_t bits, Py_ssize_t count) noexcept nogil:
    """Append the lowest `count` bits of a word, from 1 to RUN_BITS."""
    cdef uint64_t word = writer.begun | ((bits & low_bits(count)) << writer.count), total = writer.count + count
    store64(writer.at, word)
    writer.at += total >> 3
    writer.begun, writer.count = word >> (total & 56), total & 7


cdef inline void append_copy(Writer* writer, const uint8_t* source, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """Append one or more bits of another row."""
    while count > RUN_BITS:
        append(writer, bits_from(source, first), RUN_BITS)
        first += RUN_BITS
        count -= RUN_BITS
    append(writer, bits_from(source, first), count)


cdef inline void append_thermometer(Writer* writer, Py_ssize_t level, Py_ssize_t count, uint64_t flip) noexcept nogil:
    """Append `count` bits, of which the first `level` are ones. If `flip` is all ones, they are negated."""
    cdef Py_ssize_t ones
    while count > 0:
        ones = max(0, min(level, RUN_BITS))
        append(writer, (((<uint64_t>1) << ones) - 1) ^ flip, min(count, RUN_BITS))
        level -= RUN_BITS
        count -= RUN_BITS


cdef inline uint64_t swap_bits(uint64_t word, int distance, uint64_t which) noexcept nogil:
    cdef uint64_t change = (word ^ (word >> distance)) & which
    return word ^ change ^ (change << distance)


cdef inline uint64_t transposed(uint64_t word) noexcept nogil:
    """Bit i of byte j becomes bit j of byte i."""
    word = swap_bits(word, 7, 0x00AA00AA00AA00AAULL)
    word = swap_bits(word, 14, 0x0000CCCC0000CCCCULL)
    return swap_bits(word, 28, 0x00000000F0F0F0F0ULL)


cdef inline Py_ssize_t nth_set_bit(const uint64_t* words, Py_ssize_t count, Py_ssize_t n) noexcept nogil:
    """The number of the set bit in so many words that has `n` set bits before it. There must be one."""
    cdef Py_ssize_t w, below = 0, passed = 0, at = 0, half = 32
    cdef uint64_t word, beyond
    for w in range(count - 1):  # Where the bit lies is a matter of chance, so nothing here branches on it.
        below += count_bits(words[w])
        beyond = all_or_none(below <= n)
        passed += count_bits(words[w]) & beyond
        at += 64 & beyond
    n -= passed
    word = words[at >> 6]
    while half:
        below = count_bits(word & low_bits(half))
        beyond = all_or_none(below <= n)
        n -= below & beyond
        at += half & beyond
        word >>= half & beyond
        half >>= 1
    return at
