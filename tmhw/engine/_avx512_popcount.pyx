"""The kernels, compiled with AVX-512 and VPOPCNTDQ. Import this only where `_portable.vector_paths()` names it."""

include "_kernels.pxi"
