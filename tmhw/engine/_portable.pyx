"""The kernels, compiled for any CPU of the build's architecture."""

include "_vec.pxi"
include "_streams.pxi"
include "_learn.pxi"
include "_classify.pxi"

cdef extern from "_vec.h":
    bint cpu_has_avx2()


def has_avx2():
    return cpu_has_avx2()
