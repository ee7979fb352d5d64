"""The default fills of a volume that is too large to search."""

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._core.values import glimpse, value_range
from napari_interp._gui.layers.boxes import BoxArray
from napari_interp._spatial.fills import default_fill, shared_axes
from napari_interp._spatial.volume import Volume


def sampled_fills(volume: Volume) -> Array:
    """Return a fill for each volume along the leading axes. A shared fill is sampled only once."""
    leading, shared = volume.shape[:-3], shared_axes(volume)
    sampled = tuple(1 if axis in shared else length for axis, length in enumerate(leading))
    fills = [default_fill(_sampled_minimum(volume, item)) for item in np.ndindex(sampled)]
    return np.broadcast_to(np.reshape(fills, sampled), leading)


def _sampled_minimum(volume: Volume, item: Shape) -> float:
    data = volume.data
    one = BoxArray(volume.shape[-3:], np.dtype(data.dtype), lambda box: np.asarray(data[item + box]))
    return value_range(glimpse(one)[0], volume.description.effective_padding)[0]
