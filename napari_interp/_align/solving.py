"""Find the positions that a transform sends to given ones, by Newton's method."""

from dataclasses import dataclass

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._spatial.geometry import Geometry, matrix_from
from napari_interp._spatial.transforms import Affine, Chain, Transform, applied, own_grid, steps_of

_STEPS = 30
_SHARES_OF_A_STEP = (1, 1 / 4, 1 / 16, 1 / 64)
_LEAPS = (1, 3, 9)
"""A point that is stuck starts again this many times its miss further on."""
_DIFFERENCE = 0.05
"""Slopes are taken over this share of a voxel. A shorter one would show a transform's float32 rounding."""
TOLERANCE = 1e-3
"""The share of a voxel by which a solution may miss."""


@dataclass(frozen=True, eq=False)
class Solver:
    """Finds where any points come from. `start` is the inverse of the affine that is most like `forward`."""

    forward: Transform
    start: Affine
    voxel_mm: float

    @classmethod
    def near(cls, forward: Transform, grid: Geometry) -> "Solver":
        """Make a solver for targets on or near `grid`, which lies where the transform sends its points."""
        voxel_mm = float(grid.spacing.min())
        reach_mm = float(np.ptp(grid.corners, axis=0).max()) / 8
        centre = (own_grid(forward) or grid).centre[None]
        continued = without_edges(forward)
        centre, _ = solved(continued, grid.centre[None], centre, voxel_mm)
        moved = applied(continued, centre.copy())
        both_ways = [_slopes_at(continued, centre, moved, step)[:, 0] for step in (reach_mm, -reach_mm)]
        slope = np.mean(both_ways, axis=0).T
        matrix = matrix_from(slope, moved[0] - slope @ centre[0])
        is_usable = np.isfinite(matrix).all() and not is_singular(matrix)
        return cls(forward, Affine(np.linalg.inv(matrix) if is_usable else np.eye(4)), voxel_mm)

    def __call__(self, targets: Array, guesses: Array | None = None) -> tuple[Array, Array]:
        """Return (n, 3) positions, and the mm by which each misses its target.

        A field jumps to the identity at its edge, and nothing is sent into the gap that this leaves. So it is
        taken to go on as at its edge, wherever it has no true inverse.
        """
        guesses = self.start(targets) if guesses is None else guesses
        continued = without_edges(self.forward)
        points, misses = solved(continued, targets, guesses, self.voxel_mm)
        for leap in _LEAPS:
            self._retry(continued, targets, points, misses, leap)
        if continued is not self.forward:
            true_points, true_misses = solved(self.forward, targets, points, self.voxel_mm)
            is_true = true_misses <= TOLERANCE * self.voxel_mm
            points[is_true], misses[is_true] = true_points[is_true], true_misses[is_true]
        points[np.isinf(misses)] = np.nan
        return points, misses

    def _retry(self, forward: Transform, targets: Array, points: Array, misses: Array, leap: float) -> None:
        """Solve stuck points again, in place, from beyond the fold at which Newton's method stalled."""
        stuck = np.flatnonzero(np.isfinite(misses) & (misses > TOLERANCE * self.voxel_mm))
        if len(stuck):
            way = self.start(targets[stuck]) - self.start(applied(forward, points[stuck]))
            way *= 1 + self.voxel_mm / misses[stuck, None]
            again, still = solved(forward, targets[stuck], points[stuck] + leap * way, self.voxel_mm)
            helps = still < misses[stuck]
            points[stuck[helps]], misses[stuck[helps]] = again[helps], still[helps]


def is_singular(matrix: Array) -> bool:
    return bool(np.linalg.matrix_rank(matrix[:3, :3], rtol=1e-12) < 3)


def nearest_affine(transform: Transform, grid: Geometry) -> Affine:
    """Fit a matrix to what a transform does within a grid."""
    if isinstance(transform, Affine):
        return transform
    points = grid.lattice(8)
    moved = _moved(transform, points)
    is_known = np.isfinite(moved).all(axis=1)
    rows = np.linalg.lstsq(np.insert(points, 3, 1, axis=1)[is_known], moved[is_known])[0]
    return Affine(matrix_from(rows[:3].T, rows[3]))


def without_edges(transform: Transform) -> Transform:
    """The transform with each field or B-spline going on as at its edge, or itself if it has none."""
    steps = steps_of(transform)
    continued = [getattr(step, "continued", step) for step in steps]
    return transform if continued == steps else Chain(tuple(continued))


def misses_mm(transform: Transform, points: Array, targets: Array) -> Array:
    """How far from its target each of (n, 3) points is sent. It is infinite where NaN comes out."""
    return _lengths(_moved(transform, points) - targets)


def solved(transform: Transform, targets: Array, guesses: Array, voxel_mm: float) -> tuple[Array, Array]:
    """Return the (n, 3) positions that come nearest to the targets, and how many mm each still misses by."""
    points = guesses.copy()
    errors = _moved(transform, points) - targets
    misses = _lengths(errors)
    busy = np.flatnonzero(np.isfinite(misses) & (misses > TOLERANCE * voxel_mm))
    for _ in range(_STEPS):
        if not len(busy):
            break
        slopes = _slopes_at(transform, points[busy], errors[busy] + targets[busy], _DIFFERENCE * voxel_mm)
        waiting, steps = busy, _newton_steps(slopes, errors[busy])
        # Where the transform bends, a whole step can overshoot. A point that no step helps is given up.
        for share in _SHARES_OF_A_STEP:
            tried = points[waiting] - share * steps
            tried_errors = _moved(transform, tried) - targets[waiting]
            tried_misses = _lengths(tried_errors)
            helps = tried_misses < misses[waiting]
            helped = waiting[helps]
            points[helped] = tried[helps]
            errors[helped] = tried_errors[helps]
            misses[helped] = tried_misses[helps]
            waiting, steps = waiting[~helps], steps[~helps]
            if not len(waiting):
                break
        goes_on = (misses[busy] > TOLERANCE * voxel_mm) & ~np.isin(busy, waiting)
        busy = busy[goes_on]
    return points, misses


def _slopes_at(transform: Transform, points: Array, moved: Array, step_mm: float) -> Array:
    """The (3, n, 3) slopes along x, y and z, at (n, 3) points that the transform sends to `moved`."""
    return np.array([(_moved(transform, points + step) - moved) / step_mm for step in step_mm * np.eye(3)])


def _newton_steps(slopes: Array, errors: Array) -> Array:
    """Solve for steps by Cramer's rule. `np.linalg.solve` is slower, and stops at one singular point."""
    a, b, c = slopes
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        cofactors = np.array([np.cross(b, c), np.cross(c, a), np.cross(a, b)])
        steps = np.einsum("knc,nc->nk", cofactors, errors) / np.einsum("nc,nc->n", cofactors[0], a)[:, None]
    return np.nan_to_num(steps, nan=0, posinf=0, neginf=0)


def _moved(transform: Transform, points: Array) -> Array:
    # A copy, because a transform may work in place.
    with np.errstate(invalid="ignore", over="ignore"):
        return applied(transform, points.copy())


def _lengths(vectors: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        lengths = np.sqrt(np.einsum("nc,nc->n", vectors, vectors))
    return np.where(np.isnan(lengths), np.inf, lengths)
