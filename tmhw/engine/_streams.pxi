# LFSR streams, a block at a time.
#
# Squaring a polynomial over GF(2) doubles its exponents, so the recurrence that holds between bits also holds
# between bytes, and between whole vectors. A block is `degree` vectors, and the next one overwrites it in place.
# A buffer holds the last vector of the block before, then the block, then a copy of the block's start for the
# taps that wrap round. Positions count bytes from the buffer's start.

cdef enum:
    MAX_STREAMS = 17
    BUFFER_VECTORS = 63

cdef struct Stream:
    vec buffer[BUFFER_VECTORS]
    Py_ssize_t degree, p, q, r


cdef void open_stream(Stream* stream, uint64_t state, const int32_t* polynomial) noexcept nogil:
    """Fill the first block from a state. `polynomial` is the degree, then the three taps."""
    cdef Py_ssize_t degree = polynomial[0], p = polynomial[1], q = polynomial[2], r = polynomial[3]
    cdef Py_ssize_t i, at, step, stride, leap = min(8, degree - r)
    cdef uint8_t* block = <uint8_t*>&stream.buffer[1]
    cdef uint8_t* old
    cdef uint64_t byte, new
    stream.degree, stream.p, stream.q, stream.r = degree, p, q, r
    for i in range(degree):
        byte = 0
        at = 0
        while at < 8:
            step = min(leap, 8 - at)
            byte |= (state & ((1 << step) - 1)) << at
            new = (state ^ state >> p ^ state >> q ^ state >> r) & ((1 << step) - 1)
            state = state >> step | new << (degree - step)
            at += step
        block[i] = <uint8_t>byte
    # Each round doubles the known bytes. A store may run past its round's end; the next round rewrites that.
    stride = 1
    while stride < 32:
        step = 8 if (degree - r) * stride >= 8 else 1
        at = 0
        while at < degree * stride:
            old = block + at
            new = load64(old) ^ load64(old + p * stride) ^ load64(old + q * stride) ^ load64(old + r * stride)
            store64(old + degree * stride, new)
            at += step
        stride *= 2


cdef inline void next_block(Stream* stream) noexcept nogil:
    cdef Py_ssize_t i, degree = stream.degree, r = stream.r
    cdef vec* block = &stream.buffer[1]
    cdef const vec* at_p = block + stream.p
    cdef const vec* at_q = block + stream.q
    cdef const vec* at_r = block + r
    cdef vec new
    stream.buffer[0] = block[degree - 1]
    for i in range(r):
        new = block[i] ^ at_p[i] ^ at_q[i] ^ at_r[i]
        block[i] = new
        block[degree + i] = new
    for i in range(r, degree):
        block[i] ^= at_p[i] ^ at_q[i] ^ at_r[i]


cdef inline uint32_t state_at(Stream* stream, Py_ssize_t position) noexcept nogil:
    return load64(<uint8_t*>stream.buffer + position) & ((<uint64_t>1 << stream.degree) - 1)


cdef inline vec take_words(Stream* stream, Py_ssize_t* position, Py_ssize_t count) noexcept nogil:
    """A vector that starts with the next `count` 16-bit draws, which are consumed."""
    if position[0] > 32 * stream.degree:
        next_block(stream)
        position[0] -= 32 * stream.degree
    position[0] += 2 * count
    return (<vec*>(<uint8_t*>stream.buffer + position[0] - 2 * count))[0]


cdef inline uint32_t close_words(Stream* stream, Py_ssize_t position) noexcept nogil:
    take_words(stream, &position, 0)
    return state_at(stream, position)


cdef struct Sampler:
    # The 1/s events. `rare` is laid out like the streams' buffers, and all share one position.
    Stream streams[MAX_STREAMS]
    vec rare[32]
    Py_ssize_t bits, block_bytes, position
    uint32_t threshold


cdef void compare_block(Sampler* sampler) noexcept nogil:
    """draw < threshold, bit-sliced from the lowest bit up, eight vectors at a time in registers."""
    cdef Py_ssize_t i, j, bit
    cdef vec at_least[8]
    cdef const vec* draws
    cdef vec always = v_fill(-<uint64_t>(sampler.threshold >> sampler.bits))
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
    sampler.block_bytes = 32 * polynomials[0]
    sampler.position = 32
    compare_block(sampler)


cdef inline vec take_rare(Sampler* sampler, Py_ssize_t size) noexcept nogil:
    """A vector that starts with the next `size` bytes of 1/s events, which are consumed."""
    if sampler.position > sampler.block_bytes:
        refill(sampler)
    sampler.position += size
    return (<vec*>(<uint8_t*>sampler.rare + sampler.position - size))[0]


cdef void close_sampler(Sampler* sampler, uint32_t* states) noexcept nogil:
    cdef Py_ssize_t bit
    take_rare(sampler, 0)
    for bit in range(sampler.bits):
        states[bit] = state_at(&sampler.streams[bit], sampler.position)


def draw_words(uint32_t[::1] state, const int32_t[::1] polynomial, int32_t[::1] out):
    """Fill `out` with 16-bit draws from the stream whose state is `state[0]`, and advance it."""
    cdef Stream stream
    cdef Py_ssize_t i, position = 32
    with nogil:
        open_stream(&stream, state[0], &polynomial[0])
        for i in range(out.shape[0]):
            out[i] = <uint16_t>v_lane(take_words(&stream, &position, 1), 0)
        state[0] = close_words(&stream, position)


def draw_rare(uint32_t[::1] states, const int32_t[:, ::1] polynomials, uint32_t threshold, uint8_t[::1] out):
    """Fill `out` with packed 1/s events from the streams `states`, and advance them."""
    cdef Sampler sampler
    cdef Py_ssize_t i
    with nogil:
        open_sampler(&sampler, &states[0], &polynomials[0, 0], states.shape[0], threshold)
        for i in range(out.shape[0]):
            out[i] = <uint8_t>v_lane(take_rare(&sampler, 1), 0)
        close_sampler(&sampler, &states[0])
