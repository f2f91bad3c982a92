# The head: from sums to a decision, and from a sum and its target to a voting error. It mirrors tmhw/answers/head.py.

cdef enum HeadKind:
    SIGN
    ARGMAX
    LEVEL
    NEAREST  # It has a kernel of its own, which neither decides nor chooses lessons here.

cdef enum:
    NO_BANK = -1

cdef struct Head:
    HeadKind kind
    Py_ssize_t outputs  # the sums that it reads, one from each bank
    Py_ssize_t classes  # the answers that it can give
    int32_t clamp  # ARGMAX compares sums after clamping them to plus or minus this

cdef struct VoteRange:
    # Learning clamps a vote to low..high. The goal of a target is low + target * spacing.
    int64_t low, high, spacing
    int64_t full_error  # the voting error at which every clause is chosen, from 1 to 2^16 - 1


cdef Head read_head(head, Py_ssize_t banks) except *:
    """The kernels' form of a Python head that reads the sums of `banks` banks."""
    cdef Head result
    result.outputs, result.classes, result.clamp = head.n_outputs, head.n_classes, INT32_MAX
    require_size("the number of the head's outputs", result.outputs, banks)
    if head.name == "sign":
        result.kind = SIGN
    elif head.name == "argmax":
        result.kind, result.clamp = ARGMAX, head.sum_clamp or INT32_MAX
    elif head.name == "level":
        result.kind = LEVEL
    elif head.name == "nearest":
        result.kind = NEAREST
    else:
        raise ValueError(f"the kernels have no head named {head.name!r}")
    return result


cdef VoteRange read_vote_range(head, margin) except *:
    low, high = head.vote_range(margin)
    require_room("values of a vote", max(high - low, head.full_error(margin)), 0xFFFF)
    require(low < high and head.full_error(margin) > 0, "the range of a vote must not be empty")
    return VoteRange(low, high, head.goal(1, margin) - low, head.full_error(margin))


cdef inline int32_t clamped(int32_t total, int32_t clamp) noexcept nogil:
    return max(-clamp, min(clamp, total))


cdef Py_ssize_t decide(const Head* head, const int32_t* sums) noexcept nogil:
    """The class that these sums stand for."""
    cdef Py_ssize_t output, best = 0
    if head.kind == SIGN:
        return sums[0] >= 0
    if head.kind == LEVEL:
        return max(0, min(head.classes - 1, <Py_ssize_t>sums[0]))
    for output in range(1, head.outputs):
        if clamped(sums[output], head.clamp) > clamped(sums[best], head.clamp):
            best = output
    return best


cdef inline int32_t choose_lessons(
    const Head* head, Py_ssize_t label, SharedStream* shared, int32_t* learns_target, int32_t* learns_zero
) noexcept nogil:
    """Which bank learns the returned target from a sample of class `label`, and which learns 0. Each may be NO_BANK."""
    cdef Py_ssize_t other
    if head.kind == ARGMAX:
        other = scaled(draw_shared(shared), head.outputs - 1)
        learns_target[0], learns_zero[0] = label, other + (other >= label)
        return 1
    learns_target[0] = 0 if label else NO_BANK
    learns_zero[0] = NO_BANK if label else 0
    return label


cdef inline int64_t shortfall(const VoteRange* votes, int64_t vote, int32_t target) noexcept nogil:
    """How far the clamped `vote` is below the target's goal. The voting error is the magnitude of this."""
    return votes.low + target * votes.spacing - max(votes.low, min(votes.high, vote))


cdef inline int64_t voting_error(const VoteRange* votes, int64_t vote, int32_t target) noexcept nogil:
    return min(votes.full_error, <int64_t>magnitude(shortfall(votes, vote, target)))


cdef inline uint16_t largest_chosen_draw(const VoteRange* votes, int64_t error) noexcept nogil:
    """A clause is chosen if its 16-bit draw, scaled to the full error, is below `error`.

    This solves that for the draw, so that draws need no scaling. It means nothing if `error` is 0.
    """
    return <uint16_t>(<uint32_t>((error << 16) - 1) // <uint32_t>votes.full_error)
