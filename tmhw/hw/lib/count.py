"""Counting the ones of a wide word, in a pipeline."""

from __future__ import annotations

from amaranth import Module, Value

from tmhw.hw.lib.logic import chunks, stage, total

_BITS_IN_FIRST_STAGE = 7  # the most whose count fits three bits
_COUNTS_IN_LATER_STAGES = 4


def counting_stages(width: int) -> int:
    """The cycles that `count_ones` takes for a word of this width."""
    stages, counts = 1, -(-width // _BITS_IN_FIRST_STAGE)
    while counts > 1:
        stages, counts = stages + 1, -(-counts // _COUNTS_IN_LATER_STAGES)
    return stages


def count_ones(m: Module, name: str, word: Value) -> Value:
    """The number of ones that `word` had `counting_stages` cycles ago."""
    # Each group is a few values to add, with the largest total that they can have.
    groups = [(list(bits), len(bits)) for bits in chunks(word, _BITS_IN_FIRST_STAGE)]
    for level in range(counting_stages(len(word))):
        counts = [
            (stage(m, f"{name}_{level}_{i}", total(values), shape=range(most + 1)), most)
            for i, (values, most) in enumerate(groups)
        ]
        parts = (counts[at : at + _COUNTS_IN_LATER_STAGES] for at in range(0, len(counts), _COUNTS_IN_LATER_STAGES))
        groups = [([count for count, _ in part], sum(most for _, most in part)) for part in parts]
    return counts[0][0]
