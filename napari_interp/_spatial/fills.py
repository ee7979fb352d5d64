"""The default fill: the lower of 0 and the lowest real value of each channel."""

import numpy as np

from napari_interp._core.arrays import Shape
from napari_interp._spatial.volume import Volume


def default_fill(lowest: float) -> float:
    """The fill for this lowest value: air in a CT, and 0 around positive values such as probabilities."""
    return min(0.0, lowest)


def must_find_fill(volume: Volume, fill: float | None) -> bool:
    """Whether the fill depends on the voxels. It is 0 for labels, a field's vectors and unsigned types."""
    can_be_negative = np.dtype(volume.data.dtype).kind not in "ub"
    return fill is None and volume.kind == "image" and can_be_negative and not volume.description.is_field


def shared_axes(volume: Volume) -> Shape:
    """The leading axes along which values are of one kind, and so share a fill and a scale."""
    kinds = [axis.kind for axis in volume.description.axes]
    return tuple(axis for axis, kind in enumerate(kinds) if kind in ("time", "vector"))
