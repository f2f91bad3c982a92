# Training. One bank runs through all its steps before the next starts, so it stays in cache.

cdef extern from "_count.h" nogil:
    enum:
        FORGET
        RECOGNIZE
        RECOGNIZE_BOOSTED
        REJECT
    void update_vec(int, vec*, vec*, Py_ssize_t, Py_ssize_t, const vec*, const void*, const void*)
    void update_wide(int, vec*, vec*, Py_ssize_t, Py_ssize_t, const vec*, const void*, const void*)

cdef enum:
    MAX_CLAUSE_WORDS = 1024

cdef struct Bank:
    vec* included
    vec* planes
    int32_t* weights
    const uint64_t* active  # a bit a clause, zero past the last
    const vec* in_use  # a row with a bit for each literal
    Py_ssize_t clauses, vectors, lower_bits, draw_bytes, max_literals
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
    uint64_t fires[AHEAD * MAX_CLAUSE_WORDS]  # for each 64 clauses, a word for each sample


cdef inline void update(
    int kind, Bank* bank, Sampler* sampler, Py_ssize_t clause, const vec* falses, Py_ssize_t lower_bits
) noexcept nogil:
    cdef Py_ssize_t at, v, vectors = bank.vectors, size = bank.draw_bytes
    cdef vec* included = bank.included + clause * vectors
    cdef vec* planes = bank.planes + clause * vectors * lower_bits
    cdef const vec* in_use = bank.in_use
    cdef const uint8_t* rare = NULL
    for at in range((size + SLOT_BYTES - 1) // SLOT_BYTES):
        if kind != REJECT:
            rare = take_rare(sampler, min(SLOT_BYTES, size - at * SLOT_BYTES))
        v = at * (SLOT_BYTES // 32)
        if vectors == 1:
            update_vec(kind, included, planes, 1, lower_bits, falses, rare, in_use)
        else:
            update_wide(kind, included + v, planes + v, vectors, lower_bits, falses + v, rare, in_use + v)


cdef inline void forget_row(
    Bank* bank, Py_ssize_t clause, const uint8_t* rare, Py_ssize_t lower_bits, Py_ssize_t vectors
) noexcept nogil:
    cdef vec* included = bank.included + clause * vectors
    cdef vec* planes = bank.planes + clause * vectors * lower_bits
    cdef Py_ssize_t at, v
    for at in range(vectors * 32 // SLOT_BYTES):
        v = at * (SLOT_BYTES // 32)
        update_wide(FORGET, included + v, planes + v, vectors, lower_bits, included, rare + 32 * v, included)


cdef inline void forget(
    Bank* bank, Sampler* sampler, Py_ssize_t clause, const vec* falses, Py_ssize_t lower_bits
) noexcept nogil:
    """The commonest feedback. While a clause's draws lie within one block, it runs with no branch."""
    cdef const uint8_t* rare = <uint8_t*>sampler.rare + sampler.position
    cdef Py_ssize_t vectors = bank.vectors
    if vectors == 1 or sampler.position + 32 * vectors - SLOT_BYTES > sampler.block_bytes:
        update(FORGET, bank, sampler, clause, falses, lower_bits)
        return
    sampler.position += bank.draw_bytes
    if vectors == 4:
        forget_row(bank, clause, rare, lower_bits, 4)
    elif vectors == 6:
        forget_row(bank, clause, rare, lower_bits, 6)
    elif vectors == 8:
        forget_row(bank, clause, rare, lower_bits, 8)
    else:
        forget_row(bank, clause, rare, lower_bits, vectors)


cdef inline void fetch_ahead(const vec* start, Py_ssize_t vectors) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(0, vectors, 2):
        prefetch(start + v)


cdef inline void feed_back(
    Bank* bank, Sampler* sampler, const vec* falses, Py_ssize_t first, uint64_t type_i, uint64_t type_ii,
    uint64_t fires, Py_ssize_t lower_bits,
) noexcept nogil:
    """Update the chosen clauses among the 64 from `first`."""
    cdef Py_ssize_t j, clause, size = bank.vectors * lower_bits
    cdef int32_t sign
    cdef bint grows
    while type_i:
        j = lowest_bit(type_i)
        type_i &= type_i - 1
        clause = first + j
        if type_i and bank.far:
            fetch_ahead(bank.planes + (first + lowest_bit(type_i)) * size, size)
        grows = fires >> j & 1
        if grows and bank.weighted:
            sign = 1 - 2 * (j & 1)
            bank.weights[clause] += sign * (sign * bank.weights[clause] < bank.max_weight)
        if grows and bank.max_literals:
            grows = count_included(bank.included + clause * bank.vectors, bank.vectors) <= bank.max_literals
        if not grows:
            forget(bank, sampler, clause, falses, lower_bits)
        elif bank.boost:
            update(RECOGNIZE_BOOSTED, bank, sampler, clause, falses, lower_bits)
        else:
            update(RECOGNIZE, bank, sampler, clause, falses, lower_bits)
    while type_ii:
        j = lowest_bit(type_ii)
        type_ii &= type_ii - 1
        clause = first + j
        if bank.weighted:
            sign = 1 - 2 * (j & 1)
            bank.weights[clause] -= sign * (sign * bank.weights[clause] > bank.min_weight)
        update(REJECT, bank, sampler, clause, falses, lower_bits)


cdef void step(Run* run, const vec* falses, bint y) noexcept nogil:
    cdef Py_ssize_t first
    for first in range(0, run.bank.clauses, 64):
        run.fires[AHEAD * (first >> 6)] = fire(
            run.bank.included + first * run.bank.vectors, falses, min(64, run.bank.clauses - first), True,
            run.bank.vectors,
        )
    learn(run, &falses, y, 0, False)


cdef void steps_ahead(Run* run, const vec** samples, const bint* targets) noexcept nogil:
    """AHEAD steps. Wide clauses come from the second-level cache, so each is read once for all their samples."""
    cdef Py_ssize_t i, first, n
    for first in range(0, run.bank.clauses, 64):
        n = min(64, run.bank.clauses - first)
        fire_ahead(
            run.bank.included + first * run.bank.vectors, samples, ~<uint64_t>0 >> 64 - n,
            &run.fires[AHEAD * (first >> 6)], run.bank.vectors,
        )
    for i in range(AHEAD):
        learn(run, samples, targets[i], i, i < AHEAD - 1)


cdef void learn(Run* run, const vec** samples, bint y, Py_ssize_t at, bint refresh) noexcept nogil:
    """Feedback for `samples[at]`, from `run.fires`. With `refresh`, clauses that get some are evaluated again."""
    cdef Bank* bank = &run.bank
    cdef uint64_t fires, type_i, type_ii, chosen, agree = 0x5555555555555555ULL if y else 0xAAAAAAAAAAAAAAAAULL
    cdef Py_ssize_t word, first, j, n, words = (bank.clauses + 63) >> 6
    cdef int64_t vote = bank.vote_bias, error
    cdef uint16_t limit
    for word in range(words):
        vote += weigh(run.fires[AHEAD * word + at] & bank.active[word], bank.weights + (word << 6))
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
        fires = run.fires[AHEAD * word + at]
        type_i, type_ii = chosen & agree, chosen & ~agree & fires
        if bank.lower_bits == 7:
            feed_back(bank, &run.sampler, samples[at], first, type_i, type_ii, fires, 7)
        else:
            feed_back(bank, &run.sampler, samples[at], first, type_i, type_ii, fires, bank.lower_bits)
        if refresh:
            fire_ahead(
                bank.included + first * bank.vectors, samples, type_i | type_ii, &run.fires[AHEAD * word], bank.vectors
            )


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
    cdef bytes in_use

    def __init__(self, machine, const int32_t[:, ::1] polynomials, int64_t vote_bias):
        config = machine.config
        self.included, self.planes = getattr(machine, "include"), machine.planes.reshape(-1)
        self.weights, self.streams, self.shared = machine.weights, machine.streams, machine.shared_stream
        self.polynomials, self.threshold = polynomials, config.threshold
        cdef Bank* bank = &self.shape
        bank.clauses, bank.vectors = config.n_clauses, self.included.shape[2] // 32
        bank.lower_bits = config.state_bits - 1
        bank.draw_bytes = config.draws_per_clause // 8
        bank.max_literals = config.max_literals or 0
        bank.T, bank.vote_bias = config.T, vote_bias
        bank.min_weight, bank.max_weight = config.min_weight, config.max_weight
        bank.weighted, bank.boost = config.weighted, config.boost_true_positive
        bank.far = machine.planes[0].nbytes > 1 << 19
        self.in_use = ((1 << config.n_literals) - 1).to_bytes(32 * bank.vectors, "little")
        bank.in_use = <const vec*><const char*>self.in_use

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
        """Store the streams' states. The run can go on from there."""
        close_sampler(&run.sampler, &self.streams[b, 0])
        self.streams[b, self.streams.shape[1] - 1] = close_words(&run.selection, &run.position)

    def train(
        self, Py_ssize_t first_bank, Py_ssize_t end_bank, const uint8_t[:, ::1] falses,
        const int32_t[:, ::1] steps, const uint8_t[:, ::1] active,
    ):
        """Run `steps` on a range of banks. Each is (row of `falses`, bank that learns 1, bank that learns 0)."""
        cdef Run run
        cdef const vec* samples[AHEAD]
        cdef bint targets[AHEAD]
        cdef Py_ssize_t b, t, i, n, total = steps.shape[0]
        cdef bint begun
        with nogil:
            for b in range(first_bank, end_bank):
                begun, n = False, 0
                for t in range(total):
                    samples[n], targets[n] = <const vec*>&falses[steps[t, 0], 0], steps[t, 1] == b
                    n += (steps[t, 1] == b) | (steps[t, 2] == b)
                    if n < AHEAD and (n == 0 or t < total - 1):
                        continue
                    if self.shape.vectors >= AHEAD_FROM_VECTORS:  # shuffled samples would each miss the cache
                        for i in range(t + 1, min(t + 1 + 2 * self.weights.shape[0], total)):
                            if steps[i, 1] == b or steps[i, 2] == b:
                                fetch_ahead(<const vec*>&falses[steps[i, 0], 0], self.shape.vectors)
                    if not begun:
                        self.begin(&run, b, &active[b, 0])
                        begun = True
                    if n == AHEAD and run.bank.vectors >= AHEAD_FROM_VECTORS:
                        steps_ahead(&run, samples, targets)
                    else:
                        for i in range(n):
                            step(&run, samples[i], targets[i])
                    n = 0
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
