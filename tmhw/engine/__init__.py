"""The specification (`spec`) and the bit-parallel kernels that equal it (`native`)."""
