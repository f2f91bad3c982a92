"""The kernels, compiled for any CPU of the build's architecture."""

include "_kernels.pxi"

cdef extern from "_vec.h":
    bint cpu_has_avx2()


def has_avx2():
    return cpu_has_avx2()
