"""Decide whether a prediction agrees with the tool's output, and how nearly."""
