"""Contextual bandits with a weighted Tsetlin Machine for each arm."""

from .policy import TsetlinBandit

__all__ = ["TsetlinBandit"]
