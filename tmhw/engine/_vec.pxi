# Vectors and words of bits. _vec.h has the operations that depend on the CPU.

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

cdef extern from "_vec.h" nogil:
    # Declared as an integer so that Cython passes the bitwise operators through to C.
    ctypedef uint64_t vec
    ctypedef uint64_t slot
    enum: SLOT_BYTES
    slot s_fill(uint64_t lane)
    vec v_fill(uint64_t lane)
    bint satisfied(const vec* included, const vec* falses, Py_ssize_t vectors)
    uint32_t satisfied_16(const vec* included, const vec* falses, Py_ssize_t vectors)
    bint v_none(vec v)
    uint32_t v_low_bits(vec v)
    uint32_t words_at_most(const uint8_t* words, uint16_t limit)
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


cdef inline uint64_t low_bits(Py_ssize_t count) noexcept nogil:
    """A word with its lowest `count` bits set, for a count from 1 to 64."""
    return (~(<uint64_t>0)) >> (64 - count)


cdef inline uint64_t all_or_none(uint64_t bit) noexcept nogil:
    """A word of all ones for 1, and of all zeros for 0. Masking with it takes the place of a branch."""
    return -bit


cdef inline uint8_t* aligned(uint8_t* address) noexcept nogil:
    """The first slot boundary from `address` on. The memory must have SLOT_BYTES to spare."""
    return address + (-(<size_t>address)) % SLOT_BYTES


cdef inline void fetch_ahead(const vec* start, Py_ssize_t vectors) noexcept nogil:
    """Ask for these vectors to be brought into the cache, whose lines hold two each."""
    cdef Py_ssize_t v
    for v in range(0, vectors, 2):
        prefetch(start + v)
