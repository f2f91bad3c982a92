# Training. One bank runs through all its steps before the next starts, so it stays in cache.

cdef enum:
    MAX_CLAUSE_WORDS = 1024

cdef struct Bank:
    vec* included
    vec* planes
    int32_t* weights
    const uint64_t* active  # a bit a clause, zero past the last
    vec last_valid  # the literals of a clause's last vector
    Py_ssize_t clauses, vectors, lower_bits, last_bytes, max_literals
    int64_t T, vote_bias
    int32_t min_weight, max_weight
    bint weighted, boost
    bint far  # too large for the nearer caches

cdef struct Run:
    # A bank with its streams open.
    Bank bank
    Sampler sampler
    Stream selection
    Py_ssize_t position


cdef inline void count(vec* included, vec* planes, Py_ssize_t lower_bits, vec move, vec down) noexcept nogil:
    """Move the automata in `move` one state, those in `down` downwards, saturating at both ends."""
    cdef Py_ssize_t bit
    cdef vec old, at_end = move & (included[0] ^ down)
    for bit in range(lower_bits):
        at_end &= planes[bit] ^ down
    move ^= at_end
    for bit in range(lower_bits):
        old = planes[bit]
        planes[bit] = old ^ move
        move &= old ^ down
    included[0] ^= move


cdef inline void forget(Bank* bank, Sampler* sampler, Py_ssize_t clause, Py_ssize_t lower_bits) noexcept nogil:
    """Type I feedback to a clause that did not fire. Padding sits at state 0, where it cannot move down."""
    cdef Py_ssize_t v, vectors = bank.vectors, last_bytes = bank.last_bytes
    cdef vec* included = bank.included + clause * vectors
    cdef vec* planes = bank.planes + clause * vectors * lower_bits
    cdef vec rare
    for v in range(vectors):
        rare = take_rare(sampler, 32 if v < vectors - 1 else last_bytes)
        count(included + v, planes + v * lower_bits, lower_bits, rare, ~v_fill(0))


cdef inline void recognize(
    Bank* bank, Sampler* sampler, Py_ssize_t clause, const vec* falses, Py_ssize_t lower_bits
) noexcept nogil:
    """Type I feedback to a clause that fired."""
    cdef Py_ssize_t v, vectors = bank.vectors
    cdef vec* included = bank.included + clause * vectors
    cdef vec* planes = bank.planes + clause * vectors * lower_bits
    cdef vec rare, move, boost = v_fill(-<uint64_t>bank.boost)
    for v in range(vectors):
        rare = take_rare(sampler, 32 if v < vectors - 1 else bank.last_bytes)
        move = falses[v] & rare | ~falses[v] & (boost | ~rare)
        if v == vectors - 1:
            move &= bank.last_valid
        count(included + v, planes + v * lower_bits, lower_bits, move, falses[v])


cdef inline void reject(Bank* bank, Py_ssize_t clause, const vec* falses, Py_ssize_t lower_bits) noexcept nogil:
    """Type II feedback to a clause that fired, so that none of its false literals is included."""
    cdef Py_ssize_t v, vectors = bank.vectors
    for v in range(vectors):
        count(
            bank.included + clause * vectors + v, bank.planes + (clause * vectors + v) * lower_bits,
            lower_bits, falses[v], v_fill(0),
        )


cdef inline void fetch_ahead(Bank* bank, Py_ssize_t clause) noexcept nogil:
    cdef Py_ssize_t v, size = bank.vectors * bank.lower_bits
    for v in range(0, size, 2):
        prefetch(bank.planes + clause * size + v)


cdef inline void feed_back(
    Bank* bank, Sampler* sampler, const vec* falses, Py_ssize_t first, uint64_t type_i, uint64_t type_ii,
    uint64_t fires, Py_ssize_t lower_bits,
) noexcept nogil:
    """Update the chosen clauses among the 64 from `first`."""
    cdef Py_ssize_t j, clause
    cdef int32_t sign
    cdef bint grows
    while type_i:
        j = lowest_bit(type_i)
        type_i &= type_i - 1
        clause = first + j
        if type_i and bank.far:
            fetch_ahead(bank, first + lowest_bit(type_i))
        grows = fires >> j & 1
        if grows and bank.weighted:
            sign = 1 - 2 * (j & 1)
            bank.weights[clause] += sign * (sign * bank.weights[clause] < bank.max_weight)
        if grows and bank.max_literals:
            grows = count_included(bank.included + clause * bank.vectors, bank.vectors) <= bank.max_literals
        if grows:
            recognize(bank, sampler, clause, falses, lower_bits)
        else:
            forget(bank, sampler, clause, lower_bits)
    while type_ii:
        j = lowest_bit(type_ii)
        type_ii &= type_ii - 1
        clause = first + j
        if bank.weighted:
            sign = 1 - 2 * (j & 1)
            bank.weights[clause] -= sign * (sign * bank.weights[clause] > bank.min_weight)
        reject(bank, clause, falses, lower_bits)


