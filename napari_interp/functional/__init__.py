"""NumPy arrays in and out, with PyTorch's names, argument order and results.

Every function takes float16, bfloat16, float32 and float64 and returns the input's type. Half types are
computed in float32 and rounded once. Integers give float32, except that nearest modes keep the type.

A function whose name ends in `_backward` gives the gradients that PyTorch's autograd would. It takes the
options of its forward function. Every result is the same on every run, with any number of threads.
"""

from napari_interp.functional._axis import resample_axis
from napari_interp.functional._backward import grid_sample_backward, interpolate_backward
from napari_interp.functional._conv import conv2d, conv3d, conv3d_backward, conv_transpose3d
from napari_interp.functional._grid import affine_grid, grid_sample
from napari_interp.functional._interpolate import interpolate

__all__ = [
    "affine_grid",
    "conv2d",
    "conv3d",
    "conv3d_backward",
    "conv_transpose3d",
    "grid_sample",
    "grid_sample_backward",
    "interpolate",
    "interpolate_backward",
    "resample_axis",
]
