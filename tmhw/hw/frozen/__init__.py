"""The frozen core: a fixed model as logic."""
