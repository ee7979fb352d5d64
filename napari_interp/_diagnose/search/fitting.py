"""Read from the data the numbers that a convention leaves open: fill, cubic constant, factors and ties."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.convention import ABRUPT_EDGES, Convention
from napari_interp._diagnose.judging.scoring import Scorer
from napari_interp._diagnose.prediction.resizing import axis_indices
from napari_interp._diagnose.scene import Scene
from napari_interp._kernels.edges import FILLING_EDGES
from napari_interp._kernels.sampling import ROUNDINGS

_ITERATIONS = 8
NUDGE = 0.02
"""To find a slope, the last output is moved by this many voxels."""
_SCANNED_ROWS = 512
_TIE_WIDTH = 2.0**-22
"""A position counts as a tie within this share of itself, which is a few float32 roundings."""


class Fitted(Protocol):
    """Some voxels of the output, as a fit needs them."""

    def expected(self, guess: Any, /) -> Array: ...

    def errors(self, expected: Array) -> Array: ...

    def loss(self, expected: Array) -> float: ...


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _simplest(fitted: float, simpler: Iterable[float], cost: Callable[[float], float]) -> float:
    """Take the first simpler value that fits about as well as `fitted`, since people type short numbers."""
    limit = 1.02 * cost(fitted) + 1e-5
    return next((value for value in dict.fromkeys(simpler) if cost(value) <= limit), fitted)


def with_fill(scorer: Scorer, convention: Convention) -> Iterator[Convention]:
    """Fit the fill. The result is linear in it, so two predictions give each voxel's share of the fill."""
    if convention.edge not in FILLING_EDGES:
        return
    large, plain = 64 * scorer.magnitude, replace(convention, fill=0.0, clip="")
    base = scorer.expected(plain)
    share = np.nan_to_num((scorer.expected(replace(plain, fill=large)) - base) / large)
    filled = np.abs(share) > 1e-3
    if np.isnan(scorer.actual[filled]).sum() > filled.sum() / 2:
        yield replace(convention, fill=math.nan)
    elif filled.any():
        most = np.abs(share) >= 0.9 * np.abs(share).max()
        fitted = float(np.median(scorer.errors(base)[most] / share[most]))
        lowest = float(scorer.scene.ranges[0].min())
        simpler = [0.0, round(fitted, 0), lowest, *(significant(fitted, digits) for digits in range(1, 9))]
        finite = [value for value in simpler if math.isfinite(value)]
        simplest = _simplest(fitted, finite, lambda fill: scorer.loss(base + share * fill))
        yield replace(convention, fill=simplest)
        # With an integer output a whole fill fits nearly as well as the true one, so others are tried too.
        yield replace(convention, fill=round(2 * fitted, 0) / 2 + 0.0)
        mean = float(scorer.errors(base)[filled] @ share[filled] / (share[filled] @ share[filled]))
        yield from (
            replace(convention, fill=round(mean + off, 1) + 0.0)
            for off in (0, -0.1, 0.1)
            if math.isfinite(mean)
        )


def with_cubic_a(scorer: Scorer, convention: Convention) -> Iterator[Convention]:
    """Fit the constant of a cubic kernel."""
    if convention.kernel == "cubic":
        start = np.array([convention.cubic_a])
        (a,) = descend(scorer, lambda trial: replace(convention, cubic_a=float(trial[0])), start, 0.02)
        # Only a few decimals are kept, since a constant free to take any value would soak up faults.
        if -2 <= a <= 0:
            yield from (replace(convention, cubic_a=round(float(a), digits) + 0.0) for digits in (2, 4))


def descend(scorer: Fitted, make: Callable[[Array], Any], start: Array, nudges: Array | float) -> Array:
    """Fit the numbers from which `make` builds a guess, by the Gauss-Newton method.

    Slopes are found by adding `nudges` to the numbers. The voxels that fit worst get little weight, since
    the edge rule may still be wrong.
    """
    best, expected = start, scorer.expected(make(start))
    for _ in range(_ITERATIONS):
        nudged = np.array([scorer.expected(make(best + nudge)) for nudge in np.eye(len(best)) * nudges])
        slopes, error = np.nan_to_num(nudged - expected, posinf=0, neginf=0), scorer.errors(expected)
        telling = slopes.any(axis=0) & (error != 0)
        if not telling.any():
            break
        weight = 1 / np.hypot(1, error / (2 * np.median(np.abs(error[telling]))))
        slopes, error = slopes * weight, error * weight
        # A voxel that is NaN on one side only, or that overflows, says nothing of which way to move.
        usable = np.isfinite(error) & np.isfinite(slopes).all(axis=0)
        if not usable.any():
            break
        move = np.nan_to_num(np.linalg.lstsq(slopes[:, usable].T, error[usable])[0]).clip(-50, 50)
        outcome = scorer.expected(make(best + move * nudges))
        if scorer.loss(outcome) >= scorer.loss(expected):
            break
        best, expected = best + move * nudges, outcome
        if np.abs(move).max() < 1e-3 and scorer.loss(outcome) > 1e-3:
            break
    return best


