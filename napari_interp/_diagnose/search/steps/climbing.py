"""Fit a pipeline that keeps the axes apart, by varying each axis and the values for as long as that helps."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import permutations

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.convention import COPY
from napari_interp._diagnose.pipeline import NO_LIMITS, AxisSteps, Pipeline, whole_axis
from napari_interp._diagnose.prediction import axes
from napari_interp._diagnose.search.fitting import NUDGE, descend, smoothed
from napari_interp._diagnose.search.steps import moves, numbers
from napari_interp._diagnose.search.steps.lines import Lines
from napari_interp._diagnose.search.steps.nearest import bounds_of, picking
from napari_interp._diagnose.search.steps.target import Target
from napari_interp._diagnose.search.steps.values import clipped_first, with_fitted_values
from napari_interp._diagnose.tool_setup import Setup

_ROUNDS, _MOST_STEPS = 4, 6


def first_resize(setup: Setup, matrix: Array) -> tuple[Pipeline, float]:
    """Give the resize nearest to a matrix, and how many voxels the matrix strays from it."""
    added, middle = 3 - setup.axes, (np.array(setup.counts) - 1) / 2
    orders = [(*range(added), *order) for order in permutations(range(added, 3))]
    sources = max(orders, key=lambda order: np.abs(matrix[order, range(3)]).clip(1e-9).prod())
    steps = []
    for place, (source, size) in enumerate(zip(sources, setup.counts)):
        whole = whole_axis(source, setup.lengths[source], size)
        step = matrix[source, place]
        start = matrix[source] @ [*middle, 1] - step * middle[place]
        steps.append(whole if whole.is_absent else moves.free(whole, start, step))
    strays = np.abs(matrix[:3, :3]) * 2 * middle
    strays[sources, range(3)] = 0
    return Pipeline(tuple(steps), is_fitted=True), float(strays.max())


def fitted_resize(target: Target, start: Pipeline) -> Pipeline:
    pipeline = _in_rounds(target, with_fitted_values(target.scorer, start, target.ends))
    if target.scorer.score(pipeline).fits or pipeline.values.before != NO_LIMITS or not target.saturates:
        return pipeline
    # A clip before the resize shows only once the axes are right, and they may be wrong for want of it.
    other = _in_rounds(target, clipped_first(target.scorer, pipeline, target.ends))
    return min(pipeline, other, key=target.scorer.loss_of)


def _in_rounds(target: Target, pipeline: Pipeline) -> Pipeline:
    """Fit each axis, the longest first, and then the values, until that stops helping."""
    scorer, last_loss = target.scorer, np.inf
    for _ in range(_ROUNDS):
        start = pipeline
        for place in sorted(range(3), key=lambda place: -start.axes[place].size):
            if start.axes[place].length * start.axes[place].size > 1:
                pipeline = _with_best_axis(target, pipeline, place)
        pipeline = with_fitted_values(scorer, pipeline, target.ends)
        if any(numbers.place_numbers(pipeline, scorer)) and not scorer.score(pipeline).fits:
            pipeline = min(pipeline, numbers.polished(scorer, pipeline), key=scorer.loss_of)
        loss = scorer.loss_of(pipeline)
        if (pipeline.axes, pipeline.fill) == (start.axes, start.fill) or loss > 0.9 * last_loss:
            break
        last_loss = loss
    return pipeline


def _with_best_axis(target: Target, pipeline: Pipeline, place: int) -> Pipeline:
    lines, old = Lines(target, pipeline, place), pipeline.axes
    if not lines.actual.size:
        return pipeline
    axis = _Climb(target, lines, old[:place] + old[place + 1 :]).best_from(old[place])
    pipeline = pipeline.with_axis(place, axis)
    _, fill, padding = lines.predicted(axis)
    pipeline = pipeline if fill is None else pipeline.with_fill(fill)
    return pipeline if padding is None else pipeline.with_values(padding=padding)


class _Climb:
    """The search for the best steps of one axis, beside the `others`."""

    def __init__(self, target: Target, lines: Lines, others: tuple[AxisSteps, ...]) -> None:
        self._lines, self._cuts, self._tick = lines, lines.cuts(), target.tick
        self._others = [axis.convention for axis in others if not axis.is_copied]
        self._loss = cache(self._new_loss)

    def best_from(self, axis: AxisSteps) -> AxisSteps:
        if self._loss(axis) == 0 and moves.complexity(axis, self._others) <= moves.PLAIN:
            return axis
        line = self._polished(moves.freed(axis))
        named = moves.named(line, moves.first_kernels(line), self._cuts)
        first, *others = self._ranked([axis, *named, *self._picking(line)])[:2] or [line]
        climbed = [self._climbed(first)]
        if self._loss(climbed[0]) > 0:
            climbed += map(self._climbed, [*others, line])
        return min(climbed, key=self._cost)

    def _new_loss(self, axis: AxisSteps) -> float:
        self._tick()
        return self._lines.loss(self._lines.expected(axis))

    def _cost(self, axis: AxisSteps) -> float:
        """Give the loss, raised a little so that the simpler of two axes that fit about as well wins."""
        complexity = moves.complexity(axis, self._others)
        return self._loss(axis) * (1 + 0.01 * complexity) + 1e-7 * complexity

    def _ranked(self, trials: Iterable[AxisSteps]) -> list[AxisSteps]:
        return sorted(dict.fromkeys(filter(moves.is_sensible, trials)), key=self._cost)

    def _climbed(self, axis: AxisSteps) -> AxisSteps:
        ways: list[Callable[[AxisSteps], Iterable[AxisSteps]]] = [
            moves.kernels,
            moves.edges,
            lambda old: [self._polished(old)],
            lambda old: moves.cut_lines(old, self._cuts),
            lambda old: moves.named(old, [old.convention], self._cuts),
        ]
        for _ in range(_MOST_STEPS):
            start = axis
            for vary in ways:
                axis = next(iter(self._ranked([axis, *vary(axis)])), axis)
            if self._cost(axis) > 0.98 * self._cost(start):
                break
        return axis

    def _polished(self, axis: AxisSteps) -> AxisSteps:
        """Fit a free line that blends."""
        if axis.line is None or axis.convention.kernel == "nearest":
            return axis

        def make(line: Array) -> AxisSteps:
            start, step = line.tolist()
            return replace(axis, convention=smoothed(axis.convention), line=(start, max(step, 1e-3)))

        fitted = descend(self._lines, make, np.array(axis.line), NUDGE / np.array([1, axis.count]))
        return replace(make(fitted), convention=axis.convention)

    def _picking(self, line: AxisSteps) -> Iterator[AxisSteps]:
        """Find the voxels near a free line that each row could be a copy of, and a line through those."""
        lines = self._lines
        nearest = moves.with_kernel(line, COPY)
        rows = np.arange(line.size)
        gain, offset = lines.scale(lines.source[axes.axis_weights(nearest).index[:, 0]], nearest)
        source = (gain * lines.source + offset).clip(*lines.ends)[:: -1 if line.flip else 1]
        start, step = line.start_and_step
        near = np.rint(start + step * rows).astype(np.intp)[:, None] + np.arange(-2, 3)
        voxels = near.clip(0, line.length - 1)
        costs = np.square(source[voxels] - lines.actual[:, None]).mean(axis=2)
        is_cheapest = costs <= 1.0001 * costs.min(axis=1, keepdims=True) + 1e-12 * lines.spread**2
        low, high = bounds_of(voxels, is_cheapest)
        low[low <= 0], high[high >= line.length - 1] = -np.inf, np.inf
        # A constant row is a copy of nothing, and rows that repeat at an end may be padding.
        varies = (np.ptp(lines.actual, axis=1) > 0) | (lines.actual.shape[1] == 1)
        for used in (varies, varies & lines.is_busy):
            if used.sum() >= 2 and (axis := picking(line, rows[used], low[used], high[used])):
                yield axis
                return
