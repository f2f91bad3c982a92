"""Evaluating one clause of a compact learner."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, enum
from amaranth.lib.wiring import In, Out

from tmhw.hw.compact.layout import Layout
from tmhw.hw.compact.store import COMMANDS, cursor_layout
from tmhw.hw.compact.unfolder import row_step, sample_writes
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, index_bits, is_last, select, stage, tree, wire
from tmhw.hw.lib.ram import Ram


class Task(enum.Enum):
    """What is asked about the cursor's clause. Each also counts its literals."""

    NONE = 0
    MEASURE = 1  #: Nothing more.
    TEST = 2  #: Its output.
    COUNT = 3  #: The number of places at which it holds.
    FIND = 4  #: One of those places, which then stays the place at hand.


def verdict_layout(layout: Layout) -> data.StructLayout:
    places = layout.window.n_places.bit_length()
    return data.StructLayout({"output": layout.geometry.output_bits, "nonempty": 1, "over_budget": 1, "places": places})


class Matcher(Block):
    """Gathers a clause's included literals into a list, and tries that list on a whole row of places at a time.

    A row is left as soon as no place in it can hold. Literals that bound the row of the place are not put in the list,
    but decide which rows are tried at all.

    Members
    -------
    sample : In
        Writes the sample.
    task : In
        Starts a task. It is looked at only while the matcher is idle.
    done, verdict : Out
        The task has ended, and what it found. That holds until the next task.
    wanted : In
        For FIND, how many of the clause's places to pass over.
    literal : Out
        While idle, the value at the place at hand of the literal that the cursor was at a cycle ago.
    commands, at, includes : Out, In, In
        To and from the store.

    States
    ------
    IDLE
        Waits for a task.
    SCAN
        Reads a word of automata in each cycle, and takes one more for each further literal that the word includes.
    MATCH
        Tries the list on one row after another.
    WALK
        Goes through the places of a row at which the clause holds.
    DONE
        Gives the verdict.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout, verdict = layout, verdict_layout(layout)
        store = {"commands": Out(COMMANDS), "at": In(cursor_layout(layout)), "includes": In(layout.lanes)}
        answers = {"done": Out(1), "verdict": Out(verdict), "literal": Out(1)}
        super().__init__(
            sample=In(sample_writes(layout)), task=In(Task), wanted=In(verdict["places"].shape), **answers, **store
        )

    def circuit(self) -> Module:
        m = Module()
        layout, config, window = self.layout, self.layout.config, self.layout.window
        entry = data.StructLayout({"feature": layout.feature_bits, "negated": 1})
        m.submodules.literals = listed = Ram(entry, config.n_literals, block=True)
        length, place_in_list = Signal(range(config.n_literals + 1)), Signal(range(config.n_literals + 1))
        row = _Row(m, layout)
        column, places = Signal(index_bits(window.place_columns)), Signal.like(self.verdict.places)
        idle, scanning, matching = Signal(), Signal(), Signal()
        task = stage(m, "task_at_hand", self.task, idle)

        # The scan.
        included, scanned = self._scan(m, listed.w_data, idle, scanning)
        bounds_row = wire(m, "bounds_row", ~above(listed.w_data.feature, window.row_position_bits - 1))
        m.d.comb += [listed.w_en.eq(included & ~bounds_row), listed.w_addr.eq(length)]
        # With the literals that bound the row, it counts just far enough to tell that a clause is over its budget.
        budget = config.max_literals if layout.geometry.has_literal_budget else None
        count = Signal(range((budget or 0) + 2)) if window.row_position_bits else length
        starts = wire(m, "starts", idle & (self.task != Task.NONE))
        with m.If(starts):
            m.d.sync += [length.eq(0), count.eq(0)]
        with m.Elif(included):
            m.d.sync += [length.eq(length + ~bounds_row), count.eq(count + (1 if count is length else ~count.all()))]
        row.bound(starts, included & bounds_row, listed.w_data)

        # The match, in three stages: the list is read, the sample is read, and places are struck out.
        more = wire(m, "more", place_in_list != length)
        m.d.comb += [listed.r_en.eq(matching), listed.r_addr.eq(place_in_list)]
        feature, negated = (Mux(idle, self.at[name], listed.r_data[name]) for name in ("feature", "negated"))
        values = self._values(m, row, wire(m, "looked_up", feature), negated)
        m.d.comb += self.literal.eq(select(column, values))
        in_flight = Signal(2)
        alive = Signal(layout.geometry.output_bits if config.counts_failures else window.place_columns)
        fresh = config.max_output if config.counts_failures else (1 << len(alive)) - 1
        dead = wire(m, "dead", (alive == 0) | row.too_early)

        def begin_row() -> None:
            m.d.sync += [alive.eq(fresh), place_in_list.eq(0), in_flight.eq(0), column.eq(0)]

        def next_row() -> None:
            with m.If(row.is_last):
                m.d.sync += alive.eq(0)
                m.next = "DONE"
            with m.Else():
                m.d.comb += row.moves.eq(1)
                begin_row()
                m.next = "MATCH"

        with m.FSM(name="match") as fsm:
            with m.State("IDLE"), m.If(starts):
                m.next = "SCAN"
            with m.State("SCAN"), m.If(scanned):
                with m.If(task == Task.MEASURE):
                    m.next = "DONE"
                with m.Else():
                    m.d.comb += row.restarts.eq(1)
                    m.d.sync += places.eq(0)
                    begin_row()
                    m.next = "MATCH"
            with m.State("MATCH"):
                m.d.sync += [place_in_list.eq(place_in_list + more), in_flight.eq(Cat(more, in_flight[0]))]
                with m.If(in_flight[1]):
                    m.d.sync += alive.eq(alive - ~values[0] if config.counts_failures else alive & values)
                with m.If(dead):
                    next_row()
                with m.Elif(~more & ~in_flight.any()):
                    m.next = "DONE"
                    if window.n_places > 1:
                        with m.If(task != Task.TEST):
                            m.next = "WALK"
            if window.n_places > 1:
                with m.State("WALK"):
                    with m.If(dead):
                        next_row()
                    with m.Elif(alive[0] & (task == Task.FIND) & (places == self.wanted)):
                        m.next = "DONE"
                    with m.Else():
                        m.d.sync += [places.eq(places + alive[0]), alive.eq(alive[1:]), column.eq(column + 1)]
            with m.State("DONE"):
                m.next = "IDLE"
        m.d.comb += [
            idle.eq(fsm.ongoing("IDLE")),
            scanning.eq(fsm.ongoing("SCAN")),
            matching.eq(fsm.ongoing("MATCH") & more),
            self.done.eq(fsm.ongoing("DONE")),
            self.verdict.output.eq(alive if config.counts_failures else alive.any()),
            self.verdict.nonempty.eq(count.any() if config.tolerance is None else 1),
            self.verdict.over_budget.eq(above(count, budget) if budget else 0),
            self.verdict.places.eq(places),
        ]
        return m

    def _scan(self, m: Module, entry: data.View, idle: Value, scanning: Value) -> tuple[Value, Value]:
        """Drive `entry`. The results say that it is an included literal, and that the scan has ended."""
        layout, at = self.layout, self.at
        lane_bits = (layout.lanes - 1).bit_length()
        has_word, all_read, reads = Signal(), Signal(), Signal()
        m.d.sync += all_read.eq(~idle & (all_read | (reads & at.last_of_half & at.negated)))
        m.d.comb += [self.commands.read_states.eq(reads), self.commands.next_word.eq(reads)]
        word = stage(m, "word", Cat(at.feature[lane_bits:], at.negated), reads)
        if layout.lanes == 1:
            m.d.sync += has_word.eq(reads)
            m.d.comb += [reads.eq(scanning & ~all_read), entry.eq(word)]
            return has_word & self.includes, all_read & ~has_word

        # The word's included literals wait in a register, and leave it one at a time. The RAM holds the next word.
        pending = Signal(layout.lanes)
        lowest = wire(m, "lowest", Cat(bit & ~pending[:i].any() for i, bit in enumerate(pending)))
        pairs = ((bit, Const(0)) for bit in pending)
        stays = wire(m, "stays", tree(lambda a, b: (a[0] | b[0], a[1] | b[1] | (a[0] & b[0])), pairs)[1])
        in_last_word = (1 << (layout.config.clause_bits - 1) % layout.lanes + 1) - 1
        exists = Mux(stage(m, "ends_half", at.last_of_half, reads), in_last_word, (1 << layout.lanes) - 1)
        m.d.comb += reads.eq(scanning & ~all_read & ~stays)
        m.d.sync += has_word.eq(reads | (has_word & stays))
        m.d.sync += pending.eq(Mux(stays, pending & ~lowest, Mux(has_word, self.includes & exists, 0)))
        lane = Cat(Cat(lowest[i] for i in range(layout.lanes) if i >> bit & 1).any() for bit in range(lane_bits))
        m.d.comb += entry.eq(Cat(lane, stage(m, "pending_word", word, ~stays)))
        included = wire(m, "included", pending.any())
        return included, all_read & ~has_word & ~included

    def _values(self, m: Module, row: _Row, feature: Value, negated: Value) -> Value:
        """A literal's value at each place of the row, a cycle later."""
        layout, window = self.layout, self.layout.window
        m.submodules.sample_words = ram = Ram(window.place_columns, layout.sample_depth, block=True)
        m.d.comb += [
            ram.w_en.eq(self.sample.valid),
            ram.w_addr.eq(self.sample.p.address),
            ram.w_data.eq(self.sample.p.word),
        ]
        m.d.comb += [ram.r_en.eq(1), ram.r_addr.eq(row.base + feature)]
        values: Value = ram.r_data
        if window.position_bits:
            # Bit k of the column's thermometer holds in the columns above k. Any other bit holds in all, or in none.
            rows, none = window.row_position_bits, (1 << index_bits(window.position_bits + 1)) - 1
            is_pixel, number = above(feature, window.position_bits - 1), feature[: none.bit_length()]
            of_row = Mux(row.number > number, 0, none)
            edge = stage(m, "edge", Mux(is_pixel, none, Mux(above(number, rows - 1), number, of_row)))
            of_position = Cat(~above(edge, rows + column - 1) for column in range(window.place_columns))
            values = Mux(stage(m, "is_pixel", is_pixel), values, 0) | of_position
        return wire(m, "values", values ^ stage(m, "is_negated", negated).replicate(len(values)))


