"""The pool of a machine with a window: which clauses hold at some place."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from tmhw.hw.coalesced.interfaces import RowReads, tile_matches
from tmhw.hw.coalesced.matcher import TileMatcher
from tmhw.hw.coalesced.tiling import Tiling
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.datapath.interfaces import banks_to_evaluate, clause_outputs, written_words
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import delayed, is_last, pulses, stage, wire, wrapped
from tmhw.hw.lib.ram import Ram


class WindowPool(Block):
    """Evaluates one clause on one tile of places in every cycle, from its own copy of the include bits.

    It shifts the rows under a band into its lines, takes every clause over each tile of the band, and moves on to the
    next band. A RAM remembers which clauses have held so far, and the outputs come with the last tile.

    Members
    -------
    banks : In
        Begins a step. It may come only when the last step's outputs are out.
    sample : Out
        Reads the sample.
    written : In
        Keeps the copy up to date. The copy is written a cycle after a clause's last word.
    matches : Out
        Where each clause holds.
    upcoming : Out
        The clause that comes out two cycles later, so that its weights can be read in time.
    outputs : Out
        Whether a clause holds anywhere.
    """

    module_name = "pool"
    _TO_INCLUDES = Ram.LATENCY + 1
    _LATENCY = TileMatcher.LATENCY + 2  # One cycle reduces a tile's places to a bit, and one adds the earlier tiles.

    def __init__(self, geometry: Geometry, tiling: Tiling) -> None:
        self.geometry, self.tiling = geometry, tiling
        super().__init__(
            banks=In(banks_to_evaluate(geometry)),
            sample=Out(RowReads(tiling)),
            written=In(written_words(geometry)),
            matches=Out(tile_matches(tiling)),
            upcoming=Out(pulses(geometry.row_index_bits)),
            outputs=Out(clause_outputs(geometry)),
        )

    @classmethod
    def cycles(cls, geometry: Geometry, tiling: Tiling) -> int:
        """From the start of a step to its last output."""
        shifts = tiling.lines + (tiling.bands - 1) * tiling.rows
        return shifts + tiling.tiles * geometry.rows + cls._LATENCY

    def circuit(self) -> Module:
        m = Module()
        g, tiling, out, sample = self.geometry, self.tiling, self.outputs, self.sample
        m.submodules.matcher = matcher = TileMatcher(tiling)
        walking = Signal()  # a clause is being addressed, as opposed to a row
        shifts_left = Signal(range(tiling.lines + 1), reset_less=True)
        clause = Signal(g.row_index_bits)
        band, across = Signal.like(matcher.band), Signal.like(matcher.across)
        last_clause, last_across = is_last(clause, g.rows), is_last(across, tiling.tiles_per_band)
        last_band = is_last(band, tiling.bands)

        m.d.comb += [self.banks.ready.eq(1), matcher.band.eq(band), matcher.across.eq(across)]
        with m.If(self.banks.valid):
            m.d.sync += [sample.read.eq(1), sample.row.eq(0), shifts_left.eq(tiling.lines)]
        with m.If(sample.read):
            # A band that hangs over the edge reads the last row again.
            m.d.sync += sample.row.eq(sample.row + ~is_last(sample.row, tiling.window.rows))
            m.d.sync += shifts_left.eq(shifts_left - 1)
            with m.If(shifts_left == 1):
                m.d.sync += [sample.read.eq(0), walking.eq(1)]
        with m.If(walking):
            m.d.sync += clause.eq(wrapped(clause, g.rows))
            with m.If(last_clause):
                m.d.sync += across.eq(wrapped(across, tiling.tiles_per_band))
            with m.If(last_clause & last_across):
                m.d.sync += [band.eq(wrapped(band, tiling.bands)), walking.eq(0)]
                m.d.sync += [sample.read.eq(~last_band), shifts_left.eq(tiling.rows)]

        lines = Signal(len(matcher.lines), reset_less=True)
        with m.If(stage(m, "row_arrives", sample.read)):
            m.d.sync += lines.eq(Cat(lines[len(sample.bits) :], sample.bits))
        includes, nonempty = self._clause(m, walking, clause)
        m.d.comb += [matcher.lines.eq(lines), matcher.includes.eq(includes)]

        # What is known of a clause follows it down the matcher's pipeline.
        matched = delayed(m, "walked", walking, matcher.LATENCY, reset=True)
        matched_clause = delayed(m, "clause", clause, matcher.LATENCY)
        first_tile = delayed(m, "first_tile", (band == 0) & (across == 0), matcher.LATENCY)
        last_tile = delayed(m, "last_tile", last_band & last_across, matcher.LATENCY)
        holds = stage(m, "holds_in_tile", matcher.places.any())
        if tiling.tiles > 1:
            holds = self._in_any_tile(m, holds, matched, matched_clause, first_tile)
        fires = stage(m, "fires", holds)
        m.d.comb += [
            self.matches.valid.eq(matched),
            self.matches.p.places.eq(matcher.places),
            self.matches.p.first.eq(first_tile & (matched_clause == 0)),
            self.upcoming.valid.eq(matched & last_tile),
            self.upcoming.payload.eq(matched_clause),
            out.valid.eq(delayed(m, "announced", self.upcoming.valid, 2, reset=True)),
            out.p.group.eq(delayed(m, "announced_clause", matched_clause, 2)),
            out.p.last_group.eq(delayed(m, "announced_last", is_last(matched_clause, g.rows), 2)),
            out.p.learning[0].eq(fires),
            out.p.classifying[0].eq(fires & delayed(m, "nonempty", nonempty, self._LATENCY - self._TO_INCLUDES)),
        ]
        return m

    def _clause(self, m: Module, walking: Value, clause: Value) -> tuple[Value, Value]:
        """The include bits of a clause, and whether it has any. The copy gathers a clause's words into one."""
        g, written = self.geometry, self.written
        gathered = Signal(g.words * g.lanes, reset_less=True)
        has_any = Signal(reset_less=True)
        in_mid_clause = stage(m, "in_mid_clause", ~written.p.last, written.valid, reset=True)
        with m.If(written.valid):
            m.d.sync += gathered.eq(Cat(gathered[g.lanes :], written.p.includes))
        # Looking at each word a cycle after it was written keeps this off the path of the automata.
        had_earlier = stage(m, "had_earlier", in_mid_clause)
        any_so_far = wire(m, "any_so_far", (has_any & had_earlier) | gathered[-g.lanes :].any())
        with m.If(stage(m, "word_gathered", written.valid)):
            m.d.sync += has_any.eq(any_so_far)
        m.submodules.includes = ram = Ram(g.config.n_literals + 1, g.rows, block=True)
        m.d.comb += [
            ram.w_en.eq(stage(m, "clause_gathered", written.valid & written.p.last, reset=True)),
            ram.w_addr.eq(stage(m, "gathered_clause", written.p.row)),
            ram.w_data.eq(Cat(gathered[: g.config.n_literals], any_so_far)),
            ram.r_en.eq(walking),
            ram.r_addr.eq(clause),
        ]
        return stage(m, "included", ram.r_data[:-1]), stage(m, "nonempty_0", ram.r_data[-1])

    def _in_any_tile(self, m: Module, holds: Value, matched: Value, clause: Value, first_tile: Value) -> Value:
        """Whether the clause holds in this tile or held in an earlier one. `holds` is a cycle later than the rest."""
        m.submodules.held_earlier = ram = Ram(1, self.geometry.rows)
        so_far = wire(m, "holds_so_far", holds | Mux(stage(m, "in_first_tile", first_tile), 0, ram.r_data))
        m.d.comb += [
            ram.r_en.eq(matched),
            ram.r_addr.eq(clause),
            ram.w_en.eq(stage(m, "remembering", matched, reset=True)),
            ram.w_addr.eq(stage(m, "remembered_clause", clause)),
            ram.w_data.eq(so_far),
        ]
        return so_far
