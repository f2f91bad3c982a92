"""One random stream, leaping many steps a cycle."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import wire
from tmhw.model.lfsr import Polynomial


class Lfsr(Block):
    """`bits` shows the next `width` bits of the stream, the first in bit 0.

    `leap` consumes `width` of them, or `last_leap` if `last` is high. `load` sets the state and wins over `leap`.
    Reset sets it only if `start` is given. Zero locks it, so the buses refuse that state.
    """

    def __init__(self, polynomial: Polynomial, width: int, last_leap: int | None = None, start: int = 0) -> None:
        self.polynomial, self.width, self.last_leap, self.start = polynomial, width, last_leap or width, start
        inputs = {"leap": In(1), "last": In(1), "load": In(1), "new_state": In(polynomial.degree)}
        super().__init__(inputs | {"bits": Out(width), "state": Out(polynomial.degree)})

    def circuit(self) -> Module:
        m = Module()
        degree = self.polynomial.degree
        register = Signal(degree, init=self.start, reset_less=not self.start)
        sequence = self._unroll(m, register, max(self.width, self.last_leap) + degree)
        after, after_last = (sequence[leap : leap + degree] for leap in (self.width, self.last_leap))
        with m.If(self.load):
            m.d.sync += register.eq(self.new_state)
        with m.Elif(self.leap):
            m.d.sync += register.eq(after if self.last_leap == self.width else Mux(self.last, after_last, after))
        m.d.comb += [self.bits.eq(sequence[: self.width]), self.state.eq(register)]
        return m

    def _unroll(self, m: Module, sequence: Value, length: int) -> Value:
        """One four-input XOR a bit. The recurrence also holds at strides of 2, 4, ..., so depth grows as a log."""
        degree, (p, q, r) = self.polynomial.degree, self.polynomial.taps
        while len(sequence) < length:
            stride = 1 << (len(sequence) // degree).bit_length() - 1
            count = min((degree - r) * stride, length - len(sequence))
            a, b, c, d = (sequence[len(sequence) - (degree - tap) * stride :][:count] for tap in (0, p, q, r))
            sequence = Cat(sequence, wire(m, f"from_bit_{len(sequence)}", (a ^ b) ^ (c ^ d)))
        return sequence
