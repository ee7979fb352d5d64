"""Turn the conventions that were found into candidates and a verdict in words."""
