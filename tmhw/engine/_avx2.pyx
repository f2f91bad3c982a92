"""The kernels, compiled with AVX2. Import this only where `_portable.has_avx2()`."""

include "_kernels.pxi"
