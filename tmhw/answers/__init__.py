"""What a machine decides from its sums, and what that means to its user. A new kind of answer starts here."""
