"""The book's scenarios, by name."""

from __future__ import annotations

from typing import Any

from tmhw._util.checks import one_of
from tmhw.markov.literal import cases


def _two_literals(both: float, first: float, second: float, neither: float) -> dict[Any, float]:
    """Equally likely patterns, from the chance of class 1 for each."""
    chances = {(1, 1): both, (1, 0): first, (0, 1): second, (0, 0): neither}
    return {(pattern, y): (p if y else 1 - p) / 4 for pattern, p in chances.items() for y in (1, 0)}


_INDEPENDENT, _DISCRIMINATIVE = cases(0.9, 0.1, 0.9), cases(0.82, 0.99, 0.5)
_EITHER, _NOISY_OR = _two_literals(0.99, 0.9, 0.9, 0.1), _two_literals(0.9, 0.9, 0.9, 0.1)
#: Observations, depth, s, rules and margin. The book gives no s for the last two; 5 comes closest to its tables.
_SCENARIOS = {
    "infrequent": (_INDEPENDENT, 4, 1.0, 1, None),
    "slow-forgetting": (_INDEPENDENT, 4, 15.0, 1, None),
    "discriminative": (_DISCRIMINATIVE, 4, 15.0, 1, None),
    "deep-memory": (_DISCRIMINATIVE, 8, 15.0, 1, None),
    "informative": (_two_literals(0.9, 0.5, 0.9, 0.2), 8, 1.0, 1, None),
    "alternatives": (_EITHER, 8, 1.0, 1, None),
    "best-literal": (_two_literals(0.97, 0.7, 0.9, 0.1), 8, 1.0, 1, None),
    "combining": (_EITHER, 8, 4.0, 1, None),
    "no-margin": (_NOISY_OR, 4, 5.0, 2, None),
    "vote-margin": (_NOISY_OR, 4, 5.0, 2, 2),
}
NAMES = tuple(_SCENARIOS)


def scenario(name: str) -> dict[str, Any]:
    """Arguments for `stationary` or `Chain`, as in ``stationary(**scenario("combining"))``."""
    observations, *rest = _SCENARIOS[one_of("scenario", name, NAMES)]
    return dict(zip(("observations", "depth", "s", "rules", "margin"), (dict(observations), *rest), strict=True))
