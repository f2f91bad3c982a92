"""The bandit core."""
