# LFSR streams, a block at a time.
#
# Squaring a polynomial over GF(2) doubles its exponents, so the recurrence that holds between bits also holds
# between bytes, and between whole slots. A block is `degree` slots, and the next one overwrites it in place.
# A buffer holds the last slot of the block before, then the block. Positions count bytes from its start.

cdef extern from "_lfsr.h" nogil:
    ctypedef void (*draw_fn)(slot*, slot*, long, int, int, int, int, int) noexcept nogil
    draw_fn draw_for(int degree, int p, int q, int r)
    void advance(slot* buffer, int degree, int p, int q, int r)
    void compare_bit(slot* below, const slot* draws, long slots, int threshold)

cdef enum:
    BUFFER_SLOTS = MAX_DEGREE + 2  # a block, the slot before it, and one spare for stores that run over
    SLOT_WORDS = SLOT_BYTES // 2  # 16-bit draws in a slot
    MAX_BLOCKS = 8  # of 1/s events that are drawn at a time

cdef struct Stream:
    # An open stream. Whoever reads it keeps the position.
    slot buffer[BUFFER_SLOTS]  # the last slot of the block before, then `degree` slots of the stream's bits
    draw_fn draw  # moves on by some blocks, and compares them with a bit of a threshold
    Py_ssize_t degree, p, q, r  # the polynomial: 0 < p < q < r < degree <= MAX_DEGREE

cdef struct SharedStream:
    # The stream that belongs to no bank. It gives so few draws that it is never opened.
    uint32_t* state  # in the machine's array, so it is always up to date
    const int32_t* polynomial  # the degree, then the three taps


cdef inline uint64_t next_bits(uint64_t* state, const int32_t* polynomial, Py_ssize_t count) noexcept nogil:
    """The next `count` bits of a stream, the slow way. `polynomial` is the degree, then the three taps."""
    cdef Py_ssize_t step, done = 0, degree = polynomial[0]
    cdef uint64_t new, mask, bits = 0, now = state[0]
    while done < count:
        step = min(degree - polynomial[3], count - done)
        mask = ((<uint64_t>1) << step) - 1
        bits |= (now & mask) << done
        new = (now ^ (now >> polynomial[1]) ^ (now >> polynomial[2]) ^ (now >> polynomial[3])) & mask
        now = (now >> step) | (new << (degree - step))
        done += step
    state[0] = now
    return bits


cdef inline Py_ssize_t draw_shared(SharedStream* stream) noexcept nogil:
    """The shared stream's next 16 bits."""
    cdef uint64_t state = stream.state[0]
    cdef Py_ssize_t draw = next_bits(&state, stream.polynomial, 16)
    stream.state[0] = <uint32_t>state
    return draw


cdef inline Py_ssize_t scaled(Py_ssize_t draw, Py_ssize_t count) noexcept nogil:
    """A 16-bit draw as a number from 0 to `count` - 1."""
    return (draw * count) >> 16


cdef void open_stream(Stream* stream, uint64_t state, const int32_t* polynomial) noexcept nogil:
    """Fill the first block from a state."""
    cdef Py_ssize_t degree = polynomial[0], p = polynomial[1], q = polynomial[2], r = polynomial[3]
    cdef Py_ssize_t i, at, step, stride
    cdef uint8_t* block = <uint8_t*>&stream.buffer[1]
    cdef uint8_t* old
    cdef uint64_t new
    stream.degree, stream.p, stream.q, stream.r = degree, p, q, r
    stream.draw = draw_for(degree, p, q, r)
    for i in range(0, degree, 2):
        store64(block + i, next_bits(&state, polynomial, 16))
    # Each round doubles the known bytes. A store may run past its round's end; the next round rewrites that.
    stride = 1
    while stride < SLOT_BYTES:
        # So many new bytes depend only on bytes that are known already.
        if (degree - r) * stride >= 32 and stride > 4:
            step = 32
        elif (degree - r) * stride >= 8:
            step = 8
        else:
            step = 1
        at = 0
        while at < degree * stride:
            old = block + at
            if step == 32:
                (<vec*>(old + degree * stride))[0] = (
                    load256(old) ^ load256(old + p * stride) ^ load256(old + q * stride) ^ load256(old + r * stride)
                )
            else:
                new = load64(old) ^ load64(old + p * stride) ^ load64(old + q * stride) ^ load64(old + r * stride)
                store64(old + degree * stride, new)
            at += step
        stride *= 2


