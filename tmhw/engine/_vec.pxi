# Declarations that all kernels share. Array layouts are described once, in tmhw/model.py.

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

cdef extern from "_vec.h" nogil:
    # Declared as an integer so that Cython passes the bitwise operators through to C.
    ctypedef uint64_t vec
    ctypedef uint64_t slot
    enum: SLOT_BYTES
    slot s_fill(uint64_t lane)
    vec v_fill(uint64_t lane)
    uint64_t v_lane(vec v, int lane)
    bint satisfied(const vec* included, const vec* falses, Py_ssize_t vectors)
    int32_t weigh(uint64_t fires, const int32_t* weights)
    bint v_none(vec v)
    uint32_t v_low_bits(vec v)
    uint32_t v_at_most(vec v, uint16_t limit)
    int lowest_bit "__builtin_ctzll" (uint64_t word)
    int count_bits "__builtin_popcountll" (uint64_t word)
    void prefetch "__builtin_prefetch" (const void* address)
    int magnitude "__builtin_abs" (int value)


cdef inline uint64_t load64(const uint8_t* source) noexcept nogil:
    cdef uint64_t word = 0
    memcpy(&word, source, 8)
    return word


cdef inline vec load256(const uint8_t* source) noexcept nogil:
    return (<const vec*>source)[0]


cdef inline void store64(uint8_t* target, uint64_t word) noexcept nogil:
    memcpy(target, &word, 8)


cdef inline vec load_within(const uint8_t* data, Py_ssize_t offset, Py_ssize_t size) noexcept nogil:
    """32 bytes from `offset`, with zeros for those past `size`."""
    cdef uint8_t tail[32]
    if offset + 32 <= size:
        return (<const vec*>(data + offset))[0]
    memset(tail, 0, 32)
    if offset < size:
        memcpy(tail, data + offset, size - offset)
    return (<vec*>tail)[0]


cdef inline Py_ssize_t count_included(const vec* included, Py_ssize_t vectors) noexcept nogil:
    cdef Py_ssize_t i, total = 0
    for i in range(4 * vectors):
        total += count_bits((<const uint64_t*>included)[i])
    return total


cdef vec pack_row(const uint8_t* bits, Py_ssize_t features, Py_ssize_t readable, uint32_t* words) noexcept nogil:
    """Mark one sample's false literals in zeroed `words`. The result is the OR of the bytes read."""
    cdef Py_ssize_t f, at
    cdef uint64_t ones, valid, moved
    cdef vec chunk, seen = v_fill(0)
    for f in range(0, features, 32):
        chunk = load_within(bits, f, readable)
        seen |= chunk
        valid = (<uint64_t>1 << min(32, features - f)) - 1
        ones = v_low_bits(chunk) & valid
        words[f >> 5] |= <uint32_t>(ones ^ valid)
        at = features + f
        moved = ones << (at & 31)
        words[at >> 5] |= <uint32_t>moved
        if (at >> 5) + 1 <= (2 * features - 1) >> 5:
            words[(at >> 5) + 1] |= <uint32_t>(moved >> 32)
    return seen


cdef inline bint only_bits(vec seen) noexcept nogil:
    return v_none(seen & ~v_fill(0x0101010101010101ULL))


def pack_false(const uint8_t[:, ::1] bits, uint8_t[:, ::1] out):
    """Mark each sample's false literals in the zeroed rows of `out`. Returns whether all values were 0 or 1."""
    cdef Py_ssize_t features = bits.shape[1], rows = bits.shape[0], row
    cdef vec seen = v_fill(0)
    with nogil:
        for row in range(rows):
            seen |= pack_row(&bits[row, 0], features, (rows - row) * features, <uint32_t*>&out[row, 0])
    return only_bits(seen)
