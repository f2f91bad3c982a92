"""What each of RTLIL's combinational cells means, in operations whose widths are all explicit."""

from __future__ import annotations

from tmhw.errors import ToolError
from tmhw.hw.verilog.folding import Builder
from tmhw.hw.verilog.netlist import Bits, Op, resized

_REDUCTIONS = {"$reduce_and": Op.ALL, "$reduce_or": Op.ANY, "$reduce_bool": Op.ANY, "$reduce_xor": Op.PARITY}
_BITWISE = {"$and": Op.AND, "$or": Op.OR, "$xor": Op.XOR}
_ARITHMETIC = {"$add": Op.ADD, "$sub": Op.SUBTRACT, "$mul": Op.MULTIPLY}
_ORDERINGS = {"$lt": Op.LESS, "$le": Op.AT_MOST, "$gt": Op.GREATER, "$ge": Op.AT_LEAST}
_SHIFTS = {"$shl": Op.SHIFT_LEFT, "$shr": Op.SHIFT_RIGHT, "$sshr": Op.SHIFT_RIGHT, "$shift": Op.SHIFT_RIGHT}


def result_of(builder: Builder, kind: str, pins: dict[str, Bits], width: int, signed: bool) -> Bits:
    """The `width` bits of the cell's output. RTLIL extends the operands A and B first, by sign if `signed`."""
    a, b = pins.get("A", ()), pins.get("B", ())

    def operands(common_width: int) -> tuple[Bits, Bits]:
        return resized(a, common_width, signed), resized(b, common_width, signed)

    if kind == "$mux":
        return builder.mux(pins["S"], b, a)
    if kind == "$not":
        return builder.invert(resized(a, width, signed))
    if kind == "$neg":
        return builder.negate(resized(a, width, signed))
    if kind in _REDUCTIONS:
        return builder.reduce(_REDUCTIONS[kind], a)
    if kind in _BITWISE:
        return builder.bitwise(_BITWISE[kind], *operands(width))
    if kind in _ARITHMETIC:
        return builder.arithmetic(_ARITHMETIC[kind], *operands(width), signed)
    if kind in _ORDERINGS:
        return builder.compare(_ORDERINGS[kind], *operands(max(len(a), len(b))), signed)
    if kind in ("$eq", "$ne"):
        equal = builder.equal(*operands(max(len(a), len(b))))
        return equal if kind == "$eq" else builder.invert(equal)
    if kind in _SHIFTS:
        return builder.shift(_SHIFTS[kind], b, resized(a, max(len(a), width), signed), signed)[:width]
    if kind in ("$divfloor", "$modfloor"):
        quotient, remainder = builder.divide(*operands(max(len(a), len(b), width)), signed)
        return (quotient if kind == "$divfloor" else remainder)[:width]
    raise ToolError(f"the Verilog writer does not support the RTLIL cell {kind}")
