"""Warp, resize and filter 3-D volumes with true geometry."""

from napari_interp._spatial.transforms import Affine
from napari_interp._spatial.volume import Volume

__all__ = ["Affine", "Volume"]
