"""Closed, smooth surfaces of labels and of tissues, as plain arrays and as files."""
