"""Contextual bandits with a weighted Tsetlin Machine for each arm."""

from tmhw.bandit.evaluation import Estimate, evaluate
from tmhw.bandit.log import Log
from tmhw.bandit.policy import TsetlinBandit

__all__ = ["Estimate", "Log", "TsetlinBandit", "evaluate"]
