"""Cut a box out of a volume, or pad it, without changing a voxel."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._core.arguments import checked_fill, integers, numbers
from napari_interp._core.arrays import Array, Shape, box_start, native, whole
from napari_interp._core.sizes import MAX_AXIS, check_grid, format_shape
from napari_interp._core.tiles import read_blocks
from napari_interp._kernels.coordinates import AxisMap
from napari_interp._kernels.sampling import Sampling
from napari_interp._kernels.separable import Picking
from napari_interp._kernels.weights import resizing
from napari_interp._spatial.fills import must_find_fill
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.masks import checked_labels, geometry_of_mask, labels_in, listed
from napari_interp._spatial.plan import Plan, finished, planner_for
from napari_interp._spatial.volume import Volume, geometry_of

_SLACK = 1e-3
"""The share of a voxel that is overlooked, so that a header in float32 costs no whole extra slice."""


def crop(
    volume: Volume,
    *,
    around: Volume | None = None,
    label: int | Sequence[int] | None = None,
    box: Sequence[Sequence[int]] | None = None,
    margin: float | Sequence[float] = 0.0,
    size: int | Sequence[int] | None = None,
    fill: float | None = None,
) -> Volume:
    """Cut a volume to a mask, one label or a box, or crop and pad it to a size. Voxels are copied exactly.

    Every voxel stays where it is in the patient, so `resample_like` puts a result back on the whole scan.
    To crop a mask in the same way, give it the result's grid: `resample_like(mask, result)`.

    Parameters
    ----------
    volume : Volume
        An image or labels. Axes before the last three pass through.
    around : Volume, optional
        Labels, on any grid. The result is the smallest box of `volume` that holds every voxel of theirs
        that is not 0. They are read when `crop` is called, in parts if they are lazy.
    label : int or several, optional
        The labels of `around` that the box must hold. By default it holds them all.
    box : three (start, stop) pairs, optional
        The voxels to keep along each spatial axis, as in a Python slice. Give this or `around`.
    margin : float or three, optional
        At least this many mm are added on each side of the mask or the box, as far as the volume reaches.
        Three numbers follow the volume's axes.
    size : int or three ints, optional
        The result's shape in voxels, about the centre of the mask or the box, or else of the volume.
        What lies outside the volume is padded. A mask or a box that does not fit with its margin is cut,
        with a warning. An odd voxel is cut from, or added to, the end of its axis, so flipping an axis
        first can move the result by a voxel.
    fill : float, optional
        The value of padding, in the image's units. By default it is the lower of 0 and the channel's
        minimum, and 0 for labels.

    Returns
    -------
    Volume
        A copy, of the same dtype, kind and spacing. It is lazy if `volume` is.

    Raises
    ------
    ValueError
        If the mask is empty or misses the volume, or if the box reaches outside the volume.

    Examples
    --------
    >>> scan = Volume(np.arange(8, dtype="int16").reshape(1, 1, 8), np.diag([1, 1, 2, 1]))
    >>> mask = Volume([[[0, 0, 0, 5, 5, 0, 0, 0]]], scan.affine, "labels")
    >>> crop(scan, around=mask, margin=2).data.ravel()
    array([2, 3, 4, 5], dtype=int16)
    >>> crop(scan, size=(1, 1, 11), fill=-1).data.ravel()
    array([-1,  0,  1,  2,  3,  4,  5,  6,  7, -1, -1], dtype=int16)
    """
    return finished(plan_crop(**locals()))


@planner_for(crop)
def plan_crop(volume: Volume, around: Any, label: Any, box: Any, margin: Any, size: Any, fill: Any) -> Plan:
    geometry = geometry_of(volume)
    _check_choice(around, label, box, margin, size)
    border = _margin_in_voxels(margin, geometry)
    start, stop = np.zeros(3), np.array(geometry.shape)
    if around is not None:
        start, stop = _box_of_mask(around, label, geometry)
    elif box is not None:
        start, stop = _checked_box(box, geometry)
    kept_start = np.maximum(start - border, 0)
    kept_stop = np.minimum(stop + border, geometry.shape)
    alerts = []
    if (start < 0).any() or (stop > geometry.shape).any():
        alerts.append("Part of the mask lies outside the volume.")
    if size is None:
        first = kept_start
        counts = tuple(map(int, kept_stop - kept_start))
    else:
        counts = integers("size", size)
        check_grid(counts)
        first = start + np.trunc((stop - start - counts) / 2)
        cuts = (first > kept_start).any() or (first + counts < kept_stop).any()
        if cuts and (around is not None or box is not None):
            needed = format_shape(tuple(map(int, stop - start + 2 * border)))
            alerts.append(f"This size cuts off part of the region; {needed} voxels would hold all of it.")
    return replace(_plan_copy(volume, first, counts, fill), alerts=tuple(alerts))


def _plan_copy(volume: Volume, first: Array, counts: Shape, fill: float | None) -> Plan:
    """Copy `counts` voxels from index `first` on. That is nearest sampling at whole indices, one apart."""
    geometry, dtype = geometry_of(volume), native(volume.data.dtype)
    tables = tuple(
        resizing(AxisMap(count, 1.0, float(offset)), length, Sampling("nearest", "zeros"))
        for count, offset, length in zip(counts, first, geometry.shape)
    )
    operator = Picking(tables, dtype, 0 if fill is None else checked_fill(fill, dtype))
    finds_fill = must_find_fill(volume, fill) and operator.pads(whole(counts))
    return Plan(volume, operator, geometry.regridded(counts, 1, first), dtype, volume.description, finds_fill)


def _check_choice(around: Any, label: Any, box: Any, margin: Any, size: Any) -> None:
    if around is not None and box is not None:
        raise ValueError("around and box each say where to cut; give only one of them")
    if around is None and label is not None:
        raise ValueError(f"label is {label!r}, but around is not given; give the mask to crop to as around")
    if around is None and box is None and size is None:
        raise ValueError("there is nothing to crop to; give around (a mask), box or size")
    if around is None and box is None and any(numbers("margin", margin)):
        raise ValueError(f"margin is {margin!r}, but there is nothing to put it around; give around or box")


def _margin_in_voxels(margin: Any, geometry: Geometry) -> Array:
    margin_mm = np.array(numbers("margin", margin))
    if margin_mm.min() < 0:
        raise ValueError(f"margin is {margin!r}; it is a distance in mm and cannot be negative")
    # On a sheared grid, neighbouring slices are closer than the spacing says.
    slices_per_mm = np.linalg.norm(geometry.world_to_index[:3, :3], axis=1)
    return np.ceil(np.minimum(margin_mm, MAX_AXIS / slices_per_mm) * slices_per_mm - _SLACK)


def _checked_box(box: Any, geometry: Geometry) -> tuple[Array, Array]:
    ends = np.asarray(box, dtype=object)
    if ends.shape != (3, 2) or not all(isinstance(end, int | np.integer) for end in ends.flat):
        raise ValueError(f"box is {box!r}; give a (start, stop) pair of whole numbers for each of three axes")
    for axis, ((start, stop), length) in enumerate(zip(ends, geometry.shape)):
        said = f"box runs from {start} to {stop} on axis {axis}"
        if not (0 <= start <= length and 0 <= stop <= length):
            shape = format_shape(geometry.shape)
            raise ValueError(f"{said}, outside the volume, which is {shape}; keep it within 0 to {length}")
        if start >= stop:
            raise ValueError(f"{said}, so it is empty; give a start below the stop")
    return ends[:, 0].astype(float), ends[:, 1].astype(float)


def _box_of_mask(mask: Volume, label: Any, geometry: Geometry) -> tuple[Array, Array]:
    """The first voxel of `geometry` that the mask touches, and the one after the last, on each axis."""
    mask_to_index = geometry.world_to_index @ geometry_of_mask(mask, "around").affine
    extremes = _extremes(mask, checked_labels(label), mask_to_index)
    half_voxel = np.abs(mask_to_index[:3, :3]).sum(axis=1) / 2
    start = np.floor(np.min(extremes, axis=0) - half_voxel + 0.5 + _SLACK)
    stop = np.maximum(np.ceil(np.max(extremes, axis=0) + half_voxel + 0.5 - _SLACK), start + 1)
    if (stop <= 0).any() or (start >= geometry.shape).any():
        raise ValueError("the mask lies outside the volume; check that both have their true geometry")
    return start, stop


def _extremes(mask: Volume, labels: list[int | None], mask_to_index: Array) -> list[Array]:
    """The lowest and highest indices of each label in each block of the mask. None means all but 0."""
    extremes, missing = [], dict.fromkeys(labels)
    for box, block in read_blocks(mask.data):
        for label in labels:
            ends = _row_ends(block != 0 if label is None else block == label)
            if len(ends):
                index = map_points(mask_to_index, ends + box_start(box))
                extremes += [index.min(axis=0), index.max(axis=0)]
                missing.pop(label, None)
    if missing:
        raise ValueError(_why_empty(mask, next(iter(missing))))
    return extremes


def _row_ends(chosen: Array) -> Array:
    """The first and last chosen voxel of each row, as (n, 3). Under any affine, one of them lies furthest."""
    z, y = np.nonzero(chosen.any(axis=2))
    rows = chosen[z, y]
    first = rows.argmax(axis=1)
    last = rows.shape[1] - 1 - rows[:, ::-1].argmax(axis=1)
    return np.concatenate([np.column_stack([z, y, first]), np.column_stack([z, y, last])])


def _why_empty(mask: Volume, label: object) -> str:
    held = labels_in(mask.data)
    if not held:
        return "the mask is empty: every voxel of it is 0, so there is nothing to crop around"
    return f"the mask has no label {label}; it holds {listed(held)}"
