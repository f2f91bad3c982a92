"""The way in: a packet is checked whole before any word of it is acted on."""

from __future__ import annotations

from amaranth import Cat, Module, Signal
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

    The blocks behind it can therefore count words and check nothing. A slow receiver saves the registers that hold
    words: it checks each while the host still offers it, and so takes one in three cycles.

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

    def __init__(self, packets: list[Packet], queue_words: int, is_slow: bool = False) -> None:
        self.packets, self.queue_words, self.is_slow = packets, queue_words, is_slow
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
        m.submodules.queue = queue = Fifo(
            WORD, self.queue_words, Checker.LATENCY + 1, has_output_register=not self.is_slow
        )
        wiring.connect(m, queue.read, wiring.flipped(self.words))
        arrives = transfers(requests)
        if self.is_slow:
            under_way = Signal(Checker.LATENCY)
            arrives = requests.valid & queue.room & ~under_way.any()
            m.d.sync += under_way.eq(Cat(arrives, under_way))
        m.d.comb += [queue.awake.eq(self.awake), requests.ready.eq(under_way[-1] if self.is_slow else queue.room)]
        m.submodules.checker = checker = Checker(packets, keeps_copies=not self.is_slow)
        m.d.comb += [
            checker.arriving.valid.eq(arrives),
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
