"""Search for the best axis in one place of a pipeline, by varying it for as long as that helps."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.pipeline import Axis, Pipeline, Resizing
from napari_interp._diagnose.pipelines import moves
from napari_interp._diagnose.pipelines.lines import Lines
from napari_interp._diagnose.pipelines.nearest import bounds_of, picking
from napari_interp._diagnose.pipelines.numbers import smoothed
from napari_interp._diagnose.pipelines.target import Target
from napari_interp._diagnose.prediction import axes
from napari_interp._diagnose.search.fitting import NUDGE, descend

_MOST_STEPS = 6


def with_best_axis(target: Target, pipeline: Pipeline, place: int) -> Pipeline:
    assert isinstance(pipeline.geometry, Resizing)
    lines, old = Lines(target, pipeline, place), pipeline.geometry.axes
    if not lines.actual.size:
        return pipeline
    axis = _Climb(target, lines, old[:place] + old[place + 1 :]).best_from(old[place])
    pipeline, (_, fill, padding) = pipeline.with_axis(place, axis), lines.predicted(axis)
    pipeline = pipeline if fill is None else pipeline.with_fill(fill)
    return pipeline if padding is None else pipeline.with_values(padding=padding)


class _Climb:
    def __init__(self, target: Target, lines: Lines, others: tuple[Axis, ...]) -> None:
        self._lines, self._cuts, self._tick = lines, lines.cuts(), target.tick
        self._others = [axis.convention for axis in others if not axes.is_copied(axis)]
        self._loss = cache(self._new_loss)

    def best_from(self, axis: Axis) -> Axis:
        if self._loss(axis) == 0 and moves.complexity(axis, self._others) <= moves.PLAIN:
            return axis
        line = self._polished(moves.freed(axis))
        named = moves.named(line, moves.first_kernels(line), self._cuts)
        first, *others = self._ranked([axis, *named, *self._picking(line)])[:2] or [line]
        climbed = [self._climbed(first)]
        if self._loss(climbed[0]) > 0:
            climbed += map(self._climbed, [*others, line])
        return min(climbed, key=self._cost)

    def _new_loss(self, axis: Axis) -> float:
        self._tick()
        return self._lines.loss(self._lines.expected(axis))

    def _cost(self, axis: Axis) -> float:
        """Of two axes that fit about as well, the one that takes fewer words costs less."""
        complexity = moves.complexity(axis, self._others)
        return self._loss(axis) * (1 + 0.01 * complexity) + 1e-7 * complexity

    def _ranked(self, trials: Iterable[Axis]) -> list[Axis]:
        return sorted(dict.fromkeys(filter(moves.is_sensible, trials)), key=self._cost)

    def _climbed(self, axis: Axis) -> Axis:
        ways: list[Callable[[Axis], Iterable[Axis]]] = [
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

    def _polished(self, axis: Axis) -> Axis:
        """Fit a free line that blends."""
        if axis.line is None or axis.convention.kernel == "nearest":
            return axis

        def make(line: Array) -> Axis:
            start, step = line.tolist()
            return replace(axis, convention=smoothed(axis.convention), line=(start, max(step, 1e-3)))

        fitted = descend(self._lines, make, np.array(axis.line), NUDGE / np.array([1, axis.count]))
        return replace(make(fitted), convention=axis.convention)

    def _picking(self, line: Axis) -> Iterator[Axis]:
        """Find the voxels near a free line that each row could be a copy of, and a line through those."""
        lines, nearest, rows = self._lines, moves.with_kernel(line, axes.COPY), np.arange(line.size)
        gain, offset = lines.scale(lines.source[axes.axis_weights(nearest).index[:, 0]], nearest)
        source = (gain * lines.source + offset).clip(*lines.ends)[:: -1 if line.flip else 1]
        start, step = axes.line_of(line)
        near = np.rint(start + step * rows).astype(np.intp)[:, None] + np.arange(-2, 3)
        voxels = near.clip(0, line.length - 1)
        costs = np.square(source[voxels] - lines.actual[:, None]).mean(axis=2)
        low, high = bounds_of(
            voxels, costs <= 1.0001 * costs.min(axis=1, keepdims=True) + 1e-12 * lines.spread**2
        )
        low[low <= 0], high[high >= line.length - 1] = -np.inf, np.inf
        # A constant row is a copy of nothing, and rows that repeat at an end may be padding.
        varies = (np.ptp(lines.actual, axis=1) > 0) | (lines.actual.shape[1] == 1)
        for used in (varies, varies & lines.is_busy):
            if used.sum() >= 2 and (axis := picking(line, rows[used], low[used], high[used])):
                yield axis
                return
