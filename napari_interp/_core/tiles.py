"""Ways to cut a region into boxes."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, box_shape, divide_up, whole

WHOLE_SLICES = (1, 2**12, 2**24)
"""The proportions of boxes that keep rows whole, and then slices, as far as they can."""


def tile_shape(shape: Shape, voxels: int, aspect: Shape) -> Shape:
    """Halve a shape until it has at most `voxels`, in roughly the given proportions."""
    sides = list(shape)
    while math.prod(sides) > max(voxels, 1):
        divisible = [axis for axis in range(3) if sides[axis] > 1]
        longest = max(divisible, key=lambda axis: sides[axis] / aspect[axis])
        sides[longest] = divide_up(sides[longest], 2)
    return tuple(sides)


def tiles(region: Box, voxels: int, aspect: Shape) -> list[Box]:
    """Cut a region into boxes of its `tile_shape`."""
    sides = tile_shape(box_shape(region), voxels, aspect)
    cuts = (
        [slice(start, min(start + side, part.stop)) for start in range(part.start, part.stop, side)]
        for part, side in zip(region, sides)
    )
    return list(itertools.product(*cuts))


def read_blocks(data: Any, items: Iterable[Shape] | None = None) -> Iterator[tuple[Box, Array]]:
    """Read a whole array, which may be lazy, a few slices at a time. Each block comes with its box.

    `items` are the indices along the leading axes of the volumes to read. By default all are.
    """
    boxes = tiles(whole(data.shape[-3:]), 2**24, WHOLE_SLICES)
    for item, box in itertools.product(np.ndindex(data.shape[:-3]) if items is None else items, boxes):
        yield box, np.asarray(data[item + box])
