"""Hausdorff distances, mean surface distance and surface Dice between the labels of two masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._core.threads import Progress, run_tasks, stage
from napari_interp._measure.dice import Segment, SegmentPair
from napari_interp._measure.distances import Lattice, distances_to_faces
from napari_interp._measure.overlaps import lined_up
from napari_interp._measure.surfels import OCTANTS, Surface, areas_by_code, octants_in, surfaces_of
from napari_interp._spatial.geometry import map_points, per_axis
from napari_interp._spatial.volume import Volume

_PERCENTILE = 0.95
_ROUNDING = 1e-6
"""A distance within this share of the tolerance equals it. Headers store their spacing as float32."""


class SurfaceScores(NamedTuple):
    hd95_mm: float
    hd_mm: float
    assd_mm: float
    surface_dice: float
    worst_point: Array


UNANSWERED = np.inf, np.inf, np.inf, 0.0
"""The four scores of a label that one mask lacks."""


@dataclass(frozen=True)
class _Side:
    """One of the two masks, with what it takes to measure from its surfaces to those of the other."""

    mask: Volume
    other: Volume
    to_other: Array
    """The matrix from the corners of its grid to those of the other's."""
    areas: Array
    surfaces: dict[Shape, dict[int, Surface]]

    def surface(self, segment: Segment) -> Surface:
        return self.surfaces[segment.item][segment.value]


def surface_scores(
    masks: tuple[Volume, Volume], pairs: Sequence[SegmentPair], tolerance: float, progress: Progress | None
) -> list[SurfaceScores]:
    """Score each pair of labels. Memory grows with their surfaces, and not with their number."""
    second, first, matrix, _ = lined_up(masks[1], masks[0])
    shares_corners = np.array_equal(matrix, per_axis(1, matrix[:3, 3].round()))
    lattice = Lattice.of(first.affine) if shares_corners else None
    to_first = per_axis(1, 0.5) @ matrix @ per_axis(1, -0.5)
    sides = (
        _side(first, second, np.linalg.inv(to_first), [pair[0] for pair in pairs], stage(progress, 0, 4)),
        _side(second, first, to_first, [pair[1] for pair in pairs], stage(progress, 1, 4)),
    )
    scores: dict[int, SurfaceScores] = {}

    def score(row: int, ours: Segment | None, theirs: Segment | None) -> None:
        if ours and theirs:
            scores[row] = _scored(sides, (ours, theirs), lattice, tolerance)
        elif alone := ours or theirs:
            scores[row] = SurfaceScores(*UNANSWERED, _central(sides[0 if ours else 1], alone))

    run_tasks([partial(score, row, *pair) for row, pair in enumerate(pairs)], stage(progress, 1, 2))
    return [scores[row] for row in range(len(pairs))]


def _side(
    mask: Volume, other: Volume, to_other: Array, segments: list[Segment | None], progress: Progress | None
) -> _Side:
    items = list(dict.fromkeys(segment.item for segment in segments if segment))
    surfaces = {
        item: surfaces_of(mask, item, stage(progress, at, len(items))) for at, item in enumerate(items)
    }
    return _Side(mask, other, to_other, areas_by_code(mask.affine), surfaces)


def _scored(
    sides: tuple[_Side, _Side], segments: tuple[Segment, Segment], lattice: Lattice | None, tolerance: float
) -> SurfaceScores:
    surfaces = [side.surface(segment) for side, segment in zip(sides, segments)]
    distances = [_distances(sides[one], surfaces[one], surfaces[1 - one], lattice) for one in (0, 1)]
    areas = [side.areas.take(surface.codes) for side, surface in zip(sides, surfaces)]
    worse = int(distances[1].max() > distances[0].max())
    worst = int(distances[worse].argmax())
    all_distances, all_areas = np.concatenate(distances), np.concatenate(areas)
    return SurfaceScores(
        hd95_mm=max(map(_percentile, distances, areas)),
        hd_mm=distances[worse][worst],
        assd_mm=(all_distances * all_areas).sum() / all_areas.sum(),
        surface_dice=(all_areas * (all_distances <= tolerance * (1 + _ROUNDING))).sum() / all_areas.sum(),
        worst_point=_wrong_voxel(sides[worse], surfaces[worse], worst, segments[1 - worse]),
    )


def _distances(side: _Side, surface: Surface, other: Surface, lattice: Lattice | None) -> Array:
    if lattice:
        return lattice.distances(surface.corners + side.to_other[:3, 3:].round().astype(int), other.corners)
    points = map_points(side.to_other, surface.corners.T).T
    return distances_to_faces(points, other, side.other.affine)


def _percentile(distances: Array, areas: Array) -> float:
    """Return the least distance within which 95% of the area lies."""
    apart = np.flatnonzero(distances > 0)
    farthest_first = apart[np.argsort(distances[apart])[::-1]]
    # Exactly 95% is enough, whichever way the sums were rounded.
    beyond = np.searchsorted(np.cumsum(areas[farthest_first]), (1 - _PERCENTILE + 1e-12) * areas.sum())
    return distances[farthest_first[beyond]] if beyond < len(apart) else 0.0


def _wrong_voxel(side: _Side, surface: Surface, place: int, partner: Segment) -> Array:
    """Return the RAS mm of a voxel at one corner, in which the masks differ. A slice through it shows why."""
    index = np.floor(side.to_other[:3] @ (*surface.corners[:, place], 1)).astype(int).tolist()
    is_on_grid = all(0 <= at < length for at, length in zip(index, side.other.shape[-3:]))
    is_in_partner = is_on_grid and bool(side.other.data[(*partner.item, *index)] == partner.value)
    return _voxel_at(side, surface, place, has_label=not is_in_partner)


def _central(side: _Side, segment: Segment) -> Array:
    """Return the RAS mm of a voxel of a label, near the middle of its surface."""
    surface = side.surface(segment)
    from_middle = side.mask.affine[:3, :3] @ (surface.corners - surface.corners.mean(axis=1, keepdims=True))
    return _voxel_at(side, surface, int((from_middle**2).sum(axis=0).argmin()), has_label=True)


def _voxel_at(side: _Side, surface: Surface, place: int, *, has_label: bool) -> Array:
    octant = OCTANTS[octants_in(surface.codes[place]) == has_label][0]
    return side.mask.affine[:3] @ (*(surface.corners[:, place] - 1 + octant), 1)
