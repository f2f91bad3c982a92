# Training steps: pool, vote, head and feedback in turn.
#
# Banks share nothing while they train. So one bank runs through all its steps before the next starts, which keeps it
# in cache, and threads can take a bank each.

cdef enum:
    # The columns of a planned step.
    SAMPLE = 0  # a row of the packed samples
    LEARNS_TARGET = 1  # the bank that learns TARGET, or NO_BANK
    LEARNS_ZERO = 2  # the bank whose target is 0, or NO_BANK
    TARGET = 3  # 1 in a classifier, and a level in a regressor
    STEP_COLUMNS = 4

cdef enum:
    GATHERED = 256  # steps of one bank that are picked out of the plan at a time
    LONG_RUN = 64  # steps of one bank from which it pays to draw several blocks of 1/s events at a time

cdef struct Bank:
    # One output and the pool that it trains.
    Automata automata
    int32_t* weights  # (clauses,): signed, and never of the opposite sign to the clause's polarity
    const uint64_t* positive  # a bit for each clause, set if its polarity is +1
    const uint64_t* active  # a bit for each clause, set if it takes part in this pass; zeros after the last
    bint silences_empty  # whether empty clauses are left out of the vote
    VoteRange votes
    Rule rule

cdef struct Run:
    # A bank with its streams open. The machine's stored stream states lag behind until the run is ended.
    Bank bank
    Sampler sampler  # the 1/s events
    Stream selection  # the draws that choose clauses
    Py_ssize_t position  # of the next draw in `selection`
    uint64_t fires[AHEAD * MAX_CLAUSE_WORDS]  # (words of 64 clauses, AHEAD samples): the clauses' outputs
    uint64_t voting[MAX_CLAUSE_WORDS]  # a bit for each clause that counts in the vote if it fires


cdef void step(Run* run, const vec* falses, int32_t target) noexcept nogil:
    """One training step."""
    cdef const Pool* pool = &run.bank.automata.pool
    cdef Py_ssize_t first
    cdef int64_t vote = 0
    cdef uint64_t fires
    cdef uint8_t outputs[64]
    for first in range(0, pool.clauses, 64):
        if pool.tolerance:
            fires = grade(pool, first, falses, outputs) & run.bank.active[first >> 6]
            vote += weigh_outputs(fires, outputs, run.bank.weights + first, min(64, pool.clauses - first))
        else:
            fires = fire(pool, first, falses, True)
            vote += weigh(fires & run.voting[first >> 6], run.bank.weights + first)
        run.fires[AHEAD * (first >> 6)] = fires
    learn(run, &falses, target, vote, 0, False)


cdef void steps_ahead(Run* run, const vec** samples, const int32_t* targets) noexcept nogil:
    """AHEAD steps of strict clauses. Wide ones come from the second-level cache, so each is read once for all."""
    cdef const Pool* pool = &run.bank.automata.pool
    cdef Py_ssize_t i, first
    cdef int64_t vote
    for first in range(0, pool.clauses, 64):
        fire_ahead(pool, first, samples, low_bits(min(64, pool.clauses - first)), &run.fires[AHEAD * (first >> 6)])
    for i in range(AHEAD):
        vote = 0
        for first in range(0, pool.clauses, 64):
            vote += weigh(run.fires[AHEAD * (first >> 6) + i] & run.voting[first >> 6], run.bank.weights + first)
        learn(run, samples, targets[i], vote, i, i < AHEAD - 1)


cdef void take_steps(Run* run, const vec** samples, const int32_t* targets, Py_ssize_t count) noexcept nogil:
    """Any number of steps, one after another."""
    cdef const Pool* pool = &run.bank.automata.pool
    cdef Py_ssize_t i, done = 0
    cdef bint wide = pool.vectors >= AHEAD_FROM_VECTORS
    while done < count:
        if wide and not pool.tolerance and done + AHEAD <= count:
            for i in range(done + AHEAD, min(done + 2 * AHEAD, count)):
                fetch_ahead(samples[i], pool.vectors)  # shuffled samples would each miss the cache
            steps_ahead(run, samples + done, targets + done)
            done += AHEAD
        else:
            fetch_ahead(samples[min(done + AHEAD, count - 1)], pool.vectors)
            step(run, samples[done], targets[done])
            done += 1


