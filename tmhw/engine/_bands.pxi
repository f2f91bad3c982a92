# A filter bank, as tmhw/model/bands.py specifies it.

cdef enum:
    BANDS = 16
    # The rows of a bank's state.
    OLDER = 0  # and the next, for the second resonator
    NEWER = 2
    TOTALS = 4
    BANK_ROWS = 5


def band_levels(
    const int16_t[::1] samples, const int64_t[:, ::1] coefficients, int64_t[:, ::1] state, uint8_t[:, ::1] out
):
    """Fill `out` with the levels of as many frames, which share the samples equally. `state` carries over."""
    cdef int64_t q[BANDS]
    cdef int64_t f[BANDS]
    cdef int64_t held[BANK_ROWS][BANDS]
    cdef int64_t values[BANDS]
    cdef int64_t oldest, newest
    cdef Py_ssize_t frame, i, band, stage, top, frames = out.shape[0]
    require(coefficients.shape[0] == BANDS and coefficients.shape[1] == 2, "each band has two coefficients")
    require(state.shape[0] == BANK_ROWS and state.shape[1] == BANDS == out.shape[1], "these are not the bands' rows")
    require(frames > 0 and samples.shape[0] % frames == 0, "the samples must be whole frames")
    cdef Py_ssize_t length = samples.shape[0] // frames
    with nogil:
        memcpy(held, &state[0, 0], sizeof(held))
        for band in range(BANDS):
            q[band], f[band] = coefficients[band, 0], coefficients[band, 1]
        for frame in range(frames):
            for i in range(frame * length, (frame + 1) * length):
                for band in range(BANDS):
                    values[band] = samples[i] * 16
                for stage in range(2):
                    for band in range(BANDS):
                        oldest, newest = held[OLDER + stage][band], held[NEWER + stage][band]
                        held[OLDER + stage][band] = newest
                        newest = ((q[band] * (values[band] + oldest) + f[band] * newest) >> 12) - oldest
                        held[NEWER + stage][band], values[band] = newest, (newest - oldest) >> 1
                for band in range(BANDS):
                    held[<int>TOTALS][band] += max(values[band], -values[band]) >> 2
            for band in range(BANDS):
                newest, held[<int>TOTALS][band] = held[<int>TOTALS][band], 0
                top = 63 - leading_zeros(newest | 1)
                out[frame, band] = 8 * top + ((newest << 3 >> top) & 7)
        memcpy(&state[0, 0], held, sizeof(held))
