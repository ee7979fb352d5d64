"""Find the conventions that agree best with the tool's output, and put them in order."""
