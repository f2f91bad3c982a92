# A window's view of a sample. A slot holds one literal or one clause, with a bit for each of PLACES places.
#
# For each column of taps and each bit of a pixel, the sample is cut down to a *strip*: the columns that those taps pass
# over, row after row. What one tap sees at all places in turn is then a run of bits in a strip. The thermometers are
# runs in strips too, which never change.

cdef enum:
    PLACES = 8 * SLOT_BYTES

cdef struct View:
    # The fields of tmhw.model.window.Window.
    Py_ssize_t rows, columns, depth, height, width, dilation, features, clause_bits
    Py_ssize_t places, place_columns, row_position_bits, position_bits
    # Room that a `Scanner` owns.
    uint8_t* sample  # packed as its false literals, so its own bits start at number `features`
    uint8_t* layers  # (depth, pixels): the sample, with one bit of every pixel in a row of whole bytes
    uint8_t* strips  # those of the thermometers, then those of the taps
    Py_ssize_t first_tap_byte  # of `strips`
    int64_t* runs  # (clause_bits,): the bit of `strips` at which each of a clause's bits has its first place
    slot* inside  # a bit for each place, and zeros after the last
    slot* literals  # (2 * clause_bits + 1,): each literal at some PLACES places, then one that is always true
    Py_ssize_t spread  # the number of the slot of places that `literals` was last made for, or -1


cdef int read_window(View* view, window) except -1:
    """Fill in the sizes. They are worked out here, so that they agree with each other whatever `window` is."""
    view.rows, view.columns, view.depth = window.rows, window.columns, window.depth
    view.height, view.width, view.dilation = window.height, window.width, window.dilation
    require(min(view.depth, view.height, view.width, view.dilation) > 0, "a window's sizes must be positive")
    require_room("steps in a window's side", max(view.rows, view.columns, view.height, view.width), MAX_FEATURES)
    require_room("bits or steps between taps", max(view.depth, view.dilation), MAX_FEATURES)
    cdef Py_ssize_t place_rows = view.rows - (view.height - 1) * view.dilation
    cdef bint positions = window.positions
    view.place_columns = view.columns - (view.width - 1) * view.dilation
    require(place_rows > 0 and view.place_columns > 0, "the window must fit in the sample")
    view.features, view.places = view.rows * view.columns * view.depth, place_rows * view.place_columns
    require_room("bits in a sample", view.features, MAX_FEATURES)
    view.row_position_bits = positions * (place_rows - 1)
    view.position_bits = view.row_position_bits + positions * (view.place_columns - 1)
    view.clause_bits = view.position_bits + view.height * view.width * view.depth
    return 0


cdef inline Py_ssize_t place_slots(const View* view) noexcept nogil:
    return (view.places + PLACES - 1) // PLACES


cdef inline Py_ssize_t layer_bytes(const View* view) noexcept nogil:
    return (view.rows * view.columns + 7) >> 3


cdef inline Py_ssize_t column_strips(const View* view) noexcept nogil:
    """The bits of the column thermometer that need a strip of their own. In a single row of places, none does."""
    return view.position_bits - view.row_position_bits if view.places > view.place_columns else 0


