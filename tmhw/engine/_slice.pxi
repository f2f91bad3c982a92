# Class sums of many samples, 256 to a vector.

cdef inline void swap_fields(vec* rows, Py_ssize_t distance, uint64_t low_fields) noexcept nogil:
    """One of the three rounds that transpose an 8 x 8 block of bytes in each lane of eight vectors."""
    cdef Py_ssize_t i
    cdef vec change
    for i in range(8):
        if not i & distance:
            change = (rows[i] >> 8 * distance ^ rows[i + distance]) & v_fill(low_fields)
            rows[i + distance] ^= change
            rows[i] ^= change << 8 * distance


cdef bint transpose(
    const uint8_t* data, Py_ssize_t size, Py_ssize_t features, vec* eights, vec* literals
) noexcept nogil:
    """Make a vector a literal from up to 256 samples. Returns whether all values were 0 or 1."""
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
    cdef vec one = ~v_fill(0), other = one
    while at < end:
        one &= literals[at[0]] & literals[at[1]]
        other &= literals[at[2]] & literals[at[3]]
        at += 4
    return one & other


cdef void add_votes(
    const vec* fires, const int32_t* weights, Py_ssize_t clauses, vec* column, int32_t* totals
) noexcept nogil:
    """Weighted sums for 256 samples with bit-sliced full adders, one binary column of the weights at a time.

    A clause that votes against adds its magnitude where it does not fire, and the magnitude is taken off again.
    """
    cdef Py_ssize_t i, j, carries = 0, height
    cdef uint32_t word, magnitudes = 0
    cdef int32_t offset = 0
    cdef int bit = 0
    cdef vec total, a, b
    cdef uint32_t words[8]
    for j in range(clauses):
        offset += min(weights[j], 0)
        magnitudes |= magnitude(weights[j])
    for i in range(256):
        totals[i] = offset
    while bit < 32 and (magnitudes >> bit or carries):  # the totals fit 32 bits, though partial ones may wrap
        height = carries
        if magnitudes >> bit & 1:
            for j in range(clauses):
                column[height] = fires[j] ^ v_fill(-<uint64_t>(weights[j] < 0))
                height += magnitude(weights[j]) >> bit & 1
        column[height] = v_fill(0)
        total = column[0]
        carries = height >> 1
        for j in range(carries):
            a, b = column[2 * j + 1], column[2 * j + 2]
            column[j] = a & b | total & (a ^ b)
            total ^= a ^ b
        memcpy(words, &total, 32)
        for i in range(8):
            word = words[i]
            for j in range(32):
                (<uint32_t*>totals)[32 * i + j] += (word >> <uint32_t>j & 1) << bit
        bit += 1


cdef class Slicer:
    """The included literals of every clause as lists, for classifying 256 samples at once."""

    cdef Py_ssize_t features, clauses, clause_banks
    cdef int32_t[::1] literals  # each list is padded to a multiple of four with a literal that is always true
    cdef int64_t[::1] starts
    cdef const int32_t[:, ::1] weights

    def __init__(self, const uint8_t[:, :, ::1] included, const int32_t[:, ::1] weights, Py_ssize_t features):
        cdef Py_ssize_t vectors = included.shape[2] // 32, n = included.shape[0] * included.shape[1], j, w, at
        cdef const vec* clause = <const vec*>&included[0, 0, 0]
        cdef uint64_t word
        self.features, self.clauses, self.clause_banks = features, included.shape[1], included.shape[0]
        self.weights = weights
        self.starts = np.zeros(n + 1, np.int64)
        for j in range(n):
            self.starts[j + 1] = self.starts[j] + (count_included(clause + j * vectors, vectors) + 3 & ~3)
        self.literals = np.full(self.starts[n] + 1, 2 * features, np.int32)
        for j in range(n):
            at = self.starts[j]
            for w in range(4 * vectors):
                word = (<const uint64_t*>(clause + j * vectors))[w]
                while word:
                    self.literals[at] = 64 * w + lowest_bit(word)
                    word &= word - 1
                    at += 1

    cdef void evaluate(self, Py_ssize_t bank, const vec* literals, vec* fires) noexcept nogil:
        cdef const int32_t* lists = &self.literals[0]
        cdef const int64_t* starts = &self.starts[bank * self.clauses]
        cdef Py_ssize_t j
        for j in range(self.clauses):
            fires[j] = conjunction(literals, lists + starts[j], lists + starts[j + 1])
            fires[j] &= v_fill(-<uint64_t>(starts[j] != starts[j + 1]))

    def sums(self, const uint8_t[:, ::1] bits, int32_t[:, ::1] out):
        """Class sums of unpacked samples. Returns whether all values were 0 or 1."""
        cdef Py_ssize_t features = self.features, clauses = self.clauses, first, rows, bank, i
        cdef Py_ssize_t room = 2 * features + 33
        cdef uint8_t[::1] scratch = np.empty(32 * (room + features // 4 + 8 + 3 * clauses + 4), np.uint8)
        cdef vec* literals = <vec*>((<size_t>&scratch[0] + 31) & ~<size_t>31)
        cdef vec* eights = literals + room
        cdef vec* fires = eights + features // 4 + 8
        cdef int32_t totals[256]
        cdef bint valid = True
        with nogil:
            for first in range(0, bits.shape[0], 256):
                rows = min(256, bits.shape[0] - first)
                valid &= transpose(&bits[first, 0], rows * features, features, eights, literals)
                for bank in range(self.weights.shape[0]):
                    if bank < self.clause_banks:
                        self.evaluate(bank, literals, fires)
                    add_votes(fires, &self.weights[bank, 0], clauses, fires + clauses, totals)
                    for i in range(rows):
                        out[first + i, bank] = totals[i]
        return valid
