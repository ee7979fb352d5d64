"""Work out the output that a convention would give."""
