"""Drawing the place at which a clause gets its feedback, and fetching the bits there."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib.wiring import In, Out

from tmhw.hw.coalesced.interfaces import RowReads, place_requests, tile_matches
from tmhw.hw.coalesced.tiling import Tiling
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.count import count_ones, counting_stages
from tmhw.hw.lib.logic import above, chunks, delayed, index_bits, is_last, select, stage, wire, wrapped
from tmhw.hw.lib.ram import Ram
from tmhw.model.lfsr import WORD_BITS


class Patch(Block):
    """Fetches the bits that a clause sees at one place, a row of taps in each cycle.

    Members
    -------
    start : In
        Begins to fetch.
    row, column : In
        The place. They hold for as long as `bits` are used.
    sample : Out
        Reads the sample.
    done : Out
        High for one cycle, `latency` cycles after `start`. `bits` are whole from the next cycle on.
    bits : Out
        The two thermometers, and then the taps.
    """

    _TO_TAPS = Ram.LATENCY + 2  # One cycle registers the row, and one shifts it.

    def __init__(self, tiling: Tiling) -> None:
        self.window = window = tiling.window
        super().__init__(
            start=In(1),
            row=In(index_bits(window.place_rows)),
            column=In(index_bits(window.place_columns)),
            sample=Out(RowReads(tiling)),
            done=Out(1),
            bits=Out(window.clause_bits),
        )

    @classmethod
    def latency(cls, tiling: Tiling) -> int:
        return tiling.window.height + cls._TO_TAPS

    def circuit(self) -> Module:
        m = Module()
        window, sample = self.window, self.sample
        tap_row = Signal(index_bits(window.height))
        last_row = is_last(tap_row, window.height)
        with m.If(self.start):
            m.d.sync += [sample.read.eq(1), sample.row.eq(self.row)]
        with m.Elif(sample.read):
            m.d.sync += [sample.read.eq(~last_row), sample.row.eq(sample.row + window.dilation)]
            m.d.sync += tap_row.eq(wrapped(tap_row, window.height))

        pixels = chunks(self._shifted(m, stage(m, "line", sample.bits)), window.depth)
        row_of_taps = stage(m, "row_of_taps", Cat(pixels[:: window.dilation]))
        taps = Signal(window.height * len(row_of_taps), reset_less=True)
        with m.If(delayed(m, "reading", sample.read, self._TO_TAPS, reset=True)):
            m.d.sync += taps.eq(Cat(taps[len(row_of_taps) :], row_of_taps))
        position = Cat(
            *(above(self.row, bound) for bound in range(window.row_position_bits)),
            *(above(self.column, bound) for bound in range(window.column_position_bits)),
        )
        m.d.comb += [
            self.done.eq(delayed(m, "last_row", sample.read & last_row, self._TO_TAPS, reset=True)),
            self.bits.eq(Cat(stage(m, "position", position), taps) if window.position_bits else taps),
        ]
        return m

    def _shifted(self, m: Module, line: Value) -> Value:
        """The pixels from the window's first column to its last. Each bit of `column` shifts by its own worth."""
        window = self.window
        for bit in reversed(range((window.place_columns - 1).bit_length())):
            distance = window.depth << bit
            needed = min(len(line), (window.column_span - 1) * window.depth + distance)
            line = wire(m, f"shifted_{bit}", Mux(self.column[bit], line[distance:][:needed], line[:needed]))
        return line


