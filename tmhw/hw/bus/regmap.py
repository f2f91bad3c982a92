"""The form of a register. The circuit, the C header and the datasheet are all made from one list of these."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

ADDRESS_BITS = 8
INDEX_BITS = ADDRESS_BITS - 2  #: Registers are whole words, so a byte address's two lowest bits name none.


@dataclass(frozen=True)
class Register:
    """One 32-bit register. A write of a value outside `low` to `high` is refused."""

    name: str
    address: int  #: In bytes.
    #: Constant, read-only, write-only, read and write, or write 1 to clear.
    access: Literal["const", "ro", "wo", "rw", "w1c"]
    doc: str
    reset: int = 0
    high: int = 0xFFFFFFFF
    low: int = 0
    loadable: bool = False  #: Whether the core itself can write it too.

    @property
    def width(self) -> int:
        return self.high.bit_length()

    @property
    def index(self) -> int:
        return self.address // 4

    @property
    def port(self) -> str:
        """Its name in a circuit."""
        return self.name.lower()
