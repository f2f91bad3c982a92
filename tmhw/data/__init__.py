"""From files and raw columns to bits."""