cdef void lay_out(View* view) noexcept nogil:
    """Write what is the same for every sample. The first strip is a step from zeros to ones, halfway along."""
    cdef Py_ssize_t k, _row, tap, across = view.place_columns, in_row = view.width * view.depth
    cdef Writer writer = Writer(<uint8_t*>view.inside, 0, 0)
    append_thermometer(&writer, view.places, view.places, 0)
    writer = Writer(view.strips, 0, 0)
    append_thermometer(&writer, view.places, 2 * view.places, all_or_none(1))
    for k in range(view.position_bits):
        view.runs[k] = view.places - (k + 1) * (across if k < view.row_position_bits else 1)
    for k in range(column_strips(view)):
        view.runs[view.row_position_bits + k] = (2 + k) * view.places
        for _row in range(view.places // across):
            append_thermometer(&writer, k + 1, across, all_or_none(1))
    for tap in range(view.height * in_row):
        k = (tap % in_row) * view.rows + (tap // in_row) * view.dilation
        view.runs[view.position_bits + tap] = 8 * view.first_tap_byte + k * across
    view.literals[2 * view.clause_bits] = ~s_fill(0)
    view.spread = -1


cdef void split_layers(const View* view) noexcept nogil:
    """Fill `layers`, eight bits of eight pixels at a time. This reads and writes up to seven of each too many."""
    cdef Py_ssize_t at, group, i, first, size = layer_bytes(view), depth = view.depth
    cdef const uint8_t* sample = view.sample
    cdef uint8_t* layers = view.layers
    cdef uint64_t block
    for group in range((depth + 7) >> 3):
        first = view.features + 8 * group
        for at in range(size):
            block = 0
            for i in range(8):
                block |= (bits_from(sample, first + (8 * at + i) * depth) & 255) << (8 * i)
            block = transposed(block)
            for i in range(8):
                layers[(8 * group + i) * size + at] = <uint8_t>(block >> (8 * i))


cdef void cut_strips(const View* view) noexcept nogil:
    """Make the taps' strips from `sample`."""
    cdef Py_ssize_t column, layer, row, first, start = view.features, columns = view.columns
    cdef Py_ssize_t rows = view.rows, across = view.place_columns
    cdef const uint8_t* source = view.sample
    cdef Writer writer = Writer(view.strips + view.first_tap_byte, 0, 0)
    if view.depth > 1:
        split_layers(view)
        source, start = view.layers, 0
    if across == columns:  # nothing is cut away, as in a signal
        rows, across = 1, rows * columns
    cdef Py_ssize_t pairs = rows // 2 if columns + across <= RUN_BITS else 0
    cdef uint64_t both, one = low_bits(across) if pairs else 0
    for column in range(view.width):
        for layer in range(view.depth):
            first = start + 8 * layer * layer_bytes(view) + column * view.dilation
            for row in range(pairs):  # Narrow rows go two at a time.
                both = bits_from(source, first + 2 * row * columns)
                append(&writer, (both & one) | (both >> columns << across), 2 * across)
            for row in range(2 * pairs, rows):
                append_copy(&writer, source, first + row * columns, across)


cdef void spread_literals(View* view, Py_ssize_t number) noexcept nogil:
    """Fill `literals` for the places of slot `number`. The thermometers may be there already."""
    cdef Py_ssize_t k, bits = view.clause_bits
    cdef const uint8_t* strips = view.strips + number * SLOT_BYTES
    cdef const int64_t* runs = view.runs
    cdef slot* literals = view.literals
    cdef slot value
    for k in range(view.position_bits if view.spread == number else 0, bits):
        value = slot_from(strips, runs[k])
        literals[k], literals[bits + k] = value, ~value
    view.spread = number


cdef inline slot literal_at(const View* view, Py_ssize_t literal, Py_ssize_t number) noexcept nogil:
    """One literal at the places of slot `number`, straight from its strip."""
    cdef uint64_t negated = all_or_none(literal >= view.clause_bits)
    cdef int64_t run = view.runs[literal - <Py_ssize_t>(view.clause_bits & negated)]
    return slot_from(view.strips + number * SLOT_BYTES, run) ^ s_fill(negated)


cdef void falses_at(const View* view, Py_ssize_t place, uint8_t* falses) noexcept nogil:
    """Pack what a clause sees at one place, as its false literals. The padding of `falses` stays zero."""
    cdef Py_ssize_t half, i, j, first, row = <uint32_t>place // <uint32_t>view.place_columns
    cdef Py_ssize_t column = place - row * view.place_columns
    cdef Py_ssize_t run = view.depth, runs = view.width, step = view.dilation * view.depth
    cdef Py_ssize_t height = view.height, row_step = step * view.columns
    cdef const uint8_t* sample = view.sample
    cdef Writer writer = Writer(falses, 0, 0)
    if view.dilation == 1:  # a row of taps is one run
        run, runs = run * runs, 1
    cdef Py_ssize_t pairs = height // 2 if runs == 1 and row_step + run <= RUN_BITS else 0
    cdef uint64_t both, one = low_bits(run) if pairs else 0
    for half in range(2):
        append_thermometer(&writer, row, view.row_position_bits, all_or_none(half == 0))
        append_thermometer(&writer, column, view.position_bits - view.row_position_bits, all_or_none(half == 0))
        first = half * view.features + (row * view.columns + column) * view.depth
        for j in range(pairs):
            both = bits_from(sample, first + 2 * j * row_step)
            append(&writer, (both & one) | (both >> row_step << run), 2 * run)
        for j in range(2 * pairs, height):
            for i in range(runs):
                append_copy(&writer, sample, first + j * row_step + i * step, run)
