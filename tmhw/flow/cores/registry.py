"""The list of the kinds of core, and the choice among them."""

from __future__ import annotations

import dataclasses

from tmhw._util.checks import one_of
from tmhw.errors import InputError
from tmhw.flow.cores.bandit import BanditCore
from tmhw.flow.cores.base import Core, Estimator
from tmhw.flow.cores.compact import CompactCore
from tmhw.flow.cores.detector import DetectorCore
from tmhw.flow.cores.frozen import FrozenCore
from tmhw.flow.cores.learner import LearnerCore
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.streaming import StreamingCore
from tmhw.flow.synth.needs import USABLE_LOGIC
from tmhw.model.trained import trained_model

#: Unless the user names a kind, a model gets the first of these that suits it.
KINDS: dict[str, type[Core]] = {kind.kind: kind for kind in (BanditCore, LearnerCore, CompactCore, FrozenCore)}
#: Each of these stands in for the kind of the same name, for the models that it suits.
_SPECIALISTS: tuple[type[Core], ...] = (StreamingCore, DetectorCore)


def core_for(estimator: Estimator, options: CoreOptions | None = None) -> Core:
    """The core that these options make of a trained estimator, which is left as it is."""
    options, trained = options or CoreOptions(), trained_model(estimator)
    usual = next(kind for kind in KINDS.values() if kind.suits(trained))
    chosen = KINDS[one_of("core", options.core or usual.kind, KINDS)]
    if chosen.made_from != usual.made_from:
        raise InputError(f"this model is a {usual.made_from}; use --core {usual.kind}")
    chosen = next((kind for kind in _SPECIALISTS if kind.kind == chosen.kind and kind.suits(trained)), chosen)
    return chosen(estimator, options)


def fitted_core(estimator: Estimator, options: CoreOptions, usable_logic: float = USABLE_LOGIC) -> Core:
    """The fastest core that is estimated to fit the part. If `options` name no kind, that may be the compact one."""
    core = core_for(estimator, options).fitted(usable_logic)
    if options.core or (core.fits and (core.logic_share or 0) <= usable_logic) or not CompactCore.suits(core.trained):
        return core
    return core_for(estimator, dataclasses.replace(options, core=CompactCore.kind))
