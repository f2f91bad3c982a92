# Training steps of machines that are coalesced, have a window, or both.
#
# A clause of these takes several draws in a step, and may learn at a place of its own, or in two lessons. So feedback
# goes to one clause at a time, where _training.pxi gives it to 64.

cdef struct Lesson:
    int32_t* weights  # of the bank that learns
    bint target
    uint16_t limit  # the largest draw that chooses a clause
    uint32_t own_draws  # a bit for each draw in a slot that is this lesson's; none if the vote has no error


@cython.final
cdef class ClausewiseKernel:
    """Carries out the steps that a `TrainingKernel` plans, on that kernel's machine."""

    cdef TrainingKernel trainer
    cdef object window  # or None
    cdef bint coalesced
    cdef Py_ssize_t features
    cdef Py_ssize_t lessons, choices  # of a pool in one step, and the draws that each clause takes for them
    cdef uint32_t first_draws  # a bit for each draw in a slot that is the first of a clause

    def __init__(self, TrainingKernel trainer not None, config):
        cdef View view
        cdef Py_ssize_t j
        self.trainer, self.window, self.coalesced = trainer, config.window, config.coalesced
        self.features = view.clause_bits = config.n_features
        if self.window is not None:
            read_window(&view, self.window)
            self.features = view.features
        require_rows(trainer.included.shape[2], view.clause_bits)
        require_size("the number of pools", trainer.included.shape[0], 1 if self.coalesced else len(trainer.weights))
        self.lessons = 1 + self.coalesced
        self.choices = self.lessons + (self.window is not None)
        require(self.choices > 1, "this machine is neither coalesced nor under a window")
        self.first_draws = 0
        for j in range(SLOT_WORDS // self.choices):
            self.first_draws |= (<uint32_t>1) << (j * self.choices)

    def train(
        self, Py_ssize_t first_pool, Py_ssize_t end_pool, const uint8_t[:, ::1] falses,
        const int32_t[:, ::1] steps, const uint8_t[:, ::1] active,
    ):
        """Carry out planned steps on a range of pools. `falses` holds the packed samples."""
        cdef Py_ssize_t t, pool, column
        cdef Scanner scanner = None
        self.trainer.check_steps(first_pool, end_pool, falses.shape[0], steps, active)
        require_size("the number of bytes in a packed sample", falses.shape[1], packed_bytes(self.features))
        for t in range(steps.shape[0] if self.coalesced else 0):
            for column in range(<int>LEARNS_TARGET, <int>LEARNS_ZERO + 1):
                require(0 <= steps[t, column] < self.trainer.weights.shape[0], "there is no such bank")
        for pool in range(first_pool, end_pool):
            t = 0
            while t < steps.shape[0] and not (self.coalesced or takes_part(&steps[t, 0], pool)):
                t += 1
            if t == steps.shape[0]:  # a pool with no step is spared listing its clauses and opening its streams
                continue
            if self.window is not None:
                scanner = Scanner(self.window, self.trainer.included[pool : pool + 1], True)
            with nogil:
                self.train_pool(
                    pool, scanner, &falses[0, 0], falses.shape[1], &steps[t, 0], steps.shape[0] - t, &active[pool, 0]
                )
        self.trainer.count_change()

    cdef void train_pool(
        self, Py_ssize_t pool, Scanner scanner, const uint8_t* falses, Py_ssize_t row_bytes,
        const int32_t* steps, Py_ssize_t total, const uint8_t* active,
    ) noexcept nogil:
        cdef Run run
        cdef Lesson lessons[2]
        cdef const int32_t* planned
        cdef const uint8_t* sample
        cdef Py_ssize_t t, i
        self.trainer.begin(&run, pool, active)
        run.bank.rule.weighted &= not self.coalesced  # weights that can change their sign are moved by `teach`
        if total >= 16 * LONG_RUN:
            run.sampler.blocks = MAX_BLOCKS
        for t in range(total):
            planned = steps + STEP_COLUMNS * t
            if self.coalesced:
                for i in range(2):
                    lessons[i].weights = &self.trainer.weights[planned[LEARNS_TARGET + i], 0]
                    lessons[i].target = i == 0
            elif takes_part(planned, pool):
                lessons[0].weights, lessons[0].target = run.bank.weights, planned[LEARNS_TARGET] == pool
            else:
                continue
            sample = falses + planned[SAMPLE] * row_bytes
            planned = steps + STEP_COLUMNS * min(t + 2, total - 1)
            fetch_ahead(<const vec*>(falses + planned[SAMPLE] * row_bytes), row_bytes // 32)
            self.evaluate(&run, scanner, sample, lessons)
            if self.choices == 3:  # Constants spare the divisions.
                self.learn(&run, scanner, sample, lessons, 2, 3)
            else:
                self.learn(&run, scanner, sample, lessons, self.lessons, 2)
        self.trainer.end(&run, pool)

    cdef void evaluate(self, Run* run, Scanner scanner, const uint8_t* sample, Lesson* lessons) noexcept nogil:
        """Put the clauses' outputs in the first words of `run.fires`, and find how likely each lesson is to choose."""
        cdef const Pool* pool = &run.bank.automata.pool
        cdef Py_ssize_t w, i, words = (pool.clauses + 63) >> 6
        cdef int64_t vote, error
        if scanner is not None:
            memcpy(scanner.view.sample, sample, (self.features + 3) // 4)
            scanner.scan(True)
        for w in range(words):
            run.fires[w] = fire(pool, 64 * w, <const vec*>sample, True) if scanner is None else scanner.fires[w]
            run.fires[w] &= run.bank.active[w]
        for i in range(self.lessons):
            vote = 0
            for w in range(words):
                vote += weigh(run.fires[w], lessons[i].weights + 64 * w)
            error = voting_error(&run.bank.votes, vote, lessons[i].target)
            lessons[i].limit = largest_chosen_draw(&run.bank.votes, error)
            lessons[i].own_draws = self.first_draws << i if error else 0

    cdef inline void learn(
        self, Run* run, Scanner scanner, const uint8_t* sample, const Lesson* lessons, int n_lessons, uint32_t choices
    ) noexcept nogil:
        """Take every clause's draws, as many clauses at a time as a slot has room for, and teach the chosen ones."""
        cdef uint32_t at, count, first = 0, clauses = run.bank.automata.pool.clauses
        cdef uint32_t chosen, own, most = SLOT_WORDS // choices
        cdef Py_ssize_t i, j
        cdef const uint8_t* draws
        cdef uint16_t place_draw
        while first < clauses:
            count = min(most, clauses - first)
            draws, chosen = take_words(&run.selection, &run.position, count * choices), 0
            for i in range(n_lessons):
                chosen |= words_at_most(draws, lessons[i].limit) & lessons[i].own_draws
            chosen &= low_bits(count * choices)
            while chosen:
                at = lowest_bit(chosen) // choices
                own = chosen & (low_bits(choices) << (at * choices))
                chosen ^= own
                j = first + at
                if (run.bank.active[j >> 6] >> (j & 63)) & 1:
                    memcpy(&place_draw, draws + 2 * (at * choices + choices - 1), 2)
                    self.teach(run, scanner, sample, lessons, own >> (at * choices), j, place_draw)
            first += count

    cdef inline void teach(
        self, Run* run, Scanner scanner, const uint8_t* falses, const Lesson* lessons, uint32_t which,
        Py_ssize_t j, uint16_t place_draw,
    ) noexcept nogil:
        """Give clause `j` the feedback of each lesson that has its bit set in `which`."""
        cdef Bank* bank = &run.bank
        cdef const Lesson* lesson
        cdef Chosen chosen
        cdef uint64_t altered = 0
        chosen.first, chosen.fires = j, (run.fires[j >> 6] >> (j & 63)) & 1
        if scanner is not None:
            falses = scanner.falses  # a clause that does not fire takes no notice of what this holds
            if chosen.fires and not self.only_forgets(bank, lessons, which, j):
                scanner.look_at(j, place_draw)
        while which:
            lesson = lessons + lowest_bit(which)
            which &= which - 1
            chosen.direction, chosen.type_i = 1 if lesson.target else -1, self.is_type_i(bank, lesson, j)
            chosen.type_ii = chosen.fires & ~chosen.type_i
            if chosen.type_i | chosen.type_ii:
                altered |= feed_back(
                    &bank.automata, lesson.weights, &bank.rule, &run.sampler, <const vec*>falses, chosen
                )
            if self.coalesced and chosen.fires and chosen.direction * lesson.weights[j] < bank.rule.max_weight:
                lesson.weights[j] += chosen.direction
        if altered and scanner is not None:
            scanner.relist(0, j)

    cdef inline bint is_type_i(self, const Bank* bank, const Lesson* lesson, Py_ssize_t j) noexcept nogil:
        cdef bint positive = lesson.weights[j] >= 0 if self.coalesced else (bank.positive[j >> 6] >> (j & 63)) & 1
        return positive == lesson.target

    cdef inline bint only_forgets(
        self, const Bank* bank, const Lesson* lessons, uint32_t which, Py_ssize_t j
    ) noexcept nogil:
        """Whether the one lesson is Type I for a clause over its budget, which then needs no place."""
        cdef const Pool* pool = &bank.automata.pool
        if which == 3 or not bank.rule.max_literals or not self.is_type_i(bank, lessons + (which >> 1), j):
            return False
        return count_included(pool.included + j * pool.vectors, pool.vectors) > bank.rule.max_literals
