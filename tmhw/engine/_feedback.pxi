# Feedback: how the automata and the weight of a chosen clause move. docs/semantics.md has the table.

cdef extern from "_feedback.h" nogil:
    enum:
        FORGET  # Type I, for a clause that does not fire
        RECOGNIZE  # Type I, for a clause that fires
        RECOGNIZE_BOOSTED  # the same, but true literals move up without a draw
        REJECT  # Type II, for a clause that fires: excluded false literals move up
        REINFORCE  # Type I, for a fuzzy clause that fires: true literals move up, and excluded false ones down
        SUPPRESS  # the same over the literal budget: only the excluded false literals move
        IMPRINT  # for a detector's empty clause: true literals move up, and no other moves
    bint takes_draws(int kind)
    vec update_vec(int, vec*, vec*, Py_ssize_t, Py_ssize_t, const vec*, const void*, const void*)
    slot update_wide(int, vec*, vec*, Py_ssize_t, Py_ssize_t, const vec*, const void*, const void*)
    slot widened(vec v)
    bint s_none(slot s)

cdef struct Automata:
    # A pool's automata, as bit planes. The padding after the last literal stays at state 0 for good.
    Pool pool  # the top bit of each automaton, which is its action
    vec* planes  # (clauses, lower_bits, vectors): the other bits, least significant first
    const vec* in_use  # (vectors,): a bit for each literal, and zeros for the padding
    Py_ssize_t lower_bits  # from 0 to MAX_LOWER_BITS
    Py_ssize_t draw_bytes  # bytes of 1/s events that one Type I feedback consumes
    bint far  # whether the planes are too large for the nearer caches, so that prefetching pays

cdef struct Rule:
    Py_ssize_t max_literals  # a clause that includes more does not grow under Type I; 0 for no limit
    int32_t min_weight, max_weight  # the bounds of a weight's magnitude
    bint weighted  # whether weights move at all
    bint boost  # whether Type I uses RECOGNIZE_BOOSTED

cdef struct Chosen:
    # The clauses that get feedback among 64 in a row, with a bit for each.
    Py_ssize_t first  # the number of the clause in bit 0
    uint64_t type_i  # they vote the way of the target
    uint64_t type_ii  # they vote the other way, and they fire
    uint64_t fires  # the outputs of all 64
    int32_t direction  # +1 if the target is 1, and -1 if it is 0


# The functions below take `lower_bits` apart from `automata`, so that a caller can make it a constant.
# Those that return a slot mark in it the places where an action changed, in any slot of the clause.

