"""General building blocks, which know nothing of Tsetlin Machines."""
