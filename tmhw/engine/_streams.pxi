# LFSR streams, a block at a time.
#
# Squaring a polynomial over GF(2) doubles its exponents, so the recurrence that holds between bits also holds
# between bytes, and between whole slots. A block is `degree` slots, and the next one overwrites it in place.
# A buffer holds the last slot of the block before, then the block. Positions count bytes from its start.

cdef extern from "_blocks.h" nogil:
    ctypedef void (*advance_fn)(slot* buffer, int degree, int p, int q, int r) noexcept nogil
    advance_fn advance_for(int degree, int p, int q, int r)

cdef enum:
    MAX_STREAMS = 17
    BUFFER_SLOTS = 33  # one spare, for stores that run over

cdef struct Stream:
    slot buffer[BUFFER_SLOTS]
    advance_fn advance
    Py_ssize_t degree, p, q, r


cdef inline uint64_t next_bits(uint64_t* state, const int32_t* polynomial, Py_ssize_t count) noexcept nogil:
    """The next `count` bits of a stream, the slow way. `polynomial` is the degree, then the three taps."""
    cdef Py_ssize_t step, done = 0, degree = polynomial[0]
    cdef uint64_t new, mask, bits = 0, now = state[0]
    while done < count:
        step = min(degree - polynomial[3], count - done)
        mask = (<uint64_t>1 << step) - 1
        bits |= (now & mask) << done
        new = (now ^ now >> polynomial[1] ^ now >> polynomial[2] ^ now >> polynomial[3]) & mask
        now = now >> step | new << (degree - step)
        done += step
    state[0] = now
    return bits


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
        step = 32 if (degree - r) * stride >= 32 and stride > 4 else 8 if (degree - r) * stride >= 8 else 1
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
    return load64(<uint8_t*>stream.buffer + position) & ((<uint64_t>1 << stream.degree) - 1)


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
    # The 1/s events. `rare` is laid out like the streams' buffers, and all share one position.
    Stream streams[MAX_STREAMS]
    slot rare[32]
    Py_ssize_t bits, block_bytes, position
    uint32_t threshold


cdef void compare_block(Sampler* sampler) noexcept nogil:
    """draw < threshold, bit-sliced from the lowest bit up, eight slots at a time in registers."""
    cdef Py_ssize_t i, j, bit
    cdef slot at_least[8]
    cdef const slot* draws
    cdef slot always = s_fill(-<uint64_t>(sampler.threshold >> sampler.bits))
    for i in range(0, 32, 8):
        for j in range(8):
            at_least[j] = ~always
        for bit in range(lowest_bit(sampler.threshold), sampler.bits):
            draws = &sampler.streams[bit].buffer[i]
            if sampler.threshold >> bit & 1:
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
