"""A packet's first word, as a circuit sees it."""

from __future__ import annotations

import itertools
from collections.abc import Collection

from amaranth import Cat, Value
from amaranth.lib import data

from tmhw.hw.bus.protocol import ARGUMENT_SHIFT, FLAGS_SHIFT, WORD, Flag, Op

HEADER = data.FlexibleLayout(
    WORD,
    {
        "op": data.Field(8, 0),
        "flags": data.Field(8, FLAGS_SHIFT),
        **{name.lower(): data.Field(1, flag.bit_length() - 1) for name, flag in Flag.__members__.items()},
        "argument": data.Field(WORD - ARGUMENT_SHIFT, ARGUMENT_SHIFT),
    },
)


def opcode_is(op: Value, wanted: Collection[Op], among: Collection[Op]) -> Value:
    """Whether `op` is one of `wanted`, given that it is one of `among`.

    It looks at the fewest bits that tell the two sets apart, so it stays right when an opcode is added.
    """
    others = set(among) - set(wanted)
    choices = (bits for count in range(1, len(op) + 1) for bits in itertools.combinations(range(len(op)), count))

    def patterns(ops: Collection[Op], bits: tuple[int, ...]) -> set[int]:
        return {sum((code >> bit & 1) << place for place, bit in enumerate(bits)) for code in ops}

    telling = next(bits for bits in choices if patterns(wanted, bits).isdisjoint(patterns(others, bits)))
    seen = Cat(op[bit] for bit in telling)
    return Cat(seen == pattern for pattern in sorted(patterns(wanted, telling))).any()
