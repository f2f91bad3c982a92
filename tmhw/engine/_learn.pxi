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


cdef inline uint64_t fire_word(const vec* included, const vec* falses, Py_ssize_t n, Py_ssize_t vectors) noexcept nogil:
    """The outputs of `n` clauses, at most 64, with empty ones firing."""
    cdef uint64_t fires = 0
    cdef Py_ssize_t j
    for j in range(n):
        fires |= <uint64_t>satisfied(included + j * vectors, falses, vectors) << j
    return fires


cdef uint64_t fire(const vec* included, const vec* falses, Py_ssize_t n, Py_ssize_t vectors) noexcept nogil:
    # A constant width lets the compiler unroll the loop and keep the sample in registers.
    if vectors == 1:
        return fire_word(included, falses, n, 1)
    if vectors == 2:
        return fire_word(included, falses, n, 2)
    if vectors == 3:
        return fire_word(included, falses, n, 3)
    if vectors == 4:
        return fire_word(included, falses, n, 4)
    if vectors == 5:
        return fire_word(included, falses, n, 5)
    if vectors == 6:
        return fire_word(included, falses, n, 6)
    if vectors == 7:
        return fire_word(included, falses, n, 7)
    if vectors == 8:
        return fire_word(included, falses, n, 8)
    return fire_word(included, falses, n, vectors)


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


cdef void step(
    Bank* bank, Sampler* sampler, Stream* selection, Py_ssize_t* position, const vec* falses, bint y
) noexcept nogil:
    cdef uint64_t fires[MAX_CLAUSE_WORDS]
    cdef uint64_t rest, chosen, agree = 0x5555555555555555ULL if y else 0xAAAAAAAAAAAAAAAAULL
    cdef Py_ssize_t word, first, j, n, words = (bank.clauses + 63) >> 6
    cdef int64_t vote = bank.vote_bias, error
    cdef uint16_t limit
    for word in range(words):
        first = word << 6
        rest = fire(bank.included + first * bank.vectors, falses, min(64, bank.clauses - first), bank.vectors)
        rest &= bank.active[word]
        fires[word] = rest
        while rest:
            vote += bank.weights[first + lowest_bit(rest)]
            rest &= rest - 1
    error = min(2 * bank.T, max(0, bank.T - vote if y else bank.T + vote))
    # (draw * 2T >> 16) < error, solved for the draw.
    limit = <uint16_t>(<uint32_t>((error << 16) - 1) // <uint32_t>(2 * bank.T))
    for word in range(words):
        first = word << 6
        n = min(64, bank.clauses - first)
        chosen = 0
        for j in range(0, n, 16):
            chosen |= <uint64_t>v_at_most(take_words(selection, position, min(16, n - j)), limit) << j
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
    cdef const int32_t[:, ::1] polynomials
    cdef uint32_t threshold

    def __init__(self, machine, const int32_t[:, ::1] polynomials, int64_t vote_bias):
        config = machine.config
        self.included, self.planes = getattr(machine, "include"), machine.planes.reshape(-1)
        self.weights, self.streams = machine.weights, machine.streams
        self.polynomials, self.threshold = polynomials, config.threshold
        cdef Bank* bank = &self.shape
        bank.clauses, bank.vectors = config.n_clauses, self.included.shape[2] // 32
        bank.lower_bits = config.state_bits - 1
        bank.last_bytes = config.draws_per_clause // 8 - 32 * (bank.vectors - 1)
        bank.max_literals = config.max_literals or 0
        bank.T, bank.vote_bias = config.T, vote_bias
        bank.min_weight, bank.max_weight = config.min_weight, config.max_weight
        bank.weighted, bank.boost = config.weighted, config.boost_true_positive
        cdef bytes valid = ((1 << (config.n_literals - 256 * (bank.vectors - 1))) - 1).to_bytes(32, "little")
        memcpy(&bank.last_valid, <const char*>valid, 32)

    def train(
        self, Py_ssize_t first_bank, Py_ssize_t end_bank, const uint8_t[:, ::1] falses,
        const int32_t[:, ::1] steps, const uint8_t[:, ::1] active,
    ):
        """Run `steps` on a range of banks. Each is (row of `falses`, bank that learns 1, bank that learns 0)."""
        cdef Bank bank = self.shape
        cdef Sampler sampler
        cdef Stream selection
        cdef Py_ssize_t b, t, position = 0, bits = self.streams.shape[1] - 1
        cdef bint opened
        with nogil:
            for b in range(first_bank, end_bank):
                bank.included = <vec*>&self.included[b, 0, 0]
                if bank.lower_bits:
                    bank.planes = <vec*>&self.planes[b * bank.clauses * bank.vectors * bank.lower_bits * 32]
                bank.weights = &self.weights[b, 0]
                bank.active = <const uint64_t*>&active[b, 0]
                opened = False
                for t in range(steps.shape[0]):
                    if steps[t, 1] != b and steps[t, 2] != b:
                        continue
                    if not opened:
                        open_sampler(&sampler, &self.streams[b, 0], &self.polynomials[0, 0], bits, self.threshold)
                        open_stream(&selection, self.streams[b, bits], &self.polynomials[bits, 0])
                        position, opened = 32, True
                    step(&bank, &sampler, &selection, &position, <const vec*>&falses[steps[t, 0], 0], steps[t, 1] == b)
                if opened:
                    close_sampler(&sampler, &self.streams[b, 0])
                    self.streams[b, bits] = close_words(&selection, position)
