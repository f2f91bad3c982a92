"""The kinds of core, one class each."""
