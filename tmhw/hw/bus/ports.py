"""The ports of a core that knows no bus. An adapter puts them on one."""

from __future__ import annotations

from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.bus.protocol import WORD
from tmhw.hw.bus.regmap import INDEX_BITS
from tmhw.hw.lib.block import Block


def beat(width: int = WORD) -> data.StructLayout:
    """One transfer of a packet: its data, and whether it is the packet's last."""
    return data.StructLayout({"data": width, "last": 1})


class RegisterAccess(wiring.Signature):
    """One read and one write of the registers, as a bus adapter sees them. Both are answered in the same cycle.

    Members
    -------
    read_index : Out
        The register to read, as its address in words. Reading changes nothing, so it needs no strobe.
    read_data : In
        Its value, or 0 if there is no such register. No read is refused, since a wider bus reads the neighbours too.
    write, write_index, write_data : Out
        A whole word to write, in the cycle in which `write` is high.
    write_accepted : In
        Whether the register is writable and the value within its range. If not, nothing changes.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "read_index": Out(INDEX_BITS),
                "read_data": In(WORD),
                "write": Out(1),
                "write_index": Out(INDEX_BITS),
                "write_data": Out(WORD),
                "write_accepted": In(1),
            }
        )


class CoreCircuit(Block):
    """A whole core, before it is put on a bus.

    Members
    -------
    requests : In
        Packets from the host. `ready` comes from a register.
    replies : Out
        Packets for the host, from registers.
    registers : In
        Reads and writes of the registers.
    error : Out
        High once the core has refused a request.
    has_model : Out
        High while a core that takes images holds a whole model.
    alarm : Out
        A novelty detector's verdict on the last sample that it watched.
    """

    module_name = "core"

    def __init__(
        self,
        request_bits: int,
        reply_bits: int,
        with_registers: bool,
        with_images: bool = False,
        with_alarm: bool = False,
    ) -> None:
        self.request_bits, self.reply_bits, self.with_registers = request_bits, reply_bits, with_registers
        self.with_images, self.with_alarm = with_images, with_alarm
        super().__init__(
            requests=In(stream.Signature(beat(request_bits))),
            replies=Out(stream.Signature(beat(reply_bits))),
            **({"registers": In(RegisterAccess())} if with_registers else {}),
            **({"has_model": Out(1)} if with_images else {}),
            **({"alarm": Out(1)} if with_alarm else {}),
            error=Out(1),
        )
