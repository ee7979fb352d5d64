"""Score one axis of a pipeline on whole lines along it, with the other axes as they are."""

from typing import NamedTuple

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.judging.scoring import Scorer
from napari_interp._diagnose.pipeline import AxisSteps, Pipeline, whole_axis
from napari_interp._diagnose.prediction import axes
from napari_interp._diagnose.prediction.resizing import resize_at
from napari_interp._diagnose.registration.levels import repeats_at_ends
from napari_interp._diagnose.search.steps.moves import Cuts
from napari_interp._diagnose.search.steps.target import Target
from napari_interp._diagnose.search.steps.values import line_through, unclipped
from napari_interp._diagnose.tool_setup import Site

_VOXELS, _FEWEST_COLUMNS = 6000, 24


class Predicted(NamedTuple):
    """The lines that an axis makes, with the fill and the padding that suit it best, if it has them."""

    values: Array
    fill: float | None
    padding: float | None


def _inner(site: Site, pipeline: Pipeline, place: int) -> Site:
    """Keep to the rows of the other axes that no edge rule or padding touches, if enough are left."""
    for other, axis in enumerate(pipeline.axes):
        rows = site.rows(other)
        at, margin = axes.positions(axis)[rows], 1 + axis.start_and_step[1]
        is_inner = (rows > 0) & (rows < axis.size - 1) & (at >= margin) & (at <= axis.length - 1 - margin)
        inner = rows[is_inner & ~axes.is_padding(axis)[rows]]
        if other != place and len(inner) >= max(len(rows) / 4, 2):
            site = site.along(other, inner)
    return site


def _columns(scorer: Scorer, pipeline: Pipeline, place: int, site: Site) -> tuple[Array, Array]:
    """Give lines through a site as columns: before the axis in this place is resized, and in the output."""
    axis = pipeline.axes[place]
    unresized = pipeline.with_axis(place, whole_axis(axis.source, axis.length, axis.length))
    before = resize_at(scorer.setup, unresized, site.along(place, np.arange(axis.length)))
    after = site.along(place, np.arange(axis.size)).of(scorer.evidence.output)
    source = np.moveaxis(before[0], place, 0).reshape(axis.length, -1).astype(np.float64)
    actual = np.moveaxis(after[0], place, 0).reshape(axis.size, -1).astype(np.float64)
    varies = (np.ptp(actual, axis=0) > 0) | (axis.size == 1)
    is_usable = varies & np.isfinite(source.sum(axis=0) + actual.sum(axis=0))
    kept = np.random.default_rng(0).permutation(np.flatnonzero(is_usable))
    kept = kept[: max(_VOXELS // axis.size, _FEWEST_COLUMNS)]
    return source[:, kept], actual[:, kept]


class Lines:
    """Lines along one axis, as columns: `actual` in the output, and `source` before that axis is resized."""

    def __init__(self, target: Target, pipeline: Pipeline, place: int) -> None:
        scorer = target.scorer
        sites = [_inner(scorer.sites[0], pipeline, place), *scorer.sites[1:]]
        sources, actuals = zip(*(_columns(scorer, pipeline, place, site) for site in sites))
        self.source, self.actual = np.hstack(sources), np.hstack(actuals)
        self.ends, self.spread = target.ends, scorer.spread
        self._floor = target.floor(self.actual).ravel()
        self._is_unclipped = unclipped(self.actual, self.ends)
        rows, busy = np.arange(len(self.actual)), target.output.busy[place]
        self.is_busy = (rows >= busy.start) & (rows < busy.stop)

    def cuts(self) -> Cuts:
        """List where padding may end. Of the alike rows at an end it is all if constant, or all but one."""
        size, (low, high) = len(self.actual), repeats_at_ends(self.actual)
        is_flat = np.ptp(self.actual[[0, -1]], axis=1) == 0
        starts = sorted({0, low - 1, low if is_flat[0] else 0})
        stops = sorted({size, size - high + 1, size - high if is_flat[1] else size})
        return [(start, stop) for start in starts for stop in stops if stop - start >= min(size, 2)]

    def scale(self, samples: Array, axis: AxisSteps) -> tuple[float, float]:
        """Fit the gain and the offset, on the rows that are right whatever the edges are."""
        at = axes.positions(axis)
        is_real = self.is_busy & ~axes.is_padding(axis)
        is_inner = is_real & (at >= 1) & (at <= axis.length - 2)
        used = self._is_unclipped & (is_inner if is_inner.sum() >= 2 else is_real)[:, None]
        return line_through(samples[used], self.actual[used])

    def predicted(self, axis: AxisSteps) -> Predicted:
        """Predict the lines. The gain is fitted each time, to make up for other axes that are wrong."""
        from scipy.sparse import csr_array

        weights = axes.axis_weights(axis)
        is_constant = axes.holds_constant(axis)
        starts = np.arange(axis.size + 1) * weights.index.shape[1]
        matrix = csr_array((weights.weight.ravel(), weights.index.ravel(), starts), (axis.size, axis.length))
        samples = matrix @ self.source
        gain, offset = self.scale(samples, axis)
        values, fill, padding = gain * samples + offset, None, None
        shares = np.where(is_constant, 0, weights.outside)
        if shares.any():
            most = np.abs(shares) >= 0.9 * np.abs(shares).max()
            fill = float(np.median((self.actual[most] - values[most]) / shares[most, None])) / gain
            values += gain * fill * shares[:, None]
        values = values.clip(*self.ends)
        if is_constant.any():
            values[is_constant] = padding = float(np.median(self.actual[is_constant]))
        return Predicted(values, fill, padding)

    def expected(self, axis: AxisSteps) -> Array:
        return self.predicted(axis).values.ravel()

    def errors(self, expected: Array) -> Array:
        return self.actual.ravel() - expected

    def loss(self, expected: Array) -> float:
        """Give the mean square root of the error that rounding does not explain."""
        unexplained = np.maximum(np.abs(self.errors(expected)) - self._floor, 0)
        return float(np.nan_to_num(np.sqrt(unexplained / self.spread).mean(), nan=1e9))
