"""The part of a core that is particular to its kind."""

from __future__ import annotations

from amaranth import Module
from amaranth.hdl import ValueLike
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from tmhw.data.raw import RawInput
from tmhw.hw.bus.ports import beat
from tmhw.hw.bus.receiver import WORDS
from tmhw.hw.bus.regmap import Register
from tmhw.hw.datapath import interfaces
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import pulses
from tmhw.model.lfsr import WORD_BITS

#: Words for the queue of replies. Their sender looks at the queue's `room` first.
REPLY = pulses(beat())


def send(m: Module, reply: stream.Interface, data: ValueLike, last: ValueLike = 0) -> None:
    """Put a word on a registered `reply` for the next cycle. Its owner lowers `valid` in any other cycle."""
    m.d.sync += [reply.valid.eq(1), reply.p.data.eq(data), reply.p.last.eq(last)]


class Sequencer(Block):
    """Turns a core's own packets into steps of the datapath, and tallies into replies.

    Members
    -------
    words : In
        The packets that are not the state port's.
    steps : Out
        To the datapath.
    rows : Out
        With a window, each sample goes ahead of its step, in rows.
    tallies : In
        From the datapath.
    reply : Out
        Words for the host.
    reply_room : In
        While this is high, a whole result fits the queue of replies.
    draws : In
        The next 16-bit draws of the shared stream.
    take_draws : Out
        Consumes them all.
    between_packets : Out
        The next word is a header.
    idle : Out
        It is between packets and has no work left.
    bad_tag : Out
        Sets the TAG bit of ERRORS.
    freeze : In
        The register FREEZE.
    margin_in_force : Out
        In a sequencer that adapts, the margin for the datapath, in place of the register's.
    wants_blank, being_blanked : Out, In
        In one that adapts, it asks for every clause to be made blank, until that has begun.
    """

    module_name = "sequencer"
    #: The registers that it reads. Each has an input port of its name.
    SETTINGS: tuple[str, ...] = ("freeze",)
    #: How many draws `draws` shows.
    DRAWS = 1
    #: Whether it sets the margin, and can have the clauses made blank.
    ADAPTS = False

    def __init__(self, geometry: Geometry, raw: RawInput | None, registers: list[Register]) -> None:
        self.geometry, self.raw, window = geometry, raw, geometry.config.window
        adapting = {"margin_in_force": Out(geometry.margin_bits), "wants_blank": Out(1), "being_blanked": In(1)}
        super().__init__(
            words=In(WORDS),
            steps=Out(interfaces.steps(geometry)),
            **({"rows": Out(interfaces.sample_rows(window))} if window else {}),
            tallies=In(interfaces.tallies(geometry)),
            reply=Out(REPLY),
            reply_room=In(1),
            draws=In(self.DRAWS * WORD_BITS),
            take_draws=Out(1),
            between_packets=Out(1),
            idle=Out(1),
            bad_tag=Out(1),
            **(adapting if self.ADAPTS else {}),
            **{register.port: In(register.width) for register in registers if register.port in self.SETTINGS},
        )
