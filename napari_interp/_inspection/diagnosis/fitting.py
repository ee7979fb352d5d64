"""The numbers that a convention leaves open, read from the data: the fill, the cubic constant, the factors."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from napari_interp._inspection.diagnosis.convention import Convention
from napari_interp._inspection.diagnosis.resizing import positions
from napari_interp._inspection.diagnosis.sample import Sample
from napari_interp._inspection.diagnosis.scene import Scene
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.sampling import ROUNDINGS

_STEPS = 8
_SCANNED_ROWS = 512


def _simplest(fitted: float, simpler: Iterable[float], cost: Callable[[float], float]) -> float:
    """People type short numbers, so take the first that fits about as well."""
    limit = 1.1 * cost(fitted) + 1e-5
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


def with_cubic_a(sample: Sample, one: Convention) -> Iterator[Convention]:
    if one.kernel == "cubic":
        (a,) = _descend(sample, lambda a: replace(one, cubic_a=float(a[0])), np.array([one.cubic_a]), 0.02)
        # Two decimals only: a constant free to take any value would soak up faults.
        if -2 <= a <= 0:
            yield replace(one, cubic_a=round(float(a), 2) + 0.0)


def _descend(sample: Sample, make: Callable[[Array], Convention], start: Array, step: Array | float) -> Array:
    """Gauss-Newton, with little weight on the voxels that fit worst."""
    best, expected = start, sample.expected(make(start))
    for _ in range(_STEPS):
        nudges = np.eye(len(best)) * step
        slopes = np.array([sample.expected(make(best + nudge)) - expected for nudge in nudges])
        error = sample.errors(expected)
        weight = 1 / np.sqrt(np.abs(error) + np.abs(error).mean() + 1e-30)
        slopes = np.nan_to_num(slopes, posinf=0, neginf=0) * weight
        move = np.linalg.lstsq(slopes.T, error * weight)[0]
        trial = best + move.clip(-50, 50) * step
        outcome = sample.expected(make(trial))
        gain = sample.loss(outcome) / max(sample.loss(expected), 1e-30)
        if gain < 1:
            best, expected = trial, outcome
        if gain > 0.97:
            break
    return best


def _limits(scene: Scene, axis: int) -> tuple[float, float]:
    """The factors that floor, round or ceil turn into this size."""
    length, count = scene.lengths[axis], scene.counts[axis]
    return max(count - 1, 0.5) / length, (count + 1) / length


def _free_axes(scene: Scene) -> list[int]:
    return [axis for axis in range(3) if scene.lengths[axis] > 1]


def _with_factor(scene: Scene, one: Convention, axis: int, factor: float) -> Convention:
    factors = list(one.factors or scene.ratios)
    factors[axis] = float(np.clip(factor, *_limits(scene, axis)))
    return replace(one, factors=None if tuple(factors) == scene.ratios else tuple(factors))


def scanned(sample: Sample, one: Convention) -> Convention:
    """Step through each axis's factors so that the last output moves half a voxel at a time."""
    scene = sample.scene
    for axis in _free_axes(scene) * 2:
        steps = min(4 * math.ceil(1 / scene.ratios[axis]) + 3, 33)
        trials = [_with_factor(scene, one, axis, s) for s in np.linspace(*_limits(scene, axis), steps)]
        one = min([one, *trials], key=lambda trial: sample.loss(sample.expected(trial)))
    return one


def _short_numbers(factor: float) -> list[float]:
    """Short factors near this one, and the factors of short steps, as when resampling to a spacing."""
    pairs = ((float(f"{factor:.{n}g}"), 1 / float(f"{1 / factor:.{n}g}")) for n in range(1, 7))
    return [value for pair in pairs for value in pair]


def polished(sample: Sample, one: Convention) -> Convention:
    scene, axes = sample.scene, _free_axes(sample.scene)

    def make(values: Array) -> Convention:
        made = one
        for axis, value in zip(axes, values):
            made = _with_factor(scene, made, axis, value)
        return made

    start = np.array(one.factors or scene.ratios)[axes]
    # A nudge moves the last output by a fiftieth of a voxel.
    fitted = _descend(sample, make, start, 0.02 * start / np.array(scene.lengths)[axes])
    for place, axis in enumerate(axes):

        def cost(value: float, place: int = place) -> float:
            return sample.loss(sample.expected(make(np.where(np.arange(len(axes)) == place, value, fitted))))

        near = [scene.ratios[axis], *fitted[:place], *_short_numbers(fitted[place])]
        close = [s for s in near if abs(s / fitted[place] - 1) * scene.lengths[axis] < 0.05]
        fitted[place] = _simplest(fitted[place], close, cost)
    return make(fitted)


def _trial_factors(scene: Scene, axis: int, others: Iterable[float]) -> Array:
    """Simplest first, then enough more to meet every way of choosing voxels."""
    low, high = _limits(scene, axis)
    even = np.linspace(low, high, min(16 * max(scene.lengths[axis], 32), 2048))
    short = [
        values
        for digits in range(1, 5)
        for values in (np.unique(even.round(digits)), 1 / np.unique((1 / even).round(digits)))
        if len(values) < 500
    ]
    trials = np.concatenate([[scene.ratios[axis], *others], *short, even])
    return trials[(trials >= low) & (trials <= high)]


def _costs(sample: Sample, one: Convention, axis: int, rows: Array, voxels: Array) -> Array:
    """For each of `rows`, and each input row in `voxels` (rows, k), how badly that one would serve."""
    scene, site = sample.scene, sample.sites[0].along(axis, rows)
    factors = one.factors or scene.ratios
    read = [_picked(scene, one, other, factors[other], site.rows(other)) for other in range(3)]
    read[axis] = np.arange(scene.lengths[axis])
    lines = np.moveaxis(scene.source[site.batch, site.channels][0][np.ix_(*read)], axis, 0)
    found = np.moveaxis(site.of(sample.evidence.output)[0].astype(lines.dtype), axis, 0)
    lines, found = lines.reshape(len(lines), -1)[:, :256], found.reshape(len(rows), 1, -1)[..., :256]
    return np.sqrt(np.nan_to_num(np.abs(lines[voxels] - found), posinf=0)).sum(axis=2)


def _picked(scene: Scene, one: Convention, axis: int, factor: Array | float, rows: Array) -> Array:
    where = positions(one, scene.lengths[axis], scene.counts[axis], factor, rows)
    return ROUNDINGS[one.rounding](where).clip(0, scene.lengths[axis] - 1).astype(np.intp)


def matched_voxels(sample: Sample, one: Convention) -> Convention:
    """Nearest has no slope to descend. Try every factor against whole lines of the output instead."""
    scene = sample.scene
    for axis in _free_axes(scene) * 2:
        count = scene.counts[axis]
        rows = np.unique(np.linspace(0, count - 1, min(count, _SCANNED_ROWS)).astype(np.intp))
        trials = _trial_factors(scene, axis, (one.factors or ())[:axis])
        picked = _picked(scene, one, axis, trials[:, None], rows)
        first = picked.min(axis=0)
        window = np.minimum(first[:, None] + np.arange((picked - first).max() + 1), scene.lengths[axis] - 1)
        cost = _costs(sample, one, axis, rows, window)[np.arange(len(rows)), picked - first].sum(axis=1)
        one = _with_factor(scene, one, axis, trials[np.argmin(cost)])
    return one
