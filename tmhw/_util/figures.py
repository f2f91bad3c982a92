"""Pictures, made without pyplot's global state or a screen."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

from tmhw.errors import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def grid(count: int, columns: int = 4) -> tuple[Figure, list[Axes]]:
    """A figure and its `count` panels."""
    require("analysis", "matplotlib")
    from matplotlib.figure import Figure

    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure(figsize=(max(6, 4.4 * columns), 4.2 * rows if count == 1 else 3.6 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def png(figure: Figure) -> bytes:
    for panel in figure.axes:
        panel.title.set_parse_math(False)  # a user's name may hold dollar signs
    out = io.BytesIO()
    figure.savefig(out, format="png", dpi=90, metadata={"Software": None})
    return out.getvalue()
