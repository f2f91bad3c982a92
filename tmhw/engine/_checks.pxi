# The sizes of the buffers that live on the stack, and the checks that keep every access inside its array.
#
# The MAX_ constants must cover the limits in tmhw/model/config.py and lfsr.py. If a limit there is raised alone,
# the kernels refuse the larger machine, and tests/engine/test_guards.py fails.

cdef extern from "_feedback.h":
    enum: MAX_LOWER_BITS  # bits of an automaton below its include bit

cdef enum:
    MAX_BANKS = 1024
    MAX_FEATURES = 1 << 20  # under a window, so that the offset of a literal's slot fits 32 bits
    MAX_CLAUSE_WORDS = 1024  # words of 64 clauses in a pool that is trained
    MAX_STREAMS = 17  # streams of one bank: one for each bit of a 1/s draw, and one that chooses clauses
    MAX_DEGREE = 31  # of an LFSR's polynomial
    MAX_TOLERANCE = 255  # so that a fuzzy clause's output fits a byte


cdef inline int require(bint condition, str message) except -1:
    if not condition:
        raise ValueError(message)
    return 0


cdef int require_room(str what, Py_ssize_t count, Py_ssize_t room) except -1:
    if count > room:
        raise ValueError(f"the kernels have room for {room} {what}; got {count}")
    return 0


cdef int require_size(str what, Py_ssize_t size, Py_ssize_t expected) except -1:
    if size != expected:
        raise ValueError(f"{what} must be {expected}; got {size}")
    return 0


cdef int require_rows(Py_ssize_t row_bytes, Py_ssize_t bits) except -1:
    """A packed row is one vector or whole pairs of vectors, and has room for the literals of `bits` bits."""
    if bits < 1 or 8 * row_bytes < 2 * bits or (row_bytes != 32 and row_bytes % 64 != 0):
        raise ValueError(f"a packed row of {row_bytes} bytes cannot hold the literals of {bits} bits")
    return 0


cdef int checked_tolerance(tolerance) except -1:
    """The kernels' form of a tolerance, which is 0 for strict clauses."""
    if tolerance is None:
        return 0
    require(tolerance > 0, "a tolerance must be positive")
    require_room("steps of tolerance", tolerance, MAX_TOLERANCE)
    return tolerance


cdef int require_voter(
    const uint8_t[:, :, ::1] included, const int32_t[:, ::1] weights, Py_ssize_t bits
) except -1:
    """Every bank has a pool of its own, or all share one, and a bank has a weight for each clause of its pool."""
    require_rows(included.shape[2], bits)
    require(weights.shape[0] > 0 and weights.shape[1] > 0, "there must be at least one bank and one clause")
    require_room("banks", weights.shape[0], MAX_BANKS)
    require_size("the number of clauses in a pool", included.shape[1], weights.shape[1])
    if included.shape[0] != 1:
        require_size("the number of pools", included.shape[0], weights.shape[0])
    return 0


cdef int require_sums(
    const uint8_t[:, ::1] bits, const int32_t[:, ::1] out, Py_ssize_t features, Py_ssize_t banks
) except -1:
    """The samples have the model's width, and `out` has a sum for each sample and bank."""
    require_size("the number of bits in a sample", bits.shape[1], features)
    require_size("the number of rows of sums", out.shape[0], bits.shape[0])
    require_size("the number of sums in a row", out.shape[1], banks)
    return 0
