"""Make a user's scan ready for the search: without its padding, its blank margins and its stray values."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_interp._align.registration.levels import Level, Points, smoothed, spacing_for
from napari_interp._core.arrays import Array, Box, box_shape, box_start
from napari_interp._core.padding import is_padding
from napari_interp._core.sizes import format_shape
from napari_interp._spatial.geometry import Geometry, map_points, per_axis
from napari_interp._spatial.resizing import plan_resample_like, plan_resize
from napari_interp._spatial.volume import Volume, geometry_of, is_lazy

_FEWEST_VOXELS = 4
_BELOW_AIR = -1100
"""No tissue has a value below this in HU, so a CT that has them was padded, though it does not say so."""
_STRAY = 0.0005
"""This share of the values is clipped at each end, lest metal or a hot voxel set the scale."""
_BLUR = 0.6
"""Each level is smoothed by a Gaussian of this many voxels, so that its slopes are not those of its noise."""


@dataclass(frozen=True, eq=False)
class Scan:
    """A scan's values, from 0 to 1, and how far each can be used.

    `channels` holds the values times the share of each voxel that is known, then that share if any voxel
    is unknown. Averages of the two give the average of what is known.
    """

    channels: Volume
    mask: Volume | None
    _levels: dict[tuple[int, ...], Level] = field(default_factory=dict)

    @property
    def geometry(self) -> Geometry:
        return geometry_of(self.channels)

    def level(self, spacing: float) -> Level:
        shape = _shape_at(self.geometry, spacing)
        if shape not in self._levels:
            self._levels[shape] = self._made(shape)
        return self._levels[shape]

    def points(self, spacing: float, count: int) -> Points:
        return self.level(spacing).points(count)

    def _made(self, shape: tuple[int, ...]) -> Level:
        small = _shrunk(self.channels, shape)
        values, *known = smoothed(small.data, _BLUR)
        if known:
            values = values / np.where(known[0] > 0.1, known[0], np.float32(np.nan))
        if self.mask is not None:
            # The mask grows by a voxel, because an organ's outline has a side without it.
            values = np.where(
                smoothed(_shrunk(self.mask, shape).data, _BLUR) > 0.02, values, np.float32(np.nan)
            )
        return Level(values, small.affine)


Scans = tuple[Scan, Scan]


def common_spacing(scans: Scans, voxels: float) -> float:
    """Give the spacing at which the smaller scan has this many voxels, or else the finest that both have."""
    grids = [scan.geometry for scan in scans]
    return max(
        min(spacing_for(grid, voxels) for grid in grids), *(float(grid.spacing.min()) for grid in grids)
    )


def _shape_at(geometry: Geometry, spacing: float) -> tuple[int, ...]:
    shape = np.array(geometry.shape)
    counts = np.rint(shape * geometry.spacing / spacing).astype(int)
    return tuple(np.minimum(np.maximum(counts, _FEWEST_VOXELS), shape).tolist())


def _shrunk(volume: Volume, shape: tuple[int, ...]) -> Volume:
    if shape == volume.shape[-3:]:
        return replace(volume, data=np.asarray(volume.data, np.float32))
    return plan_resize(volume, size=shape, antialias=True, dtype=np.float32).run()


def prepared(most_voxels: int, name: str, volume: Volume, mask: Volume | None, around: Array | None) -> Scan:
    """Check a scan and its mask, and shrink what matters of them to at most about `most_voxels`."""
    geometry, data = geometry_of(volume, name), _voxels(name, volume)
    if min(geometry.shape) < _FEWEST_VOXELS:
        raise ValueError(
            f"{name} has {format_shape(geometry.shape)} voxels; "
            f"registration is in 3-D, and needs at least {_FEWEST_VOXELS} along each axis"
        )
    if around is not None:
        box = _box_reaching(geometry, around)
        data, geometry = data[box], geometry.regridded(box_shape(box), 1, box_start(box))
    steps = tuple(slice(None, None, max(1, length // 64)) for length in geometry.shape)
    sample = np.asarray(data[steps])
    is_known = _known(data, sample, volume)
    parts = [data] if is_known is None else [np.where(is_known, data, data.dtype.type(0)), is_known]
    shape = _shape_at(geometry, spacing_for(geometry, most_voxels))
    small = [_shrunk(Volume(part, geometry.affine), shape) for part in parts]
    wanted = None if mask is None else _mask_on(name, mask, small[0])
    return _trimmed(name, small, wanted)


def _voxels(name: str, volume: Volume) -> Any:
    leading = volume.shape[:-3]
    if any(length > 1 for length in leading):
        raise ValueError(
            f"{name} has the shape {volume.shape}; registration needs one 3-D volume, so choose a time "
            "point or a channel, as in Volume(scan.data[0], scan.affine)"
        )
    data = volume.data
    if is_lazy(data):
        import dask.array

        data = dask.array.asarray(data)
    return data[(0,) * len(leading)]


def _known(data: Any, sample: Array, volume: Volume) -> Any:
    """Mark the voxels that are not padding, NaN or infinite. Give None if all are known."""
    is_known = np.isfinite(data) if data.dtype.kind not in "biu" else np.True_
    if padding := volume.description.padding:
        is_known = is_known & ~is_padding(data, padding)
    sample = sample[np.isfinite(sample)].astype(np.float64)
    if sample.size and sample.min() < _BELOW_AIR:
        is_lowest, is_below_air = sample == sample.min(), sample < _BELOW_AIR
        if is_lowest.sum() > 0.5 * is_below_air.sum() and not is_below_air.all():
            is_known = is_known & (data >= _BELOW_AIR)
    return None if is_known.all() else is_known


def _mask_on(name: str, mask: Volume, like: Volume) -> Array:
    """Give the share of each voxel of `like` that lies in a mask."""
    geometry_of(mask, f"{name}_mask")
    inside = Volume(_voxels(f"{name}_mask", mask) > 0, mask.affine)
    shares = plan_resample_like(inside, like, fill=0, dtype=np.float32).run().data
    if not shares.any():
        raise ValueError(f"{name}_mask marks no voxel of {name}; is it empty, or the other scan's mask?")
    return shares


def _trimmed(name: str, small: list[Volume], wanted: Array | None) -> Scan:
    """Scale the values, and cut away the margins that are blank, unknown or outside the mask."""
    values, known = small[0].data, small[1].data if len(small) > 1 else None
    is_used = np.True_ if wanted is None else wanted > 0
    if known is not None:
        values = values / np.maximum(known, np.float32(1e-6))
        is_used = is_used & (known > 0.5)
    used = values.ravel() if is_used.all() else values[is_used]
    low, high = (used.min(), used.max()) if used.size else (0, 0)
    # A resize can leave a constant a rounding error away from itself.
    if not high - low > 1e-5 * max(abs(low), abs(high)):
        where = "" if wanted is None else " within its mask"
        raise ValueError(f"{name} is blank{where}: its voxels are all alike, or all padding or NaN")
    box = _box_around(is_used & (values > low + 1e-5 * (high - low)))
    # The background is left out, or a small object in a large scan would all count as stray.
    sample = values[box][::2, ::2, ::2][np.broadcast_to(is_used, values.shape)[box][::2, ::2, ::2]]
    ends = np.quantile(sample, [_STRAY, 1 - _STRAY]) if sample.size else (low, high)
    low, high = ends if ends[1] - ends[0] > 1e-4 * (high - low) else (low, high)
    scaled = np.clip((values[box] - np.float32(low)) / np.float32(high - low), 0, 1)
    channels = scaled[None] if known is None else np.array([scaled * known[box], known[box]])
    affine = small[0].affine @ per_axis(1, [part.start for part in box])
    return Scan(Volume(channels, affine), None if wanted is None else Volume(wanted[box], affine))


def _box_reaching(geometry: Geometry, corners: Array) -> Box:
    """Give the part of a grid around some positions, with room for a deformation."""
    index = map_points(geometry.world_to_index, corners)
    margin = np.maximum(0.1 * np.ptp(index, axis=0), _FEWEST_VOXELS)
    shape = np.array(geometry.shape)
    starts = np.floor(index.min(axis=0) - margin).clip(0, shape - _FEWEST_VOXELS).astype(int)
    stops = np.ceil(index.max(axis=0) + margin).clip(starts + _FEWEST_VOXELS, shape).astype(int)
    return tuple(map(slice, starts.tolist(), stops.tolist()))


def _box_around(is_busy: Array) -> Box:
    """Give the box around the marked voxels, with a margin that shows their outline."""
    box = []
    for axis, length in enumerate(is_busy.shape):
        first, last = np.flatnonzero(is_busy.any(axis=tuple({0, 1, 2} - {axis})))[[0, -1]].tolist()
        margin = max(_FEWEST_VOXELS, (last - first) // 10)
        box.append(slice(max(first - margin, 0), min(last + 1 + margin, length)))
    return tuple(box)
