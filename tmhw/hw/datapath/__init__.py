"""The circuits that carry out one step of a Tsetlin Machine."""