cdef inline slot update(
    int kind, const Automata* automata, Sampler* sampler, Py_ssize_t clause, const vec* falses, Py_ssize_t lower_bits
) noexcept nogil:
    """Give one kind of feedback to all the automata of a clause, a slot at a time."""
    cdef Py_ssize_t at, v, vectors = automata.pool.vectors, size = automata.draw_bytes
    cdef vec* included = automata.pool.included + clause * vectors
    cdef vec* planes = automata.planes + clause * vectors * lower_bits
    cdef const vec* in_use = automata.in_use
    cdef const uint8_t* rare = NULL
    cdef slot changed = s_fill(0)
    for at in range((size + SLOT_BYTES - 1) // SLOT_BYTES):
        if takes_draws(kind):
            rare = take_rare(sampler, min(SLOT_BYTES, size - at * SLOT_BYTES))
        v = at * (SLOT_BYTES // 32)
        if size - at * SLOT_BYTES <= 32:
            changed |= widened(
                update_vec(kind, included + v, planes + v, vectors, lower_bits, falses + v, rare, in_use + v)
            )
        else:
            changed |= update_wide(kind, included + v, planes + v, vectors, lower_bits, falses + v, rare, in_use + v)
    return changed


cdef inline slot forget_row(
    const Automata* automata, Py_ssize_t clause, const uint8_t* rare, Py_ssize_t lower_bits, Py_ssize_t vectors
) noexcept nogil:
    cdef vec* included = automata.pool.included + clause * vectors
    cdef vec* planes = automata.planes + clause * vectors * lower_bits
    cdef Py_ssize_t at, v, last = (vectors * 32) // SLOT_BYTES - 1
    cdef bint spare = automata.pool.spare
    cdef slot changed = s_fill(0)
    # FORGET uses neither the sample nor `in_use`, so any readable row will do for them.
    for at in range(last + 1):
        v = at * (SLOT_BYTES // 32)
        if at < last or not spare:
            changed |= update_wide(
                FORGET, included + v, planes + v, vectors, lower_bits, included, rare + 32 * v, included
            )
        elif SLOT_BYTES > 32:
            changed |= widened(
                update_vec(FORGET, included + v, planes + v, vectors, lower_bits, included, rare + 32 * v, included)
            )
    return changed


cdef inline slot forget(
    const Automata* automata, Sampler* sampler, Py_ssize_t clause, const vec* falses, Py_ssize_t lower_bits
) noexcept nogil:
    """The commonest feedback. While a clause's events have all been drawn already, it needs no check between slots."""
    cdef const uint8_t* rare = <uint8_t*>sampler.rare + sampler.position
    cdef Py_ssize_t vectors = automata.pool.vectors
    if vectors == 1 or sampler.position + 32 * vectors - SLOT_BYTES > sampler.filled:
        return update(FORGET, automata, sampler, clause, falses, lower_bits)
    sampler.position += automata.draw_bytes
    if vectors == 8:
        return forget_row(automata, clause, rare, lower_bits, 8)
    if vectors == 4:
        return forget_row(automata, clause, rare, lower_bits, 4)
    return forget_row(automata, clause, rare, lower_bits, vectors)


cdef inline uint64_t feed_back_with(
    const Automata* automata, int32_t* weights, const Rule* rule, Sampler* sampler, const vec* falses,
    Chosen chosen, Py_ssize_t lower_bits,
) noexcept nogil:
    cdef Py_ssize_t j, clause, vectors = automata.pool.vectors, size = vectors * lower_bits
    cdef int32_t direction = chosen.direction
    cdef bint fires, grows
    cdef slot changed
    cdef uint64_t altered = 0
    # A weight is signed, so both types move it the way that the vote is pushed, within its magnitude's bounds.
    while chosen.type_i:
        j = lowest_bit(chosen.type_i)
        chosen.type_i &= chosen.type_i - 1
        clause = chosen.first + j
        if chosen.type_i and automata.far:
            fetch_ahead(automata.planes + (chosen.first + lowest_bit(chosen.type_i)) * size, size)
        fires = grows = (chosen.fires >> j) & 1
        if fires and rule.weighted:
            weights[clause] += direction * (direction * weights[clause] < rule.max_weight)
        if grows and rule.max_literals:
            grows = count_included(automata.pool.included + clause * vectors, vectors) <= rule.max_literals
        if fires and automata.pool.tolerance:
            if grows:
                changed = update(REINFORCE, automata, sampler, clause, falses, lower_bits)
            else:
                changed = update(SUPPRESS, automata, sampler, clause, falses, lower_bits)
        elif not grows:
            changed = forget(automata, sampler, clause, falses, lower_bits)
        elif rule.boost:
            changed = update(RECOGNIZE_BOOSTED, automata, sampler, clause, falses, lower_bits)
        else:
            changed = update(RECOGNIZE, automata, sampler, clause, falses, lower_bits)
        altered |= <uint64_t>(not s_none(changed)) << j
    while chosen.type_ii:
        j = lowest_bit(chosen.type_ii)
        clause = chosen.first + j
        chosen.type_ii &= chosen.type_ii - 1
        if rule.weighted:
            weights[clause] += direction * (-direction * weights[clause] > rule.min_weight)
        changed = update(REJECT, automata, sampler, clause, falses, lower_bits)
        altered |= <uint64_t>(not s_none(changed)) << j
    return altered


cdef uint64_t feed_back(
    const Automata* automata, int32_t* weights, const Rule* rule, Sampler* sampler, const vec* falses, Chosen chosen
) noexcept nogil:
    """Update the chosen clauses, and return a bit for each that now includes other literals than before.

    Those that get Type I take their 1/s events in the order of their numbers.
    """
    if automata.lower_bits == 7:  # the default, for which the loops over the planes are unrolled
        return feed_back_with(automata, weights, rule, sampler, falses, chosen, 7)
    return feed_back_with(automata, weights, rule, sampler, falses, chosen, automata.lower_bits)
