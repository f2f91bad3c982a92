"""From a model to a bitstream for a board, and that board in simulation."""
