"""The kernels, compiled with AVX2. Import this only where `_portable.has_avx2()`."""

include "_vec.pxi"
include "_streams.pxi"
include "_learn.pxi"
include "_classify.pxi"
