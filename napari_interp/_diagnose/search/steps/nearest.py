"""Place a sampler that only copies voxels. It has no slope, but each copy bounds its position."""

from dataclasses import replace
from itertools import product

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.convention import COPY
from napari_interp._diagnose.pipeline import AxisSteps
from napari_interp._diagnose.search.fitting import short_numbers
from napari_interp._diagnose.search.steps.numbers import usual_starts
from napari_interp._kernels.coordinates import snapped
from napari_interp._kernels.edges import OUTSIDE, remap
from napari_interp._kernels.sampling import ROUNDINGS

_TIE = 1e-4
"""A position this far beyond its voxel still counts as a tie, which a rounding error decided."""
_DOUBT = 0.3
"""A matrix that was fitted as if it blended reads within this many voxels of the truth."""
_ACTIVE = 300
_ROUNDS = 12


def _slack(positions: Array, low: Array, high: Array) -> Array:
    """Measure how far inside the voxels from `low` to `high` each position lies."""
    return np.minimum(positions - low, high - positions) + 0.5


def widest_fit(terms: Array, low: Array, high: Array, start: Array) -> Array | None:
    """Find the numbers that keep `terms @ numbers` furthest inside these voxels, if any keep it inside.

    Only the tightest bounds go into the linear programme, and more are added until all hold.
    """
    from scipy.optimize import linprog

    numbers = start
    active = np.zeros(0, np.intp)
    reach = 2 / np.maximum(np.abs(terms).max(axis=0), 1)
    for _ in range(_ROUNDS):
        active = np.union1d(active, np.argsort(_slack(terms @ numbers, low, high))[:_ACTIVE])
        rows = np.vstack([terms[active], -terms[active]])
        limits = np.concatenate([high[active], -low[active]]) + 0.5
        # The last unknown is the least slack, which is to be as large as it can.
        rows = np.column_stack([rows, np.ones(len(rows))])
        is_bound = np.isfinite(limits)
        bounds = [*zip(start - reach, start + reach), (-1, 0.5)]
        solution = linprog(-np.eye(len(bounds))[-1], rows[is_bound], limits[is_bound], bounds=bounds)
        if not solution.success or solution.x[-1] < -_TIE:
            return None
        numbers = solution.x[:-1]
        if _slack(terms @ numbers, low, high).min() >= solution.x[-1] - 1e-7:
            break
    return numbers


def bounds_of(voxels: Array, fits: Array) -> tuple[Array, Array]:
    """Give for each output the lowest and the highest of its (outputs, tried) voxels that fit."""
    return np.where(fits, voxels, np.inf).min(axis=1), np.where(fits, voxels, -np.inf).max(axis=1)


def picking(axis: AxisSteps, rows: Array, low: Array, high: Array) -> AxisSteps | None:
    """Give the axis the simplest line with which these rows copy voxels from `low` to `high`."""
    assert axis.line is not None
    widest = widest_fit(np.column_stack([np.ones(len(rows)), rows]), low, high, np.array(axis.line))
    if widest is None or widest[1] <= 0:
        return None
    steps = dict.fromkeys([axis.width / axis.count, *short_numbers(widest[1]), widest[1]])
    usual = [(start, step) for step in steps for start in usual_starts(axis, step)]
    others = [(round(widest[0], digits), step) for step, digits in product(steps, (1, 2, 4))]
    lines = (line for line in [*usual, *others] if _slack(line[0] + line[1] * rows, low, high).min() >= -_TIE)
    start, step = next(lines, widest)
    choices = []
    for rounding in ("round_prefer_ceil", "round_half_even", "round_prefer_floor"):
        picked = ROUNDINGS[rounding](snapped(start + step * rows))
        broken = np.flatnonzero((picked < low) | (picked > high))
        ties = tuple((int(rows[k]), int(np.clip(picked[k], low[k], high[k]))) for k in broken)
        convention = replace(COPY, rounding=rounding)
        choices.append(replace(axis, convention=convention, line=(float(start), float(step)), ties=ties))
    return min(choices, key=lambda choice: len(choice.ties))


def picking_matrix(
    matrix: Array, source: Array, edge: str | None, fill: float, points: Array, samples: Array, leeway: float
) -> Array | None:
    """Correct a nearly right matrix, so that the output's (4, count) points copy voxels with these values.

    Points that read outside are used only if the `edge` rule is known.
    """
    positions, lengths = matrix[:3] @ points, np.array(source.shape)[:, None]
    if edge is None:
        is_inside = (((positions > _DOUBT) & (positions < lengths - 1 - _DOUBT)) | (lengths == 1)).all(axis=0)
        points, positions, samples = points[:, is_inside], positions[:, is_inside], samples[is_inside]
    corners = np.array(list(product((-_DOUBT, _DOUBT), repeat=3))).T
    voxels = np.rint(positions[:, :, None] + corners[:, None]).astype(np.intp)
    read = np.array([remap(index, length, edge or "border") for index, length in zip(voxels, source.shape)])
    values = np.where((read == OUTSIDE).any(axis=0), fill, source[tuple(read)])
    fits = np.abs(values - samples[:, None]) <= leeway
    is_telling = fits.any(axis=1) & ~fits.all(axis=1)
    if not is_telling.any() or fits.any(axis=1).mean() < 0.9:
        return None
    corrected, fits = matrix.copy(), fits[is_telling]
    for axis in np.flatnonzero(lengths > 1):
        tried = voxels[axis, is_telling]
        low, high = bounds_of(tried, fits)
        # Beyond the voxels that were tried, nothing is known.
        low[low <= tried.min(axis=1)], high[high >= tried.max(axis=1)] = -np.inf, np.inf
        if np.isfinite([low, high]).any():
            if (row := widest_fit(points[:, is_telling].T, low, high, matrix[axis])) is None:
                return None
            corrected[axis] = row
    return corrected
