"""Labels by their shapes. Distances are found in small bricks, and only about the boundaries."""

import math

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._kernels.edges import remap
from napari_interp._kernels.shapes import LabelShapes, located, rival_steps
from napari_interp._kernels.taps import TIED_WEIGHT, Lookup, axis_taps, each_tap

_BRICK, _CELLS = 8, 5
"""The voxels along a brick's side, and the cells whose four taps all lie in it."""
_VALUES_AT_ONCE = 2**20


def sample_shapes(block: Array, origin: Shape, lookup: Lookup, index: Array) -> Array:
    """Return the label at each of (3, points) indices, as (batch, points)."""
    assert lookup.shapes
    axes = zip(index, lookup.input_shape, lookup.shapes.is_copied)
    position = np.array([located(along, length, lookup.sampling, copied) for along, length, copied in axes])
    # A corner with no weight counts as the one below it, so that the direction of an axis plays no part.
    corners = [
        (np.where(weight > 0, voxel, voxel[:, :1]), weight)
        for voxel, weight in axis_taps(block, origin, lookup, position)
    ]
    labels, *others = (values for values, _ in each_tap(block, corners, lookup.fill, block.dtype))
    is_mixed = np.any([other != labels for other in others], axis=0)
    step = _VALUES_AT_ONCE // 4**3
    for volume, found, mixed in zip(block, labels, map(np.flatnonzero, is_mixed)):
        for points in np.split(mixed, range(step, len(mixed), step)) if len(mixed) else ():
            found[points] = _deepest(volume, origin, lookup, position[:, points])
    return labels


def _windows(volume: Array, origin: Shape, lookup: Lookup, lines: list[Array]) -> Array:
    """Read the labels at every combination of three (windows, n) runs of indices, through the edge rule."""
    voxels = []
    for line, length, start in zip(lines, lookup.input_shape, origin):
        voxels.append(remap(line, length, lookup.sampling.tap_edge) - start)
    z, y, x = (voxel.clip(0, size - 1) for voxel, size in zip(voxels, volume.shape))
    labels = volume[z[:, :, None, None], y[:, None, :, None], x[:, None, None, :]]
    for axis, (voxel, size) in enumerate(zip(voxels, volume.shape), 1):
        np.moveaxis(labels, axis, 1)[(voxel < 0) | (voxel >= size)] = np.array(lookup.fill, labels.dtype)
    return labels


def _deepest(volume: Array, origin: Shape, lookup: Lookup, position: Array) -> Array:
    """Return the label whose distance is highest at each position. A tie goes to the lower label."""
    assert lookup.shapes
    below = np.floor(position).astype(np.intp)
    axes = zip(below, position - below, lookup.shapes.is_copied)
    lines = [voxel[:, None] + rival_steps(fraction, is_copied) for voxel, fraction, is_copied in axes]
    around = np.sort(_windows(volume, origin, lookup, lines).reshape(-1, 4**3), axis=1)
    is_new = np.insert(around[:, 1:] != around[:, :-1], 0, True, axis=1)
    point, rivals = np.nonzero(is_new)[0], around[is_new]
    depths = np.full(around.shape, -np.inf)
    depths[is_new] = _depths(volume, origin, lookup, rivals, position[:, point])
    leads = depths >= depths.max(axis=1, keepdims=True) - TIED_WEIGHT
    return around[np.arange(len(around)), leads.argmax(axis=1)]


def _depths(volume: Array, origin: Shape, lookup: Lookup, labels: Array, position: Array) -> Array:
    """Return the interpolated distance of each label at its own position."""
    shapes = lookup.shapes
    assert shapes
    brick = np.floor(position).astype(np.intp) // _CELLS
    order = np.lexsort((*brick, labels))
    labels, position, brick = labels[order], position[:, order], brick[:, order]
    is_first = np.insert((labels[1:] != labels[:-1]) | np.diff(brick).any(axis=0), 0, True)
    numbers, firsts = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
    step = max(1, _VALUES_AT_ONCE // math.prod(_BRICK + 2 * margin for margin in shapes.margins))
    depths = np.empty(len(labels))
    for start in range(0, len(firsts), step):
        some, users = firsts[start : start + step], slice(*np.searchsorted(numbers, (start, start + step)))
        lines = [
            _CELLS * along[some, None] + np.arange(-1 - margin, _BRICK - 1 + margin)
            for along, margin in zip(brick, shapes.margins)
        ]
        distances = shapes.distances(
            _windows(volume, origin, lookup, lines) == labels[some, None, None, None]
        )
        within = position[:, users] - _CELLS * brick[:, users]
        depths[order[users]] = _blended(shapes, distances, numbers[users] - start, within)
    return depths


def _blended(shapes: LabelShapes, bricks: Array, numbers: Array, position: Array) -> Array:
    """Interpolate the bricks of these numbers, at positions that count from each one's second voxel."""
    below = position.astype(np.intp)
    taps = np.lib.stride_tricks.sliding_window_view(bricks, (4, 4, 4), axis=(1, 2, 3))[(numbers, *below)]
    for axis in range(3):
        taps = np.einsum("pk...,pk->p...", taps, shapes.weights(axis, position[axis] - below[axis]))
    return taps
