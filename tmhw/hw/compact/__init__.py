"""The compact learner, which is built for area: one automaton at a time, and a host's words a bit at a time."""
