# A bandit's rounds. Each arm is a bank. tmhw/bandit/spec.py states them plainly.

cdef enum:
    OPEN_RUNS = 8  # arm number n uses run n % OPEN_RUNS

cdef enum:
    # As in tmhw/model/trend.py.
    FULL_REWARD = 1 << 15
    RATE_EXTRA_BITS = 16
    MAX_COUNT = 0xFFFF
    MARGIN_PER_MISS = 8
    MAX_MARGIN = 32767
    MAX_TALLY = 255
    MISSES_IN_A_ROW = 8
    BITS_PER_ALARM = 3

cdef struct Trend:
    int64_t rate, rewards, misses, shortfall, restarts, tally, phase, false_alarms

cdef struct OpenRun:
    # Opening an arm's streams takes as long as several steps, so they stay open from one round to the next.
    Run run
    uint32_t states[MAX_STREAMS]  # the streams' states as last stored; the run is stale if the machine's differ
    Py_ssize_t arm  # whose streams these are
    bint is_open  # false until the run is first used


cdef inline int bit_length(int64_t number) noexcept nogil:
    cdef int length = 0
    while number >> length:
        length += 1
    return length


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
    cdef int64_t[::1] trend_cells  # owns what `trend` points to
    cdef Trend* trend  # NULL unless the policy is adaptive

    def __init__(
        self, TrainingKernel trainer not None, SingleKernel scorer not None, active, contexts, rewards, seen, trend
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
        if trend is not None:
            self.trend_cells = trend
            require_size("the size of a trend", 8 * self.trend_cells.shape[0], sizeof(Trend))
            self.trend = <Trend*>&self.trend_cells[0]

    cdef inline int64_t margin(self) noexcept:
        """The margin in force under the adaptive policy."""
        return max(1, min(<int64_t>MAX_MARGIN, self.trainer.common.votes.high + MARGIN_PER_MISS * self.trend.misses))

    cdef inline Py_ssize_t entries(self, Py_ssize_t arm) noexcept:
        return max(0, min(self.seen[arm], self.rewards.shape[1]))

    cdef bint score(self, const uint8_t[::1] bits, int32_t clamp, int64_t* scores) except -1:
        cdef int32_t votes[MAX_BANKS]
        cdef Py_ssize_t arm
        if bits.shape[0] != self.scorer.features or not self.scorer.row(&bits[0], True, votes):
            return False
        for arm in range(self.seen.shape[0]):
            scores[arm] = clamped(votes[arm], clamp)
            if self.trend:
                scores[arm] += self.margin() >> ((bit_length(self.entries(arm)) + 1) >> 1)
        return True

    cpdef bint takes(self, const uint8_t[::1] bits) noexcept:
        """Whether `bits` is a context."""
        return bits.shape[0] == self.scorer.features and holds_only_bits(&bits[0], self.scorer.features)

    def scores(self, const uint8_t[::1] bits, int64_t[::1] out not None):
        """Write each arm's vote, with its bonus if the policy is adaptive. Returns whether `bits` was a context."""
        require_size("the number of scores", out.shape[0], self.seen.shape[0])
        return self.score(bits, INT32_MAX, &out[0])

    def choose(self, const uint8_t[::1] bits, Py_ssize_t exploration, int32_t clamp, const uint8_t[::1] available=None):
        """An arm, or -1 if `bits` is no context. Votes beyond plus or minus `clamp` count as equal.

        It is drawn from the arms that are 1 in `available`, or from all: with a chance of `exploration` in 65,536 from
        all of those, and otherwise from those with the best score.
        """
        cdef int64_t scores[MAX_BANKS]
        cdef int32_t candidates[MAX_BANKS]
        cdef Py_ssize_t arm, pick, count = 0, arms = self.seen.shape[0]
        cdef bint explores
        require(available is None or available.shape[0] == arms, "availability must be given for each arm")
        if not self.score(bits, clamp, scores):
            return -1
        pick = draw_shared(&self.trainer.shared)
        explores = draw_shared(&self.trainer.shared) < exploration
        if self.trend:
            draw_shared(&self.trainer.shared)  # a choice takes as many draws as a step
        for arm in range(arms):
            if available is not None and not available[arm]:
                continue
            if count and not explores and scores[arm] > scores[candidates[0]]:
                count = 0
            if not count or explores or scores[arm] == scores[candidates[0]]:
                candidates[count] = arm
                count += 1
        require(count > 0, "no arm is available")
        return candidates[scaled(pick, count)]

    def draw(self):
        """The next 16 bits of the shared stream."""
        return draw_shared(&self.trainer.shared)

    def observe(self, int64_t reward, int64_t patience):
        """Take a reward into the trend. Returns whether rewards may have fallen far enough for an alarm."""
        cdef Trend* trend = self.trend
        require(trend != NULL, "only the adaptive policy has a trend")
        cdef int64_t usual = trend.rate >> RATE_EXTRA_BITS
        cdef int64_t shortfall = trend.shortfall + usual - (usual >> 2) - reward if patience else 0
        trend.shortfall = max(0, min(shortfall, <int64_t>0xFFFFFFFFU))
        trend.rate += ((reward << RATE_EXTRA_BITS) - trend.rate) >> (bit_length((trend.rewards & MAX_COUNT) | 4) - 1)
        trend.rewards = min(<int64_t>MAX_COUNT, trend.rewards + 1)
        trend.tally = 0 if reward else min(<int64_t>MAX_TALLY, trend.tally + 1)
        if 2 * (trend.rate >> RATE_EXTRA_BITS) > FULL_REWARD and trend.tally >= MISSES_IN_A_ROW:
            return True
        return trend.shortfall >> BITS_PER_ALARM * (trend.false_alarms & 3) > patience * FULL_REWARD

    def record(self, const uint8_t[::1] bits, Py_ssize_t arm, uint16_t reward):
        """Append to an arm's ring. Returns whether `bits` was a context; if it was not, nothing changes."""
        cdef Py_ssize_t place, features = self.scorer.features
        require(0 <= arm < self.seen.shape[0], "there is no such arm")
        if not self.takes(bits):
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
        cdef Py_ssize_t i, pick, age, place, capacity = self.rewards.shape[1], count = self.entries(arm)
        cdef bint rewarded
        # The GIL stays held: two threads in one run would lead its streams out of their buffers.
        if not kept.is_open or kept.arm != arm or memcmp(kept.states, states, size) != 0:
            self.trainer.begin(&kept.run, arm, &self.active[arm, 0])
        for i in range(-1 if newest_first else 0, draws):
            pick = draw_shared(shared)  # the newest entry takes this draw too, and ignores it
            age = scaled(scaled(pick, pick) if self.trend else pick, count)
            place = (self.seen[arm] - 1 - (age if i >= 0 else 0)) % capacity
            rewarded = (draw_shared(shared) >> 1) < self.rewards[arm, place]
            if self.trend and not self.prepare_step(&kept.run, rewarded, i < 0):
                continue
            step(&kept.run, <const vec*>&self.contexts[arm, place, 0], rewarded)
        self.trainer.end(&kept.run, arm)
        self.trainer.count_change()
        memcpy(kept.states, states, size)
        kept.arm, kept.is_open = arm, True

    cdef inline bint prepare_step(self, Run* run, bint rewarded, bint newest) noexcept:
        """Whether the adaptive policy takes this step. If it does, give the run the margin in force."""
        cdef int64_t keep = draw_shared(&self.trainer.shared), usual = self.trend.rate >> RATE_EXTRA_BITS
        if not rewarded and scaled(keep, FULL_REWARD - usual) > usual:
            return False
        cdef int64_t margin = self.margin()
        run.bank.votes = VoteRange(-margin, margin, 2 * margin, 2 * margin)
        if newest and not rewarded:
            self.trend.misses = min(<int64_t>MAX_COUNT, self.trend.misses + 1)
        return True
