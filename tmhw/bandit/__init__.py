"""Contextual bandits with a weighted Tsetlin Machine for each arm."""

from tmhw.bandit.policy import TsetlinBandit

__all__ = ["TsetlinBandit"]