def _factor_limits(scene: Scene, axis: int) -> tuple[float, float]:
    """Give the lowest and highest factor that floor, round or ceil turns into this axis's size."""
    length, count = scene.lengths[axis], scene.counts[axis]
    return max(count - 0.999, 0.5) / length, (count + 0.999) / length


def _free_axes(scene: Scene) -> list[int]:
    """List the axes on which a factor makes a difference."""
    return [axis for axis in range(3) if scene.lengths[axis] > 1]


def _with_factor(scene: Scene, convention: Convention, axis: int, factor: float) -> Convention:
    """Set the factor of one axis. Factors that only restate the sizes are dropped."""
    factors = list(convention.factors or scene.ratios)
    factors[axis] = float(factor)
    return replace(convention, factors=None if tuple(factors) == scene.ratios else tuple(factors))


def _scanned_factors(low: float, high: float, count: int) -> Array:
    """Give the round factors in a range, and then ones that move the last output by half a voxel each."""
    steps = min(math.ceil(2 * count * (1 / low - 1 / high)) + 3, 33)
    even = 1 / np.linspace(1 / high, 1 / low, steps)
    rounded = np.unique([even.round(1), even.round(2)])
    return np.concatenate([rounded[(rounded >= low) & (rounded <= high)], even])


def scan_factors(scorer: Scorer, convention: Convention) -> Convention:
    """Find the factors roughly, by trying one factor for all axes and then each axis's own."""
    scene, axes = scorer.scene, _free_axes(scorer.scene)

    def best(trials: Iterable[Convention]) -> Convention:
        return min([convention, *trials], key=scorer.loss_of)

    lows, highs = zip(*(_factor_limits(scene, axis) for axis in axes))
    if len(axes) > 1 and max(lows) < min(highs):
        common = _scanned_factors(max(lows), min(highs), max(scene.counts))
        convention = best(_with_factors(scene, convention, [factor] * len(axes)) for factor in common)
    # The earlier axes are scanned again once the later ones have their factors.
    for axis in axes + axes[:-1]:
        own = scene.ratios[axis], *_scanned_factors(*_factor_limits(scene, axis), scene.counts[axis])
        convention = best(_with_factor(scene, convention, axis, factor) for factor in own)
    return convention


def _with_factors(scene: Scene, convention: Convention, factors: Iterable[float]) -> Convention:
    for axis, factor in zip(_free_axes(scene), factors):
        # A fit can stray far, and a tiny factor would widen an antialiasing kernel without bound.
        convention = _with_factor(scene, convention, axis, max(factor, _factor_limits(scene, axis)[0] / 2))
    return convention


def short_numbers(factor: float) -> Iterator[float]:
    """Give short factors near this one, and the factors of short steps, as when resampling to a spacing."""
    for digits in range(1, 7):
        yield significant(factor, digits)
        yield 1 / significant(1 / factor, digits)


def polish_factors(scorer: Scorer, convention: Convention, *, closest: bool = False) -> Convention:
    """Refine a convention's factors, and then shorten them to the first numbers that fit about as well.

    With `closest`, the short number that fits best is taken instead.
    """
    scene, axes, smooth = scorer.scene, _free_axes(scorer.scene), convention
    if convention.edge in ABRUPT_EDGES:
        # An edge at which the values jump has no slope to follow.
        smooth = replace(convention, edge="mirror" if convention.kernel == "spline" else "border")
    start, lengths = np.array(convention.factors or scene.ratios)[axes], np.array(scene.lengths)[axes]
    fitted = descend(scorer, partial(_with_factors, scene, smooth), start, NUDGE * start / lengths)
    lows, highs = zip(*(_factor_limits(scene, axis) for axis in axes))
    convention = _with_factors(scene, convention, fitted.clip(lows, highs))
    for axis in axes:
        convention = _shortened(scorer, convention, axis, closest)
    return convention


