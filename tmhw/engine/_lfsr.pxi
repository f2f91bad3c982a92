# LFSR streams, a block at a time.
#
# Squaring a polynomial over GF(2) doubles its exponents, so the recurrence that holds between bits also holds
# between bytes, and between whole slots. A block is `degree` slots, and the next one overwrites it in place.
# A buffer holds the last slot of the block before, then the block. Positions count bytes from its start.

cdef extern from "_lfsr.h" nogil:
    ctypedef void (*advance_fn)(slot* buffer, int degree, int p, int q, int r) noexcept nogil
    advance_fn advance_for(int degree, int p, int q, int r)

cdef enum:
    BLOCK_SLOTS = MAX_DEGREE + 1  # a block, and the slot before it; `compare_block` needs a multiple of 8
    BUFFER_SLOTS = BLOCK_SLOTS + 1  # one spare, for stores that run over

cdef struct Stream:
    # An open stream. Whoever reads it keeps the position.
    slot buffer[BUFFER_SLOTS]  # the last slot of the block before, then `degree` slots of the stream's bits
    advance_fn advance  # replaces the block with the next one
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
    stream.advance = advance_for(degree, p, q, r)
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


cdef inline void next_block(Stream* stream) noexcept nogil:
    stream.advance(stream.buffer, stream.degree, stream.p, stream.q, stream.r)


cdef inline uint32_t state_at(Stream* stream, Py_ssize_t position) noexcept nogil:
    return load64(<uint8_t*>stream.buffer + position) & low_bits(stream.degree)


cdef inline vec take_words(Stream* stream, Py_ssize_t* position, Py_ssize_t count) noexcept nogil:
    """A vector that starts with the next `count` 16-bit draws, which are consumed."""
    if position[0] > SLOT_BYTES * (stream.degree + 1) - 32:
        next_block(stream)
        position[0] -= SLOT_BYTES * stream.degree
    position[0] += 2 * count
    return (<vec*>(<uint8_t*>stream.buffer + position[0] - 2 * count))[0]


cdef inline uint32_t close_words(Stream* stream, Py_ssize_t* position) noexcept nogil:
    take_words(stream, position, 0)
    return state_at(stream, position[0])


cdef struct Sampler:
    # The 1/s events of one bank. Stream j gives bit j of every draw.
    Stream streams[MAX_STREAMS]
    slot rare[BLOCK_SLOTS]  # laid out like a stream's buffer: a bit for each draw, set if it is below `threshold`
    Py_ssize_t bits  # of a draw, and so the number of streams in use
    Py_ssize_t block_bytes  # of one block, in every stream
    Py_ssize_t position  # of the next event in `rare` and in every stream; at most block_bytes + SLOT_BYTES
    uint32_t threshold  # from 1 to 2^bits


cdef void compare_block(Sampler* sampler) noexcept nogil:
    """Fill `rare`. The comparison is bit-sliced from the lowest bit up, with eight slots at a time in registers."""
    cdef Py_ssize_t i, j, bit
    cdef slot at_least[8]
    cdef const slot* draws
    cdef slot always = s_fill(all_or_none(sampler.threshold >> sampler.bits))  # at s = 1 every draw is an event
    for i in range(0, BLOCK_SLOTS, 8):
        for j in range(8):
            at_least[j] = ~always
        for bit in range(lowest_bit(sampler.threshold), sampler.bits):
            draws = &sampler.streams[bit].buffer[i]
            if (sampler.threshold >> bit) & 1:
                for j in range(8):
                    at_least[j] &= draws[j]
            else:
                for j in range(8):
                    at_least[j] |= draws[j]
        for j in range(8):
            sampler.rare[i + j] = ~at_least[j]


cdef void refill(Sampler* sampler) noexcept nogil:
    cdef Py_ssize_t bit
    for bit in range(sampler.bits):
        next_block(&sampler.streams[bit])
    compare_block(sampler)
    sampler.position -= sampler.block_bytes


cdef void open_sampler(
    Sampler* sampler, const uint32_t* states, const int32_t* polynomials, Py_ssize_t bits, uint32_t threshold
) noexcept nogil:
    cdef Py_ssize_t bit
    for bit in range(bits):
        open_stream(&sampler.streams[bit], states[bit], polynomials + 4 * bit)
    sampler.bits, sampler.threshold = bits, threshold
    sampler.block_bytes = SLOT_BYTES * polynomials[0]
    sampler.position = SLOT_BYTES
    compare_block(sampler)


cdef inline const uint8_t* take_rare(Sampler* sampler, Py_ssize_t size) noexcept nogil:
    """A slot that starts with the next `size` bytes of 1/s events, which are consumed."""
    if sampler.position > sampler.block_bytes:
        refill(sampler)
    sampler.position += size
    return <uint8_t*>sampler.rare + sampler.position - size


cdef void close_sampler(Sampler* sampler, uint32_t* states) noexcept nogil:
    cdef Py_ssize_t bit
    take_rare(sampler, 0)
    for bit in range(sampler.bits):
        states[bit] = state_at(&sampler.streams[bit], sampler.position)
