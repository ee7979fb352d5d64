"""Find a point that shows a label well. Its centroid may not: that of a rib lies in the lung."""

import numpy as np
from scipy.ndimage import distance_transform_edt

from napari_interp._core.arrays import Array, Shape, box_start
from napari_interp._measure.rows import title_of
from napari_interp._measure.runs import in_memory_order, read_box, runs_of, walk_mask
from napari_interp._spatial.description import Label
from napari_interp._spatial.geometry import map_points
from napari_interp._spatial.volume import Volume

_RUNS_PER_PIECE = 256
_REACH = 24
"""The deepest voxel is looked for within this many voxels of a first guess."""
_DEEP_ENOUGH = 0.7
"""A share of the greatest depth. Among the voxels that are this deep, the most central one is taken."""


def point_inside(labels: Volume, label: Label, *, at: Shape = ()) -> Array:
    """Return the RAS mm of a voxel that has this label, lies deep inside it, and is near its centroid.

    `at` holds the indices of the leading axes. The label's layer, if it has one, is the last of them.
    """
    mask = in_memory_order(labels)
    item = tuple(at) or (0,) * (len(mask.shape) - 3)
    if item and label.layer is not None:
        item = (*item[:-1], label.layer)
    middles, lengths, weights = _some_runs(mask, item, label)
    centroid = np.average(middles, axis=0, weights=weights)

    def nearest_to_centroid(indices: Array) -> Array:
        return indices[np.linalg.norm((indices - centroid) @ mask.affine[:3, :3].T, axis=1).argmin()]

    # Short runs are passed over, or a stray speck between two lungs would stand for them.
    is_long = lengths >= np.average(lengths, weights=weights) / 2
    guess = nearest_to_centroid(middles[is_long]).astype(int)
    box = tuple(slice(max(at - _REACH, 0), min(at + _REACH + 1, n)) for at, n in zip(guess, mask.shape[-3:]))
    inside = np.pad(read_box(mask, item, box) == label.value, 1)
    depth = distance_transform_edt(inside, sampling=mask.spacing)[1:-1, 1:-1, 1:-1]
    deep = np.argwhere(depth >= _DEEP_ENOUGH * depth.max()) + box_start(box)
    return map_points(mask.affine, nearest_to_centroid(deep))


def _some_runs(mask: Volume, item: Shape, label: Label) -> tuple[Array, Array, Array]:
    """Return the middles and the lengths of a sample of the label's runs, and the voxels each stands for."""

    def in_piece(origin: Shape, piece: Array) -> Array:
        chosen = piece == label.value
        if not chosen.any():
            return np.empty((0, 5))
        runs = runs_of(chosen)
        step = 1 + len(runs.lengths) // _RUNS_PER_PIECE
        return np.column_stack([runs.points(origin, 0.5), runs.lengths, runs.lengths * step])[::step]

    sample = walk_mask(mask, item, in_piece, np.concatenate, None)
    if not len(sample):
        raise ValueError(f"{title_of(label)} has no voxel in this mask; measure it again")
    return sample[:, :3], sample[:, 3], sample[:, 4]
