"""Operators on dask arrays, for volumes that are larger than memory."""
