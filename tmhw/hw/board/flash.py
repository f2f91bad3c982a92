"""Keeping a core's model in a SPI NOR flash, with the commands that Winbond's W25Q and its kin share."""

from __future__ import annotations

import enum
from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.ports import beat
from tmhw.hw.bus.protocol import WORD, Flag, Op, header
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, is_last

PAGE_BYTES, BLOCK_BYTES = 1 << 8, 1 << 16
#: The bitstream of any iCE40 ends below this address.
_AFTER_THE_BITSTREAM = 1 << 18
#: The flash takes 3 microseconds to leave its deep power-down. This is longer at any clock up to 170 MHz.
_WAKING_CYCLES = 1 << 9
SPI = wiring.Signature({"clock": Out(1), "selected": Out(1), "to_flash": Out(1), "from_flash": In(1)})


class Command(enum.IntEnum):
    PAGE_PROGRAM = 0x02
    READ = 0x03
    READ_STATUS = 0x05
    WRITE_ENABLE = 0x06
    WAKE = 0xAB
    ERASE_BLOCK = 0xD8


class Slots(NamedTuple):
    """The two places of a model image in the flash. Each is whole erase blocks."""

    image_words: int

    @property
    def size(self) -> int:
        return max(BLOCK_BYTES, 1 << (4 * self.image_words - 1).bit_length())

    def start(self, slot: int) -> int:
        return max(_AFTER_THE_BITSTREAM, self.size) + slot * self.size


class Spi(Block):
    """A master in mode 0, at half the clock rate.

    Members
    -------
    transfer : In
        Up to four bytes, the first in the top bits, and whether they end the command. It is taken at its end.
    received : Out
        The bytes that came back, the last in the low bits. They hold until the next transfer.
    pins : Out
        To the flash.

    States
    ------
    IDLE
        Waits for a transfer.
    LOW
        The flash sees a bit.
    HIGH
        It takes that bit, and its own is taken.
    PAUSE
        Leaves the flash deselected for a while.
    DONE
        Takes the transfer.
    """

    def __init__(self) -> None:
        transfer = data.StructLayout({"data": WORD, "last_byte": 2, "ends": 1})
        super().__init__(transfer=In(stream.Signature(transfer)), received=Out(WORD), pins=Out(SPI))

    def circuit(self) -> Module:
        m = Module()
        transfer, pins, count = self.transfer, self.pins, Signal(range(WORD))
        m.d.comb += pins.to_flash.eq(self.received[-1])
        with m.FSM(name="spi"):
            with m.State("IDLE"), m.If(transfer.valid):
                m.d.sync += [self.received.eq(transfer.p.data), pins.selected.eq(1), count.eq(0)]
                m.next = "LOW"
            with m.State("LOW"):
                m.d.sync += pins.clock.eq(1)
                m.next = "HIGH"
            with m.State("HIGH"):
                m.d.sync += [
                    pins.clock.eq(0),
                    self.received.eq(Cat(pins.from_flash, self.received)),
                    count.eq(count + 1),
                ]
                m.next = "LOW"
                with m.If(count[:3].all() & (count[3:] == transfer.p.last_byte)):
                    m.next = "PAUSE"
            with m.State("PAUSE"):
                m.d.sync += [pins.selected.eq(~transfer.p.ends), count.eq(count + 1)]
                with m.If(~transfer.p.ends | count[:3].all()):
                    m.next = "DONE"
            with m.State("DONE"):
                m.d.comb += transfer.ready.eq(1)
                m.next = "IDLE"
        return m


