"""Area and clock rate: estimated, synthesized and routed."""
