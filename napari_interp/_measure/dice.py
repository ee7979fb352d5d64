"""Dice between the labels of two masks, each counted whole on its own grid."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._core.threads import Progress, stage
from napari_interp._measure.overlaps import Parts, walk_overlaps
from napari_interp._measure.runs import runs_of
from napari_interp._measure.sums import Sums, merged_sums, summed
from napari_interp._spatial.orientation import reoriented
from napari_interp._spatial.volume import Volume, geometry_of


class Segment(NamedTuple):
    """The voxels of one label in one mask."""

    item: Shape
    """The indices on the mask's leading axes."""
    value: int
    voxels: int


SegmentPair = tuple[Segment | None, Segment | None]
"""A label in each of two masks. It is None in a mask that lacks it."""


def volumes_ml(mask: Volume, segments: Sequence[Segment | None]) -> Array:
    voxels = np.array([segment.voxels if segment else 0 for segment in segments])
    return voxels * geometry_of(mask).voxel_mm3 / 1000


def dice_of(masks: tuple[Volume, Volume], pairs: Sequence[SegmentPair], progress: Progress | None) -> Array:
    """Return each pair's Dice: twice the volume that the two share, over the sum of their volumes."""
    # The grids alone decide which mask is cut into parts, so exchanging the masks changes nothing.
    if _coarseness(masks[1]) > _coarseness(masks[0]):
        masks, pairs = (masks[1], masks[0]), [(second, first) for first, second in pairs]
    shared_ml = _shared_voxels(masks, pairs, progress) * geometry_of(masks[0]).voxel_mm3 / 1000
    first_ml, second_ml = (volumes_ml(masks[side], [pair[side] for pair in pairs]) for side in (0, 1))
    # Between oblique grids the shared volume is an estimate, which could pass the smaller label's.
    return 2 * np.minimum.reduce([shared_ml, first_ml, second_ml]) / (first_ml + second_ml)


def _coarseness(mask: Volume) -> tuple[float, list[list[float]], Shape]:
    """Order grids by the volume of a voxel, and equal ones by their place, however their axes are stored."""
    grid = reoriented(geometry_of(mask), "RAS")
    return float(np.float32(geometry_of(mask).voxel_mm3)), grid.affine.round(6).tolist(), grid.shape


def _shared_voxels(
    masks: tuple[Volume, Volume], pairs: Sequence[SegmentPair], progress: Progress | None
) -> Array:
    """Return the volume that each pair shares, in voxels of the first mask."""
    partners: dict[tuple[Shape, Shape], dict[int, int]] = defaultdict(dict)
    sizes: dict[Shape, dict[int, int]] = defaultdict(dict)
    for ours, theirs in pairs:
        if ours:
            sizes[ours.item][ours.value] = ours.voxels
        if ours and theirs:
            partners[ours.item, theirs.item][theirs.value] = ours.value
    shared: dict[tuple[Shape, Shape, int], float] = {}
    for place, (items, our_values) in enumerate(partners.items()):
        agreeing, part = partial(_agreeing, our_values), stage(progress, place, len(partners))
        sums = walk_overlaps(masks, items, agreeing, merged_sums, part, voxels=sizes[items[0]], density=1)
        shared |= {(*items, value): count for value, (count,) in zip(sums.labels.tolist(), sums.columns)}
    return np.array([shared.get((a.item, b.item, a.value), 0) if a and b else 0 for a, b in pairs])


def _agreeing(our_values: dict[int, int], parts: Parts) -> Sums:
    """Return for each label the volume of the parts in which the other mask has its partner."""
    values = parts.values
    if any(theirs != ours for theirs, ours in our_values.items()):
        values = _renumbered(values, our_values, parts.labels.dtype)
    runs = runs_of(parts.labels * (parts.labels == values))
    return summed(runs.values, parts.sizes(runs)[:, None])


def _renumbered(voxels: Array, new_values: dict[int, int], dtype: DType) -> Array:
    """Return a mask's voxels with new values. A value that is not listed becomes 0."""
    old = np.array(sorted(new_values), voxels.dtype)
    new = np.array([new_values[value] for value in sorted(new_values)], dtype)
    result, is_labelled = np.zeros(voxels.shape, dtype), voxels != 0
    held = voxels[is_labelled]
    places = np.searchsorted(old[:-1], held)
    result[is_labelled] = new[places] * (old[places] == held)
    return result
