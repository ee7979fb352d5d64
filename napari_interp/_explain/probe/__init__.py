"""The source around one explained voxel: a line through it, and a patch of its slice."""
