"""How much of a part a core's memories take, estimated by making the choice that Yosys makes.

For each memory, Yosys's `memory_libmap` tries every shape of every RAM cell, and flip-flops too. It keeps the cheapest,
counting the cells and the multiplexer that joins them. So it may spend more blocks to save a multiplexer.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from tmhw.flow.synth.parts import Part
from tmhw.hw.lib.ram import Memory


class Mapping(NamedTuple):
    """What some memories take. `blocks` are in the vendor's unit."""

    blocks: float
    luts: float
    flip_flops: int


_COST_OF_A_MULTIPLEXER_INPUT = 0.5


def _mapping(memory: Memory, part: Part) -> Mapping:
    choices = []
    for cell in part.rams:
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


def mapping_of(memories: Iterable[Memory], part: Part) -> Mapping:
    """What these memories take together, on this part."""
    each = [_mapping(memory, part) for memory in memories]
    blocks = float(sum(one.blocks for one in each))
    return Mapping(blocks, sum(one.luts for one in each), sum(one.flip_flops for one in each))
