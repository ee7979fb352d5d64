"""Improve matrices step by step, until the points that they move read what they hold."""

from collections.abc import Callable

import numpy as np

from napari_interp._align.registration.levels import Level, Samples
from napari_interp._align.registration.measures import information_forces
from napari_interp._core.arrays import Array
from napari_interp._spatial.geometry import per_axis

ALL_ENTRIES = np.eye(12).reshape(12, 3, 4)
"""The ways in which an affine matrix can change: each entry of its first three rows by itself."""
_MOST_STEPS = 40
_DAMPING = 0.02
"""A move that the slopes say little about, such as one along a tube, is held back by this much."""


def nearest_rigid(matrices: Array, centre: Array) -> Array:
    """Take the stretch out of (..., 4, 4) matrices, and keep where they send `centre`."""
    left, _, right = np.linalg.svd(matrices[..., :3, :3])
    rigid = matrices.copy()
    rigid[..., :3, :3] = left @ right
    rigid[..., :3, 3] += (matrices - rigid)[..., :3, :3] @ centre
    return rigid


def changed(matrices: Array, changes: Array, centre: Array, is_rigid: bool) -> Array:
    """Add (k, 3, 4) changes, which act on positions less `centre`, to (k, 4, 4) matrices."""
    matrices = matrices.copy()
    matrices[:, :3] += changes @ per_axis(1, -centre)
    return nearest_rigid(matrices, centre) if is_rigid else matrices


def rigid_ways(matrices: Array) -> Array:
    """Give the six ways in which each rigid matrix can change, as (matrices, 6, 3, 4)."""
    ways = np.zeros((len(matrices), 6, 3, 4))
    ways[:, :3, :, :3] = np.cross(np.eye(3)[:, None], np.eye(3)) @ matrices[:, None, :3, :3]
    ways[:, 3:, :, 3] = np.eye(3)
    return ways


def climbed(
    points: Samples,
    level: Level,
    matrices: Array,
    ways: Array | None,
    lengths: tuple[float, float],
    forces: Callable[[Array, Array], Array] = information_forces,
) -> Array:
    """Move each of (k, 4, 4) matrices uphill, in the given `ways` or else rigidly.

    The direction is that of the Gauss-Newton method. A step's length is the RMS move of the points in mm. It
    starts at the first of `lengths`, and is halved whenever the direction turns back, down to the second.
    """
    first_step, last_step = lengths
    centre = points.positions.mean(axis=1)
    arms = np.vstack([points.positions - centre[:, None], np.ones(len(points.values))])
    # For a change of the twelve entries, this gives the mean square move of the points.
    moves = np.kron(np.eye(3), arms @ arms.T / arms.shape[1] + np.diag([1, 1, 1, 0]) * last_step**2)
    arms = arms.astype(np.float32)
    matrices, steps = matrices.copy(), np.full(len(matrices), first_step)
    changes = np.zeros((len(matrices), 12))
    for _ in range(_MOST_STEPS):
        if not len(busy := np.flatnonzero(steps >= last_step)):
            break
        read, slopes = level.read(points.moved(matrices[busy]))
        slopes = np.where(np.isnan(read)[:, None], np.float32(0), slopes)
        terms = (slopes[:, :, None] * arms).reshape(len(busy), 12, -1)
        uphill = (terms @ forces(points.values, read).astype(np.float32)[..., None])[..., 0]
        stiffness = (terms @ terms.mT).astype(np.float64)
        stiffness += moves * (_DAMPING * np.square(slopes).sum(axis=(1, 2))[:, None, None] / 3 + 1e-20)
        basis = rigid_ways(matrices[busy]) if ways is None else ways
        basis = basis.reshape(*basis.shape[:-2], 12)
        amounts = np.linalg.solve(basis @ stiffness @ basis.mT, basis @ uphill[..., None])
        change = (basis.mT @ amounts)[..., 0]
        trend = (changes[busy] * uphill).sum(axis=1)
        steps[busy] = np.minimum(steps[busy] * np.where(trend < 0, 0.5, 1.1), first_step)
        sizes = np.sqrt(((change @ moves) * change).sum(axis=1)) + 1e-30
        changes[busy] = change = change * (steps[busy] / sizes)[:, None]
        matrices[busy] = changed(matrices[busy], change.reshape(-1, 3, 4), centre, is_rigid=ways is None)
    return matrices