class PlaceFinder(Block):
    """Remembers where every clause held, and draws one of those places for a clause that is about to learn.

    Few clauses of a step need a place, so it is found afterwards, for those alone. It goes twice over the clause's
    matches, one row of a tile in each cycle: to count them, and then to find the one that the draw stands for.

    Members
    -------
    matches : In
        From the pool.
    requests : In
        The clause and its draw.
    sample : Out
        Reads the sample.
    bits : Out
        What the clause sees at its place, from the transfer of its request until the next request.

    States
    ------
    IDLE
        Waits for a request.
    COUNT
        Counts the places at which the clause held.
    SCALE
        Multiplies the draw by that count.
    RANK
        Takes from the product how many of those places come before the drawn one.
    PASS
        Passes over whole rows of tiles.
    STEP
        Passes over single places.
    FETCH
        Waits for the bits at the place.
    """

    def __init__(self, geometry: Geometry, tiling: Tiling) -> None:
        self.geometry, self.tiling = geometry, tiling
        super().__init__(
            matches=In(tile_matches(tiling)),
            requests=In(place_requests(geometry)),
            sample=Out(RowReads(tiling)),
            bits=Out(tiling.window.clause_bits),
        )

    @staticmethod
    def _to_count(tiling: Tiling) -> int:
        """From the address of a row of a tile to its count: the RAM, its register, choosing the row, counting."""
        return Ram.LATENCY + 2 + counting_stages(tiling.columns)

    @classmethod
    def longest(cls, tiling: Tiling) -> int:
        """The most cycles that a request takes."""
        one_pass = tiling.tiles * tiling.rows + cls._to_count(tiling)
        return 1 + one_pass + 2 + one_pass + tiling.columns + Patch.latency(tiling)

    def circuit(self) -> Module:
        m = Module()
        tiling, window, requests = self.tiling, self.tiling.window, self.requests
        m.submodules.patch = patch = Patch(tiling)
        m.d.comb += [self.sample.read.eq(patch.sample.read), self.sample.row.eq(patch.sample.row)]
        m.d.comb += [patch.sample.bits.eq(self.sample.bits), self.bits.eq(patch.bits)]

        begin, scanning = Signal(), Signal()
        counted, is_last_row, places, count = self._scan(m, begin, scanning)
        total = Signal(range(window.n_places + 1), reset_less=True)
        rank = Signal(index_bits(window.n_places), reset_less=True)  # matches still to pass over
        rest = Signal(tiling.columns, reset_less=True)  # the matches of the found row, from `column` on
        row, column = Signal.like(patch.row, reset_less=True), Signal.like(patch.column, reset_less=True)
        product = stage(m, "product", (requests.p.draw * total)[WORD_BITS:], shape=len(rank))
        beyond = wire(m, "beyond", rank - count, signed(max(len(rank), len(count)) + 1))
        m.d.comb += [patch.row.eq(row), patch.column.eq(column)]

        with m.FSM(name="finder"):
            with m.State("IDLE"):
                m.d.comb += begin.eq(1)
                m.d.sync += total.eq(0)
                with m.If(requests.valid):
                    m.next = "COUNT"
            with m.State("COUNT"):
                m.d.comb += scanning.eq(1)
                with m.If(counted):
                    m.d.sync += total.eq(total + count)
                    with m.If(is_last_row):
                        m.next = "SCALE"
            with m.State("SCALE"):
                m.next = "RANK"
            with m.State("RANK"):
                m.d.comb += begin.eq(1)
                m.d.sync += [rank.eq(product), row.eq(0), column.eq(0)]
                m.next = "PASS"
            with m.State("PASS"):
                m.d.comb += scanning.eq(1)
                m.d.sync += rest.eq(places)
                with m.If(counted & (beyond < 0)):
                    m.next = "STEP"
                with m.Elif(counted):
                    m.d.sync += rank.eq(beyond)
                    with m.If(column == (tiling.tiles_per_band - 1) * tiling.columns):
                        m.d.sync += [row.eq(row + 1), column.eq(0)]
                    with m.Else():
                        m.d.sync += column.eq(column + tiling.columns)
            with m.State("STEP"):
                with m.If(rest[0] & (rank == 0)):
                    m.d.comb += patch.start.eq(1)
                    m.next = "FETCH"
                with m.Else():
                    m.d.sync += [rest.eq(rest[1:]), rank.eq(rank - rest[0]), column.eq(column + 1)]
            with m.State("FETCH"):
                m.d.comb += requests.ready.eq(patch.done)
                with m.If(patch.done):
                    m.next = "IDLE"
        return m

    def _scan(self, m: Module, begin: Value, scanning: Value) -> tuple[Value, Value, Value, Value]:
        """Go over the requested clause's matches, from the start after `begin`, for as long as `scanning` is high.

        The results describe one row of a tile: that it is valid, that it is the last, its matches, and their count.
        """
        tiling, clauses, matches = self.tiling, self.geometry.rows, self.matches
        m.submodules.matched = ram = Ram(tiling.places, tiling.tiles * clauses)
        next_write = Signal.like(ram.w_addr, name="next_write", reset_less=True)
        m.d.comb += [ram.w_en.eq(matches.valid), ram.w_data.eq(matches.p.places)]
        m.d.comb += ram.w_addr.eq(Mux(matches.p.first, 0, next_write))
        with m.If(matches.valid):
            m.d.sync += next_write.eq(ram.w_addr + 1)

        address = Signal.like(ram.r_addr, name="address", reset_less=True)
        tile = Signal(index_bits(tiling.tiles), reset_less=True)
        tile_row = Signal(index_bits(tiling.rows), reset_less=True)
        more = Signal(reset_less=True)
        last = wire(m, "last", is_last(tile, tiling.tiles) & is_last(tile_row, tiling.rows))
        with m.If(begin):
            m.d.sync += [address.eq(self.requests.p.clause), tile.eq(0), tile_row.eq(0), more.eq(1)]
        with m.Elif(more):
            m.d.sync += [tile_row.eq(wrapped(tile_row, tiling.rows)), more.eq(~last)]
            with m.If(is_last(tile_row, tiling.rows)):
                m.d.sync += [tile.eq(tile + 1), address.eq(address + clauses)]
        m.d.comb += [ram.r_en.eq(scanning & more), ram.r_addr.eq(address)]

        rows = chunks(stage(m, "tile_places", ram.r_data), tiling.columns)
        places = stage(m, "row_places", select(delayed(m, "tile_row", tile_row, Ram.LATENCY + 1), rows))
        valid = more
        for cycle in range(self._to_count(tiling)):  # Rows that are under way when a pass ends must not reach the next.
            valid = stage(m, f"scanned_{cycle}", valid & scanning)
        return (
            valid,
            delayed(m, "last", last, self._to_count(tiling)),
            delayed(m, "counted_places", places, counting_stages(tiling.columns)),
            count_ones(m, "places", places),
        )
