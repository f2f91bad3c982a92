"""The cores that learn: what they all share, and the learner itself."""
