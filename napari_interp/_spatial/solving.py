"""Find the positions that a transform sends to given ones, by Newton's method."""

import numpy as np

from napari_interp._kernels.arrays import Array
from napari_interp._spatial.transforms import Transform, applied

_STEPS = 30
_SHARES_OF_A_STEP = (1, 1 / 4, 1 / 16, 1 / 64)
_DIFFERENCE = 0.05
"""Slopes are taken over this share of a voxel. A shorter one would show a transform's float32 rounding."""
TOLERANCE = 1e-3
"""The share of a voxel by which a solution may miss."""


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
        slopes = slopes_at(transform, points[busy], errors[busy] + targets[busy], _DIFFERENCE * voxel_mm)
        waiting, steps = busy, _newton_steps(slopes, errors[busy])
        # Where the transform bends, a whole step can overshoot. A point that no step helps is given up.
        for share in _SHARES_OF_A_STEP:
            tried = points[waiting] - share * steps
            tried_errors = _moved(transform, tried) - targets[waiting]
            tried_misses = _lengths(tried_errors)
            helps = tried_misses < misses[waiting]
            helped = waiting[helps]
            points[helped], errors[helped] = tried[helps], tried_errors[helps]
            misses[helped] = tried_misses[helps]
            waiting, steps = waiting[~helps], steps[~helps]
            if not len(waiting):
                break
        goes_on = (misses[busy] > TOLERANCE * voxel_mm) & ~np.isin(busy, waiting)
        busy = busy[goes_on]
    return points, misses


def slopes_at(transform: Transform, points: Array, moved: Array, step_mm: float) -> Array:
    """The (3, n, 3) slopes along x, y and z, at (n, 3) points that the transform sends to `moved`."""
    return np.array([(_moved(transform, points + step) - moved) / step_mm for step in step_mm * np.eye(3)])


def _newton_steps(slopes: Array, errors: Array) -> Array:
    """Use Cramer's rule. `np.linalg.solve` is slower, and one singular point would stop it for all."""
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
