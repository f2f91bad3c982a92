# Classifying a sample at a time.

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer

cdef enum:
    STACK_VECTORS = 256  # a packed sample of more vectors than this goes on the heap
    INDEX_AFTER = 256  # calls on unchanged clauses, by when an index has paid for itself
    GROUP_SLOTS = 4  # slots that the index keeps in registers while it goes through a sample
    GROUP = 8 * SLOT_BYTES * GROUP_SLOTS  # the clauses in so many slots


@cython.final
cdef class Index:
    """A copy of the include bits of all pools, by literal instead of by clause.

    A sample then reads only the rows of its false literals, which are half of all the rows. Clauses are numbered
    through all the pools.
    """

    cdef uint8_t[::1] memory  # owns what `rows` points into
    cdef slot* rows  # (groups, literals, GROUP_SLOTS): a bit for each clause of a group that includes the literal
    cdef uint64_t[::1] empty  # a bit for each clause that includes nothing
    cdef uint64_t[::1] silent  # a bit for each clause that does not fire on the last sample; then one spare word
    cdef Py_ssize_t features, groups

    def __init__(self, const uint8_t[:, :, ::1] included, Py_ssize_t features):
        cdef Py_ssize_t j, w, row, words = included.shape[2] // 8, clauses = included.shape[0] * included.shape[1]
        cdef const uint64_t* source = <const uint64_t*>&included[0, 0, 0]
        cdef uint64_t word
        self.features, self.groups = features, (clauses + GROUP - 1) // GROUP
        self.memory = np.zeros(self.groups * 2 * features * (GROUP // 8) + SLOT_BYTES, np.uint8)
        self.rows = <slot*>aligned(&self.memory[0])
        self.silent, self.empty = np.zeros((2, self.groups * (GROUP // 64) + 1), np.uint64)
        for j in range(clauses):
            if not count_included(<const vec*>(source + j * words), words // 4):
                self.empty[j >> 6] |= (<uint64_t>1) << (j & 63)
            for w in range(words):
                word = source[j * words + w]
                while word:
                    row = (j // GROUP) * 2 * features + 64 * w + lowest_bit(word)
                    (<uint8_t*>(self.rows + row * GROUP_SLOTS))[(j % GROUP) >> 3] |= 1 << (j & 7)
                    word &= word - 1

    cdef void evaluate(self, const uint8_t* bits) noexcept:
        """Find the clauses that do not fire on one unpacked sample, whose values must all be 0 or 1."""
        cdef Py_ssize_t group, f, i, features = self.features
        cdef slot silent[GROUP_SLOTS]
        cdef const slot* row
        for group in range(self.groups):
            memcpy(silent, &self.empty[group * (GROUP // 64)], sizeof(silent))
            for f in range(features):
                # The false literal is the bit itself if that is 0, and its negation if it is 1.
                row = self.rows + ((2 * group + bits[f]) * features + f) * GROUP_SLOTS
                for i in range(GROUP_SLOTS):
                    silent[i] |= row[i]
            memcpy(&self.silent[group * (GROUP // 64)], silent, sizeof(silent))

    cdef inline uint64_t fire(self, Py_ssize_t first, Py_ssize_t count) noexcept:
        """The outputs on the last sample of 1 to 64 clauses from number `first` on, which may straddle two words."""
        cdef Py_ssize_t word = first >> 6, shift = first & 63
        # The upper word moves in two steps because C leaves a shift by 64 undefined.
        cdef uint64_t silent = (self.silent[word] >> shift) | ((self.silent[word + 1] << 1) << (63 - shift))
        return ~silent & low_bits(count)

    cdef int32_t vote(self, Py_ssize_t first, const int32_t* weights, Py_ssize_t clauses) noexcept:
        """One bank's sum on the last sample, over the pool that starts at clause number `first`."""
        cdef Py_ssize_t j
        cdef int32_t total = 0
        for j in range(0, clauses, 64):
            total += weigh(self.fire(first + j, min(64, clauses - j)), weights + j)
        return total


@cython.final
cdef class SingleKernel:
    """Holds on to a `Voter`'s arrays and classifies a sample at a time. It follows any further training."""

    cdef const uint8_t[:, :, ::1] included
    cdef const int32_t[:, ::1] weights
    cdef const uint64_t[::1] version  # the voter's count of changes to `included`
    cdef Py_ssize_t features
    cdef int tolerance  # 0 for strict clauses
    cdef Head head
    cdef uint64_t seen_version  # `index` and `calls` hold only while the voter's version equals this
    cdef Index index  # None until it pays
    cdef Py_ssize_t calls  # of `winner`

    def __init__(self, voter):
        self.included, self.weights = getattr(voter, "include"), voter.weights  # `include` is a Cython keyword
        self.features, self.version = voter.n_features, voter.version
        self.tolerance = checked_tolerance(voter.tolerance)
        require_voter(self.included, self.weights, self.features)
        self.head = read_head(voter.head, self.weights.shape[0])

    cdef bint row(self, const uint8_t* bits, bint empty_fires, int32_t* sums) except -1:
        """One unpacked sample's sums. Returns whether all its values were 0 or 1."""
        cdef Py_ssize_t bank, row_bytes = self.included.shape[2]
        cdef slot room[STACK_VECTORS]
        cdef bytearray more = bytearray(row_bytes) if row_bytes > 32 * STACK_VECTORS else None
        cdef vec* falses = <vec*>room if more is None else <vec*><char*>more
        cdef Pool pool = pool_at(NULL, self.included.shape[1], row_bytes, self.tolerance)
        memset(falses, 0, row_bytes)
        if not only_bits(pack_row(bits, self.features, self.features, <uint32_t*>falses)):
            return False
        for bank in range(self.weights.shape[0]):
            pool.included = <vec*>&self.included[pool_of(bank, self.included.shape[0]), 0, 0]
            sums[bank] = vote_on_sample(&pool, &self.weights[bank, 0], falses, empty_fires)
        return True

    cdef bint indexed_row(self, const uint8_t* bits, int32_t* sums) except -1:
        """As `row`, but through an index once the clauses have stood still for long enough."""
        cdef Py_ssize_t bank, pools = self.included.shape[0], clauses = self.included.shape[1]
        if self.version[0] != self.seen_version:
            self.seen_version, self.index, self.calls = self.version[0], None, 0
        self.calls += 1
        # The index cannot count false literals, and with fewer clauses it would mostly be padding.
        if self.calls == INDEX_AFTER and not self.tolerance and 2 * pools * clauses > GROUP:
            self.index = Index(self.included, self.features)
        if self.index is None:
            return self.row(bits, False, sums)
        if not holds_only_bits(bits, self.features):
            return False
        self.index.evaluate(bits)
        for bank in range(self.weights.shape[0]):
            sums[bank] = self.index.vote(pool_of(bank, pools) * clauses, &self.weights[bank, 0], clauses)
        return True

    def sums(self, const uint8_t[:, ::1] bits, int32_t[:, ::1] out, bint empty_fires=False):
        """Write the sums of unpacked samples to `out`. Returns whether all values were 0 or 1."""
        cdef Py_ssize_t i
        require_sums(bits, out, self.features, self.weights.shape[0])
        for i in range(bits.shape[0]):
            if not self.row(&bits[i, 0], empty_fires, &out[i, 0]):
                return False
        return True

    def winner(self, bits):
        """The class of one sample, or -1 if the array is not one row of uint8 bits of the right width."""
        cdef int32_t sums[MAX_BANKS]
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
        return decide(&self.head, sums)
