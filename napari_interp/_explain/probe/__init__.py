"""What the Probe shows: the source around one output voxel, and the outputs that one input voxel reaches."""
