# One step of the descent on truth tables, which tmhw/logic/descent.py explains and drives.

cdef extern from "_descent.h" nogil:
    void cast_votes(int16_t* sums, const uint8_t** inputs, int width, long first_row, uint64_t table, int16_t vote)
    void rounded_gains(
        int16_t* gains, const int16_t* sums, const int32_t* offsets, int32_t middle, const int32_t* costs, int32_t last,
        const int32_t* wanted, int32_t prize, const int32_t* weights, int vote, uint32_t first_draw, uint32_t stride,
    )
    uint64_t which_nonzero(const int16_t* values)
    void total_by_bit(
        int16_t* out, const uint8_t* rows, long row_bytes, const int32_t* picked, const int16_t* gains, int count
    )

cdef enum:
    TABLE_INPUTS = 6
    TABLE_CELLS = 64
    ROW_BLOCK = 256
    # So many gains, of at most 127 each, add up in 16 bits.
    BUCKET = 256
    # A standing counts sixteenths of a vote.
    PER_VOTE = 16


@cython.final
cdef class DescentKernel:
    """A share of the rows, and of each moved copy of them. Each thread has one."""

    cdef const uint8_t[:, ::1] rows, columns
    cdef const int32_t[:, ::1] sources
    cdef const int32_t[::1] weights
    cdef int16_t[:, :, ::1] sums
    cdef int32_t[:, ::1] offsets
    cdef int32_t[::1] wanted
    # The gain of each cell's rows, and of those among them that have each candidate bit set.
    cdef int32_t cell_gains[TABLE_CELLS]
    cdef int32_t[:, ::1] bit_gains
    cdef int32_t[::1] scores
    cdef int16_t[::1] bucket_totals
    cdef int32_t picked[TABLE_CELLS][BUCKET]
    cdef int16_t picked_gains[TABLE_CELLS][BUCKET]
    cdef int filled[TABLE_CELLS]
    cdef long first_row, length, copies, candidates

    def __init__(self, rows, columns, sources, weights, long first_row, long banks):
        """`rows` and `columns` are the same bits, packed both ways. A weight is at most 256, and 0 for padding."""
        self.rows, self.columns, self.sources, self.weights = rows, columns, sources, weights
        self.first_row, self.length = first_row, self.weights.shape[0]
        self.copies, self.candidates = self.sources.shape[0], self.sources.shape[1]
        if (
            self.length % ROW_BLOCK or self.rows.shape[0] != self.length or self.rows.shape[1] % 32
            or self.columns.shape[1] * 8 != self.length or self.columns.shape[0] > 8 * self.rows.shape[1]
            or not 0 <= np.min(sources) <= np.max(sources) < self.columns.shape[0]
            or not 0 <= np.min(weights) <= np.max(weights) <= 256
        ):
            raise ValueError("the descent's arrays do not fit each other")
        self.sums = np.zeros((banks, self.copies, self.length), np.int16)
        self.offsets = np.zeros((self.copies, self.length), np.int32)
        self.wanted = np.zeros(self.length, np.int32)
        self.bit_gains = np.zeros((TABLE_CELLS, self.candidates), np.int32)
        self.scores = np.zeros(self.candidates, np.int32)
        self.bucket_totals = np.zeros(8 * self.rows.shape[1], np.int16)

    def aim(self, const int32_t[::1] wanted, const int32_t[::1] offsets):
        """Say which rows want a vote, with 1, and what is added to a row's sum to give its standing."""
        if wanted.shape[0] != self.length or offsets.shape[0] != self.length:
            raise ValueError("there must be one value for each row")
        self.wanted[:] = wanted
        for copy in range(self.copies):
            self.offsets[copy, :] = offsets

    def aim_at_rivals(self, long bank, const int32_t[::1] labels, int32_t margin, const int32_t[::1] softening):
        """Let a bank's standing be its lead over the soft maximum of the others, with `margin` off the right class.

        The soft maximum of two standings is the larger plus `softening` at their distance.
        """
        cdef long copy, other, row, first_rival = bank == 0
        cdef int32_t theirs, gap, farthest = softening.shape[0] - 1
        cdef int32_t* best
        if labels.shape[0] != self.length or not 0 <= bank < self.sums.shape[0] or farthest < 0:
            raise ValueError("the labels or the bank do not fit the rows")
        with nogil:
            for copy in range(self.copies):
                best = &self.offsets[copy, 0]
                for other in range(self.sums.shape[0]):
                    if other == bank:
                        continue
                    for row in range(self.length):
                        theirs = PER_VOTE * self.sums[other, copy, row] - margin * (labels[row] == other)
                        if other != first_rival:
                            gap = max(theirs - best[row], best[row] - theirs)
                            theirs = max(theirs, best[row]) + softening[min(gap, farthest)]
                        best[row] = theirs
                for row in range(self.length):
                    self.wanted[row] = labels[row] == bank
                    best[row] = -best[row] - margin * self.wanted[row]

    cdef int check(self, long bank, const int32_t[::1] inputs) except -1:
        cdef long i
        if not 0 <= bank < self.sums.shape[0] or not 1 <= inputs.shape[0] <= TABLE_INPUTS:
            raise ValueError("there is no such bank, or the table has too many inputs")
        for i in range(inputs.shape[0]):
            if not 0 <= inputs[i] < self.candidates:
                raise ValueError("an input of the table is no candidate bit")
        return 0

    cdef void find_columns(self, long copy, const int32_t[::1] inputs, const uint8_t** columns) noexcept nogil:
        cdef long i
        for i in range(inputs.shape[0]):
            columns[i] = &self.columns[self.sources[copy, inputs[i]], 0]

    def cast(self, long bank, const int32_t[::1] inputs, uint64_t table, int16_t vote):
        """Add `vote` to the bank's sum wherever the table gives 1."""
        cdef const uint8_t* columns[TABLE_INPUTS]
        cdef long copy, block, start
        self.check(bank, inputs)
        with nogil:
            for copy in range(self.copies):
                self.find_columns(copy, inputs, columns)
                for block in range(self.length // ROW_BLOCK):
                    start = block * ROW_BLOCK
                    cast_votes(&self.sums[bank, copy, start], columns, inputs.shape[0], start, table, vote)

    def tally(
        self, long bank, const int32_t[::1] inputs, int vote, const int32_t[::1] costs, int32_t prize, uint64_t seed
    ):
        """Work out what each row would gain by one more `vote`, and add those gains up by cell and candidate bit.

        A vote up gains `prize` where it is wanted, less `costs` at the row's standing, which is 0 in the middle of that
        array. Both count 256ths. The gain is rounded to a whole number at random, so that most rows drop out.
        """
        cdef const uint8_t* columns[TABLE_INPUTS]
        cdef int16_t gains[ROW_BLOCK]
        cdef int32_t last = costs.shape[0] - 1, middle = last // 2 - PER_VOTE * (vote < 0)
        cdef long copy, block, start, part, row, i, cell, width = inputs.shape[0]
        cdef uint64_t left
        self.check(bank, inputs)
        if last < 0:
            raise ValueError("there are no costs")
        with nogil:
            memset(self.cell_gains, 0, sizeof(self.cell_gains))
            memset(&self.bit_gains[0, 0], 0, 4 * self.candidates << width)
            for copy in range(self.copies):
                self.find_columns(copy, inputs, columns)
                for block in range(self.length // ROW_BLOCK):
                    start = block * ROW_BLOCK
                    rounded_gains(
                        gains, &self.sums[bank, copy, start], &self.offsets[copy, start], middle, &costs[0], last,
                        &self.wanted[start], prize, &self.weights[start], vote,
                        self.first_row + start + copy * 7919 + seed, seed >> 32 | 1,
                    )
                    for part in range(0, ROW_BLOCK, 64):
                        left = which_nonzero(gains + part)
                        while left:
                            row, cell = start + part + lowest_bit(left), 0
                            left &= left - 1
                            for i in range(width):
                                cell |= (columns[i][row >> 3] >> (row & 7) & 1) << i
                            self.pick(cell, copy, row, gains[row - start])
                for cell in range(1 << width):
                    if self.filled[cell]:
                        self.empty_bucket(cell, copy)

    cdef inline void pick(self, long cell, long copy, long row, int16_t gain) noexcept nogil:
        cdef int place = self.filled[cell]
        self.picked[cell][place], self.picked_gains[cell][place] = row, gain
        self.cell_gains[cell] += gain
        self.filled[cell] = place + 1
        if place + 1 == BUCKET:
            self.empty_bucket(cell, copy)

    cdef void empty_bucket(self, long cell, long copy) noexcept nogil:
        cdef long at, row_bytes = self.rows.shape[1]
        cdef const int32_t* picked = self.picked[cell]
        cdef const int16_t* picked_gains = self.picked_gains[cell]
        cdef int32_t* gains = &self.bit_gains[cell, 0]
        cdef const int32_t* sources = &self.sources[copy, 0]
        cdef int16_t* totals = &self.bucket_totals[0]
        for at in range(row_bytes // 32):
            total_by_bit(totals + 256 * at, &self.rows[0, 32 * at], row_bytes, picked, picked_gains, self.filled[cell])
        for at in range(self.candidates):
            gains[at] += totals[sources[at]]
        self.filled[cell] = 0

    def take_tally_of(self, DescentKernel other):
        cdef long cell, bit
        if other.candidates != self.candidates:
            raise ValueError("the tallies are of different bits")
        for cell in range(TABLE_CELLS):
            self.cell_gains[cell] += other.cell_gains[cell]
            for bit in range(self.candidates):
                self.bit_gains[cell, bit] += other.bit_gains[cell, bit]

    def choose(self, int32_t[::1] inputs, bint one_cell, long tries, uint32_t seed):
        """Replace the one input that gains most by it, of `tries` inputs, and return the best table for the new ones.

        With `one_cell` the table is an AND.
        """
        cdef long width = inputs.shape[0], attempt, dropped, cell, bit, best_input = 0, best_bit = 0
        cdef int32_t best = -1, both, with_bit
        cdef int32_t* scores = &self.scores[0]
        cdef const int32_t* low
        cdef const int32_t* high
        self.check(0, inputs)
        for attempt in range(min(tries, width)):
            dropped = (seed + attempt) % width
            memset(scores, 0, 4 * self.candidates)
            for cell in range(1 << width):
                if cell >> dropped & 1:
                    continue
                low, high = &self.bit_gains[cell, 0], &self.bit_gains[cell | 1 << dropped, 0]
                both = self.cell_gains[cell] + self.cell_gains[cell | 1 << dropped]
                for bit in range(self.candidates):
                    with_bit = low[bit] + high[bit]
                    if one_cell:
                        scores[bit] = max(scores[bit], with_bit, both - with_bit)
                    else:
                        scores[bit] += max(with_bit, 0) + max(both - with_bit, 0)
            for cell in range(self.candidates):  # A tie goes to a bit that the seed chooses.
                bit = cell + seed // 8 % self.candidates
                bit -= self.candidates * (bit >= self.candidates)
                if scores[bit] > best:
                    best, best_input, best_bit = scores[bit], dropped, bit
        inputs[best_input] = best_bit
        return self.best_table(width, best_input, best_bit, one_cell)

    cdef uint64_t best_table(self, long width, long replaced, long bit, bint one_cell) noexcept nogil:
        cdef int32_t gains[TABLE_CELLS]
        cdef long cell, i, twin, best = 0
        cdef int64_t around
        cdef uint64_t table = 0
        gains[0] = 0
        for cell in range(1 << width):
            twin = cell ^ 1 << replaced
            gains[cell] = self.bit_gains[cell, bit] + self.bit_gains[twin, bit]
            if not cell >> replaced & 1:
                gains[cell] = self.cell_gains[cell] + self.cell_gains[twin] - gains[cell]
            if gains[cell] > gains[best]:
                best = cell
        if one_cell:
            return <uint64_t>(gains[best] > 0) << best
        for cell in range(1 << width):
            around = 0  # A cell of which the rows say nothing follows its neighbours.
            for i in range(width):
                around += gains[cell ^ 1 << i]
            table |= <uint64_t>(gains[cell] > 0 or gains[cell] == 0 and around > 0) << cell
        return table
