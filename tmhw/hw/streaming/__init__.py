"""The frozen core of a model with a window, which takes a pixel in every cycle."""
