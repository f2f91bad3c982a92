"""What a user can type when a core is too large for its part, or too slow for its clock."""

from __future__ import annotations

import dataclasses
import shlex
from pathlib import Path

from tmhw.flow.cores.base import Core
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for, fitted_core
from tmhw.flow.synth.needs import USABLE_LOGIC
from tmhw.flow.synth.parts import PARTS, larger_parts
from tmhw.flow.synth.synth import Synthesis

#: Another run of the router may be slower, so a clock is advised with some room.
_SHARE_OF_FMAX = 0.9


def to_fit(core: Core, model: Path, folder: Path, measured: Synthesis | None = None) -> str:
    """Commands that each give a core that fits. `measured` corrects the estimate of the logic."""
    if measured and measured.part != core.options.part:
        core = core_for(core.estimator, dataclasses.replace(core.options, part=measured.part))
    logic_share = measured.logic_share if measured else None
    usable = USABLE_LOGIC * min(1, core.logic_share / logic_share if core.logic_share and logic_share else 1)
    unfolded = core.open_options()
    refolded = fitted_core(core.estimator, unfolded, usable)
    if refolded.options != core.options and refolded.fits and (refolded.logic_share or 0) <= usable:
        return _verilog(refolded.options, model, folder)
    ways = [core.smaller_model(shlex.quote(str(model)), logic_share)]
    for name in larger_parts(core.part):
        there = fitted_core(core.estimator, dataclasses.replace(unfolded, part=name))
        if there.fits and (logic_share or 0) * core.part.luts <= USABLE_LOGIC * PARTS[name].luts:
            ways.append(_verilog(there.options, model, folder))
            break
    return "; or ".join(ways)


def to_meet_clock(core: Core, model: Path, folder: Path, part: str, fmax_mhz: float) -> str:
    slower = dataclasses.replace(core.options, part=part, clock_mhz=float(int(_SHARE_OF_FMAX * fmax_mhz)))
    return _verilog(slower, model, folder)


def _verilog(options: CoreOptions, model: Path, folder: Path) -> str:
    return shlex.join(["tmhw", "verilog", str(model), "-o", str(folder), *options.flags()])
