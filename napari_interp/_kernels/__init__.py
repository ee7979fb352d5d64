"""Arrays and voxel indices only: weights, sampling, convolution and the loop over boxes."""

from napari_interp._kernels.forking import prepare_for_forks

prepare_for_forks()
