"""Measurements as plain data: the label table, what an operation changed, and the viewer's tools."""
