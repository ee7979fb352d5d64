"""Sets of output voxels: a small lattice to score on, or the slabs that make up the whole."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_interp._kernels.arrays import Array, Shape, whole
from napari_interp._kernels.job import tiles

_SLAB_VOXELS = 2**16


@dataclass(frozen=True, eq=False)
class Site:
    """Some channels of one batch item, at three slices or at the three arrays of `numpy.ix_`."""

    batch: int
    channels: slice
    index: tuple[Any, ...]

    def of(self, tensor: Array) -> Array:
        """These voxels of an array like the output, as (channels, d, h, w)."""
        return tensor[self.batch, self.channels][(slice(None), *self.index)]

    def rows(self, axis: int) -> Array:
        part = self.index[axis]
        return np.arange(part.start, part.stop) if isinstance(part, slice) else part.ravel()

    def along(self, axis: int, rows: Array) -> "Site":
        """The same site with other rows on one axis."""
        lines = [rows if other == axis else self.rows(other) for other in range(3)]
        return Site(self.batch, self.channels, np.ix_(*lines))


def slabs(shape: Shape) -> list[Site]:
    step = max(1, _SLAB_VOXELS // math.prod(shape[2:]))
    boxes = tiles(whole(shape[2:]), _SLAB_VOXELS, (1, 64, 4096))
    return [
        Site(batch, slice(first, first + step), box)
        for batch in range(shape[0])
        for first in range(0, shape[1], step)
        for box in boxes
    ]


def _sides(counts: Shape, voxels: int) -> list[int]:
    """Share a number of voxels among the axes. What a short axis cannot use goes to the others."""
    sides = [1, 1, 1]
    for done, axis in enumerate(np.argsort(counts)):
        sides[axis] = min(counts[axis], round((voxels / math.prod(sides)) ** (1 / (3 - done))))
    return sides


def _rows(interest: Array, peak: int, wanted: int) -> Array:
    """The peak, both ends, rows in proportion to their interest, and then rows from anywhere."""
    count, random = len(interest), np.random.default_rng(0)
    if wanted >= count:
        return np.arange(count)
    total = np.cumsum(interest, dtype=np.float64)
    shares = (np.arange(wanted // 2) + random.random(wanted // 2)) / max(wanted // 2, 1)
    busy = np.searchsorted(total, shares * total[-1])
    anywhere = random.choice(count, wanted, replace=False)
    rows = np.concatenate([[peak, 0, count - 1, 1, count - 2], busy, anywhere]).clip(0, count - 1)
    return np.sort(list(dict.fromkeys(rows.tolist()))[:wanted])


def lattice(interest: Array, voxels: int) -> Site:
    """About this many voxels, through the place where `interest`, an array like the output, peaks.

    They are of one volume, unless volumes are so small that it takes several channels.
    """
    batch, channel, *peak = map(int, np.unravel_index(np.argmax(interest), interest.shape))
    volume = interest[batch, channel]
    plane = volume.sum(axis=0, dtype=np.float64)
    profiles = volume.sum(axis=(1, 2), dtype=np.float64), plane.sum(axis=1), plane.sum(axis=0)
    rows = map(_rows, profiles, peak, _sides(volume.shape, voxels))
    more = max(voxels // volume.size, 1)
    return Site(batch, slice(max(channel + 1 - more, 0), max(channel + 1, more)), np.ix_(*rows))


def texture(output: Array) -> Array:
    """How much each voxel differs from its neighbour. Flat regions fit every convention, so say nothing."""
    axis = max(range(2, 5), key=lambda axis: (min(output.shape[axis], 8), axis))
    values, change = output.astype(np.float32, copy=False), np.zeros(output.shape, np.float32)
    before, after = ((slice(None),) * axis + (part,) for part in (slice(-1), slice(1, None)))
    np.abs(np.subtract(values[after], values[before], out=change[after]), out=change[after])
    return change if np.isfinite(change.max()) else np.nan_to_num(change, copy=False, posinf=0)
