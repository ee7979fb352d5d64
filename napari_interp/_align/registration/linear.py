"""Search for a matrix: many starts on a coarse level, of which the best is followed to a finer one."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np

from napari_interp._align.registration.climbing import ALL_ENTRIES, climbed, nearest_rigid
from napari_interp._align.registration.levels import Level, Samples
from napari_interp._align.registration.measures import edge_agreement
from napari_interp._align.registration.scans import ReadyScan, Scans, common_spacing, levels_of
from napari_interp._align.registration.starts import Sweep, likely_starts, sweeps
from napari_interp._core.arrays import Array
from napari_interp._spatial.geometry import matrix_from, per_axis

_SIDES = 20, 44
"""How many voxels the coarse and the middle level have across the smaller scan."""
_CONVINCING = 0.65
"""Once the edges agree this well, no less likely start is tried."""
_MODEST, _PERFECT = 0.42, 0.98
"""Agreements. Unrelated scans that stand out stay below the first, and nothing beats the second."""
_TINY_OVERLAP, _FEWEST_POINTS = 0.15, 30
_PLAUSIBLE = 0.3
"""A given start that leads to this agreement is kept, since it may choose between two like places."""
_AS_GOOD, _FAR_BETTER = 1.02, 1.4
"""Two other ratios of merit: that of a near tie, and that at which a rival is ruled out."""
_MIRRORS = 1 - 2 * np.eye(3)
CLEARLY_BETTER = 1.15
"""A less likely start must be this many times as good, because a body is much like itself when turned."""


@dataclass(frozen=True, eq=False)
class Match:
    """A matrix, how well it makes the edges agree, and the share of the points that it keeps inside."""

    matrix: Array
    agreement: float
    overlap: float
    runner_up: float | None = None
    """The merit of the best match that was found elsewhere, if any was looked for."""
    prefers_mirror: bool = False
    """Whether a mirror image matches clearly better. A body is so symmetrical that this could pass unseen."""

    @property
    def is_convincing(self) -> bool:
        return self.agreement > _CONVINCING

    @property
    def merit(self) -> float:
        """An outline alone can agree well, so the last part counts most. A small overlap counts for less."""
        weight = self.overlap**0.5 * min(self.overlap / _TINY_OVERLAP, 1)
        return math.atanh(min(max(self.agreement, 0), _PERFECT)) * weight

    @property
    def has_rival(self) -> bool:
        return self.runner_up is not None and self.merit < _FAR_BETTER * self.runner_up

    @property
    def stands_out(self) -> bool:
        """Whether it is so much better than any other that even a modest agreement is no accident."""
        return self.runner_up is not None and self.merit > 2 * self.runner_up and self.agreement > _MODEST

    def beats(self, likelier: "Match") -> bool:
        return self.merit > CLEARLY_BETTER * likelier.merit

    @property
    def is_unbeatable(self) -> bool:
        return self.agreement > _PERFECT and self.overlap > _TINY_OVERLAP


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
    seen: list[Match] = field(default_factory=list)
    """Every match that has been settled."""

    def _stage(self, side: int, count: int) -> _Stage:
        spacing = common_spacing((self.small, self.large), side**3)
        small, large = levels_of((self.small, self.large), spacing)
        points = small.points(count)
        if len(points.values) < _FEWEST_POINTS or np.isnan(large.values).all():
            raise ValueError("too little of a scan is left to register, beside its padding, NaN and mask")
        return _Stage(points, small.read(points.positions)[1], large, spacing)

    @cached_property
    def coarse(self) -> _Stage:
        return self._stage(_SIDES[0], 550)

    @cached_property
    def dense(self) -> _Stage:
        """The coarse level with enough points for the twelve numbers of an affine matrix."""
        return self._stage(_SIDES[0], 3000)

    @cached_property
    def middle(self) -> _Stage:
        return self._stage(_SIDES[1], 3000)

    def settled(self, matrices: Array, *unmoved: Array) -> Match:
        """Give the best of some rigid matrices once they have climbed, unless one that stays is as good."""
        found = self.middle.climbed(matrices, None)
        if self.is_affine:
            # The coarse level has the reach for another size, but little to go by except the outline.
            starts = np.array([*found, *self.dense.climbed(matrices, ALL_ENTRIES)])
            found = np.array([*found, *self.middle.climbed(starts, ALL_ENTRIES)])
        matches = self.middle.best_of(np.array([*unmoved, *found]), 3)
        self.seen.extend(matches)
        return matches[0]

    def from_start(self, start: Array) -> Match:
        """Follow a given start. The coarse level gives it reach, but could also lead a good one astray."""
        if not self.is_affine:
            start = nearest_rigid(start, self.small.geometry.centre)
        ways = ALL_ENTRIES if self.is_affine else None
        near = self.middle.best_of(self.middle.climbed(start[None], ways), 1)[0]
        further = self.settled(
            self.dense.climbed(nearest_rigid(start[None], self.small.geometry.centre), None)
        )
        return further if further.beats(near) else near

    def from_sweep(self, sweep: Sweep) -> Match:
        """Follow the sweep's best starts, beside the scans as they lie and with their centres matched."""
        centred = per_axis(1, self.large.geometry.centre - self.small.geometry.centre)
        found = likely_starts(self.small.level(self.coarse.spacing).points(300), self.coarse.level, sweep)
        matrices = self.coarse.climbed(np.array([np.eye(4), centred, *found]), None, last_step=0.1)
        return self.settled(np.array([match.matrix for match in self.dense.best_of(matrices, 4)]), np.eye(4))

    def rival(self, best: Match, signs: Array) -> Match:
        """Give the best match that flips the small scan along its main axes, by one of these (k, 3) signs."""
        positions = self.dense.points.positions
        centre = positions.mean(axis=1)
        # A round body has no main axes, but mostly lies along those of the scanner.
        frames = matrix_from(np.linalg.eigh(np.cov(positions))[1], centre), per_axis(1, centre)
        flips = np.array([frame @ per_axis(one) @ np.linalg.inv(frame) for frame in frames for one in signs])
        matrices = self.coarse.climbed(nearest_rigid(best.matrix @ flips, centre), None, last_step=0.1)
        return self.settled(self.dense.best_of(matrices, 1)[0].matrix[None])

    def widely(self, best: Match | None, tell: Callable[[Array], None]) -> Match:
        """Sweep until a match is convincing, and is far better than it would be the other way up."""
        for sweep in sweeps(self.coarse.level.values.size):
            match = self.from_sweep(sweep)
            if best is not None and not match.beats(best):
                continue
            tell(match.matrix)
            if match.is_unbeatable:
                return match
            turned = self.rival(match, -_MIRRORS)
            best, other = (turned, match) if turned.beats(match) else (match, turned)
            if best.is_convincing and best.merit > _FAR_BETTER * other.merit:
                break
        assert best is not None
        if best.is_unbeatable:
            return best
        moves = self.coarse.points.moved(np.array([match.matrix - best.matrix for match in self.seen]))
        elsewhere = compress(self.seen, np.linalg.norm(moves, axis=1).mean(axis=1) > 2 * self.coarse.spacing)
        runner_up = max((match.merit for match in elsewhere), default=0.0)
        return replace(best, runner_up=runner_up, prefers_mirror=self.rival(best, _MIRRORS).beats(best))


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
        best = search.widely(best, lambda matrix: tell(turned(matrix)))
    return replace(best, matrix=turned(best.matrix))
