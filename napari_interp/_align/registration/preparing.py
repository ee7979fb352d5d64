"""Make a user's scan ready for registration: without its padding, its blank margins and its stray values."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from napari_interp._align.registration.scans import (
    FEWEST_VOXELS,
    ReadyScan,
    shape_at,
    shrunk,
    spacing_for,
)
from napari_interp._core.arrays import Array, Box, box_shape, box_start, whole
from napari_interp._core.padding import is_padding
from napari_interp._core.sizes import format_shape
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.resizing import plan_resample_like
from napari_interp._spatial.volume import Volume, described, geometry_of, is_lazy

_BELOW_AIR = -1100
"""Only noise and padding have lower values in HU, though a file may not say that it is padded."""
_THICKER = 1.4
"""The other scan's slices count as thick if they are this many times as far apart."""
_STRIPPED = 0.25
"""A scan may have been cut out of its surroundings if this share of its voxels has the lowest value."""
_STRAY = 0.0005
"""This share of the values is clipped at each end, lest metal or a hot voxel set the scale."""


@dataclass(frozen=True, eq=False)
class GivenScan:
    """A scan as the user gave it, with its mask. `name` is that of its argument."""

    name: str
    volume: Volume
    mask: Volume | None

    @cached_property
    def geometry(self) -> Geometry:
        return geometry_of(self.volume, self.name)

    def ready(
        self, most_voxels: int, around: Array | None = None, other_voxel: Array | None = None
    ) -> ReadyScan:
        """Shrink the part around some positions, or else around the mask, to at most `most_voxels`.

        The columns of `other_voxel` are the sides of the other scan's voxels. Detail across its thick slices
        is averaged away, since a deformation would try to explain it.
        """
        if around is None and self.mask is not None:
            around = self._mask_corners
        box = whole(self.geometry.shape) if around is None else _box_reaching(self.geometry, around)
        data, part = _voxels(self.name, self.volume)[box], _part_of(self.geometry, box)
        shape = part.shape
        if other_voxel is not None:
            thickness = np.linalg.norm(part.directions.T @ other_voxel, axis=1)
            shape = shape_at(part, np.where(thickness > _THICKER * part.spacing, thickness, part.spacing))
        thinned = part.spanning(shape)
        grid = part.spanning(shape_at(thinned, spacing_for(thinned, most_voxels)))
        is_known = self._known(data)
        if is_known.all():
            values, known = shrunk(data, grid.shape), None
        else:
            known = shrunk(is_known, grid.shape)
            values = shrunk(np.where(is_known, data, data.dtype.type(0)), grid.shape) / known.clip(1e-6)
        return self._trimmed(ReadyScan(values, grid, known, self._mask_on(grid, values)))

    def without_background(self) -> "GivenScan | None":
        """Declare the lowest value to be padding, if so many voxels have it that the scan was stripped."""
        values, counts = self._histogram
        if len(values) < 3 or counts[0] < _STRIPPED * counts.sum() or self.volume.description.padding:
            return None
        return replace(self, volume=described(self.volume, padding=(values[0], values[0])))

    def _known(self, data: Any) -> Any:
        """Mark the voxels that are not padding, NaN or infinite."""
        is_known = np.True_ if data.dtype.kind in "biu" else np.isfinite(data)
        if padding := self.volume.description.padding:
            is_known = is_known & ~is_padding(data, padding)
        for low, high in self._undeclared_padding:
            is_known = is_known & ((data < low) | (data > high))
        return is_known

    @cached_property
    def _histogram(self) -> tuple[Array, Array]:
        """The distinct values in a sample of the voxels, and how many have each."""
        steps = tuple(slice(None, None, max(1, length // 64)) for length in self.geometry.shape)
        sample = np.asarray(_voxels(self.name, self.volume)[steps], np.float64)
        return np.unique(sample[np.isfinite(sample)], return_counts=True)

    @cached_property
    def _undeclared_padding(self) -> list[tuple[float, float]]:
        """The ranges of a value below air, and of one far above all others, if many voxels have just that."""
        values, counts = self._histogram
        ranges: list[tuple[float, float]] = []
        if len(values) < 3:
            return ranges
        # Voxels at the rim of the padding may be blends of it.
        if values[0] < _BELOW_AIR < values[-2] and counts[0] > counts[values < _BELOW_AIR].sum() / 2:
            ranges.append((-np.inf, _BELOW_AIR))
        if counts[-1] > _STRAY * counts.sum() and values[-1] - values[-2] > 3 * (values[-2] - values[0]):
            ranges.append((float(values[-1]), np.inf))
        return ranges

    @cached_property
    def _inside(self) -> Volume:
        assert self.mask is not None
        name = f"{self.name}_mask"
        affine = geometry_of(self.mask, name).affine
        is_inside = np.asarray(_voxels(name, self.mask) > 0)
        if not is_inside.any():
            raise ValueError(f"{name} is empty; mark the voxels to compare by values above 0")
        return Volume(is_inside, affine)

    @cached_property
    def _mask_corners(self) -> Array:
        return _part_of(geometry_of(self._inside), _box_around(self._inside.data)).corners

    def _mask_on(self, grid: Geometry, values: Array) -> Array | None:
        """Give the share of each voxel that lies in the mask."""
        if self.mask is None:
            return None
        shares = plan_resample_like(self._inside, Volume(values, grid.affine), fill=0).run().data
        if not shares.any():
            raise ValueError(f"{self.name}_mask lies outside {self.name}; is it the mask of another scan?")
        return shares

    def _trimmed(self, scan: ReadyScan) -> ReadyScan:
        """Scale the values, and cut away the margins that are blank, unknown or outside the mask."""
        values, is_used = scan.values, np.ones(scan.values.shape, bool)
        if scan.known is not None:
            is_used &= scan.known > 0.1
        if scan.masked is not None:
            is_used &= scan.masked > 0
        low, high = values.min(where=is_used, initial=np.inf), values.max(where=is_used, initial=-np.inf)
        # A resize can leave a constant a rounding error away from itself.
        if not high - low > 1e-5 * max(abs(low), abs(high)):
            where = "" if self.mask is None else " within its mask"
            raise ValueError(f"{self.name} is blank{where}: its voxels are all alike, or all padding or NaN")
        is_busy = is_used & (values > low + 1e-5 * (high - low))
        box = _box_around(is_busy)
        # Only the box counts, or a small object in a large scan would be all strays.
        sample = values[box][is_used[box]]
        ends = np.quantile(sample[:: 1 + sample.size // 200_000], [_STRAY, 1 - _STRAY])
        if ends[1] - ends[0] > 1e-4 * (high - low):
            low, high = ends
        scaled = np.clip((values[box] - np.float32(low)) / np.float32(high - low), 0, 1)
        known, masked = (None if shares is None else shares[box] for shares in (scan.known, scan.masked))
        return ReadyScan(scaled, _part_of(scan.geometry, box), known, masked)


def given_scan(name: str, volume: Volume, mask: Volume | None) -> GivenScan:
    """Check a scan, and put its axes in one order, so that how it was stored makes no difference."""
    if min(shape := geometry_of(volume, name).shape) < FEWEST_VOXELS:
        raise ValueError(
            f"{name} has {format_shape(shape)} voxels; "
            f"registration is in 3-D, and needs at least {FEWEST_VOXELS} along each axis"
        )
    _voxels(name, volume)
    return GivenScan(name, reorient(volume, "SPL"), mask)


def _voxels(name: str, volume: Volume) -> Any:
    leading = volume.shape[:-3]
    if any(length > 1 for length in leading):
        raise ValueError(
            f"{name} has the shape {volume.shape}; registration needs one 3-D volume, so choose a time "
            "point or a channel. In Python that is Volume(scan.data[0], scan.affine), which write saves"
        )
    data = volume.data
    if is_lazy(data):
        import dask.array

        data = dask.array.asarray(data)
    return data[(0,) * len(leading)]


def _part_of(geometry: Geometry, box: Box) -> Geometry:
    return geometry.regridded(box_shape(box), 1, box_start(box))


def _box_reaching(geometry: Geometry, corners: Array) -> Box:
    """Give the part of a grid around some positions, with room for a deformation."""
    index = map_points(geometry.world_to_index, corners)
    margin = np.maximum(0.1 * np.ptp(index, axis=0), FEWEST_VOXELS)
    shape = np.array(geometry.shape)
    starts = np.floor(index.min(axis=0) - margin).clip(0, shape - FEWEST_VOXELS).astype(int)
    stops = np.ceil(index.max(axis=0) + margin).clip(starts + FEWEST_VOXELS, shape).astype(int)
    return tuple(map(slice, starts.tolist(), stops.tolist()))


def _box_around(is_busy: Array) -> Box:
    """Give the box around the marked voxels, with a margin that shows their outline."""
    box = []
    for axis, length in enumerate(is_busy.shape):
        first, last = np.flatnonzero(is_busy.any(axis=tuple({0, 1, 2} - {axis})))[[0, -1]].tolist()
        margin = max(FEWEST_VOXELS, (last - first) // 10)
        box.append(slice(max(first - margin, 0), min(last + 1 + margin, length)))
    return tuple(box)
