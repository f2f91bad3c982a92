"""The register map. The circuit, the C header and the datasheet are all made from it."""

from __future__ import annotations

from dataclasses import dataclass

from tmhw.hw.bus.protocol import Error
from tmhw.hw.datapath.geometry import Geometry

ADDRESS_BITS = 8
IDENTITY = 0x544D4857  # "TMHW"
INTERFACE_VERSION = 1
MAX_REPLAYS = 255


@dataclass(frozen=True)
class Register:
    """`access` is "const", "ro", "rw" or "w1c". A write outside `low`..`high` is refused."""

    name: str
    address: int
    access: str
    doc: str
    reset: int = 0
    high: int = 0xFFFFFFFF
    low: int = 0

    @property
    def width(self) -> int:
        return self.high.bit_length()


def common_registers(g: Geometry, kind: int) -> list[Register]:
    c = g.config

    def halves(low: int, high: int) -> int:
        return low | high << 16

    widths = c.state_bits | (g.weight_bits if c.weighted else 0) << 8 | c.draw_bits << 16
    return [
        Register("ID", 0x00, "const", 'The letters "TMHW"', IDENTITY),
        Register("VERSION", 0x04, "const", "15:0 interface version; 31:16 kind: 1 learner, 2 bandit",
                 halves(INTERFACE_VERSION, kind)),
        Register("FEATURES", 0x08, "const", "Input bits", c.n_features),
        Register("CLASSES", 0x0C, "const", "15:0 classes or arms; 31:16 banks", halves(c.n_classes, c.n_banks)),
        Register("CLAUSES", 0x10, "const", "Clauses in a bank", c.n_clauses),
        Register("WIDTHS", 0x14, "const", "7:0 state bits; 15:8 weight bits, 0 if unweighted; 23:16 draw bits", widths),
        Register("FOLDING", 0x18, "const", "15:0 lanes; 31:16 clauses a cycle", halves(g.lanes, g.columns)),
        Register("STATUS", 0x20, "ro", "Bit 0 busy with a packet; bit 1 still clearing after reset", 3, high=3),
        Register("ERRORS", 0x24, "w1c", "Sticky error bits; write 1 to clear", int(Error.RESET), high=63),
        Register("FREEZE", 0x28, "rw", "1 stops all learning", high=1),
        Register("MARGIN", 0x2C, "rw", "The vote margin T", c.T, (1 << g.margin_bits) - 1, 1),
        Register("THRESHOLD", 0x30, "rw", f"{1 << c.draw_bits} / s, rounded", c.threshold, 1 << c.draw_bits, 1),
        Register("STEPS", 0x34, "ro", "Training steps started since reset; it wraps"),
    ]  # fmt: skip


def bandit_registers(exploration: int, replays: int, history: int, pending: int) -> list[Register]:
    return [
        Register("EPSILON", 0x40, "rw", "The chance of exploring, times 65536", exploration, 1 << 16),
        Register("REPLAYS", 0x44, "rw", "Replayed steps after each reward", replays, MAX_REPLAYS),
        Register("HISTORY", 0x48, "const", "Entries that each arm remembers", history),
        Register("PENDING", 0x4C, "const", "Decisions that can wait for a reward", pending),
    ]
