"""Exact analysis of learning, after Granmo, "An Introduction to Tsetlin Machines", chapter 2."""

from tmhw.markov.chain import Chain, stationary
from tmhw.markov.literal import advise, literal_game, single_literal
from tmhw.markov.scenarios import scenario

__all__ = ["Chain", "advise", "literal_game", "scenario", "single_literal", "stationary"]
