"""Fit the scale factors of a plain resize, and the ties that a nearest one broke against its rule."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.judging.scoring import Scorer
from napari_interp._diagnose.pipeline import AxisSteps, Pipeline, whole_axis
from napari_interp._diagnose.prediction.axes import window_indices
from napari_interp._diagnose.prediction.resizing import resize_at
from napari_interp._diagnose.search.fitting import NUDGE, FreeNumber, fitted, short_numbers, simplest, smooth
from napari_interp._kernels.sampling import ROUNDINGS

_SCANNED_ROWS, _SCANNED_COLUMNS = 512, 256
_TIE_WIDTH = 2.0**-22
"""A position counts as a tie within this share of itself, which is a few float32 roundings."""


def _limits(axis: AxisSteps) -> tuple[float, float]:
    """Give the lowest and highest factor that floor, round or ceil turns into this axis's size."""
    return max(axis.count - 0.999, 0.5) / axis.length, (axis.count + 0.999) / axis.length


def _free_places(guess: Pipeline) -> list[int]:
    """List the axes on which a factor makes a difference."""
    return [place for place, axis in enumerate(guess.axes) if axis.length > 1]


def _put_factor(place: int, guess: Pipeline, factor: float) -> Pipeline:
    axis = guess.axes[place]
    # A fit can stray far, and a tiny factor would widen an antialiasing kernel without bound.
    return guess.with_axis(place, axis.with_factor(float(max(factor, _limits(axis)[0] / 2))))


def _scanned_factors(low: float, high: float, count: int) -> Array:
    """Give the round factors in a range, and then ones that move the last output by half a voxel each."""
    steps = min(math.ceil(2 * count * (1 / low - 1 / high)) + 3, 33)
    even = 1 / np.linspace(1 / high, 1 / low, steps)
    rounded = np.unique([even.round(1), even.round(2)])
    return np.concatenate([rounded[(rounded >= low) & (rounded <= high)], even])


def scanned(scorer: Scorer, guess: Pipeline) -> Pipeline:
    """Find the factors roughly, by trying one factor for all axes and then each axis's own."""
    places = _free_places(guess)
    lows, highs = zip(*(_limits(guess.axes[place]) for place in places))
    if len(places) > 1 and max(lows) < min(highs):
        common = _scanned_factors(max(lows), min(highs), max(scorer.setup.counts)).tolist()
        trials = [guess.with_factors([one if k in places else None for k in range(3)]) for one in common]
        guess = min([guess, *trials], key=scorer.loss_of)
    # The earlier axes are scanned again once the later ones have their factors.
    for place in places + places[:-1]:
        axis = guess.axes[place]
        own = axis.count / axis.length, *_scanned_factors(*_limits(axis), axis.count)
        guess = min([guess, *(_put_factor(place, guess, factor) for factor in own)], key=scorer.loss_of)
    return guess


def polished(scorer: Scorer, guess: Pipeline, *, closest: bool = False) -> Pipeline:
    """Refine the factors, and then shorten them to the first numbers that fit about as well.

    With `closest`, the short number that fits best is taken instead.
    """
    if guess.convention.picks:
        return _of_copies(scorer, guess)
    free = {place: guess.axes[place] for place in _free_places(guess)}
    numbers = [
        FreeNumber(axis.scale, partial(_put_factor, place), NUDGE * axis.scale / axis.length)
        for place, axis in free.items()
    ]
    refined = fitted(scorer, smooth(guess), numbers)
    for place, axis in free.items():
        guess = _put_factor(place, guess, np.clip(refined.axes[place].scale, *_limits(axis)))
    for place in free:
        guess = _shortened(scorer, guess, place, closest)
    return guess


def _shortened(scorer: Scorer, guess: Pipeline, place: int, closest: bool) -> Pipeline:
    """Replace one axis's factor with a simpler one that moves no output by over a twentieth of a voxel."""
    axis, vary = guess.axes[place], partial(_put_factor, place, guess)
    low, high = _limits(axis)
    earlier = [other.scale for other in guess.axes[:place]]
    simpler = [axis.count / axis.length, *earlier, *short_numbers(axis.scale)]
    close = [one for one in simpler if abs(one / axis.scale - 1) * axis.length < 0.05 and low <= one <= high]

    def cost(factor: float) -> float:
        return scorer.loss_of(vary(factor))

    return vary(min([*close, axis.scale], key=cost) if closest else simplest(axis.scale, close, cost))


