"""A core's registers, on no bus in particular."""

from __future__ import annotations

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.ports import RegisterAccess
from tmhw.hw.bus.protocol import WORD
from tmhw.hw.bus.regmap import Register
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import above, pulses, select, wire


class RegisterFile(Block):
    """Holds the registers that a host can write, and reads out all of them.

    Each register but the constants has a port of its own name: an input if the host can only read it, and otherwise
    an output.

    Members
    -------
    access : In
        From the bus adapter.
    load_* : In
        Writes a register from inside the core. It wins over a write from the bus.
    set_*, clear_* : In
        Set and clear bits of the register that the host clears by writing 1. Setting wins over clearing.
    """

    def __init__(self, registers: list[Register]) -> None:
        self.registers = registers
        members = {"access": In(RegisterAccess())}
        for register in registers:
            if register.access == "ro":
                members[register.port] = In(register.width)
            elif register.access != "const":
                members[register.port] = Out(register.width, init=register.reset)
            if register.access == "w1c":
                members[f"set_{register.port}"] = members[f"clear_{register.port}"] = In(register.width)
            if register.loadable:
                members[f"load_{register.port}"] = In(pulses(register.width))
        super().__init__(**members)

    def circuit(self) -> Module:
        m = Module()
        access = self.access
        values = {register.index: self._value_of(register) for register in self.registers}
        low_bits = (min(values) ^ max(values)).bit_length()  # The bits above these are the same in every address.
        first = min(values) >> low_bits << low_bits
        value = select(access.read_index[:low_bits], (values.get(first + i, 0) for i in range(1 << low_bits)))
        m.d.comb += access.read_data.eq(Mux(access.read_index[low_bits:] == first >> low_bits, value, 0))
        writes = [self._write(m, register) for register in self.registers if register.access in ("rw", "w1c")]
        m.d.comb += access.write_accepted.eq(Cat(writes).any())
        return m

    def _value_of(self, register: Register) -> Value:
        return Const(register.reset, WORD) if register.access == "const" else getattr(self, register.port)

    def _write(self, m: Module, register: Register) -> Value:
        """Add the logic that writes one register. The result is high when it takes a write."""
        value, new = self._value_of(register), self.access.write_data
        named = self.access.write & (self.access.write_index == register.index)
        if register.access == "w1c":
            written = wire(m, f"write_{register.port}", named)
            cleared = Mux(written, new[: register.width], 0) | getattr(self, f"clear_{register.port}")
            m.d.sync += value.eq((value & ~cleared) | getattr(self, f"set_{register.port}"))
            return written
        written = wire(m, f"write_{register.port}", named & above(new, register.low - 1) & ~above(new, register.high))
        with m.If(written):
            m.d.sync += value.eq(new)
        if register.loadable:
            load = getattr(self, f"load_{register.port}")
            with m.If(load.valid):
                m.d.sync += value.eq(load.payload)
        return written
