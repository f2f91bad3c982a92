# The head: from sums to a decision, and from a sum and its target to a voting error. It mirrors tmhw/model/head.py.

cdef enum HeadKind:
    SIGN
    ARGMAX

cdef enum:
    NO_BANK = -1

cdef struct Head:
    HeadKind kind
    Py_ssize_t outputs  # the sums that it reads, one from each bank
    Py_ssize_t classes  # the answers that it can give
    int32_t clamp  # ARGMAX compares sums after clamping them to plus or minus this

cdef struct VoteRange:
    # A bank has learnt the target 0 at a sum of `low` or less, and 1 at `high` or more. 0 < high - low < 2^16.
    int64_t low, high


cdef Head read_head(head, Py_ssize_t banks) except *:
    """The kernels' form of a Python head that reads the sums of `banks` banks."""
    cdef Head result
    result.outputs, result.classes, result.clamp = head.n_outputs, head.n_classes, INT32_MAX
    require_size("the number of the head's outputs", result.outputs, banks)
    if head.name == "sign":
        result.kind = SIGN
    elif head.name == "argmax":
        result.kind, result.clamp = ARGMAX, head.sum_clamp or INT32_MAX
    else:
        raise ValueError(f"the kernels have no head named {head.name!r}")
    return result


cdef inline int32_t clamped(int32_t total, int32_t clamp) noexcept nogil:
    return max(-clamp, min(clamp, total))


cdef Py_ssize_t decide(const Head* head, const int32_t* sums) noexcept nogil:
    """The class that these sums stand for."""
    cdef Py_ssize_t output, best = 0
    if head.kind == SIGN:
        return sums[0] >= 0
    for output in range(1, head.outputs):
        if clamped(sums[output], head.clamp) > clamped(sums[best], head.clamp):
            best = output
    return best


cdef inline void choose_lessons(
    const Head* head, Py_ssize_t label, SharedStream* shared, int32_t* learns_one, int32_t* learns_zero
) noexcept nogil:
    """Which bank learns 1 from a sample of class `label`, and which learns 0. Either may be NO_BANK."""
    cdef Py_ssize_t other
    if head.kind == SIGN:
        learns_one[0] = 0 if label else NO_BANK
        learns_zero[0] = NO_BANK if label else 0
    else:
        other = scaled(draw_shared(shared), head.outputs - 1)
        learns_one[0], learns_zero[0] = label, other + (other >= label)


cdef inline int64_t voting_error(const VoteRange* votes, int64_t vote, bint target) noexcept nogil:
    """How far `vote` is from the target's end of the range: from 0 to the range's width."""
    return min(votes.high - votes.low, max(0, (votes.high - vote) if target else (vote - votes.low)))


cdef inline uint16_t largest_chosen_draw(const VoteRange* votes, int64_t error) noexcept nogil:
    """A clause is chosen if its 16-bit draw, scaled to the range's width, is below `error`.

    This solves that for the draw, so that draws need no scaling. It means nothing if `error` is 0.
    """
    return <uint16_t>(<uint32_t>((error << 16) - 1) // <uint32_t>(votes.high - votes.low))
