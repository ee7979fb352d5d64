"""A ruler's profile, a round region and a time curve. Each reads only the voxels that it needs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arguments import numbers
from napari_interp._core.arrays import Array, Box, Shape, box_shape, box_start, one_voxel
from napari_interp._core.tiles import tiles
from napari_interp._kernels.coordinates import snapped
from napari_interp._kernels.points import sample_at
from napari_interp._kernels.sampling import Sampling
from napari_interp._measure.outside import is_beyond
from napari_interp._measure.overlaps import Parts
from napari_interp._measure.runs import box_of_labels, placed_in, read_box
from napari_interp._measure.sums import Moments, is_missing, merged_moments, moments_of
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.volume import Volume, geometry_of

MAX_SAMPLES = 4096
_SAMPLES_PER_READ = 128
"""A long diagonal is read in stretches, as the box around all of it would be most of the volume."""
_TILE_VOXELS = 2**16
_SLACK = 1e-6
"""A share of a length. Rounding must not decide whether a voxel on the rim or on a face is counted."""


@dataclass(frozen=True)
class RegionStatistics:
    """The voxels of a disc or a sphere that hold a value. With none, the four statistics are NaN."""

    count: int
    mean: float
    std: float
    """The standard deviation, which divides by the count."""
    min: float
    max: float
    area: float
    """The part of the plane that the counted voxels cover, in mm². It is NaN for a sphere."""


def profile(volume: Volume, start: ArrayLike, end: ArrayLike, *, at: Shape = ()) -> tuple[Array, Array]:
    """Return the mm along a line between two RAS points, and the values there, about two to a voxel.

    An image is interpolated linearly, and labels by nearest. Values are NaN outside, and beside padding.
    """
    grid, item = geometry_of(volume), _checked_item(volume, at)
    ends = np.array([numbers("start", start), numbers("end", end)])
    first, last = map_points(grid.world_to_index, ends)
    count = math.ceil(min(2 * np.linalg.norm(last - first) * (1 - _SLACK) + 1, MAX_SAMPLES))
    index = snapped(np.linspace(first, last, count))
    values = np.full(count, np.nan)
    sampling = Sampling("nearest" if volume.kind == "labels" else "linear", "border")
    inside = np.flatnonzero(~is_beyond(index, grid.shape))
    for done in range(0, len(inside), _SAMPLES_PER_READ):
        stretch = inside[done : done + _SAMPLES_PER_READ]
        box = _box_around(index[stretch].min(axis=0), index[stretch].max(axis=0), grid)
        block = read_box(volume, item, box)
        block = np.where(is_missing(block, volume.description.effective_padding), np.nan, block.astype(float))
        values[stretch] = sample_at(block[None], (index[stretch] - box_start(box)).T, sampling)[0]
    return np.linspace(0, math.dist(*ends), count), values


def region(
    volume: Volume, centre: ArrayLike, radius_mm: float, normal: ArrayLike | None = None, *, at: Shape = ()
) -> RegionStatistics:
    """Measure a disc in the plane with this normal, or with no normal a sphere.

    The volume's own voxels are used, because interpolating would lower the deviation.
    """
    grid, item = geometry_of(volume), _checked_item(volume, at)
    normal = _unit(normal)
    moments = _moments(volume, item, _round_tiles(grid, centre, radius_mm, normal))
    count = int(moments.counts.sum())
    columns = moments.means, moments.deviations, moments.lows, moments.highs
    mean, std, low, high = (float(column[0]) if count else math.nan for column in columns)
    area = math.nan if normal is None else float(count * grid.voxel_mm3 / _thickness(grid, normal))
    return RegionStatistics(count, mean, std, low, high, area)


def time_axis(volume: Volume) -> int:
    """Return the axis that a time curve runs along: time, or else the first that holds several volumes."""
    axes = volume.description.axes
    if not axes:
        raise ValueError("a time curve needs a series of volumes, but this is one; choose a 4-D image")
    return max(range(len(axes)), key=lambda axis: (volume.shape[axis] > 1, axes[axis].kind == "time"))


def time_curve(
    volume: Volume, centre: ArrayLike, radius_mm: float, normal: ArrayLike | None = None, *, at: Shape = ()
) -> tuple[Array, Array, Array]:
    """Return the times, and the mean and the deviation of a `region` at each. Radius 0 means one voxel.

    Times are in seconds if the axis has a step, and are indices otherwise.
    """
    grid, axis = geometry_of(volume), time_axis(volume)
    item: list[int | slice] = list(_checked_item(volume, at))
    item[axis] = slice(0, volume.shape[axis])
    moments = _moments(volume, tuple(item), _round_tiles(grid, centre, radius_mm, _unit(normal)))
    means, deviations = np.full((2, volume.shape[axis]), np.nan)
    means[moments.labels - 1] = moments.means
    deviations[moments.labels - 1] = moments.deviations
    return np.arange(len(means)) * (volume.description.axes[axis].step or 1.0), means, deviations


def _checked_item(volume: Volume, at: Shape) -> Shape:
    leading = volume.shape[:-3]
    item = tuple(at) or (0,) * len(leading)
    if len(item) != len(leading) or not all(0 <= index < n for index, n in zip(item, leading)):
        raise ValueError(f"at is {at!r}; give an index within each of the leading axes, which are {leading}")
    return item


def _unit(normal: ArrayLike | None) -> Array | None:
    if normal is None:
        return None
    direction = np.array(numbers("normal", normal))
    if not direction.any():
        raise ValueError("normal is (0, 0, 0); give a direction, or None for a sphere")
    return direction / math.hypot(*direction)


def _box_around(low: Array, high: Array, grid: Geometry) -> Box:
    """Return the box that holds the voxels on both sides of these indices, as far as the grid reaches."""
    last = np.array(grid.shape) - 1
    starts = np.clip(np.floor(low), 0, last)
    stops = np.clip(np.ceil(high), 0, last) + 1
    return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops))


def _thickness(grid: Geometry, normal: Array) -> float:
    """Return the thickness of a sheet that holds one voxel of each line along the steepest axis."""
    return float(np.abs(normal @ grid.affine[:3, :3]).max())


def _round_tiles(
    grid: Geometry, centre: ArrayLike, radius_mm: float, normal: Array | None
) -> Iterator[tuple[Box, Array]]:
    """Yield boxes, and which of their voxels belong to the disc or the sphere."""
    (radius,) = numbers("radius_mm", radius_mm, 1)
    if radius < 0:
        raise ValueError(f"radius_mm is {radius_mm!r}; it is a distance and cannot be negative")
    middle = map_points(grid.world_to_index, numbers("centre", centre))
    half_thickness = 0.0 if normal is None else _thickness(grid, normal) / 2
    reach = (radius + half_thickness) * np.linalg.norm(grid.world_to_index[:3, :3], axis=1)
    is_empty = True
    around = _box_around(middle - reach, middle + reach, grid)
    for box in tiles(around, _TILE_VOXELS, (1, 1, 1)) if radius else ():
        chosen = _chosen(grid, box, middle, radius, normal)
        if used := box_of_labels(chosen):
            is_empty = False
            yield placed_in(box, used), chosen[used]
    # A region that is too small to hold a voxel's centre gets the voxel that it lies in.
    if is_empty and not is_beyond(middle, grid.shape):
        nearest = np.clip(np.floor(middle + 0.5), 0, np.array(grid.shape) - 1)
        yield one_voxel(tuple(map(int, nearest))), np.ones((1, 1, 1), bool)


def _chosen(grid: Geometry, box: Box, middle: Array, radius: float, normal: Array | None) -> Array:
    z, y, x = (index - at for index, at in zip(np.ogrid[box], middle))

    def mm_along(direction: Array) -> Array:
        steps = direction @ grid.affine[:3, :3]
        return steps[0] * z + steps[1] * y + steps[2] * x

    height, in_sheet = np.zeros(()), np.ones(box_shape(box), bool)
    if normal is not None:
        height = mm_along(normal)
        # The sheet is open on one side, so a plane between two slices takes only one of them.
        sheets = height / _thickness(grid, normal) + _SLACK
        in_sheet = (sheets >= -0.5) & (sheets < 0.5)
    if not in_sheet.any():
        return in_sheet
    squared = sum(mm_along(direction) ** 2 for direction in np.eye(3)) - height**2
    return in_sheet & (np.sqrt(np.abs(squared)) <= radius * (1 + _SLACK))


def _moments(volume: Volume, item: tuple[Any, ...], chosen_tiles: Iterator[tuple[Box, Array]]) -> Moments:
    """Return the moments of the chosen voxels. Each volume that `item` picks is a label, from 1 on."""
    # The first entry stands for a region that misses the volume.
    moments = [moments_of(Parts.whole_voxels(np.zeros((1, 1), int), np.zeros((1, 1))))]
    for box, chosen in chosen_tiles:
        values = read_box(volume, item, box)[..., chosen].reshape(-1, chosen.sum())
        is_real = ~is_missing(values, volume.description.effective_padding)
        labels = is_real * np.arange(1, len(values) + 1)[:, None]
        moments.append(moments_of(Parts.whole_voxels(labels, values)))
    return merged_moments(moments)
