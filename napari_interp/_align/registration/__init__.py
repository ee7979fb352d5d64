"""Find the transform that lays one scan on another from their voxels alone.

`registering.py` is the entry, and `report.py` holds what it returns.
"""
