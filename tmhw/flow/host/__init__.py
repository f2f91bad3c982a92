"""Talking to a core as its host does."""
