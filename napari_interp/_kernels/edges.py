"""Edge rules, which users call padding modes: their names here and elsewhere, and the voxels they read."""

from typing import Any, Literal, get_args

import numpy as np

from napari_interp._core.arguments import one_of
from napari_interp._core.arrays import Array

OUTSIDE = -1
"""The index of a tap that counts as the fill."""

FilterPaddingMode = Literal[
    "zeros", "border", "reflection", "mirror", "symmetric", "circular", "replicate", "reflect"
]
"""The rules that extend the volume with more voxels. A filter can use only these."""
PaddingMode = Literal[FilterPaddingMode, "exclude", "itk", "scipy_constant", "scipy_wrap"]

SECOND_NAMES = {"replicate": "border", "reflect": "mirror"}
"""PyTorch's convolutions have names of their own for two rules."""
NUMPY_PADDINGS = {
    "zeros": "constant",
    "border": "edge",
    "mirror": "reflect",
    "symmetric": "symmetric",
    "circular": "wrap",
}
"""`numpy.pad`'s names for the edge rules, which scikit-image uses too."""
SCIPY_MODES = {
    "border": "nearest",
    "zeros": "grid-constant",
    "mirror": "mirror",
    "symmetric": "reflect",
    "circular": "grid-wrap",
    "scipy_constant": "constant",
    "scipy_wrap": "wrap",
}
"""`scipy.ndimage`'s names for the edge rules."""
FILLING_EDGES = ("zeros", "itk", "scipy_constant")
"""The edge rules under which a position outside gets the fill."""


def edge_of(padding_mode: str, align_corners: bool = False, choices: Any = PaddingMode) -> str:
    """Check a padding mode, and return the one name by which the kernels know its rule."""
    one_of("padding_mode", padding_mode, get_args(choices))
    if padding_mode == "reflection":
        # PyTorch reflects about -1 and 1, which are voxel centres or outer faces.
        return "mirror" if align_corners else "symmetric"
    return SECOND_NAMES.get(padding_mode, padding_mode)


def remap(index: Array, length: int, edge: str) -> Array:
    """The voxel that stands in for each index, or OUTSIDE."""
    if edge in ("zeros", "exclude"):
        return np.where((index >= 0) & (index < length), index, OUTSIDE)
    if edge == "circular":
        return index % length
    if edge == "symmetric":
        index = index % (2 * length)
        return np.minimum(index, 2 * length - 1 - index)
    if edge in ("mirror", "scipy_constant", "scipy_wrap"):
        period = max(2 * length - 2, 1)
        return np.minimum(index % period, period - index % period)
    return np.clip(index, 0, length - 1)
