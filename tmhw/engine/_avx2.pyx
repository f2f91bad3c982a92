"""The kernels, compiled with AVX2. Import this only where `_portable.vector_paths()` names it."""

include "_kernels.pxi"
