"""Geometry, volumes, transforms, and the operations from volume to volume."""
