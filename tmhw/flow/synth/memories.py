"""How much of a part a core's memories take, estimated by making the choice that Yosys makes.

For each memory, Yosys's `memory_libmap` tries every shape of every RAM cell, and flip-flops too. It keeps the cheapest,
counting the cells and the multiplexer that joins them. So it may spend more blocks to save a multiplexer.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class Memory(NamedTuple):
    width: int
    depth: int
    asks_for_block_ram: bool


class Mapping(NamedTuple):
    """What some memories take. `blocks` are in the vendor's unit."""

    blocks: float
    luts: float
    flip_flops: int


class _Cell(NamedTuple):
    """One shape of a RAM cell. The costs are those of Yosys's libraries."""

    width: int
    depth: int
    cost: int
    byte: int  #: The fewest bits that can be written alone. Slices of a deep memory share a cell in such units.
    blocks: float = 0
    luts: int = 0


def _blocks_of(bits: int, widths: Iterable[int], cost: int, blocks: float) -> list[_Cell]:
    """The shapes of a block RAM of so many data bits. Widths of nine and more also use its parity bits."""
    return [_Cell(w, bits // (w if w < 9 else w * 8 // 9), cost, min(w, 9), blocks) for w in widths]


_CELLS = {
    "ice40": [_Cell(width, 4096 // width, 64, 1, blocks=1) for width in (2, 4, 8, 16)],
    "ecp5": [*_blocks_of(16_384, (1, 2, 4, 9, 18, 36), 128, 1), _Cell(4, 16, 4, 4, luts=6)],
    "xilinx": [
        *_blocks_of(16_384, (1, 2, 4, 9, 18, 36), 129, 0.5),
        *_blocks_of(32_768, (1, 2, 4, 9, 18, 36, 72), 257, 1),
        *_blocks_of(65_536, (1,), 513, 2),
        _Cell(6, 32, 8, 6, luts=4),
        _Cell(3, 64, 8, 3, luts=4),
    ],
}
_COST_OF_A_MULTIPLEXER_INPUT = 0.5


def _mapping(memory: Memory, family: str) -> Mapping:
    choices = []
    for cell in _CELLS[family]:
        if cell.blocks or not memory.asks_for_block_ram:
            slices = -(-memory.depth // cell.depth)
            padded_width = -(-memory.width // cell.byte) * cell.byte
            count = -(-slices * padded_width // cell.width)
            multiplexers = (slices - 1) * memory.width
            cost = count * cell.cost + (multiplexers + slices * (slices > 1)) * _COST_OF_A_MULTIPLEXER_INPUT
            output_register = 0 if cell.blocks else memory.width
            choices.append((cost, Mapping(count * cell.blocks, count * cell.luts + multiplexers, output_register)))
    if not memory.asks_for_block_ram:
        bits = memory.width * memory.depth
        choices.append((bits, Mapping(0, bits, bits + memory.width)))
    return min(choices, key=lambda choice: choice[0])[1]


def mapping_of(memories: Iterable[Memory], family: str) -> Mapping:
    """What these memories take together, on a part of this family."""
    each = [_mapping(memory, family) for memory in memories]
    blocks = float(sum(one.blocks for one in each))
    return Mapping(blocks, sum(one.luts for one in each), sum(one.flip_flops for one in each))
