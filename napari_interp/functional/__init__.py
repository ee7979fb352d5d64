"""NumPy arrays in and out, with PyTorch's names, argument order and results.

Every function takes float16, bfloat16, float32 and float64 and returns the input's type. Half types are
computed in float32 and rounded once. Integers give float32, except that nearest modes keep the type.
"""

from napari_interp.functional._axis import resample_axis
from napari_interp.functional._conv import conv3d
from napari_interp.functional._grid import affine_grid, grid_sample
from napari_interp.functional._interpolate import interpolate

__all__ = ["affine_grid", "conv3d", "grid_sample", "interpolate", "resample_axis"]
