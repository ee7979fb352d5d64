"""The distance in mm from each corner of one label's surface to the surface of another.

Where the two grids have the same corners, that is the distance to the nearest corner of the other surface.
Between any other grids it is the distance to the nearest point on the faces of the other label's voxels,
which comes to the same where the corners do coincide. So neither mask is resampled.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from napari_interp._core.arrays import Array
from napari_interp._measure.surfels import OCTANTS, Surface

_REACH = 8
"""The most voxels along an axis that are searched around a corner."""
_ROUNDS = (0, 1, 7, 27, 81, 179, 389, 619, 865)
"""The steps are tried in rounds, of under 256 each, which end at these counts. A tree is quicker for more."""
_LOOKS_AT_ONCE = 2**17
_LARGEST_BOX = 2**28
"""Surfaces in a box of more voxels than this are left to the tree, which needs no room for the box."""


@dataclass(frozen=True)
class Lattice:
    """The corners of a grid, with the steps from one to its neighbours, shortest first."""

    index_to_mm: Array
    steps: Array
    lengths_mm: Array

    @classmethod
    def of(cls, affine: Array) -> Self:
        linear = affine[:3, :3]
        steps = np.indices((2 * _REACH + 1,) * 3).reshape(3, -1).T - _REACH
        lengths = np.linalg.norm(steps @ linear.T, axis=1)
        # A step that is longer than this may be longer than one beyond the reach, which is not listed.
        sure_mm = (_REACH + 1) / np.linalg.norm(np.linalg.inv(linear), axis=1).max()
        order = np.argsort(lengths)[: min(_ROUNDS[-1], (lengths <= sure_mm).sum())]
        return cls(linear, steps[order], lengths[order])

    def distances(self, corners: Array, targets: Array) -> Array:
        """Return the distance from each of (3, n) corners to the nearest of (3, m) others."""
        distances = self._near_distances(corners, targets)
        far = np.flatnonzero(np.isinf(distances))
        if len(far):
            distances[far] = _nearest(corners[:, far], targets, self.index_to_mm)
        return distances

    def _near_distances(self, corners: Array, targets: Array) -> Array:
        """Look around each corner for a target. Most have one close by, and the rest get infinity."""
        distances = np.full(corners.shape[1], np.inf)
        low = np.minimum(corners.min(axis=1), targets.min(axis=1)) - _REACH
        sides = (np.maximum(corners.max(axis=1), targets.max(axis=1)) + _REACH + 1 - low).tolist()
        if math.prod(sides) > _LARGEST_BOX:
            return distances
        strides = np.array([sides[1] * sides[2], sides[2], 1])
        is_target = np.zeros(math.prod(sides), np.uint8)
        is_target[_flat(targets, strides) - low @ strides] = 1
        places, jumps = _flat(corners, strides) - low @ strides, self.steps @ strides
        waiting = np.arange(len(places))
        for start, stop in itertools.pairwise(_ROUNDS):
            if not len(waiting) or start >= len(jumps):
                break
            found = _first_hits(is_target, places[waiting], jumps[start:stop], self.lengths_mm[start:stop])
            distances[waiting] = found
            waiting = waiting[np.isinf(found)]
        return distances


def _flat(corners: Array, strides: Array) -> Array:
    return corners[0] * strides[0] + corners[1] * strides[1] + corners[2]


def _first_hits(is_target: Array, places: Array, jumps: Array, lengths_mm: Array) -> Array:
    """Return for each place the length of the first jump that lands on a target, or infinity."""
    # The first jump has the highest rank, and a miss has rank 0.
    ranks = np.arange(len(jumps), 0, -1, dtype=np.uint8)[:, None]
    count = _LOOKS_AT_ONCE // len(jumps)
    best = [
        (is_target.take(jumps[:, None] + places[start : start + count], mode="wrap") * ranks).max(axis=0)
        for start in range(0, len(places), count)
    ]
    return np.append(np.inf, lengths_mm[::-1]).take(np.concatenate(best))


def _nearest(points: Array, targets: Array, index_to_mm: Array, within_mm: float = np.inf) -> Array:
    """Return the distance from each of (3, n) indices to the nearest of (3, m) others."""
    tree = KDTree((index_to_mm @ targets).T, leafsize=32, balanced_tree=False, compact_nodes=False)
    return tree.query((index_to_mm @ points).T, distance_upper_bound=within_mm)[0]


def distances_to_faces(points: Array, surface: Surface, affine: Array) -> Array:
    """Return the distance from each of (3, n) points, counted in corners of a grid, to a surface on it.

    The nearest point is a corner, or it lies on an edge or a face that is level with the point along the one
    or two axes that it spans. On a sheared grid a point that is not level can be slightly nearer.
    """
    linear = affine[:3, :3]
    to_corner = _nearest(points, surface.corners, linear)
    aside_mm = (points - np.rint(points)) * np.linalg.norm(linear, axis=0)[:, None]
    # Along a spanned axis the cells are moved so far apart that a point finds only those of its own.
    within_mm = to_corner.max() + 1
    apart = 2 * within_mm * np.linalg.norm(np.linalg.inv(linear), axis=1)
    distances = to_corner.copy()
    for spans in sorted(OCTANTS[1:7] == 1, key=sum, reverse=True):
        # An edge or a face ends in corners, so it can be only so much nearer than the nearest corner.
        open_ = np.flatnonzero(to_corner**2 - (aside_mm[spans] ** 2).sum(axis=0) < distances**2 - 1e-12)
        cells = np.where(spans[:, None], np.floor(points[:, open_]), points[:, open_])
        found = _nearest(cells, _starts(surface, spans), linear * np.where(spans, apart, 1), within_mm)
        distances[open_] = np.minimum(distances[open_], found)
    return distances


def _starts(surface: Surface, spans: Array) -> Array:
    """Return the corners from which an edge or a face of the surface runs up the axes that it `spans`."""
    beside = sum(1 << bit for bit, octant in enumerate(OCTANTS) if octant[spans].all())
    held = surface.codes & beside
    return surface.corners[:, (held != 0) & (held != beside)]