def _trial_factors(axis: AxisSteps, others: Iterable[float]) -> Array:
    """List the simplest factors first, and then enough more to meet every way of picking voxels."""
    low, high = _limits(axis)
    even = np.linspace(low, high, min(16 * max(axis.length, 32), 2048))
    short = []
    for digits in range(1, 5):
        factors = np.unique(even.round(digits))
        from_steps = 1 / np.unique((1 / even).round(digits))
        short += [values for values in (factors, from_steps) if len(values) < 500]
    trials = np.concatenate([[axis.count / axis.length, *others], *short, even])
    return trials[(trials >= low) & (trials <= high)]


def _copy_costs(scorer: Scorer, guess: Pipeline, place: int, rows: Array, voxels: Array) -> Array:
    """Measure how far each of these output rows is from each of its input rows in `voxels` (rows, k)."""
    site, length = scorer.sites[0], guess.axes[place].length
    unresized = guess.with_axis(place, whole_axis(place, length, length))
    source = resize_at(scorer.setup, unresized, site.along(place, np.arange(length)))
    output = site.along(place, rows).of(scorer.evidence.output).astype(source.dtype)
    lines = np.moveaxis(source, place + 1, 0).reshape(length, -1)[:, :_SCANNED_COLUMNS]
    actual = np.moveaxis(output, place + 1, 0).reshape(len(rows), 1, -1)[..., :_SCANNED_COLUMNS]
    return np.sqrt(np.nan_to_num(np.abs(lines[voxels] - actual), posinf=0)).sum(axis=2)


def _picked(axis: AxisSteps, indices: Array) -> Array:
    return ROUNDINGS[axis.convention.rounding](indices).clip(0, axis.length - 1).astype(np.intp)


def _of_copies(scorer: Scorer, guess: Pipeline) -> Pipeline:
    """Fit the factors of a nearest resize. It has no slope to follow, so each is tried on whole lines."""
    # Each axis is fitted twice, since its cost depends on the factors of the others.
    for place in _free_places(guess) * 2:
        axis = guess.axes[place]
        rows = np.unique(np.linspace(0, axis.count - 1, min(axis.count, _SCANNED_ROWS)).astype(np.intp))
        trials: Any = _trial_factors(axis, (guess.factors or ())[:place])
        picked = _picked(axis, window_indices(replace(axis, factor=trials[:, None]), rows))
        # All the trials pick from a narrow window of input rows, so each of those is costed only once.
        first = picked.min(axis=0)
        window = np.minimum(first[:, None] + np.arange((picked - first).max() + 1), axis.length - 1)
        costs = _copy_costs(scorer, guess, place, rows, window)
        totals = costs[np.arange(len(rows)), picked - first].sum(axis=1)
        guess = _put_factor(place, guess, trials[np.argmin(totals)])
    return guess


def with_ties(scorer: Scorer, guess: Pipeline) -> Iterator[Pipeline]:
    """Read from the data how a nearest resize broke its ties, which the tool's rounding errors decide."""
    if not guess.convention.picks or guess.convention.arithmetic or guess.tie_count:
        return
    axes = []
    for place, axis in enumerate(guess.axes):
        indices = window_indices(axis, np.arange(axis.count))[:, None]
        # Column 0 follows the rule, and the other two lie just to either side.
        voxels = _picked(axis, indices + np.array([0, -_TIE_WIDTH, _TIE_WIDTH]) * (np.abs(indices) + 1))
        rows = np.flatnonzero(voxels[:, 1] != voxels[:, 2])
        columns = _copy_costs(scorer, guess, place, rows, voxels[rows]).argmin(axis=1) if len(rows) else []
        ties = tuple((int(row), int(voxels[row, k])) for row, k in zip(rows, columns) if k != 0)
        axes.append(replace(axis, ties=ties))
    yield replace(guess, axes=tuple(axes))