class _Row:
    """The row of places at hand, where its words lie, and the rows that the clause's literals leave to try."""

    def __init__(self, m: Module, layout: Layout) -> None:
        self._m, self._window = m, layout.window
        window, first_base = layout.window, -layout.window.position_bits
        self.moves, self.restarts = Signal(name="next_row"), Signal(name="first_row")
        self.too_early, self.is_last = Signal(name="row_too_early"), Signal(name="last_row")
        self.number = Signal(index_bits(window.place_rows), name="row")
        #: With the number of a bit under the window, this makes the address of that bit's word.
        self.base: Value = Const(first_base)
        if window.place_rows > 1:
            self.base = Signal(index_bits(layout.sample_depth), name="base")
            step = row_step(m, layout, self.moves, self.restarts)
            with m.If(self.restarts):
                m.d.sync += [self.number.eq(0), self.base.eq(first_base)]
            with m.Elif(self.moves):
                m.d.sync += [self.number.eq(self.number + 1), self.base.eq(self.base + step)]

    def bound(self, starts: Value, found: Value, literal: data.View) -> None:
        """Bit k says that the row is above k. So the last such bit sets the floor, and the first negation the top."""
        m, last = self._m, self._window.place_rows - 1
        if not self._window.row_position_bits:
            m.d.comb += self.is_last.eq(is_last(self.number, last + 1))
            return
        floor, top = Signal.like(self.number, name="floor"), Signal.like(self.number, name="top")
        with m.If(starts):
            m.d.sync += [floor.eq(0), top.eq(last)]
        with m.Elif(found & ~literal.negated):
            m.d.sync += floor.eq(literal.feature + 1)
        with m.Elif(found & (top == last)):
            m.d.sync += top.eq(literal.feature)
        m.d.comb += [self.too_early.eq(self.number < floor), self.is_last.eq(self.number == top)]
