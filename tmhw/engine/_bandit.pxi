# A bandit's rounds. docs/bandits.md gives the order in which they draw from the shared stream.

cdef enum:
    OPEN_RUNS = 8

cdef struct OpenRun:
    # Opening an arm's streams takes as long as several steps, so they stay open from one round to the next.
    Run run
    uint32_t states[MAX_STREAMS]  # as last stored: the run is stale if the machine's differ
    Py_ssize_t arm


cdef class Player:
    """Holds on to a machine with a bank an arm, and to each arm's ring of contexts and rewards."""

    cdef Learner learner
    cdef Scorer scorer
    cdef const uint8_t[:, ::1] active
    cdef uint8_t[:, :, ::1] contexts  # packed false literals
    cdef uint16_t[:, ::1] rewards  # 32768 is a reward of 1
    cdef int64_t[::1] seen  # entries ever appended
    cdef uint8_t[::1] memory
    cdef OpenRun* runs

    def __init__(self, Learner learner, Scorer scorer, active, contexts, rewards, seen):
        self.learner, self.scorer, self.active = learner, scorer, active
        self.contexts, self.rewards, self.seen = contexts, rewards, seen
        self.memory = np.zeros(OPEN_RUNS * sizeof(OpenRun) + SLOT_BYTES, np.uint8)
        self.runs = <OpenRun*>(&self.memory[0] + -<size_t>&self.memory[0] % SLOT_BYTES)

    def choose(self, const uint8_t[::1] bits, Py_ssize_t exploration, int32_t clamp):
        """An arm, or -1 if `bits` is no context. Votes count as equal beyond `clamp`."""
        cdef int32_t votes[MAX_BANKS]
        cdef Py_ssize_t arm, pick, count = 0, arms = self.seen.shape[0]
        cdef int32_t best = -clamp
        if bits.shape[0] != self.scorer.features or not self.scorer.row(&bits[0], True, votes):
            return -1
        pick = self.learner.draw()
        if self.learner.draw() < exploration:
            return pick * arms >> 16
        for arm in range(arms):
            votes[arm] = max(-clamp, min(clamp, votes[arm]))
            best = max(best, votes[arm])
        for arm in range(arms):
            if votes[arm] == best:
                votes[count] = arm  # the tied arms gather at the front
                count += 1
        return votes[pick * count >> 16]

    def record(self, const uint8_t[::1] bits, Py_ssize_t arm, uint16_t reward):
        """Append to an arm's ring. Returns whether `bits` was a context; if not, nothing changes."""
        cdef Py_ssize_t i, features = bits.shape[0], place = self.seen[arm] % self.rewards.shape[1]
        cdef uint8_t values = 0
        for i in range(features):
            values |= bits[i]
        if features != self.scorer.features or values > 1:
            return False
        memset(&self.contexts[arm, place, 0], 0, self.contexts.shape[2])
        pack_row(&bits[0], features, features, <uint32_t*>&self.contexts[arm, place, 0])
        self.rewards[arm, place] = reward
        self.seen[arm] += 1
        return True

    def learn(self, Py_ssize_t arm, bint newest_first, Py_ssize_t draws):
        """Train an arm on its newest entry if asked, then on `draws` entries drawn with replacement."""
        cdef OpenRun* kept = &self.runs[arm % OPEN_RUNS]
        cdef const uint32_t* states = &self.learner.streams[arm, 0]
        cdef size_t size = self.learner.streams.shape[1] * sizeof(uint32_t)
        cdef Py_ssize_t i, age, place, capacity = self.rewards.shape[1], count = min(self.seen[arm], capacity)
        cdef bint rewarded
        # The GIL stays held: two threads in one run would lead its streams out of their buffers.
        if kept.arm != arm or memcmp(kept.states, states, size) or not kept.run.bank.clauses:
            self.learner.begin(&kept.run, arm, &self.active[arm, 0])
        for i in range(-<Py_ssize_t>newest_first, draws):
            age = self.learner.draw() * count >> 16
            place = (self.seen[arm] - 1 - (age if i >= 0 else 0)) % capacity
            rewarded = self.learner.draw() >> 1 < self.rewards[arm, place]
            step(&kept.run, <const vec*>&self.contexts[arm, place, 0], rewarded)
        self.learner.end(&kept.run, arm)
        memcpy(kept.states, states, size)
        kept.arm = arm