cdef void learn(
    Run* run, const vec** samples, int32_t target, int64_t vote, Py_ssize_t at, bint refresh
) noexcept nogil:
    """Learn from `samples[at]`, for which `run.fires` holds the clauses that fire, and `vote` is their sum.

    With `refresh`, the clauses that changed are evaluated again, so that `run.fires` holds for the later samples.
    """
    cdef Bank* bank = &run.bank
    cdef Py_ssize_t word, j, count, clauses = bank.automata.pool.clauses, words = (clauses + 63) >> 6
    cdef uint64_t drawn, agree, altered
    cdef int64_t error
    cdef uint16_t limit
    cdef const uint8_t* draws
    cdef Chosen chosen
    cdef bint up = shortfall(&bank.votes, vote, target) > 0
    error = voting_error(&bank.votes, vote, target)
    limit = largest_chosen_draw(&bank.votes, error)
    chosen.direction = 1 if up else -1
    for word in range(words):
        chosen.first = 64 * word
        count = min(64, clauses - chosen.first)
        # Every clause takes a draw, even if none can be chosen, so the stream moves the same way whatever the vote.
        drawn = 0
        for j in range((count + SLOT_WORDS - 1) // SLOT_WORDS):
            draws = take_words(&run.selection, &run.position, min(SLOT_WORDS, count - j * SLOT_WORDS))
            drawn |= (<uint64_t>words_at_most(draws, limit)) << (j * SLOT_WORDS)
        if error == 0:
            continue
        drawn &= bank.active[word]
        agree = bank.positive[word] ^ all_or_none(not up)
        chosen.fires = run.fires[AHEAD * word + at]
        chosen.type_i, chosen.type_ii = drawn & agree, drawn & ~agree & chosen.fires
        if not chosen.type_i | chosen.type_ii:
            continue
        altered = feed_back(&bank.automata, bank.weights, &bank.rule, &run.sampler, samples[at], chosen)
        if bank.silences_empty:
            run.voting[word] = (run.voting[word] | altered) & ~empty_among(&bank.automata.pool, chosen.first, altered)
        if refresh and altered:
            fire_ahead(&bank.automata.pool, chosen.first, samples, altered, &run.fires[AHEAD * word])


@cython.final
cdef class TrainingKernel:
    """Holds on to a `Machine`'s arrays and trains them in place. Between calls, all state is in the machine."""

    cdef Bank common  # what all banks have in common; `begin` fills in the pointers to one bank's arrays
    cdef Head head
    cdef SharedStream shared
    cdef uint32_t threshold  # a 1/s draw below this is the event

    # The machine's arrays.
    cdef uint8_t[:, :, ::1] included
    cdef uint8_t[::1] planes  # flattened, since it is empty for automata of one bit
    cdef int32_t[:, ::1] weights
    cdef uint32_t[:, ::1] streams
    cdef uint32_t[::1] shared_state
    cdef uint64_t[::1] version

    # The memory that `common` and `shared` point into.
    cdef const int32_t[:, ::1] polynomials
    cdef const uint8_t[::1] in_use, positive

    def __init__(self, machine, head, polynomials, in_use, positive):
        """`polynomials` has a row of a degree and three taps for each stream of a bank, then one for the shared stream.

        `in_use` has a bit for each literal and `positive` one for each clause of polarity +1. Both are packed rows.
        """
        config = machine.config
        self.included, self.planes = machine.writable_include(), machine.planes.reshape(-1)
        self.weights, self.version = machine.weights, machine.version
        self.streams, self.shared_state = machine.streams, machine.shared_stream
        self.polynomials, self.in_use, self.positive = polynomials, in_use, positive
        self.head, self.threshold = read_head(head, self.weights.shape[0]), config.threshold
        self.common.automata.pool = pool_at(
            NULL, self.included.shape[1], self.included.shape[2], checked_tolerance(config.tolerance)
        )
        self.common.automata.pool.spare = config.n_literals <= 8 * (self.included.shape[2] - 32)
        self.common.automata.lower_bits = config.state_bits - 1
        self.common.automata.draw_bytes = config.draws_per_clause // 8
        self.common.automata.far = machine.planes[0].nbytes > (1 << 19)
        self.common.votes = read_vote_range(head, config.T)
        self.common.silences_empty = not head.counts_empty_clauses and not config.tolerance
        self.common.rule = Rule(
            config.max_literals or 0, config.min_weight, config.max_weight, config.weighted, config.boost_true_positive
        )
        self.check_arrays(config.clause_bits)
        self.common.automata.in_use = <const vec*>&self.in_use[0]
        self.common.positive = <const uint64_t*>&self.positive[0]
        self.shared = SharedStream(&self.shared_state[0], &self.polynomials[self.streams.shape[1], 0])

    cdef int check_arrays(self, Py_ssize_t clause_bits) except -1:
        cdef Py_ssize_t i, pools = self.included.shape[0], clauses = self.weights.shape[1]
        cdef Py_ssize_t row_bytes = self.included.shape[2], lower_bits = self.common.automata.lower_bits
        require_voter(self.included, self.weights, clause_bits)
        require_room("clauses in a pool", clauses, 64 * MAX_CLAUSE_WORDS)
        require_room("bits of an automaton", lower_bits + 1, MAX_LOWER_BITS + 1)
        require_room("streams in a bank", self.streams.shape[1], MAX_STREAMS)
        require_size("the size of the planes", self.planes.shape[0], pools * clauses * lower_bits * row_bytes)
        require_size("the number of pools with streams", self.streams.shape[0], pools)
        require_size("the number of polynomials", self.polynomials.shape[0], self.streams.shape[1] + 1)
        require_size("the size of the row of literals in use", self.in_use.shape[0], row_bytes)
        require(self.positive.shape[0] >= self.mask_bytes(), "the polarities must cover every clause")
        for i in range(self.polynomials.shape[0]):
            require_room("bits of an LFSR", self.polynomials[i, 0], MAX_DEGREE)
        return 0

    cdef inline Py_ssize_t mask_bytes(self) noexcept nogil:
        """The bytes that are read of a row with a bit for each clause."""
        return 8 * ((self.weights.shape[1] + 63) >> 6)

    cdef int check_active(self, const uint8_t[:, ::1] active) except -1:
        require_size("the number of rows in the clause mask", active.shape[0], self.included.shape[0])
        return require(active.shape[1] >= self.mask_bytes(), "the clause mask must cover every clause")

    cdef int check_own_pools(self) except -1:
        """The steps in this file need a pool for each bank."""
        return require_size("the number of pools that are trained", self.included.shape[0], self.weights.shape[0])

    cdef int check_steps(
        self, Py_ssize_t first_pool, Py_ssize_t end_pool, Py_ssize_t samples,
        const int32_t[:, ::1] steps, const uint8_t[:, ::1] active,
    ) except -1:
        cdef Py_ssize_t t
        require(0 <= first_pool and end_pool <= self.included.shape[0], "there is no such bank")
        require_size("the number of columns in a step", steps.shape[1], STEP_COLUMNS)
        for t in range(steps.shape[0]):
            require(0 <= steps[t, <int>SAMPLE] < samples, "a row to train on is not among the samples")
        return self.check_active(active)

    cdef void begin(self, Run* run, Py_ssize_t number, const uint8_t* active) noexcept nogil:
        """Open the streams of bank `number` at their stored states."""
        cdef Py_ssize_t draw_bits = self.streams.shape[1] - 1, pool = pool_of(number, self.included.shape[0])
        cdef Py_ssize_t word
        cdef Automata* automata = &run.bank.automata
        run.bank = self.common
        automata.pool.included = <vec*>&self.included[pool, 0, 0]
        if automata.lower_bits:
            automata.planes = <vec*>&self.planes[pool * (self.planes.shape[0] // self.included.shape[0])]
        run.bank.weights, run.bank.active = &self.weights[number, 0], <const uint64_t*>active
        memcpy(run.voting, active, self.mask_bytes())
        if run.bank.silences_empty:
            for word in range(self.mask_bytes() // 8):
                run.voting[word] ^= empty_among(&automata.pool, 64 * word, run.voting[word])
        open_sampler(&run.sampler, &self.streams[number, 0], &self.polynomials[0, 0], draw_bits, self.threshold)
        open_stream(&run.selection, self.streams[number, draw_bits], &self.polynomials[draw_bits, 0])
        run.position = SLOT_BYTES

    cdef void end(self, Run* run, Py_ssize_t number) noexcept nogil:
        """Store the states of bank `number`'s streams. The run can go on from there."""
        close_sampler(&run.sampler, &self.streams[number, 0])
        self.streams[number, self.streams.shape[1] - 1] = close_words(&run.selection, &run.position)

    cdef inline void count_change(self) noexcept:
        """Tell whoever keeps a copy of the clauses that it is out of date. The GIL makes this safe for threads."""
        self.version[0] += 1

    def plan(self, const int64_t[::1] rows, const int32_t[::1] labels):
        """The steps that train on these rows, in their order. Planning makes the draws from the shared stream."""
        cdef Py_ssize_t t
        for t in range(rows.shape[0]):
            require(0 <= rows[t] < labels.shape[0], "a row to train on has no label")
            require(0 <= labels[rows[t]] < self.head.classes, "a label is not a class number")
        out = np.empty((rows.shape[0], <int>STEP_COLUMNS), np.int32)
        cdef int32_t[:, ::1] steps = out
        for t in range(rows.shape[0]):
            steps[t, <int>SAMPLE] = rows[t]
            steps[t, <int>TARGET] = choose_lessons(
                &self.head, labels[rows[t]], &self.shared, &steps[t, <int>LEARNS_TARGET], &steps[t, <int>LEARNS_ZERO]
            )
        return out

    def train(
        self, Py_ssize_t first_bank, Py_ssize_t end_bank, const uint8_t[:, ::1] falses,
        const int32_t[:, ::1] steps, const uint8_t[:, ::1] active,
    ):
        """Carry out planned steps on a range of banks. `falses` holds the packed samples."""
        cdef Py_ssize_t bank
        self.check_own_pools()
        self.check_steps(first_bank, end_bank, falses.shape[0], steps, active)
        require_size("the number of bytes in a packed sample", falses.shape[1], self.included.shape[2])
        if steps.shape[0] == 0:
            return
        with nogil:
            for bank in range(first_bank, end_bank):
                self.train_bank(bank, <const vec*>&falses[0, 0], &steps[0, 0], steps.shape[0], &active[bank, 0])
        self.count_change()

    cdef void train_bank(
        self, Py_ssize_t bank, const vec* falses, const int32_t* steps, Py_ssize_t total, const uint8_t* active
    ) noexcept nogil:
        """Gather the steps in which this bank learns, up to GATHERED at a time, and carry them out."""
        cdef Run run
        cdef const vec* samples[GATHERED]
        cdef int32_t targets[GATHERED]
        cdef const int32_t* planned
        cdef Py_ssize_t t, waiting = 0, vectors = self.common.automata.pool.vectors
        cdef bint begun = False
        for t in range(total):
            # Every step is written down, and kept only if it is this bank's. A branch here would often be mispredicted.
            planned = steps + STEP_COLUMNS * t
            samples[waiting] = falses + planned[SAMPLE] * vectors
            targets[waiting] = planned[TARGET] * (planned[LEARNS_TARGET] == bank)
            waiting += takes_part(planned, bank)
            if waiting < GATHERED and (t < total - 1 or waiting == 0):
                continue
            if not begun:  # opening the streams costs several steps, so a bank with no step is spared it
                self.begin(&run, bank, active)
                begun = True
                if vectors >= AHEAD_FROM_VECTORS and waiting >= LONG_RUN:
                    run.sampler.blocks = MAX_BLOCKS
            take_steps(&run, samples, targets, waiting)
            waiting = 0
        if begun:
            self.end(&run, bank)


cdef inline bint takes_part(const int32_t* planned, Py_ssize_t bank) noexcept nogil:
    return (planned[LEARNS_TARGET] == bank) | (planned[LEARNS_ZERO] == bank)
