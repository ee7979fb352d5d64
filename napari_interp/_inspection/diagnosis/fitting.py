"""The numbers that a convention leaves open, read from the data: fill, cubic constant and factors."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from napari_interp._inspection.diagnosis.convention import Convention
from napari_interp._inspection.diagnosis.sample import Sample
from napari_interp._inspection.diagnosis.scene import Scene
from napari_interp._kernels.arrays import Array

_STEPS = 8
_NUDGE = 0.02
"""In voxels: how far the last output is moved to find a slope."""


def _simplest(fitted: float, simpler: Iterable[float], cost: Callable[[float], float]) -> float:
    """People type short numbers, so take the first that fits about as well."""
    limit = 1.02 * cost(fitted) + 1e-5
    return next((value for value in dict.fromkeys(simpler) if cost(value) <= limit), fitted)


def with_fill(sample: Sample, one: Convention) -> Iterator[Convention]:
    """The result is linear in the fill, so two predictions give each voxel's share of it."""
    if not one.fills:
        return
    large, plain = 64 * sample.magnitude, replace(one, fill=0.0, clip="")
    base = sample.expected(plain)
    share = np.nan_to_num((sample.expected(replace(plain, fill=large)) - base) / large)
    filled = np.abs(share) > 1e-3
    if np.isnan(sample.found[filled]).sum() > filled.sum() / 2:
        yield replace(one, fill=math.nan)
    elif filled.any():
        most = np.abs(share) >= 0.9 * np.abs(share).max()
        fitted = float(np.median(sample.errors(base)[most] / share[most]))
        lowest = float(sample.scene.ranges[0].min())
        simpler = [0.0, round(fitted, 0), lowest, *(float(f"{fitted:.{digits}g}") for digits in range(1, 9))]
        finite = [value for value in simpler if math.isfinite(value)]
        yield replace(one, fill=_simplest(fitted, finite, lambda fill: sample.loss(base + share * fill)))
        # Behind an integer output a whole fill fits nearly as well as the true one.
        yield replace(one, fill=round(2 * fitted, 0) / 2 + 0.0)


def with_cubic_a(sample: Sample, one: Convention) -> Iterator[Convention]:
    if one.kernel == "cubic":
        (a,) = _descend(sample, lambda a: replace(one, cubic_a=float(a[0])), np.array([one.cubic_a]), 0.02)
        # Two decimals only: a constant free to take any value would soak up faults.
        if -2 <= a <= 0:
            yield replace(one, cubic_a=round(float(a), 2) + 0.0)


def _descend(sample: Sample, make: Callable[[Array], Convention], start: Array, step: Array | float) -> Array:
    """Gauss-Newton, with little weight on the voxels that fit worst, since the edge rule may be wrong yet."""
    best, expected = start, sample.expected(make(start))
    for _ in range(_STEPS):
        slopes = np.array(
            [sample.expected(make(best + nudge)) - expected for nudge in np.eye(len(best)) * step]
        )
        slopes, error = np.nan_to_num(slopes, posinf=0, neginf=0), sample.errors(expected)
        if not (telling := slopes.any(axis=0) & (error != 0)).any():
            break
        weight = 1 / np.hypot(1, error / (2 * np.median(np.abs(error[telling]))))
        move = np.linalg.lstsq((slopes * weight).T, error * weight)[0].clip(-50, 50)
        outcome = sample.expected(make(best + move * step))
        if sample.loss(outcome) >= sample.loss(expected):
            break
        best, expected = best + move * step, outcome
        if np.abs(move).max() < 1e-3 and sample.loss(outcome) > 1e-3:
            break
    return best


def factor_limits(scene: Scene, axis: int) -> tuple[float, float]:
    """The factors that floor, round or ceil turn into this size."""
    length, count = scene.lengths[axis], scene.counts[axis]
    return max(count - 0.999, 0.5) / length, (count + 0.999) / length


