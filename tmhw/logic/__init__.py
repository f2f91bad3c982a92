"""Clauses as logic: reading them as rules, and making them smaller."""