class Keeper(Block):
    """Loads the core from the flash after a reset, and saves it there on request. It talks to the core as a host does.

    There are two slots, and the first that holds a sound image is the model. A save never touches that slot until the
    new image is whole in the other, and the core has taken it from there. So a power cut leaves one model whole.

    Members
    -------
    save, busy, saved : In, Out, Out
        Begins a save if it is idle; it has the core; and the last save succeeded.
    requests, replies, has_model : Out, In, In
        To and from the core.
    pins : Out
        To the flash.

    States
    ------
    WAKE
        Ends the deep power-down in which configuration leaves the flash.
    PAUSE
        Gives it the time for that.
    POLL
        Waits until it is not erasing or programming.
    SPOIL
        Sends the core a broken image, so that it has a model afterwards only if the slot holds a sound one.
    OPEN
        Begins to read a slot.
    FETCH
        Reads a word.
    SEND
        Gives it to the core.
    ASK
        Sends a read, whose reply shows that the core is done.
    HEAR
        Takes that reply.
    JUDGE
        Tries the other slot if the core has no model, or retires the first if the second has just been saved.
    IDLE
        Waits for a save.
    REQUEST
        Asks the core for its image.
    ENABLE
        Allows the next erase or write.
    ADDRESS
        Erases a block, or begins to write a page.
    WRITE
        Writes the words of that page.
    """

    def __init__(self, slots: Slots) -> None:
        self.slots, words = slots, stream.Signature(beat())
        core = {"requests": Out(words), "replies": In(words), "has_model": In(1)}
        super().__init__(save=In(1), busy=Out(1), saved=Out(1), **core, pins=Out(SPI))

    def circuit(self) -> Module:
        m = Module()
        m.submodules.spi = spi = Spi()
        wiring.connect(m, spi.pins, wiring.flipped(self.pins))
        slots, transfer, requests, replies = self.slots, spi.transfer, self.requests, self.replies
        offset = Signal(range(slots.size // 4))  # in words
        slot, is_last_try = Signal(), Signal()
        writing, erasing, retiring = Signal(), Signal(), Signal()
        last_word = is_last(offset, slots.image_words)
        address = Mux(slot & ~retiring, slots.start(1), slots.start(0)) | offset << 2

        def exchange(word: ValueLike, count: int, ends: ValueLike = 1) -> Value:
            m.d.comb += [transfer.valid.eq(1), transfer.p.data.eq(word), transfer.p.last_byte.eq(count - 1)]
            m.d.comb += transfer.p.ends.eq(ends)
            return transfer.ready

        def send(word: ValueLike, last: ValueLike = 1) -> Value:
            m.d.comb += [requests.valid.eq(1), requests.p.data.eq(word), requests.p.last.eq(last)]
            return requests.ready

        def begins(size: int) -> Value:
            """Whether the next word is the first of a page or of a block."""
            return offset[: (size // 4 - 1).bit_length()].all()

        with m.FSM(name="keep") as fsm:
            with m.State("WAKE"):
                with m.If(exchange(Command.WAKE << 24, 1)):
                    m.next = "PAUSE"
            with m.State("PAUSE"):
                m.d.sync += offset.eq(offset + 1)
                with m.If((offset & _WAKING_CYCLES).any()):
                    m.next = "POLL"
            with m.State("POLL"):
                with m.If(exchange(Command.READ_STATUS << 24, 2) & ~spi.received[0]):
                    with m.If(retiring):
                        m.next = "IDLE"
                    with m.Elif(writing):
                        m.next = "ENABLE"
                    with m.Else():
                        m.next = "SPOIL"
            with m.State("SPOIL"):
                m.d.sync += offset.eq(0)
                with m.If(send(header(Op.WRITE_STREAMS, 0, Flag.BEGIN))):
                    m.next = "OPEN"
            with m.State("OPEN"):
                with m.If(exchange(address | Command.READ << 24, 4, ends=0)):
                    m.next = "FETCH"
            with m.State("FETCH"):
                with m.If(exchange(0, 4, ends=last_word)):
                    m.next = "SEND"
            with m.State("SEND"):
                with m.If(send(_swapped(spi.received), last_word)):
                    m.d.sync += offset.eq(offset + 1)
                    m.next = "FETCH"
                    with m.If(last_word):
                        m.next = "ASK"
            with m.State("ASK"):
                with m.If(send(header(Op.READ_STREAMS))):
                    m.next = "HEAR"
            with m.State("HEAR"):
                m.d.comb += replies.ready.eq(1)
                with m.If(replies.valid & replies.p.last):
                    m.next = "JUDGE"
            with m.State("JUDGE"):
                m.d.sync += offset.eq(0)
                m.next = "IDLE"
                with m.If(~self.has_model & ~is_last_try):
                    m.d.sync += [slot.eq(~slot), is_last_try.eq(1), self.saved.eq(0)]
                    m.next = "SPOIL"
                with m.Elif(self.saved & slot):
                    m.d.sync += [retiring.eq(1), erasing.eq(1)]
                    m.next = "ENABLE"
            with m.State("IDLE"), m.If(self.save):
                m.d.sync += [
                    slot.eq(~slot),
                    is_last_try.eq(0),
                    self.saved.eq(1),
                    writing.eq(1),
                    erasing.eq(1),
                    retiring.eq(0),
                ]
                m.next = "REQUEST"
            with m.State("REQUEST"):
                with m.If(send(header(Op.READ_IMAGE))):
                    m.next = "ENABLE"
            with m.State("ENABLE"):
                with m.If(exchange(Command.WRITE_ENABLE << 24, 1)):
                    m.next = "ADDRESS"
            with m.State("ADDRESS"):
                command = Mux(erasing, Command.ERASE_BLOCK, Command.PAGE_PROGRAM)
                with m.If(exchange(address | command << 24, 4, ends=erasing)):
                    m.d.sync += erasing.eq(0)
                    m.next = "WRITE"
                    with m.If(erasing):
                        m.next = "POLL"
            with m.State("WRITE"), m.If(replies.valid):
                with m.If(exchange(_swapped(replies.p.data), 4, ends=last_word | begins(PAGE_BYTES))):
                    m.d.comb += replies.ready.eq(1)
                    m.d.sync += [offset.eq(offset + 1), writing.eq(~last_word), erasing.eq(begins(BLOCK_BYTES))]
                    with m.If(transfer.p.ends):
                        m.next = "POLL"
        m.d.comb += self.busy.eq(~fsm.ongoing("IDLE"))
        return m


def _swapped(word: Value) -> Value:
    """The flash gives a word's lowest byte first, and the first bits of a transfer are its top ones."""
    return Cat(reversed(chunks(word, 8)))
