# The kernels, from the bottom up. Each file uses only those before it. tmhw/model/machine.py describes the arrays.
#
# The kernels run without bounds checks. Every function that Python can call therefore checks the shapes and the
# indices that it is given, and raises ValueError before it changes anything.

include "_vec.pxi"  # vectors of 256 bits
include "_bits.pxi"  # runs of bits
include "_checks.pxi"  # the sizes of the fixed buffers, and the checks of arguments
include "_samples.pxi"  # samples, packed as their false literals
include "_window.pxi"  # what a window sees of a sample
include "_lfsr.pxi"  # the random streams

# The stages of a machine. The specification and the circuits use the same names.
include "_pool.pxi"  # which clauses fire
include "_vote.pxi"  # from the clauses that fire to sums
include "_head.pxi"  # from sums to a decision or a voting error
include "_feedback.pxi"  # how a chosen clause's automata and weight move

# What Python calls.
include "_training.pxi"  # training steps
include "_scanning.pxi"  # which clauses fire under a window, and classifying with one
include "_clausewise.pxi"  # training steps of coalesced machines and of those with a window
include "_single.pxi"  # classifying a sample at a time
include "_batch.pxi"  # classifying hundreds of samples at a time
include "_nearest.pxi"  # a novelty detector's scores and training steps
include "_bandit.pxi"  # a bandit's rounds
include "_descent.pxi"  # improving truth tables, for a frozen core
include "_bands.pxi"  # the levels of a sound's bands
