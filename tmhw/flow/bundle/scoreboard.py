"""A bundle's scoreboard: its model in C, a SystemVerilog package that imports that, and a bench that uses it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tmhw.bandit.trained import TrainedBandit
from tmhw.flow.c_model import CModel
from tmhw.flow.cores.base import Core
from tmhw.flow.host.packets import Packet, bit_words

_TEMPLATES = {"{}_dpi.c": "scoreboard_dpi.c", "{}_pkg.sv": "scoreboard_pkg.sv", "{}_scoreboard.sv": "scoreboard.sv"}
_MOST_EXAMPLES, _MOST_EXAMPLE_BITS = 64, 1 << 18


class Inputs(NamedTuple):
    """A sample is `total` inputs of `bits` bits. In a beat each takes `slot` bits, and each `group` begins one."""

    total: int
    bits: int
    slot: int
    group: int
    examples: list[Packet]


def golden_model(core: Core) -> CModel | None:
    """It trains if the core does. A bandit has none."""
    if isinstance(core.trained, TrainedBandit):
        return None
    raw = core.raw
    return CModel(
        core.trained,
        f"{core.name}_ref",
        bool(core.image()),
        raw.scale if raw else None,
        64 if raw and raw.bits == 32 else 32,
    )


def scoreboard_files(core: Core, golden: CModel) -> dict[str, str]:
    layout, columns = core.sample_layout, len(core.encoding.columns)
    count, bits, slot = (columns, core.raw.bits, layout.code_bits) if core.raw else (core.encoding.n_bits, 1, 1)
    rows = core.example_inputs(
        max(4, min(_MOST_EXAMPLES, _MOST_EXAMPLE_BITS // (count * bits))), np.random.RandomState(0)
    )
    examples = [bit_words((row.astype(np.int64)[:, None] >> np.arange(bits) & 1).ravel()) for row in rows]
    inputs = Inputs(count, bits, slot, count * (layout.aligned_columns or columns) // columns, examples)
    texts = {file.format(core.name): core.render(one, golden=golden, inputs=inputs) for file, one in _TEMPLATES.items()}
    return golden.files() | texts
