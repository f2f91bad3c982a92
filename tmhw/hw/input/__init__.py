"""From the words or raw readings that a host sends to the bits of a sample."""
