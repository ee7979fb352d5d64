"""The lowest real values of an array, from which an image's default fills follow."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, is_float, one_voxel, whole
from napari_interp._core.padding import Padding, is_padding
from napari_interp._core.threads import run_tasks
from napari_interp._core.tiles import WHOLE_SLICES, tiles

_SIGN_BIT = 0x8000


def _least(block: Array) -> float:
    """The minimum of a block, or perhaps NaN if it holds one."""
    if block.itemsize > 2 or not (is_float(block.dtype) and block.dtype.isnative):
        return float(block.min())
    # NumPy is slow on 16-bit floats. As bits, negative ones are the highest, and rise as their value falls.
    bits = block.view(np.uint16)
    highest = bits.max()
    return float((highest if highest >= _SIGN_BIT else bits.min()).view(block.dtype))


def lowest(block: Array, padding: Padding | None = None) -> float:
    """The lowest value of a block that is finite and not padding, or infinity if it has none."""
    with np.errstate(invalid="ignore"):
        if padding is None and math.isfinite(low := _least(block)):
            return low
        real = block[np.isfinite(block) & ~is_padding(block, padding)]
        return float(real.min()) if real.size else math.inf


@dataclass(frozen=True)
class FillSearch:
    """Finds a fill for each volume along the leading axes: its lowest real value, up to `highest`."""

    leading: Shape
    """The lengths of the axes that pass through. Channels that an operator mixes are not among them."""
    shared_axes: Shape
    """The leading axes along which one fill serves all."""
    padding: Padding | None
    highest: float

    def lowest_in(self, block: Array) -> Array:
        """The lowest real value of each volume of a block."""
        items = block.shape[: len(self.leading)]
        return np.reshape([lowest(block[item], self.padding) for item in np.ndindex(items)], items)

    def fills(self, boxes: Iterable[Box], lowests: Iterable[Array]) -> Array:
        """Join what `lowest_in` gave for the blocks at these boxes."""
        fills = np.full(self.leading, self.highest)
        for box, values in zip(boxes, lowests):
            items = box[: len(self.leading)]
            fills[items] = np.minimum(fills[items], values)
        shared = np.nan_to_num(fills.min(axis=self.shared_axes, keepdims=True), posinf=0)
        return np.broadcast_to(shared, self.leading)

    def fills_of(self, data: Any) -> Array:
        """Search a whole array, which may be lazy."""
        parts = tiles(whole(data.shape[-3:]), 2**22, WHOLE_SLICES)
        boxes = [one_voxel(item) + part for item in np.ndindex(data.shape[:-3]) for part in parts]
        lowests = [np.zeros(())] * len(boxes)

        def look_at(place: int) -> None:
            lowests[place] = self.lowest_in(np.asarray(data[boxes[place]]))

        on_threads = isinstance(data, np.ndarray) and data.size > 2**22
        run_tasks([partial(look_at, place) for place in range(len(boxes))], threads=0 if on_threads else 1)
        return self.fills(boxes, lowests)