def _shortened(scorer: Scorer, convention: Convention, axis: int, closest: bool) -> Convention:
    """Replace one axis's factor with a simpler one that moves no output by over a twentieth of a voxel."""
    scene = scorer.scene
    factors, (low, high) = convention.factors or scene.ratios, _factor_limits(scene, axis)
    near = [scene.ratios[axis], *factors[:axis], *short_numbers(factors[axis])]
    close = [s for s in near if abs(s / factors[axis] - 1) * scene.lengths[axis] < 0.05 and low <= s <= high]
    vary = partial(_with_factor, scene, convention, axis)

    def cost(factor: float) -> float:
        return scorer.loss_of(vary(factor))

    return vary(min([*close, factors[axis]], key=cost) if closest else _simplest(factors[axis], close, cost))


def _trial_factors(scene: Scene, axis: int, others: Iterable[float]) -> Array:
    """List the simplest factors first, and then enough more to meet every way of picking voxels."""
    low, high = _factor_limits(scene, axis)
    even = np.linspace(low, high, min(16 * max(scene.lengths[axis], 32), 2048))
    short = []
    for digits in range(1, 5):
        factors, from_steps = np.unique(even.round(digits)), 1 / np.unique((1 / even).round(digits))
        short += [values for values in (factors, from_steps) if len(values) < 500]
    trials = np.concatenate([[scene.ratios[axis], *others], *short, even])
    return trials[(trials >= low) & (trials <= high)]


def _costs(scorer: Scorer, convention: Convention, axis: int, rows: Array, voxels: Array) -> Array:
    """Measure how badly each output row would be served by each of its input rows in `voxels` (rows, k)."""
    scene, site = scorer.scene, scorer.sites[0].along(axis, rows)
    factors = convention.factors or scene.ratios
    read = [_picked(scene, convention, other, factors[other], site.rows(other)) for other in range(3)]
    read[axis] = np.arange(scene.lengths[axis])
    lines = np.moveaxis(replace(site, index=np.ix_(*read)).of(scene.source), axis + 1, 0)
    actual = np.moveaxis(site.of(scorer.evidence.output).astype(lines.dtype), axis + 1, 0)
    lines, actual = lines.reshape(len(lines), -1)[:, :256], actual.reshape(len(rows), 1, -1)[..., :256]
    return np.sqrt(np.nan_to_num(np.abs(lines[voxels] - actual), posinf=0)).sum(axis=2)


def _picked(scene: Scene, convention: Convention, axis: int, factor: Array | float, rows: Array) -> Array:
    """Give the input row that a nearest resize copies into each of these output rows."""
    indices = axis_indices(scene, convention, axis, factor, rows)
    return ROUNDINGS[convention.rounding](indices).clip(0, scene.lengths[axis] - 1).astype(np.intp)


def nearest_factors(scorer: Scorer, convention: Convention) -> Convention:
    """Fit the factors of a nearest resize. It has no slope to follow, so each is tried on whole lines."""
    scene = scorer.scene
    # Each axis is fitted twice, since its cost depends on the factors of the others.
    for axis in _free_axes(scene) * 2:
        count = scene.counts[axis]
        rows = np.unique(np.linspace(0, count - 1, min(count, _SCANNED_ROWS)).astype(np.intp))
        trials = _trial_factors(scene, axis, (convention.factors or ())[:axis])
        picked = _picked(scene, convention, axis, trials[:, None], rows)
        # All the trials pick from a narrow window of input rows, so each of those is costed only once.
        first = picked.min(axis=0)
        window = np.minimum(first[:, None] + np.arange((picked - first).max() + 1), scene.lengths[axis] - 1)
        costs = _costs(scorer, convention, axis, rows, window)
        totals = costs[np.arange(len(rows)), picked - first].sum(axis=1)
        convention = _with_factor(scene, convention, axis, trials[np.argmin(totals)])
    return convention


def with_ties(scorer: Scorer, convention: Convention) -> Iterator[Convention]:
    """Read from the data how a nearest resize broke its ties, which the tool's rounding errors decide."""
    scene, ties = scorer.scene, []
    for axis, factor in enumerate(convention.factors or scene.ratios):
        indices = axis_indices(scene, convention, axis, factor, np.arange(scene.counts[axis]))[:, None]
        # Column 0 follows the rule, and the other two lie just to either side.
        near = indices + np.array([0, -_TIE_WIDTH, _TIE_WIDTH]) * (np.abs(indices) + 1)
        voxels = ROUNDINGS[convention.rounding](near).clip(0, scene.lengths[axis] - 1).astype(np.intp)
        rows = np.flatnonzero(voxels[:, 1] != voxels[:, 2])
        columns = _costs(scorer, convention, axis, rows, voxels[rows]).argmin(axis=1) if len(rows) else []
        ties.append(tuple((int(row), int(voxels[row, k])) for row, k in zip(rows, columns) if k != 0))
    if any(ties):
        yield replace(convention, ties=tuple(ties))
