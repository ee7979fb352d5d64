"""Turn the guesses that were found into candidates, and a verdict in words."""
