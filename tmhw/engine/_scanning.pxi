# The pool of a machine with a window: which clauses fire at any place, and where.
#
# A clause is the AND of its included literals' slots, so it is kept as a list of those.

cdef extern from "_vec.h" nogil:
    void list_bits(uint32_t* out, uint64_t word, uint32_t first, uint32_t step)

cdef extern from * nogil:
    int leading_zeros "__builtin_clzll" (uint64_t word)

cdef enum:
    LISTED = 44  # literals of a clause, at most. It is a multiple of 4

cdef struct Listing:
    int32_t count  # of the literals in `at`
    int32_t partial  # whether the clause needs more literals than the list has room for
    uint32_t at[LISTED]  # each literal's offset in bytes in `View.literals`; then the true one's, to a multiple of 4


cdef inline uint64_t within(Py_ssize_t w, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    """The bits of word `w` whose numbers are from `first` to before `end`. There must be some."""
    return low_bits(min(64, end - 64 * w)) & (all_or_none(1) << max(0, first - 64 * w))


cdef inline Py_ssize_t list_strictest(
    const uint64_t* clause, Py_ssize_t first, Py_ssize_t end, bint negated, uint32_t* out
) noexcept nogil:
    """Of the literals on one side of a thermometer, the strictest implies the rest. Returns whether there is one."""
    cdef Py_ssize_t w
    cdef uint64_t word, found = 0, taken, literal = 0, here
    for w in range(first >> 6, (end + 63) >> 6 if end > first else 0):
        word = clause[w] & within(w, first, end)
        here = 64 * w + (lowest_bit(word | <uint64_t>1 << 63) if negated else 63 - leading_zeros(word | 1))
        taken = all_or_none(word != 0) & (~found if negated else all_or_none(1))
        literal, found = (literal & ~taken) | (here & taken), found | taken
    out[0] = literal * SLOT_BYTES
    return found & 1


cdef void list_clause(const View* view, const uint64_t* clause, Listing* listing) noexcept nogil:
    cdef Py_ssize_t w, negated, first, taps, end, count = 0, bits = view.clause_bits
    cdef uint32_t at[LISTED + 2 + 64 + 16]
    cdef uint64_t word
    for negated in range(2):
        first, taps, end = negated * bits, negated * bits + view.position_bits, (negated + 1) * bits
        if count > LISTED:
            break
        count += list_strictest(clause, first, first + view.row_position_bits, negated, at + count)
        count += list_strictest(clause, first + view.row_position_bits, taps, negated, at + count)
        for w in range(taps >> 6, (end + 63) >> 6):
            if count > LISTED:
                break
            word = clause[w] & within(w, taps, end)
            list_bits(at + count, word, 64 * w * SLOT_BYTES, SLOT_BYTES)
            count += count_bits(word)
    for w in range(3):
        at[count + w] = 2 * bits * SLOT_BYTES
    listing.count, listing.partial = min(count, <int>LISTED), count > LISTED
    memcpy(listing.at, at, sizeof(listing.at))


cdef bint holds_in_full(const View* view, const uint64_t* clause, Py_ssize_t number, slot* places) noexcept nogil:
    """Keep those of `places`, in slot `number`, at which a clause holds, and return whether any are left."""
    cdef Py_ssize_t w
    cdef uint64_t word
    for w in range((2 * view.clause_bits + 63) >> 6):
        word = clause[w] & low_bits(min(64, 2 * view.clause_bits - 64 * w))
        while word:
            places[0] &= literal_at(view, 64 * w + lowest_bit(word), number)
            word &= word - 1
        if s_none(places[0]):
            return False
    return True


cdef inline slot listed_literal(const uint8_t* literals, uint32_t at) noexcept nogil:
    return (<const slot*>(literals + at))[0]


@cython.final
cdef class Scanner:
    """Moves a window over one sample at a time, for the clauses of some pools. It serves one thread."""

    cdef View view
    cdef list memory  # owns what the pointers here and in `view` point into
    cdef const uint8_t[:, :, ::1] included
    cdef Py_ssize_t clauses, words  # of one pool, and the words that have a bit for each
    cdef Listing* listings  # (pools, clauses)
    cdef uint64_t* occupied  # (pools, words): a bit for each clause that includes something
    cdef uint64_t* fires  # (pools, words): the result of `scan`
    cdef slot* places  # a bit for each place, set if one clause holds there
    cdef slot* kept  # (clauses,): the same for each clause, from `scan`; or NULL
    cdef uint8_t* falses  # the result of `look_at`
    cdef uint64_t version  # for the owner: the count of changes to `included` that the listings are for

    def __init__(self, window, const uint8_t[:, :, ::1] included, bint trains=False):
        cdef View* view = &self.view
        cdef Py_ssize_t pool, j, pools = included.shape[0]
        read_window(view, window)
        require_rows(included.shape[2], view.clause_bits)
        self.memory, self.included = [], included
        self.clauses, self.words = included.shape[1], (included.shape[1] + 63) >> 6
        view.first_tap_byte = (2 + column_strips(view)) * view.places // 8 + 16
        view.sample = self.room(view.features // 4 + view.depth)
        view.layers = self.room((view.depth + 7) * layer_bytes(view))
        view.strips = self.room(view.first_tap_byte + view.width * view.depth * view.rows * view.place_columns // 8)
        view.runs = <int64_t*>self.room(8 * view.clause_bits)
        view.inside, self.places = <slot*>self.room(view.places // 8), <slot*>self.room(view.places // 8)
        view.literals = <slot*>self.room(2 * view.clause_bits * SLOT_BYTES)
        self.listings = <Listing*>self.room(pools * self.clauses * sizeof(Listing))
        self.occupied = <uint64_t*>self.room(8 * pools * self.words)
        self.fires = <uint64_t*>self.room(8 * pools * self.words)
        self.falses = self.room(included.shape[2])
        if trains and pools == 1 and place_slots(view) == 1:
            self.kept = <slot*>self.room(self.clauses * SLOT_BYTES)
        lay_out(view)
        for pool in range(pools):
            for j in range(self.clauses):
                self.relist(pool, j)

    cdef uint8_t* room(self, Py_ssize_t size) except NULL:
        """So many zeroed bytes from a slot boundary on, with two slots to spare."""
        cdef bytearray memory = bytearray(size + 3 * SLOT_BYTES)
        self.memory.append(memory)
        return aligned(<uint8_t*><char*>memory)

    cdef inline const uint64_t* clause(self, Py_ssize_t pool, Py_ssize_t j) noexcept nogil:
        return <const uint64_t*>&self.included[pool, j, 0]

    cdef void relist(self, Py_ssize_t pool, Py_ssize_t j) noexcept nogil:
        """Take note of what a clause includes now."""
        cdef Listing* listing = self.listings + pool * self.clauses + j
        cdef uint64_t* word = self.occupied + pool * self.words + (j >> 6)
        list_clause(&self.view, self.clause(pool, j), listing)
        word[0] = (word[0] & ~((<uint64_t>1) << (j & 63))) | (<uint64_t>(listing.count > 0) << (j & 63))

    cdef void scan(self, bint empty_fires) noexcept nogil:
        """Find the clauses that hold at any place of `view.sample`."""
        cdef Py_ssize_t number, pool, w, at
        cut_strips(&self.view)
        for at in range(self.included.shape[0] * self.words):
            w = at % self.words if empty_fires else 0
            self.fires[at] = ~self.occupied[at] & low_bits(min(64, self.clauses - 64 * w)) & all_or_none(empty_fires)
        for number in range(place_slots(&self.view)):
            spread_literals(&self.view, number)
            for pool in range(self.included.shape[0]):
                for w in range(self.words):
                    at = pool * self.words + w
                    self.fires[at] |= self.holding(pool, 64 * w, self.occupied[at] & ~self.fires[at], number)

    cdef inline uint64_t holding(
        self, Py_ssize_t pool, Py_ssize_t first, uint64_t which, Py_ssize_t number
    ) noexcept nogil:
        """Those of `which`, among the 64 clauses from `first` on, that hold at a place of slot `number`."""
        cdef const uint8_t* literals = <const uint8_t*>self.view.literals
        cdef const Listing* listings = self.listings + pool * self.clauses + first
        cdef const uint32_t* at
        cdef const uint32_t* end
        cdef slot places, left, inside = self.view.inside[number]
        cdef slot* kept = self.kept
        cdef uint64_t holds, held = 0
        cdef Py_ssize_t j
        while which:
            j = lowest_bit(which)
            which &= which - 1
            places, at = inside, <const uint32_t*>listings[j].at
            end = at + listings[j].count
            while at < end:
                places &= listed_literal(literals, at[0]) & listed_literal(literals, at[1])
                places &= listed_literal(literals, at[2]) & listed_literal(literals, at[3])
                at += 4
            holds = not s_none(places)
            if listings[j].partial and holds:
                left = places
                holds = holds_in_full(&self.view, self.clause(pool, first + j), number, &left)
                places = left
            if kept:
                kept[first + j] = places
            held |= holds << j
        return held

    cdef void look_at(self, Py_ssize_t j, Py_ssize_t draw) noexcept nogil:
        """Fill `falses` for the place that `draw` picks among those where clause `j` of the first pool holds."""
        cdef const View* view = &self.view
        cdef const slot* places = self.places_of(j)
        cdef Py_ssize_t place = 0, count = count_included(<const vec*>places, place_slots(view) * (SLOT_BYTES // 32))
        if count:
            place = nth_set_bit(<const uint64_t*>places, (view.places + 63) >> 6, scaled(draw, count))
        falses_at(view, place, self.falses)

    cdef inline const slot* places_of(self, Py_ssize_t j) noexcept nogil:
        cdef const View* view = &self.view
        cdef const Listing* listing = self.listings + j
        cdef Py_ssize_t number, i
        cdef slot places
        if self.kept:
            return self.kept + j if listing.count else view.inside
        for number in range(place_slots(view)):
            places = view.inside[number]
            if number == view.spread:
                for i in range(listing.count):
                    places &= listed_literal(<const uint8_t*>view.literals, listing.at[i])
            else:
                for i in range(listing.count):
                    places &= literal_at(view, listing.at[i] // SLOT_BYTES, number)
            self.places[number] = places
            if listing.partial:
                holds_in_full(view, self.clause(0, j), number, self.places + number)
        return self.places


@cython.final
cdef class WindowKernel:
    """Holds on to the arrays of a `Voter` that has a window, and classifies. It follows any further training."""

    cdef const uint8_t[:, :, ::1] included
    cdef const int32_t[:, ::1] weights
    cdef const uint64_t[::1] version  # the voter's count of changes to `included`
    cdef object window
    cdef View sizes
    cdef Scanner idle  # kept from an earlier call. A call takes it away, so that no two threads share one

    def __init__(self, voter):
        self.included, self.weights = getattr(voter, "include"), voter.weights  # `include` is a Cython keyword
        self.window, self.version = voter.window, voter.version
        read_window(&self.sizes, self.window)
        require_voter(self.included, self.weights, self.sizes.clause_bits)

    def sums(self, const uint8_t[:, ::1] bits, int32_t[:, ::1] out, bint empty_fires=False):
        """Write the sums of unpacked samples to `out`. Returns whether all values were 0 or 1."""
        cdef Py_ssize_t i, bank, w, features = self.sizes.features
        cdef Scanner scanner = self.idle
        cdef const uint64_t* fires
        cdef int32_t total
        cdef vec seen = v_fill(0)
        require_sums(bits, out, features, self.weights.shape[0])
        self.idle = None
        if scanner is None or scanner.version != self.version[0]:
            scanner = Scanner(self.window, self.included)
            scanner.version = self.version[0]
        with nogil:
            for i in range(bits.shape[0]):
                memset(scanner.view.sample, 0, features // 4 + 8)
                seen |= pack_row(&bits[i, 0], features, (bits.shape[0] - i) * features, <uint32_t*>scanner.view.sample)
                scanner.scan(empty_fires)
                for bank in range(self.weights.shape[0]):
                    fires, total = scanner.fires + pool_of(bank, self.included.shape[0]) * scanner.words, 0
                    for w in range(scanner.words):
                        total += weigh(fires[w], &self.weights[bank, 64 * w])
                    out[i, bank] = total
        self.idle = scanner
        return only_bits(seen)
