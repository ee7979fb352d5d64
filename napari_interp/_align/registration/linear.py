"""Search for a matrix: many starts on a coarse level, of which the best is followed to a finer one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_interp._align.registration.climbing import ALL_ENTRIES, climbed, nearest_rigid
from napari_interp._align.registration.levels import Level, Samples
from napari_interp._align.registration.measures import edge_agreement
from napari_interp._align.registration.scans import ReadyScan, Scans, common_spacing
from napari_interp._align.registration.starts import Sweep, likely_starts, sweeps
from napari_interp._core.arrays import Array
from napari_interp._spatial.geometry import per_axis

_SIDES = 20, 44
"""How many voxels the coarse and the middle level have across the smaller scan."""
_CONVINCING = 0.65
"""Once the edges agree this well, no less likely start is tried."""
_PLAUSIBLE = 0.3
"""A given start that leads to this agreement is kept, since it may choose between two like places."""
_AS_GOOD = 1.02
CLEARLY_BETTER = 1.15
"""A less likely start must be this many times as good, because a body is much like itself when turned."""


@dataclass(frozen=True, eq=False)
class Match:
    """A matrix, how well it makes the edges agree, and the share of the points that it keeps inside."""

    matrix: Array
    agreement: float
    overlap: float
    prefers_mirror: bool = False

    @property
    def is_convincing(self) -> bool:
        return self.agreement > _CONVINCING

    @property
    def merit(self) -> float:
        """A small overlap counts for less, since it can agree by chance."""
        return self.agreement * self.overlap**0.5


@dataclass(frozen=True, eq=False)
class _Stage:
    """Points of the smaller scan, and the larger scan at the same resolution."""

    points: Samples
    slopes: Array
    level: Level
    spacing: float

    def climbed(self, matrices: Array, ways: Array | None, last_step: float = 0.05) -> Array:
        return climbed(self.points, self.level, matrices, ways, (self.spacing / 2, last_step * self.spacing))

    def best_of(self, matrices: Array, count: int) -> list[Match]:
        """Keep the best few matrices that differ. The first wins a near tie, as on a sphere."""
        moved = self.points.moved(matrices)
        read, slopes = self.level.read(moved)
        agreements = edge_agreement(self.slopes, matrices[:, :3, :3].mT @ slopes)
        matches = list(map(Match, matrices, agreements.tolist(), np.isfinite(read).mean(axis=1).tolist()))
        kept: list[int] = []
        merits = np.array([match.merit for match in matches])
        merits[0] *= _AS_GOOD
        for place in np.argsort(-merits, kind="stable").tolist():
            apart = np.linalg.norm(moved[kept] - moved[place], axis=1).mean(axis=1)
            if len(kept) < count and (apart > self.spacing).all():
                kept.append(place)
        return [matches[place] for place in kept]


@dataclass(frozen=True, eq=False)
class _Search:
    """A search for the matrix that sends points of the `small` scan to their places in the `large` one."""

    small: ReadyScan
    large: ReadyScan
    is_affine: bool

    def _stage(self, side: int, count: int) -> _Stage:
        spacing = common_spacing((self.small, self.large), side**3)
        points = self.small.level(spacing).points(count)
        _, slopes = self.small.level(spacing).read(points.positions)
        return _Stage(points, slopes, self.large.level(spacing), spacing)

    @cached_property
    def coarse(self) -> _Stage:
        return self._stage(_SIDES[0], 700)

    @cached_property
    def dense(self) -> _Stage:
        """The coarse level with enough points for the twelve numbers of an affine matrix."""
        return self._stage(_SIDES[0], 3000)

    @cached_property
    def middle(self) -> _Stage:
        return self._stage(_SIDES[1], 3000)

    def settled(self, matrices: Array, *unmoved: Array) -> Match:
        """Give the best of some matrices once they have climbed, unless one that stays is as good."""
        if self.is_affine:
            matrices = self.dense.climbed(matrices, ALL_ENTRIES)
        matrices = self.middle.climbed(matrices, ALL_ENTRIES if self.is_affine else None)
        return self.middle.best_of(np.array([*unmoved, *matrices]), 1)[0]

    def from_start(self, start: Array) -> Match:
        """Follow a given start. The coarse level gives it reach, but could also lead a good one astray."""
        if not self.is_affine:
            start = nearest_rigid(start, self.small.geometry.centre)
        ways = ALL_ENTRIES if self.is_affine else None
        near = self.middle.best_of(self.middle.climbed(start[None], ways), 1)[0]
        further = self.settled(
            self.dense.climbed(nearest_rigid(start[None], self.small.geometry.centre), None)
        )
        return further if further.merit > CLEARLY_BETTER * near.merit else near

    def from_sweep(self, sweep: Sweep) -> Match:
        """Follow the sweep's best starts, beside the scans as they lie and with their centres matched."""
        centred = per_axis(1, self.large.geometry.centre - self.small.geometry.centre)
        found = likely_starts(self.small.level(self.coarse.spacing).points(400), self.coarse.level, sweep)
        matrices = self.coarse.climbed(np.array([np.eye(4), centred, *found]), None, last_step=0.1)
        return self.settled(np.array([match.matrix for match in self.dense.best_of(matrices, 4)]), np.eye(4))

    def prefers_mirror(self, best: Match) -> bool:
        """Whether a mirror image matches far better. A body is so symmetrical that it could pass unseen."""
        if CLEARLY_BETTER * best.agreement > 1:
            return False
        centre = self.coarse.points.positions.mean(axis=1)
        mirrors = np.array([per_axis(signs, centre * (1 - signs)) for signs in 1 - 2 * np.eye(3)])
        likeliest = self.dense.best_of(self.coarse.climbed(best.matrix @ mirrors, None), 1)[0]
        return self.settled(likeliest.matrix[None]).merit > CLEARLY_BETTER * best.merit


def best_match(scans: Scans, start: Array | None, is_affine: bool, tell: Callable[[Array], None]) -> Match:
    """Find the matrix from the first scan to the second, to a part of a voxel of the middle level.

    `tell` is given the best matrix so far.
    """
    fixed_mm3, moving_mm3 = (np.prod(scan.geometry.shape) * scan.geometry.voxel_mm3 for scan in scans)
    is_swapped = moving_mm3 < fixed_mm3

    def turned(matrix: Array) -> Array:
        return np.linalg.inv(matrix) if is_swapped else matrix

    search = _Search(*(scans[::-1] if is_swapped else scans), is_affine)
    best = None if start is None else search.from_start(turned(start))
    if best is None or best.agreement < _PLAUSIBLE:
        for sweep in sweeps(search.coarse.level.values.size):
            match = search.from_sweep(sweep)
            if best is None or match.merit > CLEARLY_BETTER * best.merit:
                best = match
            tell(turned(best.matrix))
            if best.is_convincing:
                break
    assert best is not None
    prefers_mirror = start is None and search.prefers_mirror(best)
    return replace(best, matrix=turned(best.matrix), prefers_mirror=prefers_mirror)
