"""Arrays and voxel indices only: weights, sampling, convolution and the loop over boxes."""
