"""One random stream, leaping many steps a cycle."""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import wire
from tmhw.model.lfsr import Polynomial


class Lfsr(Block):
    """A linear-feedback shift register that leaps many steps in a cycle.

    Reset sets the state only if `start` is given. A state of zero would lock it, so the receiver refuses that state.

    Members
    -------
    bits : Out
        The next bits of the stream, the first in bit 0.
    leap : In
        Consumes all of `bits`.
    last : In
        Makes this leap the last of a run, which consumes `last_leap` bits instead.
    load, new_state : In
        `load` sets the state to `new_state`. It wins over `leap`.
    state : Out
        The state.
    """

    def __init__(self, polynomial: Polynomial, width: int, last_leap: int | None = None, start: int = 0) -> None:
        self.polynomial, self.width, self.last_leap, self.start = polynomial, width, last_leap or width, start
        super().__init__(
            bits=Out(width),
            leap=In(1),
            last=In(1),
            load=In(1),
            new_state=In(polynomial.degree),
            state=Out(polynomial.degree),
        )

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
        """The stream's next `length` bits, at one four-input XOR for each.

        The recurrence also holds between bits 2, 4, 8, ... places apart, so the depth grows only as a logarithm.
        """
        degree, (p, q, r) = self.polynomial.degree, self.polynomial.taps
        while len(sequence) < length:
            stride = 1 << ((len(sequence) // degree).bit_length() - 1)
            count = min((degree - r) * stride, length - len(sequence))
            a, b, c, d = (sequence[len(sequence) - (degree - tap) * stride :][:count] for tap in (0, p, q, r))
            sequence = Cat(sequence, wire(m, f"from_bit_{len(sequence)}", (a ^ b) ^ (c ^ d)))
        return sequence
