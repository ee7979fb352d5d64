"""Fit one axis of a pipeline, on whole lines along it, with the other axes as they are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from napari_interp._inspection.diagnosis.convention import ABRUPT_EDGES
from napari_interp._inspection.diagnosis.pipeline import Axis, Pipeline, Resizing
from napari_interp._inspection.diagnosis.pipelines import moves
from napari_interp._inspection.diagnosis.pipelines.levels import repeats_at_ends
from napari_interp._inspection.diagnosis.pipelines.nearest import bounds_of, picking
from napari_interp._inspection.diagnosis.pipelines.numbers import (
    line_through,
    with_axis,
    with_fill,
    with_values,
)
from napari_interp._inspection.diagnosis.pipelines.target import Target
from napari_interp._inspection.diagnosis.prediction import axes
from napari_interp._inspection.diagnosis.prediction.pipelines import clipped, sampled
from napari_interp._inspection.diagnosis.scene import Site
from napari_interp._inspection.diagnosis.search.fitting import NUDGE, descend
from napari_interp._kernels.arrays import Array

_VOXELS = 6000
_FEWEST_COLUMNS = 24
_CLIMBED = 2
_MOST_STEPS = 6


def _inner(site: Site, geometry: Resizing, place: int) -> Site:
    """Keep to the rows of the other axes that no edge rule or padding touches, if enough are left."""
    for other, axis in enumerate(geometry.axes):
        rows = site.rows(other)
        at, margin = axes.positions(axis)[rows], 1 + axes.line_of(axis)[1]
        middle = np.abs(rows - (axis.size - 1) / 2) < (axis.size - 2) / 2
        inner = rows[
            middle & (at >= margin) & (at <= axis.length - 1 - margin) & ~axes.is_padding(axis)[rows]
        ]
        if other != place and len(inner) >= max(len(rows) / 4, 2):
            site = site.along(other, inner)
    return site


class Lines:
    """Some lines of the output along one axis, and the same lines with that axis not yet resized."""

    def __init__(self, target: Target, pipeline: Pipeline, place: int, tick: Callable[[], object]) -> None:
        assert isinstance(geometry := pipeline.geometry, Resizing)
        self._pipeline, self._place, self._tick, self.axis = pipeline, place, tick, geometry.axes[place]
        self._others = [
            axis.convention for k, axis in enumerate(geometry.axes) if k != place and not axes.is_copied(axis)
        ]
        self._costs: dict[Axis, float] = {}
        self._read(target, geometry)
        self._floor, self._spread = target.floor(self._actual), target.spread
        low, high = self._ends = target.ends
        is_between = (self._actual > low) & (self._actual < high)
        self._is_telling = (
            is_between if len(np.unique(self._actual[is_between])) >= 4 else np.isfinite(self._actual)
        )
        self._cuts, self._busy = self._find_cuts(), target.busy[place]

    def _read(self, target: Target, geometry: Resizing) -> None:
        axis, place = self.axis, self._place
        scene = clipped(target.evidence.scene, self._pipeline.values.before)
        unresized = with_axis(
            Pipeline(replace(geometry, own_range=())), place, axes.unchanged(axis.source, axis.length)
        )
        sources, outputs = [], []
        for site in [_inner(target.sites[0], geometry, place), *target.sites[1:]]:
            source = sampled(scene, unresized.geometry, site.along(place, np.arange(axis.length)))
            output = site.along(place, np.arange(axis.size)).of(target.evidence.output)
            lines = [
                np.moveaxis(part, place + 1, 0).reshape(part.shape[place + 1], -1)
                for part in (source, output)
            ]
            usable = np.flatnonzero(
                np.isfinite(lines[0]).all(axis=0)
                & np.isfinite(lines[1]).all(axis=0)
                & lines[1].var(axis=0).astype(bool)
            )
            kept = np.random.default_rng(0).permutation(usable)[: max(_VOXELS // axis.size, _FEWEST_COLUMNS)]
            sources.append(lines[0][:, kept])
            outputs.append(lines[1][:, kept])
        self._source, self._actual = (np.hstack(parts).astype(np.float64) for parts in (sources, outputs))

    def _find_cuts(self) -> moves.Cuts:
        """Padding is the rows at an end that are alike: all of them if it is constant, or else all but one."""
        size, (low, high) = self.axis.size, repeats_at_ends(self._actual)
        if not self._actual.size:
            return []
        starts = {0, low - 1, low * (np.ptp(self._actual[0]) == 0)}
        stops = {size, size - high + 1, size - high * (np.ptp(self._actual[-1]) == 0)}
        return [
            (int(start), int(stop))
            for start in sorted(starts)
            for stop in sorted(stops)
            if stop - start >= min(size, 2)
        ]

    def _predict(self, axis: Axis) -> tuple[Array, float | None, float | None]:
        """Give the lines that an axis makes, with its best fill and padding. The gain is fitted each time."""
        from scipy.sparse import csr_array

        weights, is_constant = axes.axis_weights(axis), axes.holds_constant(axis)
        starts = np.arange(axis.size + 1) * weights.index.shape[1]
        samples = (
            csr_array((weights.weight.ravel(), weights.index.ravel(), starts), (axis.size, axis.length))
            @ self._source
        )
        gain, offset = self._scale(samples, axis)
        values, fill, padding = gain * samples + offset, None, None
        shares = np.where(is_constant, 0, weights.outside)
        if shares.any():
            most = np.abs(shares) >= 0.9 * np.abs(shares).max()
            fill = float(np.median((self._actual[most] - values[most]) / shares[most, None])) / gain
            values += gain * fill * shares[:, None]
        values = values.clip(*self._ends)
        if is_constant.any():
            values[is_constant] = padding = float(np.median(self._actual[is_constant]))
        return values, fill, padding

    def _scale(self, samples: Array, axis: Axis) -> tuple[float, float]:
        """Fit the gain and the offset, on the rows that are right whatever the edges are."""
        at, rows = axes.positions(axis), np.arange(axis.size)
        is_real = (rows >= self._busy.start) & (rows < self._busy.stop) & ~axes.is_padding(axis)
        is_inner = is_real & (at >= 1) & (at <= axis.length - 2)
        used = self._is_telling & (is_inner if is_inner.sum() >= 2 else is_real)[:, None]
        return line_through(samples[used], self._actual[used])

    def expected(self, axis: Axis) -> Array:
        return self._predict(axis)[0].ravel()

    def errors(self, expected: Array) -> Array:
        return self._actual.ravel() - expected

    def loss(self, expected: Array) -> float:
        """Give the mean square root of the error that rounding does not explain."""
        return float(
            np.sqrt(np.maximum(np.abs(self.errors(expected)) - self._floor.ravel(), 0) / self._spread).mean()
        )

    def _cost(self, axis: Axis) -> float:
        if axis not in self._costs:
            self._tick()
            complexity = moves.complexity(axis, self._others)
            self._costs[axis] = (
                np.nan_to_num(self.loss(self.expected(axis)), nan=1e9) * (1 + 0.01 * complexity)
                + 1e-7 * complexity
            )
        return self._costs[axis]

    def _polished(self, axis: Axis) -> Axis:
        """Fit a free line that blends."""
        if axis.line is None or axis.convention.kernel == "nearest":
            return axis
        is_abrupt = axis.convention.edge in ABRUPT_EDGES
        smooth = (
            replace(axis.convention, edge="mirror" if axis.convention.kernel == "spline" else "border")
            if is_abrupt
            else axis.convention
        )

        def make(line: Array) -> Axis:
            return replace(axis, convention=smooth, line=(float(line[0]), float(max(line[1], 1e-3))))

        line = descend(self, make, np.array(axis.line), NUDGE / np.array([1, axis.count]))
        return replace(make(line), convention=axis.convention)

    def _picking(self, line: Axis) -> Iterator[Axis]:
        """Find the voxels that each row could be a copy of, near a free line, and a line through those."""
        nearest = moves.with_kernel(line, axes.COPY)
        gain, offset = self._scale(self._source[axes.axis_weights(nearest).index[:, 0]], nearest)
        source = (gain * self._source + offset).clip(*self._ends)
        source, rows = source[::-1] if line.flip else source, np.arange(line.size)
        start, step = axes.line_of(line)
        voxels = (np.rint(start + step * rows).astype(np.intp)[:, None] + np.arange(-2, 3)).clip(
            0, line.length - 1
        )
        costs = np.square(source[voxels] - self._actual[:, None]).mean(axis=2)
        fits = costs <= costs.min(axis=1, keepdims=True) * 1.0001 + 1e-12 * self._spread**2
        low, high = bounds_of(voxels, fits)
        low[low <= 0], high[high >= line.length - 1] = -np.inf, np.inf
        # A constant row is a copy of nothing, and rows that repeat at an end may be padding.
        varies = np.ptp(self._actual, axis=1) > 0
        for used in (varies, varies & (rows >= self._busy.start) & (rows < self._busy.stop)):
            if used.sum() >= 2 and (axis := picking(line, rows[used], low[used], high[used])):
                yield axis
                return

    def _best(self, trials: Iterable[Axis], count: int = 1) -> list[Axis]:
        return sorted(dict.fromkeys(filter(moves.is_sensible, trials)), key=self._cost)[:count]

    def _climbed(self, axis: Axis) -> Axis:
        """Vary an axis in each way in turn, until that brings nothing better."""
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
                (axis,) = self._best([axis, *vary(axis)]) or [axis]
            if self._cost(axis) > 0.98 * self._cost(start):
                break
        return axis

    def improved(self) -> Pipeline:
        """Give the pipeline with the best axis that can be found in this place."""
        if not self._actual.size:
            return self._pipeline
        axis = self.axis
        if self.loss(self.expected(axis)) > 0 or moves.complexity(axis, self._others) > 0.25:
            line = self._polished(moves.freed(axis))
            named = moves.named(line, moves.first_kernels(line), self._cuts)
            starts = self._best([axis, *named, *self._picking(line)], _CLIMBED)
            climbed = [self._climbed(start) for start in starts[:1]]
            if not climbed or self.loss(self.expected(climbed[0])) > 0:
                climbed += [self._climbed(start) for start in [*starts[1:], line]]
            (axis,) = self._best(climbed) or [axis]
        _, fill, padding = self._predict(axis)
        pipeline = with_axis(self._pipeline, self._place, axis)
        pipeline = pipeline if fill is None else with_fill(pipeline, fill)
        return pipeline if padding is None else with_values(pipeline, padding=padding)
