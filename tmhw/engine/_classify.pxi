# Class sums, a sample at a time.

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer

cdef enum:
    MAX_BANKS = 1024
    STACK_VECTORS = 256
    INDEX_AFTER = 256  # calls on unchanged clauses, by when an index has paid for itself
    GROUP_SLOTS = 4
    GROUP = 8 * SLOT_BYTES * GROUP_SLOTS


@cython.final
cdef class Index:
    """A copy of the include bits by literal. A sample reads only its false literals' rows, which is half of them."""

    cdef uint8_t[::1] memory
    cdef slot* rows  # (groups of clauses, literals, GROUP_SLOTS)
    cdef uint64_t[::1] silent  # a bit a clause, set if it does not fire on the sample last given to `evaluate`
    cdef uint64_t[::1] empty
    cdef Py_ssize_t features, groups

    def __init__(self, const uint8_t[:, :, ::1] included, Py_ssize_t features):
        cdef Py_ssize_t j, w, row, words = included.shape[2] // 8, n = included.shape[0] * included.shape[1]
        cdef const uint64_t* source = <const uint64_t*>&included[0, 0, 0]
        cdef uint64_t word
        self.features, self.groups = features, (n + GROUP - 1) // GROUP
        self.memory = np.zeros(self.groups * 2 * features * (GROUP // 8) + SLOT_BYTES, np.uint8)
        self.rows = <slot*>(&self.memory[0] + -<size_t>&self.memory[0] % SLOT_BYTES)
        self.silent, self.empty = np.zeros((2, self.groups * (GROUP // 64) + 1), np.uint64)
        for j in range(n):
            if not count_included(<const vec*>(source + j * words), words // 4):
                self.empty[j >> 6] |= <uint64_t>1 << (j & 63)
            for w in range(words):
                word = source[j * words + w]
                while word:
                    row = j // GROUP * 2 * features + 64 * w + lowest_bit(word)
                    (<uint8_t*>(self.rows + row * GROUP_SLOTS))[j % GROUP >> 3] |= 1 << (j & 7)
                    word &= word - 1

    cdef void evaluate(self, const uint8_t* bits) noexcept:
        cdef Py_ssize_t group, f, i, features = self.features
        cdef slot silent[GROUP_SLOTS]
        cdef const slot* row
        for group in range(self.groups):
            memcpy(silent, &self.empty[group * (GROUP // 64)], sizeof(silent))
            for f in range(features):
                row = self.rows + ((2 * group + bits[f]) * features + f) * GROUP_SLOTS
                for i in range(GROUP_SLOTS):
                    silent[i] |= row[i]
            memcpy(&self.silent[group * (GROUP // 64)], silent, sizeof(silent))

    cdef int32_t bank_sum(self, Py_ssize_t first, const int32_t* weights, Py_ssize_t clauses) noexcept:
        """The vote of the clauses from number `first` on."""
        cdef Py_ssize_t j, word, shift = first & 63
        cdef uint64_t silent
        cdef int32_t total = 0
        for j in range(0, clauses, 64):
            word = first + j >> 6
            silent = self.silent[word] >> shift | self.silent[word + 1] << 1 << 63 - shift
            total += weigh(~silent & ~<uint64_t>0 >> 64 - min(64, clauses - j), weights + j)
        return total


cdef class Scorer:
    """Holds on to a `Voter`'s arrays and classifies a sample at a time.

    `winner` comes to rely on an index, so its user must call `changed` after the clauses have changed.
    """

    cdef const uint8_t[:, :, ::1] included
    cdef const int32_t[:, ::1] weights
    cdef Py_ssize_t features
    cdef int32_t clamp
    cdef Index index
    cdef Py_ssize_t calls

    def __init__(self, voter):
        self.included, self.weights = getattr(voter, "include"), voter.weights
        self.features, self.clamp = voter.n_features, voter.sum_clamp or 0x7FFFFFFF

    cdef bint row(self, const uint8_t* bits, bint empty_fires, int32_t* sums) except -1:
        """One unpacked sample's sums. Returns whether all its values were 0 or 1."""
        cdef Py_ssize_t bank, vectors = self.included.shape[2] // 32
        cdef slot room[STACK_VECTORS]
        cdef bytearray more = bytearray(32 * vectors) if vectors > STACK_VECTORS else None
        cdef vec* falses = <vec*>room if more is None else <vec*><char*>more
        memset(falses, 0, 32 * vectors)
        if not only_bits(pack_row(bits, self.features, self.features, <uint32_t*>falses)):
            return False
        for bank in range(self.weights.shape[0]):
            sums[bank] = bank_sum(
                <const vec*>&self.included[min(bank, self.included.shape[0] - 1), 0, 0], &self.weights[bank, 0],
                self.weights.shape[1], vectors, falses, empty_fires,
            )
        return True

    def changed(self):
        self.index, self.calls = None, 0

    cdef bint indexed_row(self, const uint8_t* bits, int32_t* sums) except -1:
        cdef Py_ssize_t f, bank, clauses = self.weights.shape[1]
        cdef uint8_t values = 0
        self.calls += 1
        if self.calls == INDEX_AFTER and 2 * self.included.shape[0] * clauses > GROUP:
            self.index = Index(self.included, self.features)
        if self.index is None:
            return self.row(bits, False, sums)
        for f in range(self.features):
            values |= bits[f]
        if values > 1:
            return False
        self.index.evaluate(bits)
        for bank in range(self.weights.shape[0]):
            sums[bank] = self.index.bank_sum(
                min(bank, self.included.shape[0] - 1) * clauses, &self.weights[bank, 0], clauses
            )
        return True

    def sums(self, const uint8_t[:, ::1] bits, int32_t[:, ::1] out, bint empty_fires=False):
        """Class sums of unpacked samples. Returns whether all values were 0 or 1."""
        cdef Py_ssize_t i
        for i in range(bits.shape[0]):
            if not self.row(&bits[i, 0], empty_fires, &out[i, 0]):
                return False
        return True

    def winner(self, bits):
        """The class of one sample, as `model.decide` gives it; -1 if the array is not one row of uint8 bits."""
        cdef int32_t sums[MAX_BANKS]
        cdef Py_ssize_t bank, best = 0
        cdef Py_buffer view
        cdef bint usable
        try:
            PyObject_GetBuffer(bits, &view, PyBUF_RECORDS_RO)  # a typed memoryview would take half a microsecond
        except ValueError:
            return -1
        try:
            usable = view.ndim == 2 and view.format[0] == b"B" and view.strides[1] == 1
            usable = usable and view.shape[0] == 1 and view.shape[1] == self.features
            if not usable or not self.indexed_row(<const uint8_t*>view.buf, sums):
                return -1
        finally:
            PyBuffer_Release(&view)
        if self.weights.shape[0] == 1:
            return int(sums[0] >= 0)
        for bank in range(self.weights.shape[0]):
            sums[bank] = max(-self.clamp, min(self.clamp, sums[bank]))
            if sums[bank] > sums[best]:
                best = bank
        return best
