"""The registers that every core that learns has."""

from __future__ import annotations

from tmhw.hw.bus.protocol import Error
from tmhw.hw.bus.regmap import Register
from tmhw.hw.datapath.geometry import Geometry

IDENTITY = 0x544D4857  # "TMHW"
INTERFACE_VERSION = 1


def common_registers(g: Geometry, kind: int, fingerprint: int | None = None) -> list[Register]:
    """`kind` is the number by which VERSION tells a host what kind of core this is.

    A core that takes images has a `fingerprint`.
    """
    c, images = g.config, fingerprint is not None

    def halves(low: int, high: int) -> int:
        return low | high << 16

    widths = c.state_bits | (g.weight_bits if c.weighted else 0) << 8 | c.draw_bits << 16
    registers = [
        Register("ID", 0x00, "const", 'The letters "TMHW"', IDENTITY),
        Register("VERSION", 0x04, "const", "15:0 interface version; 31:16 kind: 1 learner, 2 bandit",
                 halves(INTERFACE_VERSION, kind)),
        Register("FEATURES", 0x08, "const", "Input bits", c.n_features),
        Register("CLASSES", 0x0C, "const", f"15:0 {c.head.plural}; 31:16 banks", halves(c.n_classes, c.n_banks)),
        Register("CLAUSES", 0x10, "const", "Clauses in a bank", c.n_clauses),
        Register("WIDTHS", 0x14, "const", "7:0 state bits; 15:8 weight bits, 0 if unweighted; 23:16 draw bits", widths),
        Register("FOLDING", 0x18, "const", "15:0 lanes; 31:16 clauses a cycle", halves(g.lanes, g.columns)),
        Register("STATUS", 0x20, "ro", "Bit 0 busy with a packet; bit 1 still clearing after reset", 3, high=3),
        Register("ERRORS", 0x24, "w1c", "Sticky error bits; write 1 to clear", int(Error.RESET),
                 high=sum(Error)),
        Register("FREEZE", 0x28, "rw", "1 stops all learning", high=1),
        Register("MARGIN", 0x2C, "rw", "The vote margin T", c.T, (1 << g.margin_bits) - 1, 1, images),
        Register("THRESHOLD", 0x30, "rw", f"{1 << c.draw_bits} / s, rounded", c.threshold, 1 << c.draw_bits, 1,
                 images),
        Register("STEPS", 0x34, "ro", "Training steps started since reset; it wraps"),
    ]  # fmt: skip
    if fingerprint is not None:
        whole = int(g.preload is not None)
        registers += [
            Register(
                "MODEL", 0x38, "ro", "1 while the model is from the configuration or a sound image", whole, high=1
            ),
            Register(
                "FINGERPRINT", 0x3C, "const", "Stands for the shape, encoding and classes of its models", fingerprint
            ),
        ]
    return registers
