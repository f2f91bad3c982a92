"""One clause against many places of a window at once."""

from __future__ import annotations

import functools

from amaranth import Cat, Const, Module, Value
from amaranth.lib.wiring import In, Out

from tmhw.hw.coalesced.tiling import Tiling
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, chunks, index_bits, select, stage


def _refutes(bits: Value, wants_one: Value, wants_zero: Value) -> Value:
    """Whether a clause includes a literal of these bits that is false."""
    return ((wants_one & ~bits) | (wants_zero & bits)).any()


class TileMatcher(Block):
    """Evaluates one whole clause at every place of a tile, in each cycle.

    Members
    -------
    band, across : In
        The tile: its band, and its number within the band.
    lines : In
        A cycle later, the rows of the sample that lie under the band.
    includes : In
        A cycle after that, the clause.
    places : Out
        Two cycles after that, whether it holds at each place. A place past the edge is 0.
    """

    LATENCY = 4  #: From `band` to `places`.

    def __init__(self, tiling: Tiling) -> None:
        self.tiling, window = tiling, tiling.window
        super().__init__(
            band=In(index_bits(tiling.bands)),
            across=In(index_bits(tiling.tiles_per_band)),
            lines=In(tiling.lines * window.row_bits),
            includes=In(2 * window.clause_bits),
            places=Out(tiling.places),
        )

    def circuit(self) -> Module:
        m = Module()
        tiling, window = self.tiling, self.tiling.window
        band, across = stage(m, "band_1", self.band), stage(m, "across_1", self.across)
        pixels = [chunks(line, window.depth) for line in self._under_tile(m, across)]
        ones, zeros = chunks(self.includes, window.clause_bits)

        rows = slice(0, window.row_position_bits)
        columns = slice(window.row_position_bits, window.position_bits)
        bad_rows = self._bad_positions(m, "row", band, tiling.rows, window.place_rows, ones[rows], zeros[rows])
        bad_columns = self._bad_positions(
            m, "column", across, tiling.columns, window.place_columns, ones[columns], zeros[columns]
        )

        # The first stage judges each row of taps by itself, and the second puts them together.
        tap_ones, tap_zeros = (
            chunks(half[window.position_bits :], window.width * window.depth) for half in (ones, zeros)
        )
        holds = []
        for row in range(tiling.rows):
            for column in range(tiling.columns):
                taps = (
                    Cat(line[column : column + window.column_span : window.dilation])
                    for line in pixels[row : row + window.row_span : window.dilation]
                )
                refuted = stage(m, f"refuted_{row}_{column}", Cat(map(_refutes, taps, tap_ones, tap_zeros)))
                holds.append(~(refuted.any() | bad_rows[row] | bad_columns[column]))
        m.d.comb += self.places.eq(stage(m, "holds", Cat(holds)))
        return m

    def _under_tile(self, m: Module, across: Value) -> list[Value]:
        """The part of each line that lies under the tile, in the cycle of `includes`."""
        tiling, window = self.tiling, self.tiling.window
        lines = chunks(self.lines, window.row_bits)
        step, width = tiling.columns * window.depth, (tiling.columns + window.column_span - 1) * window.depth
        # Only the lines that some tap reads get a register. With dilation, the others merely pass through.
        tapped = {row + tap * window.dilation for row in range(tiling.rows) for tap in range(window.height)}
        return [
            stage(
                m,
                f"under_tile_{i}",
                select(across, [line[tile * step :][:width] for tile in range(tiling.tiles_per_band)]),
                shape=width,
            )
            if i in tapped
            else Const(0, width)
            for i, line in enumerate(lines)
        ]

    @staticmethod
    def _bad_positions(m: Module, name: str, tile: Value, size: int, places: int, ones: Value, zeros: Value) -> Value:
        """For each row, or each column, of the tile: whether it is past the edge, or one that the clause rules out."""
        tiles = -(-places // size)

        @functools.cache
        def tile_above(bound: int) -> Value:
            if not 0 <= bound < tiles - 1:
                return Const(bound < 0)
            return stage(m, f"{name}_tile_above_{bound}", above(tile, bound))

        def position_above(offset: int, bound: int) -> Value:
            return tile_above((bound - offset) // size)

        bad = []
        for offset in range(size):
            thermometer = Cat(position_above(offset, bound) for bound in range(len(ones)))
            ruled_out = _refutes(thermometer, ones, zeros) if len(ones) else Const(0)
            bad.append(ruled_out | position_above(offset, places - 1))
        return stage(m, f"bad_{name}s", Cat(bad))
