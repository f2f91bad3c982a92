"""Bundles: the folders that hold a core and all that goes with it."""
