"""Sound and vibration: files, the filter bank, what training adds to clips, and the events of a long recording."""
