"""Fit an affine warp exactly: its matrix, its kernel and its edge rule."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from napari_interp._inspection.diagnosis.convention import Convention
from napari_interp._inspection.diagnosis.judging.scoring import Scorer
from napari_interp._inspection.diagnosis.pipeline import Pipeline, Values, Warping
from napari_interp._inspection.diagnosis.pipelines import numbers
from napari_interp._inspection.diagnosis.pipelines.nearest import picking_matrix
from napari_interp._inspection.diagnosis.pipelines.target import Target
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.sampling import FILLING_EDGES

_LINEAR = Convention("linear", "voxels")
_KERNELS = (
    _LINEAR,
    *(Convention("cubic", "voxels", cubic_a=a) for a in (-0.75, -0.5)),
    Convention("spline", "voxels", order=3),
)
_EDGES = ("border", "zeros", "itk", "scipy_constant", "symmetric", "mirror", "circular", "scipy_wrap")
_POOL, _FITTED = 2**18, 3000


def _warping(pipeline: Pipeline) -> Warping:
    assert isinstance(pipeline.geometry, Warping)
    return pipeline.geometry


def _with_convention(pipeline: Pipeline, convention: Convention) -> Pipeline:
    return numbers.with_geometry(pipeline, convention=convention)


class WarpFit:
    """The fit of a warp that starts from a rough matrix."""

    def __init__(self, target: Target, matrix: Array, tick: Callable[[], object]) -> None:
        self._target, self._tick = target, tick
        self._points = self._busy_points()
        self._inner = self._inner_scorer(matrix)

    def _busy_points(self) -> Array:
        """Give (4, count) voxels of the output in a random order, leaving out those in flat regions."""
        values = self._target.output.values
        places = np.random.default_rng(0).choice(values.size, min(values.size, 4 * _POOL), replace=False)
        voxels = np.array(np.unravel_index(places, values.shape))
        own, is_busy = values[tuple(voxels)], np.zeros(len(places), bool)
        for step in (*np.eye(3, dtype=int), *-np.eye(3, dtype=int)):
            is_busy |= (
                values[tuple((voxels + step[:, None]).clip(0, np.array(values.shape)[:, None] - 1))] != own
            )
        voxels = voxels[:, is_busy][:, :_POOL]
        return np.vstack([voxels, np.ones(voxels.shape[1], int)])

    def _inner_scorer(self, matrix: Array) -> Scorer:
        """Score on voxels that read well inside the input, where the edge rule plays no part."""
        target, lengths = self._target, np.array(self._target.evidence.scene.lengths)[:, None]
        positions = matrix[:3] @ self._points
        depths = np.where(lengths > 1, np.minimum(positions, lengths - 1 - positions), np.inf).min(axis=0)
        margin = next((margin for margin in (2, 1, 0) if np.count_nonzero(depths > margin) > 300), -np.inf)
        count = 4 * _FITTED if target.step or target.evidence.levels[0][0].rounds else _FITTED
        voxels = self._points[:3, depths > margin][:, :count]
        site = replace(target.sites[0], index=tuple(voxels[:, None, None]))
        return Scorer(target.evidence, [site], target.spread)

    def _loss(self, scorer: Scorer, pipeline: Pipeline) -> float:
        self._tick()
        return scorer.loss(scorer.expected(pipeline))

    def _polished(self, pipeline: Pipeline) -> Pipeline:
        pipeline = numbers.with_fitted_values(self._inner, pipeline, self._target.ends)
        return numbers.polished(self._inner, pipeline)

    def _kernels(self, pipeline: Pipeline) -> Iterator[Pipeline]:
        old = _warping(pipeline).convention
        orders = [replace(old, order=order) for order in (2, 4, 5) if old.kernel == "spline"]
        for kernel in (*_KERNELS, *orders):
            trial = _with_convention(pipeline, replace(kernel, edge=old.edge, fill=old.fill))
            # A kernel that is too smooth has been made up for by the gain.
            yield numbers.regressed(self._inner, trial, self._target.ends, pipeline.values.before)

    def _edges(self, pipeline: Pipeline) -> Iterator[Pipeline]:
        old, scorer = _warping(pipeline).convention, self._target.scorer
        for edge in _EDGES:
            trial = _with_convention(pipeline, replace(old, edge=edge, fill=0.0))
            yield _with_fitted_fill(scorer, trial) if edge in FILLING_EDGES else trial

    def _picking(self, pipeline: Pipeline) -> Pipeline | None:
        """Give the nearest warp, if copying voxels explains the output better than blending them does."""
        old, target = _warping(pipeline).convention, self._target
        nearest = _with_convention(
            pipeline, replace(old, kernel="nearest", rounding="round_prefer_ceil", cubic_a=0.0, order=0)
        )
        nearest = numbers.with_fitted_values(self._inner, nearest, target.ends)
        if self._loss(self._inner, nearest) > self._loss(self._inner, pipeline):
            return None
        unscaled = replace(nearest, values=Values(after=target.ends))
        return self._placed(unscaled, None) or self._placed(nearest, None)

    def _placed(self, pipeline: Pipeline, edge: str | None) -> Pipeline | None:
        """Correct the matrix of a nearest warp."""
        target, values = self._target, pipeline.values
        unscaled = (
            np.clip(target.evidence.scene.source[target.volume], *values.before),
            pipeline.geometry.fill,
        )
        source, fill = (
            np.clip(part * values.gains[0] + values.offsets[0], *values.after) for part in unscaled
        )
        actual, matrix = target.output.volume[tuple(self._points[:3])], np.array(_warping(pipeline).matrix)
        corrected = picking_matrix(
            matrix, source, edge, fill, self._points, actual.astype(np.float64), 1e-5 * target.spread
        )
        return (
            None if corrected is None else numbers.with_geometry(pipeline, matrix=numbers.as_rows(corrected))
        )

    def run(self, pipeline: Pipeline) -> Pipeline:
        if not self._inner.actual.size:
            return pipeline
        scorer = self._target.scorer
        for _ in range(3):
            start = _warping(pipeline).convention
            pipeline = self._polished(pipeline)
            if start.picks or not self._inner.score(pipeline).fits:
                pipeline = self._picking(pipeline) or min(
                    self._kernels(pipeline), key=lambda trial: self._loss(self._inner, trial)
                )
            # The first of the edge rules that fit about as well is the plainest.
            losses = {trial: self._loss(scorer, trial) for trial in self._edges(pipeline)}
            pipeline = next(trial for trial, loss in losses.items() if loss <= 1.001 * min(losses.values()))
            now = _warping(pipeline).convention
            if now.picks or scorer.score(pipeline).fits or replace(now, fill=0.0) == replace(start, fill=0.0):
                break
        if not now.picks:
            return numbers.polished(self._inner, pipeline)
        # For copies, ITK's rule is "zeros". SciPy's two jump between voxels, where no copy shows it.
        edge = {"itk": "zeros", "scipy_constant": None, "scipy_wrap": None}.get(now.edge, now.edge)
        return self._placed(pipeline, edge) or pipeline


def _with_fitted_fill(scorer: Scorer, pipeline: Pipeline) -> Pipeline:
    """The result is linear in the fill, so two predictions give each voxel's share of it."""
    unclipped = numbers.with_values(pipeline, after=Values().after)
    large = 64 * scorer.evidence.tolerance.magnitude
    base = scorer.expected(unclipped)
    share = np.nan_to_num((scorer.expected(numbers.with_fill(unclipped, large)) - base) / large)
    if not share.any():
        return pipeline
    most = np.abs(share) >= 0.9 * np.abs(share).max()
    fills = (scorer.actual - base)[most] / share[most]
    return numbers.with_fill(
        pipeline, math.nan if np.isnan(fills).mean() > 0.5 else float(np.nanmedian(fills))
    )


def first_warp(matrix: Array) -> Pipeline:
    return Pipeline(Warping(numbers.as_rows(matrix), _LINEAR))
