"""A scan that is ready for registration, and its levels."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from napari_interp._align.registration.levels import Level, smoothed
from napari_interp._core.arrays import Array, Shape
from napari_interp._core.threads import side_by_side
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.resizing import plan_resize
from napari_interp._spatial.volume import Volume

FEWEST_VOXELS = 4
_BLUR = 0.6
"""Each level is smoothed by a Gaussian of this many voxels, so that its slopes are not those of its noise."""
_BINS = 256


@dataclass(frozen=True, eq=False)
class ReadyScan:
    """A scan's values from 0 to 1, with the share of each voxel that is known, and that lies in its mask."""

    values: Array
    geometry: Geometry
    known: Array | None
    masked: Array | None
    _levels: dict[Shape, Level] = field(default_factory=dict, init=False)

    def level(self, spacing: float) -> Level:
        shape = shape_at(self.geometry, spacing)
        if shape not in self._levels:
            self._levels[shape] = self._made(shape)
        return self._levels[shape]

    def _made(self, shape: Shape) -> Level:
        def averaged(voxels: Array) -> Array:
            return smoothed(shrunk(voxels, shape), _BLUR)

        if self.known is None:
            values = averaged(self.values)
        else:
            known = averaged(self.known)
            values = averaged(self.values * self.known) / np.where(known > 0.1, known, np.float32(np.nan))
        if self.masked is not None:
            # The mask grows by a voxel, because an organ's outline has a side without it.
            values[averaged(self.masked) < 0.02] = np.nan
        return Level(values, self.geometry.spanning(shape).affine)

    @cached_property
    def evened(self) -> "ReadyScan":
        """The scan with more of the range for its common values, so that tissue counts beside a hot spot.

        The square root keeps the noise of the air, which is the commonest of all, from taking most of it.
        """
        places = self.values * np.float32(_BINS - 0.001)
        bins = places.astype(np.intp)
        widths = np.sqrt(np.bincount(bins.ravel(), minlength=_BINS), dtype=np.float32)
        widths /= widths.sum()
        ends = np.cumsum(widths)
        return replace(self, values=(ends[bins] - (1 - places % 1) * widths[bins]).clip(0, 1))


Scans = tuple[ReadyScan, ReadyScan]


def levels_of(scans: Iterable[ReadyScan], spacing: float) -> list[Level]:
    return side_by_side(lambda scan: scan.level(spacing), scans)


def spacing_for(geometry: Geometry, voxels: float) -> float:
    """Find the finest spacing that leaves a grid with this many voxels, if no axis is made finer."""
    own = geometry.spacing
    spacing = float(own.min())
    while np.prod(own * geometry.shape / np.maximum(own, spacing)) > voxels:
        spacing *= 1.02
    return spacing


def common_spacing(scans: Scans, voxels: float) -> float:
    """Give the spacing at which the smaller scan has this many voxels, or else the finest that both have."""
    grids = [scan.geometry for scan in scans]
    finest = max(float(grid.spacing.min()) for grid in grids)
    return max(finest, min(spacing_for(grid, voxels) for grid in grids))


def shape_at(geometry: Geometry, spacing: float | Array) -> Shape:
    shape = np.array(geometry.shape)
    counts = np.rint(shape * geometry.spacing / spacing).astype(int)
    return tuple(counts.clip(FEWEST_VOXELS, shape).tolist())


def shrunk(voxels: Array, shape: Shape) -> Array:
    if shape == voxels.shape:
        return np.asarray(voxels, np.float32)
    return plan_resize(Volume(voxels, np.eye(4)), size=shape, antialias=True, dtype=np.float32).run().data
