# A novelty detector: how far a sample is from the nearest clauses, and the step in which the nearest one learns.

cdef extern from "_count.h" nogil:
    # A clause's distance is the number of its included literals that are false.
    long distance_of "total_common" (const vec* clause, const vec* falses, long vectors)


cdef int32_t novelty_score(const Pool* pool, const uint8_t* in_use, const vec* falses) noexcept nogil:
    cdef Py_ssize_t clause
    cdef int32_t distance, nearest = INT32_MAX, second = INT32_MAX
    for clause in range(pool.clauses):
        if in_use[clause]:
            distance = distance_of(pool.included + clause * pool.vectors, falses, pool.vectors)
            nearest, second = min(nearest, distance), min(second, max(nearest, distance))
    if nearest == INT32_MAX:
        return 0
    return nearest + (nearest if second == INT32_MAX else second)


def novelty_scores(const uint8_t[:, ::1] included, const uint8_t[:, ::1] falses, int32_t[::1] out):
    """The score of each packed sample, given the clauses of the one pool."""
    cdef Pool pool = pool_at(&included[0, 0], included.shape[0], included.shape[1], 0)
    cdef const uint8_t[::1] in_use = np.any(included, axis=1).view(np.uint8)
    cdef Py_ssize_t row
    require_size("the number of bytes in a packed sample", falses.shape[1], included.shape[1])
    require_size("the number of scores", out.shape[0], falses.shape[0])
    with nogil:
        for row in range(falses.shape[0]):
            out[row] = novelty_score(&pool, &in_use[0], <const vec*>&falses[row, 0])


cdef void teach_nearest(Run* run, const vec* falses) noexcept nogil:
    cdef const Automata* automata = &run.bank.automata
    cdef Py_ssize_t clause, at, nearest = -1, vectors = automata.pool.vectors
    cdef int32_t distance, least = INT32_MAX
    cdef const vec* included
    for clause in range(automata.pool.clauses):
        if run.bank.active[clause >> 6] >> (clause & 63) & 1:
            distance = distance_of(automata.pool.included + clause * vectors, falses, vectors)
            if distance < least:
                least, nearest = distance, clause
    if nearest < 0:
        return
    included = automata.pool.included + nearest * vectors
    if not satisfied(included, included, vectors):
        update(RECOGNIZE, automata, &run.sampler, nearest, falses, automata.lower_bits)
        return
    update(IMPRINT, automata, &run.sampler, nearest, falses, automata.lower_bits)
    for at in range((automata.draw_bytes + SLOT_BYTES - 1) // SLOT_BYTES):
        take_rare(&run.sampler, min(SLOT_BYTES, automata.draw_bytes - at * SLOT_BYTES))


@cython.final
cdef class NearestKernel:
    """Carries out the steps that a `TrainingKernel` has planned, on that one's machine."""

    cdef TrainingKernel trainer

    def __init__(self, TrainingKernel trainer not None):
        self.trainer = trainer

    def train(
        self, Py_ssize_t first_pool, Py_ssize_t end_pool, const uint8_t[:, ::1] falses,
        const int32_t[:, ::1] steps, const uint8_t[:, ::1] active,
    ):
        cdef Run run
        cdef Py_ssize_t t
        self.trainer.check_steps(first_pool, end_pool, falses.shape[0], steps, active)
        require_size("the number of bytes in a packed sample", falses.shape[1], self.trainer.included.shape[2])
        with nogil:
            self.trainer.begin(&run, 0, &active[0, 0])
            for t in range(steps.shape[0]):
                teach_nearest(&run, <const vec*>&falses[steps[t, <int>SAMPLE], 0])
            self.trainer.end(&run, 0)
        self.trainer.count_change()
