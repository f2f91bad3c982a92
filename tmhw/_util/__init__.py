"""Plumbing that knows nothing of Tsetlin Machines."""
