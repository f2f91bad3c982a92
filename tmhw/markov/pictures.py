"""Distributions as pictures."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmhw._util import figures
from tmhw.errors import InputError


def picture(distributions: dict[str, NDArray[Any]], rules: int = 1) -> bytes:
    """A PNG, side by side under their titles: bars for one automaton, a heat map for two or for two rules."""
    figure, panels = figures.grid(len(distributions))
    top = max(pi.max() for pi in distributions.values())
    for panel, (title, pi) in zip(panels, distributions.items(), strict=True):
        depth, middle = pi.shape[0], pi.shape[0] / 2 + 0.5
        panel.set_title(title)
        if pi.ndim == 1:
            panel.bar(np.arange(depth) + 1, pi, color=np.where(np.arange(depth) < depth // 2, "C1", "C0"))
            panel.axvline(middle, color="black")
            panel.set(xlabel="memory position: forgotten | memorized", ylabel="probability", ylim=(0, 1.05 * top))
            panel.locator_params(axis="x", integer=True)
        elif pi.ndim == 2 or (pi.ndim == 4 and rules == 2):
            side = depth ** (pi.ndim // 2)
            image = panel.imshow(
                pi.reshape(side, side), "Blues", vmin=0, vmax=top, extent=(0.5, side + 0.5, side + 0.5, 0.5)
            )
            for line in (panel.axvline, panel.axhline):
                line(side / 2 + 0.5, color="black")
            what = "literal" if rules == 1 else "rule" if pi.ndim == 2 else "joint position in rule"
            panel.set(ylabel=f"{what} one: memorized | forgotten", xlabel=f"{what} two: forgotten | memorized")
            figure.colorbar(image, ax=panel)
        else:
            raise InputError(f"a picture shows one or two automata, or two rules of two; this chain has {pi.ndim}")
    return figures.png(figure)
