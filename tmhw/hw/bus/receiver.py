"""The way in: a packet is checked whole before any word of it is acted on."""

from __future__ import annotations

from amaranth import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.checker import Checker
from tmhw.hw.bus.ports import beat
from tmhw.hw.bus.protocol import WORD, Error, Packet
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.fifo import Fifo
from tmhw.hw.lib.logic import transfers

#: The words of well-formed packets. Each opcode has a fixed length, so they need no mark at a packet's end.
WORDS = stream.Signature(WORD)


class Receiver(Block):
    """Holds each packet until its last word has been checked, and drops it whole if it is malformed.

    The blocks behind it can therefore count words and check nothing.

    Members
    -------
    awake : In
        Its RAM can be read. Until then it takes no word.
    requests : In
        Any packets. `ready` comes from a register.
    words : Out
        The words of the well-formed ones.
    error : Out
        For one cycle, the bit of ERRORS for the first fault of a dropped packet, with MODEL if that ends an image.
    refused_image : Out
        The frame of an image has been dropped, and no packet has come since that could bear the news.
    faultless : Out
        No packet has been dropped since the last image began.
    empty : Out
        No word is inside.
    """

    LATENCY = Checker.LATENCY + Fifo.LATENCY  #: From a packet's last beat to its header coming out.

    def __init__(self, packets: list[Packet], queue_words: int) -> None:
        self.packets, self.queue_words = packets, queue_words
        super().__init__(
            awake=In(1, init=1),
            requests=In(stream.Signature(beat())),
            words=Out(WORDS),
            error=Out(len(Error)),
            refused_image=Out(1),
            faultless=Out(1),
            empty=Out(1),
        )

    def circuit(self) -> Module:
        m = Module()
        packets, requests = self.packets, self.requests
        m.submodules.queue = queue = Fifo(WORD, self.queue_words, reserve=Checker.LATENCY + 1)
        wiring.connect(m, queue.read, wiring.flipped(self.words))
        m.d.comb += [queue.awake.eq(self.awake), requests.ready.eq(queue.room)]
        m.submodules.checker = checker = Checker(packets)
        m.d.comb += [
            checker.arriving.valid.eq(transfers(requests)),
            checker.arriving.payload.eq(requests.payload),
            queue.write.valid.eq(checker.checked.valid),
            queue.write.payload.eq(checker.checked.payload),
            queue.commit.eq(checker.commit),
            queue.discard.eq(checker.discard),
            self.error.eq(checker.error),
            self.empty.eq(queue.empty & checker.empty),
            self.refused_image.eq(checker.refused_image & self.empty),
            self.faultless.eq(checker.faultless),
        ]
        return m
