"""What a machine is and what it knows: its parameters, its state and its file."""