def free_axes(scene: Scene) -> list[int]:
    return [axis for axis in range(3) if scene.lengths[axis] > 1]


def with_factor(scene: Scene, one: Convention, axis: int, factor: float) -> Convention:
    factors = list(one.factors or scene.ratios)
    factors[axis] = float(factor)
    return replace(one, factors=None if tuple(factors) == scene.ratios else tuple(factors))


def _spread(low: float, high: float, count: int) -> Array:
    """Factors between which the last of `count` outputs moves about half a voxel, and any round ones."""
    steps = min(math.ceil(2 * count * (1 / low - 1 / high)) + 3, 33)
    even = 1 / np.linspace(1 / high, 1 / low, steps)
    rounded = np.unique([even.round(1), even.round(2)])
    return np.concatenate([rounded[(rounded >= low) & (rounded <= high)], even])


def scanned(sample: Sample, one: Convention) -> Convention:
    """The best of a coarse scan: one factor for all axes first, and then each axis's own."""
    scene, axes = sample.scene, free_axes(sample.scene)

    def best(trials: Iterable[Convention]) -> Convention:
        return min([one, *trials], key=lambda trial: sample.loss(sample.expected(trial)))

    lows, highs = zip(*(factor_limits(scene, axis) for axis in axes))
    if len(axes) > 1 and max(lows) < min(highs):
        common = _spread(max(lows), min(highs), max(scene.counts))
        one = best(_with_factors(scene, one, [factor] * len(axes)) for factor in common)
    for axis in axes + axes[:-1]:
        own = _spread(*factor_limits(scene, axis), scene.counts[axis])
        one = best(with_factor(scene, one, axis, factor) for factor in (scene.ratios[axis], *own))
    return one


def _with_factors(scene: Scene, one: Convention, factors: Iterable[float]) -> Convention:
    for axis, factor in zip(free_axes(scene), factors):
        one = with_factor(scene, one, axis, max(factor, 1e-9))
    return one


def _short_numbers(factor: float) -> list[float]:
    """Short factors near this one, and the factors of short steps, as when resampling to a spacing."""
    pairs = ((float(f"{factor:.{n}g}"), 1 / float(f"{1 / factor:.{n}g}")) for n in range(1, 7))
    return [value for pair in pairs for value in pair]


def polished(sample: Sample, one: Convention, *, closest: bool = False) -> Convention:
    """The factors that fit best near those of `one`, as the shortest numbers that fit about as well.

    `closest` takes the short number that fits best instead.
    """
    scene, axes = sample.scene, free_axes(sample.scene)
    # An edge at which the values jump has no slope to follow.
    jumps = one.edge in ("itk", "scipy_constant", "scipy_wrap")
    smooth = replace(one, edge="mirror" if one.kernel == "spline" else "border") if jumps else one
    start, lengths = np.array(one.factors or scene.ratios)[axes], np.array(scene.lengths)[axes]
    fitted = _descend(sample, partial(_with_factors, scene, smooth), start, _NUDGE * start / lengths)
    one = _with_factors(scene, one, fitted.clip(*np.array([factor_limits(scene, axis) for axis in axes]).T))
    for axis in axes:
        one = _shortened(sample, one, axis, closest)
    return one


def _shortened(sample: Sample, one: Convention, axis: int, closest: bool) -> Convention:
    scene = sample.scene
    factors, (low, high) = one.factors or scene.ratios, factor_limits(scene, axis)
    near = [scene.ratios[axis], *factors[:axis], *_short_numbers(factors[axis])]
    close = [s for s in near if abs(s / factors[axis] - 1) * scene.lengths[axis] < 0.05 and low <= s <= high]
    vary = partial(with_factor, scene, one, axis)

    def cost(factor: float) -> float:
        return sample.loss(sample.expected(vary(factor)))

    return vary(min([*close, factors[axis]], key=cost) if closest else _simplest(factors[axis], close, cost))