cdef void step(Run* run, const vec* falses, bint y) noexcept nogil:
    cdef Bank* bank = &run.bank
    cdef Sampler* sampler = &run.sampler
    cdef uint64_t fires[MAX_CLAUSE_WORDS]
    cdef uint64_t rest, chosen, agree = 0x5555555555555555ULL if y else 0xAAAAAAAAAAAAAAAAULL
    cdef Py_ssize_t word, first, j, n, words = (bank.clauses + 63) >> 6
    cdef int64_t vote = bank.vote_bias, error
    cdef uint16_t limit
    for word in range(words):
        first = word << 6
        rest = fire(bank.included + first * bank.vectors, falses, min(64, bank.clauses - first), True, bank.vectors)
        rest &= bank.active[word]
        fires[word] = rest
        vote += weigh(rest, bank.weights + first)
    error = min(2 * bank.T, max(0, bank.T - vote if y else bank.T + vote))
    # (draw * 2T >> 16) < error, solved for the draw.
    limit = <uint16_t>(<uint32_t>((error << 16) - 1) // <uint32_t>(2 * bank.T))
    for word in range(words):
        first = word << 6
        n = min(64, bank.clauses - first)
        chosen = 0
        for j in range(0, n, 16):
            chosen |= <uint64_t>v_at_most(take_words(&run.selection, &run.position, min(16, n - j)), limit) << j
        if error == 0:
            continue
        chosen &= bank.active[word]
        rest = chosen & ~agree & fires[word]
        if bank.lower_bits == 7:
            feed_back(bank, sampler, falses, first, chosen & agree, rest, fires[word], 7)
        else:
            feed_back(bank, sampler, falses, first, chosen & agree, rest, fires[word], bank.lower_bits)


cdef class Learner:
    """Holds on to a `Machine`'s arrays and trains them in place. It keeps no state of its own."""

    cdef Bank shape
    cdef uint8_t[:, :, ::1] included
    cdef uint8_t[::1] planes
    cdef int32_t[:, ::1] weights
    cdef uint32_t[:, ::1] streams
    cdef uint32_t[::1] shared
    cdef const int32_t[:, ::1] polynomials  # a bank's, then the shared stream's
    cdef uint32_t threshold

    def __init__(self, machine, const int32_t[:, ::1] polynomials, int64_t vote_bias):
        config = machine.config
        self.included, self.planes = getattr(machine, "include"), machine.planes.reshape(-1)
        self.weights, self.streams, self.shared = machine.weights, machine.streams, machine.shared_stream
        self.polynomials, self.threshold = polynomials, config.threshold
        cdef Bank* bank = &self.shape
        bank.clauses, bank.vectors = config.n_clauses, self.included.shape[2] // 32
        bank.lower_bits = config.state_bits - 1
        bank.last_bytes = config.draws_per_clause // 8 - 32 * (bank.vectors - 1)
        bank.max_literals = config.max_literals or 0
        bank.T, bank.vote_bias = config.T, vote_bias
        bank.min_weight, bank.max_weight = config.min_weight, config.max_weight
        bank.weighted, bank.boost = config.weighted, config.boost_true_positive
        bank.far = machine.planes[0].nbytes > 1 << 19
        cdef bytes valid = ((1 << (config.n_literals - 256 * (bank.vectors - 1))) - 1).to_bytes(32, "little")
        memcpy(&bank.last_valid, <const char*>valid, 32)

    cdef void begin(self, Run* run, Py_ssize_t b, const uint8_t* active) noexcept nogil:
        cdef Py_ssize_t bits = self.streams.shape[1] - 1
        cdef Bank* bank = &run.bank
        run.bank = self.shape
        bank.included = <vec*>&self.included[b, 0, 0]
        if bank.lower_bits:
            bank.planes = <vec*>&self.planes[b * bank.clauses * bank.vectors * bank.lower_bits * 32]
        bank.weights, bank.active = &self.weights[b, 0], <const uint64_t*>active
        open_sampler(&run.sampler, &self.streams[b, 0], &self.polynomials[0, 0], bits, self.threshold)
        open_stream(&run.selection, self.streams[b, bits], &self.polynomials[bits, 0])
        run.position = SLOT_BYTES

    cdef void end(self, Run* run, Py_ssize_t b) noexcept nogil:
        close_sampler(&run.sampler, &self.streams[b, 0])
        self.streams[b, self.streams.shape[1] - 1] = close_words(&run.selection, run.position)

    def train(
        self, Py_ssize_t first_bank, Py_ssize_t end_bank, const uint8_t[:, ::1] falses,
        const int32_t[:, ::1] steps, const uint8_t[:, ::1] active,
    ):
        """Run `steps` on a range of banks. Each is (row of `falses`, bank that learns 1, bank that learns 0)."""
        cdef Run run
        cdef Py_ssize_t b, t
        cdef bint begun
        with nogil:
            for b in range(first_bank, end_bank):
                begun = False
                for t in range(steps.shape[0]):
                    if steps[t, 1] == b or steps[t, 2] == b:
                        if not begun:
                            self.begin(&run, b, &active[b, 0])
                            begun = True
                        step(&run, <const vec*>&falses[steps[t, 0], 0], steps[t, 1] == b)
                if begun:
                    self.end(&run, b)

    def plan(self, const int64_t[::1] rows, const int32_t[::1] labels):
        """The steps for these rows. With several banks, each step draws its other bank from the shared stream."""
        cdef Py_ssize_t t, other, label, banks = self.weights.shape[0]
        out = np.empty((rows.shape[0], 3), np.int32)
        cdef int32_t[:, ::1] steps = out
        for t in range(rows.shape[0]):
            label = labels[rows[t]]
            if banks == 1:
                steps[t, 0], steps[t, 1], steps[t, 2] = rows[t], label - 1, 0
            else:
                other = self.draw() * (banks - 1) >> 16
                steps[t, 0], steps[t, 1], steps[t, 2] = rows[t], label, other + (other >= label)
        return out

    cdef inline Py_ssize_t draw(self) noexcept nogil:
        """The shared stream's next 16 bits."""
        cdef uint64_t state = self.shared[0]
        cdef Py_ssize_t word = next_bits(&state, &self.polynomials[self.streams.shape[1], 0], 16)
        self.shared[0] = <uint32_t>state
        return word
