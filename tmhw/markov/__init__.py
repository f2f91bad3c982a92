"""Exact analysis of learning, after Granmo, "An Introduction to Tsetlin Machines", chapter 2."""

from .chain import Chain, stationary
from .literal import advise, literal_game, single_literal
from .scenarios import scenario

__all__ = ["Chain", "advise", "literal_game", "scenario", "single_literal", "stationary"]
