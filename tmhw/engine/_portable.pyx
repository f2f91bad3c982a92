"""The kernels, compiled for any CPU of the build's architecture."""

include "_kernels.pxi"

cdef extern from "_vec.h":
    int cpu_level()


def vector_paths():
    """The kernel builds that this CPU can run, fastest first."""
    return ["portable", "avx2", "avx512"][cpu_level()::-1]
