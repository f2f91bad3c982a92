"""The datapath of a coalesced machine, with or without a window."""
