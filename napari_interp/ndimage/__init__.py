"""SciPy's `zoom`, `affine_transform` and `map_coordinates`, with its signatures and results, but faster.

Orders 0, 1 and 3 on real arrays of one to three dimensions are computed here, in every mode. Anything else is
handed to SciPy, and so is an interpolation that meets a NaN or an infinity, so that those spread as in SciPy.
The one departure is that `zoom` keeps the last value where a rounding error makes SciPy's lose it.
"""

from napari_interp.ndimage._functions import affine_transform, map_coordinates, zoom

__all__ = ["affine_transform", "map_coordinates", "zoom"]
