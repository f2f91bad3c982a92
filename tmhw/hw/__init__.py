"""The circuits, in Amaranth. Nothing here imports the engine, so that their agreement is evidence."""