cdef void previous_block(Stream* stream) noexcept nogil:
    """Go back by a block. The recurrence gives any one of its five terms from the other four."""
    cdef Py_ssize_t i, degree = stream.degree
    cdef slot* block = &stream.buffer[1]
    for i in range(degree - 1, -1, -1):
        block[i] ^= block[(i + stream.p) % degree] ^ block[(i + stream.q) % degree] ^ block[(i + stream.r) % degree]
    stream.buffer[0] = block[degree - 1] ^ block[stream.p - 1] ^ block[stream.q - 1] ^ block[stream.r - 1]


cdef inline uint32_t state_at(Stream* stream, Py_ssize_t position) noexcept nogil:
    return load64(<uint8_t*>stream.buffer + position) & low_bits(stream.degree)


cdef inline const uint8_t* take_words(Stream* stream, Py_ssize_t* position, Py_ssize_t count) noexcept nogil:
    """A slot that starts with the next `count` 16-bit draws, which are consumed."""
    if position[0] > SLOT_BYTES * stream.degree:
        advance(stream.buffer, stream.degree, stream.p, stream.q, stream.r)
        position[0] -= SLOT_BYTES * stream.degree
    position[0] += 2 * count
    return <uint8_t*>stream.buffer + position[0] - 2 * count


cdef inline uint32_t close_words(Stream* stream, Py_ssize_t* position) noexcept nogil:
    take_words(stream, position, 0)
    return state_at(stream, position[0])


cdef struct Sampler:
    # The 1/s events of one bank. Stream j gives bit j of every draw. The streams stand at the last block of `rare`.
    Stream streams[MAX_STREAMS]
    slot rare[1 + MAX_BLOCKS * MAX_DEGREE]  # the slot before, then blocks: a bit for each draw, set if it is an event
    Py_ssize_t bits  # of a draw, and so the number of streams in use
    Py_ssize_t blocks  # that a refill draws. More are faster, but those left over at the end are wasted
    Py_ssize_t filled  # bytes of the blocks in `rare`
    Py_ssize_t position  # of the next event in `rare`; at most filled + SLOT_BYTES
    uint32_t threshold  # a draw below this is an event; from 1 to 2^bits


cdef inline void start_comparing(Sampler* sampler, Py_ssize_t slots) noexcept nogil:
    """Make ready to fill so many slots. At s = 1 every draw is an event, whatever its bits are."""
    sampler.filled = slots * SLOT_BYTES
    memset(&sampler.rare[1], 255 * (sampler.threshold >> sampler.bits), sampler.filled)


cdef inline bint threshold_bit(const Sampler* sampler, Py_ssize_t bit) noexcept nogil:
    return (sampler.threshold >> bit | sampler.threshold >> sampler.bits) & 1


cdef void refill(Sampler* sampler) noexcept nogil:
    cdef Py_ssize_t bit
    cdef Stream* stream
    sampler.rare[0] = sampler.rare[sampler.filled // SLOT_BYTES]
    sampler.position -= sampler.filled
    start_comparing(sampler, sampler.blocks * sampler.streams[0].degree)
    for bit in range(sampler.bits):
        stream = &sampler.streams[bit]
        stream.draw(
            stream.buffer, &sampler.rare[1], sampler.blocks, threshold_bit(sampler, bit),
            stream.degree, stream.p, stream.q, stream.r,
        )


cdef void open_sampler(
    Sampler* sampler, const uint32_t* states, const int32_t* polynomials, Py_ssize_t bits, uint32_t threshold
) noexcept nogil:
    cdef Py_ssize_t bit, degree = polynomials[0]
    sampler.bits, sampler.threshold, sampler.blocks, sampler.position = bits, threshold, 1, SLOT_BYTES
    start_comparing(sampler, degree)
    for bit in range(bits):
        open_stream(&sampler.streams[bit], states[bit], polynomials + 4 * bit)
        compare_bit(&sampler.rare[1], &sampler.streams[bit].buffer[1], degree, threshold_bit(sampler, bit))


cdef inline const uint8_t* take_rare(Sampler* sampler, Py_ssize_t size) noexcept nogil:
    """A slot that starts with the next `size` bytes of 1/s events, which are consumed."""
    if sampler.position > sampler.filled:
        refill(sampler)
    sampler.position += size
    return <uint8_t*>sampler.rare + sampler.position - size


cdef void close_sampler(Sampler* sampler, uint32_t* states) noexcept nogil:
    """Store the streams' states at the next event. Blocks that were drawn beyond it are given back."""
    cdef Py_ssize_t bit, block_bytes = SLOT_BYTES * sampler.streams[0].degree
    take_rare(sampler, 0)
    while sampler.position < sampler.filled - block_bytes:
        sampler.filled -= block_bytes
        for bit in range(sampler.bits):
            previous_block(&sampler.streams[bit])
    for bit in range(sampler.bits):
        states[bit] = state_at(&sampler.streams[bit], sampler.position - (sampler.filled - block_bytes))
