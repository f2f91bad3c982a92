# A bandit's rounds. Each arm is a bank. docs/bandits.md gives the order of the draws from the shared stream.

cdef enum:
    OPEN_RUNS = 8  # arm number n uses run n % OPEN_RUNS

cdef struct OpenRun:
    # Opening an arm's streams takes as long as several steps, so they stay open from one round to the next.
    Run run
    uint32_t states[MAX_STREAMS]  # the streams' states as last stored; the run is stale if the machine's differ
    Py_ssize_t arm  # whose streams these are
    bint is_open  # false until the run is first used


@cython.final
cdef class BanditKernel:
    """Holds on to a machine that has a bank for each arm, and to each arm's ring of contexts and rewards."""

    cdef TrainingKernel trainer
    cdef SingleKernel scorer
    cdef const uint8_t[:, ::1] active  # (arms, bytes): a bit for each clause that takes part
    cdef uint8_t[:, :, ::1] contexts  # (arms, capacity, bytes): packed samples
    cdef uint16_t[:, ::1] rewards  # (arms, capacity): 32768 is a reward of 1
    cdef int64_t[::1] seen  # (arms,): entries ever appended; entry i sits at i % capacity
    cdef uint8_t[::1] memory  # owns what `runs` points into
    cdef OpenRun* runs

    def __init__(
        self, TrainingKernel trainer not None, SingleKernel scorer not None, active, contexts, rewards, seen
    ):
        cdef Py_ssize_t arms = trainer.weights.shape[0]
        self.trainer, self.scorer, self.active = trainer, scorer, active
        self.contexts, self.rewards, self.seen = contexts, rewards, seen
        trainer.check_own_pools()
        trainer.check_active(self.active)
        require(&scorer.included[0, 0, 0] == &trainer.included[0, 0, 0], "the kernels must hold the same machine")
        require(
            self.contexts.shape[0] == self.rewards.shape[0] == self.seen.shape[0] == arms,
            "the history must have a ring for each arm",
        )
        require(self.contexts.shape[1] == self.rewards.shape[1] > 0, "a ring must have a reward for each context")
        require_size("the number of bytes in a packed context", self.contexts.shape[2], trainer.included.shape[2])
        self.memory = np.zeros(OPEN_RUNS * sizeof(OpenRun) + SLOT_BYTES, np.uint8)
        self.runs = <OpenRun*>aligned(&self.memory[0])

    def choose(self, const uint8_t[::1] bits, Py_ssize_t exploration, int32_t clamp):
        """An arm, or -1 if `bits` is no context. Votes beyond plus or minus `clamp` count as equal.

        With a chance of `exploration` in 65,536 the arm is drawn from all, and otherwise from those with the best vote.
        """
        cdef int32_t votes[MAX_BANKS]
        cdef Py_ssize_t arm, pick, tied = 0, arms = self.seen.shape[0]
        cdef int32_t best = -clamp
        if bits.shape[0] != self.scorer.features or not self.scorer.row(&bits[0], True, votes):
            return -1
        pick = draw_shared(&self.trainer.shared)
        if draw_shared(&self.trainer.shared) < exploration:
            return scaled(pick, arms)
        for arm in range(arms):
            votes[arm] = clamped(votes[arm], clamp)
            best = max(best, votes[arm])
        for arm in range(arms):
            if votes[arm] == best:
                votes[tied] = arm  # the numbers of the tied arms gather at the front
                tied += 1
        return votes[scaled(pick, tied)]

    def record(self, const uint8_t[::1] bits, Py_ssize_t arm, uint16_t reward):
        """Append to an arm's ring. Returns whether `bits` was a context; if it was not, nothing changes."""
        cdef Py_ssize_t place, features = self.scorer.features
        require(0 <= arm < self.seen.shape[0], "there is no such arm")
        if bits.shape[0] != features or not holds_only_bits(&bits[0], features):
            return False
        place = self.seen[arm] % self.rewards.shape[1]
        memset(&self.contexts[arm, place, 0], 0, self.contexts.shape[2])
        pack_row(&bits[0], features, features, <uint32_t*>&self.contexts[arm, place, 0])
        self.rewards[arm, place] = reward
        self.seen[arm] += 1
        return True

    def learn(self, Py_ssize_t arm, bint newest_first, Py_ssize_t draws):
        """Train an arm on its newest entry if asked, then on `draws` entries drawn with replacement."""
        require(0 <= arm < self.seen.shape[0], "there is no such arm")
        require(self.seen[arm] > 0, "an arm with no history has nothing to learn from")
        cdef OpenRun* kept = &self.runs[arm % OPEN_RUNS]
        cdef SharedStream* shared = &self.trainer.shared
        cdef const uint32_t* states = &self.trainer.streams[arm, 0]
        cdef size_t size = self.trainer.streams.shape[1] * sizeof(uint32_t)
        cdef Py_ssize_t i, age, place, capacity = self.rewards.shape[1], count = min(self.seen[arm], capacity)
        cdef bint rewarded
        # The GIL stays held: two threads in one run would lead its streams out of their buffers.
        if not kept.is_open or kept.arm != arm or memcmp(kept.states, states, size) != 0:
            self.trainer.begin(&kept.run, arm, &self.active[arm, 0])
        for i in range(-1 if newest_first else 0, draws):
            age = scaled(draw_shared(shared), count)  # the newest entry takes this draw too, and ignores it
            place = (self.seen[arm] - 1 - (age if i >= 0 else 0)) % capacity
            rewarded = (draw_shared(shared) >> 1) < self.rewards[arm, place]
            step(&kept.run, <const vec*>&self.contexts[arm, place, 0], rewarded)
        self.trainer.end(&kept.run, arm)
        self.trainer.count_change()
        memcpy(kept.states, states, size)
        kept.arm, kept.is_open = arm, True
