"""Fit an affine warp exactly: its matrix, its kernel and its edge rule."""

from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.convention import COPY, LINEAR, Convention
from napari_interp._diagnose.judging.scoring import Scorer
from napari_interp._diagnose.pipeline import Pipeline, ValueSteps, as_rows
from napari_interp._diagnose.search.catalogue import CUBICS, SPLINES
from napari_interp._diagnose.search.fitting import fitted_fill
from napari_interp._diagnose.search.steps.nearest import picking_matrix
from napari_interp._diagnose.search.steps.numbers import polished
from napari_interp._diagnose.search.steps.target import Target
from napari_interp._diagnose.search.steps.values import regressed, with_fitted_values
from napari_interp._kernels.edges import FILLING_EDGES

_EDGES = ("border", "zeros", "itk", "scipy_constant", "symmetric", "mirror", "circular", "scipy_wrap")
"""The plainest comes first."""
_EDGES_OF_COPIES = {"itk": "zeros", "scipy_constant": None, "scipy_wrap": None}
"""For copies, ITK's rule is "zeros". SciPy's two jump within a voxel, where no copy shows it."""
_POOL, _FITTED = 2**18, 3000


def first_warp(matrix: Array) -> Pipeline:
    return Pipeline(sampler=Convention("linear", "voxels"), matrix=as_rows(matrix), is_fitted=True)


def _with_kernel(pipeline: Pipeline, kernel: Convention) -> Pipeline:
    return pipeline.following(pipeline.sampler.with_kernel(kernel))


def _busy_points(values: Array) -> Array:
    """Give (4, count) voxels of the output in a random order, leaving out those in flat regions."""
    places = np.random.default_rng(0).choice(values.size, min(values.size, 4 * _POOL), replace=False)
    voxels = np.array(np.unravel_index(places, values.shape))
    last = np.array(values.shape)[:, None] - 1
    own, is_busy = values[tuple(voxels)], np.zeros(len(places), bool)
    for step in (*np.eye(3, dtype=int), *-np.eye(3, dtype=int)):
        is_busy |= values[tuple((voxels + step[:, None]).clip(0, last))] != own
    voxels = voxels[:, is_busy][:, :_POOL]
    return np.vstack([voxels, np.ones(voxels.shape[1], int)])


class WarpFit:
    """The fit of a warp whose matrix is roughly right."""

    def __init__(self, target: Target, start: Pipeline) -> None:
        self._target = target
        self._start = start
        self._points = _busy_points(target.output.values)
        self._inner = self._inner_scorer()

    def run(self) -> Pipeline:
        """Fit the values, the matrix, the kernel and the edge rule in turn, until the last two stay."""
        pipeline, inner = self._start, self._inner
        if not inner.actual.size:
            return pipeline
        for _ in range(3):
            before = pipeline.sampler
            # Each new clip would have to be prefiltered again for a spline, and a linear fit has shown any.
            may_clip = before.kernel != "spline"
            pipeline = with_fitted_values(inner, pipeline, self._target.ends, may_clip=may_clip)
            pipeline = self._polished(pipeline)
            if before.picks or not inner.score(pipeline).fits:
                pipeline = self._picking(pipeline) or self._with_best_kernel(pipeline)
            pipeline = self._with_best_edge(pipeline)
            after = pipeline.sampler
            if after.picks:
                return self._placed(pipeline, _EDGES_OF_COPIES.get(after.edge, after.edge)) or pipeline
            if self._target.scorer.score(pipeline).fits or after == before:
                break
        return self._with_edge(self._polished(pipeline), after.edge)

    def _polished(self, pipeline: Pipeline) -> Pipeline:
        return self._with_exact_copies(polished(self._inner, pipeline))

    def _with_exact_copies(self, pipeline: Pipeline) -> Pipeline:
        """Make an axis exact that a turn in a plane only copies, since its ends may lie on a jump."""
        matrix = np.array(pipeline.matrix)
        counts = self._target.scorer.setup.counts
        is_copied = np.abs(matrix - np.rint(matrix)) @ [*counts, 1] < 0.5
        if not is_copied.any():
            return pipeline
        exact = replace(pipeline, matrix=as_rows(np.where(is_copied[:, None], np.rint(matrix), matrix)))
        return exact if self._inner.loss_of(exact) < 1.05 * self._inner.loss_of(pipeline) + 1e-3 else pipeline

    def _inner_scorer(self) -> Scorer:
        """Score on voxels that read well inside the input, where the edge rule plays no part."""
        target = self._target
        lengths = np.array(self._target.scorer.setup.lengths)[:, None]
        positions = np.array(self._start.matrix) @ self._points
        depths = np.where(lengths > 1, np.minimum(positions, lengths - 1 - positions), np.inf).min(axis=0)
        margins = [margin for margin in (8, 2, 1, 0) if np.count_nonzero(depths > margin) > 1000]
        margin = max(margins, default=-np.inf)
        # Rounded values say less each.
        count = 4 * _FITTED if target.step or target.scorer.evidence.levels[0][0].rounds else _FITTED
        voxels = self._points[:3, depths > margin][:, :count]
        site = replace(target.scorer.sites[0], index=tuple(voxels[:, None, None]))
        return replace(target.scorer, sites=(site,))

    def _with_best_kernel(self, pipeline: Pipeline) -> Pipeline:
        splines = SPLINES if pipeline.sampler.kernel == "spline" else SPLINES[:1]
        trials = []
        for kernel in (LINEAR, *CUBICS, *splines):
            self._target.tick()
            # The gain has been making up for a kernel that is too smooth.
            trials.append(regressed(self._inner, _with_kernel(pipeline, kernel), self._target.ends))
        return min(trials, key=self._inner.loss_of)

    def _with_edge(self, pipeline: Pipeline, edge: str) -> Pipeline:
        self._target.tick()
        trial = pipeline.varied(edge=edge)
        return trial.with_fill(fitted_fill(self._target.scorer, trial)[0] if edge in FILLING_EDGES else 0.0)

    def _with_best_edge(self, pipeline: Pipeline) -> Pipeline:
        """Take the first of the edge rules that fit about as well, which is the plainest."""
        loss_of, edges = self._target.scorer.loss_of, list(_EDGES)
        if pipeline.sampler.kernel == "spline":
            # Each rule takes a prefilter of its own, so a cubic picks the likely ones.
            cubic = _with_kernel(pipeline, CUBICS[0])
            rough = {edge: loss_of(self._with_edge(cubic, edge)) for edge in edges}
            edges = [edge for edge in edges if rough[edge] <= 1.05 * min(rough.values())]
        trials = [self._with_edge(pipeline, edge) for edge in edges]
        losses = [loss_of(trial) for trial in trials]
        return next(trial for trial, loss in zip(trials, losses) if not loss > 1.001 * min(losses))

    def _picking(self, pipeline: Pipeline) -> Pipeline | None:
        """Give the nearest warp, if copying voxels explains the output better than blending them does."""
        inner, ends = self._inner, self._target.ends
        nearest = with_fitted_values(inner, _with_kernel(pipeline, COPY), ends, may_clip=False)
        if inner.loss_of(nearest) > inner.loss_of(pipeline):
            return None
        unscaled = replace(nearest, values=ValueSteps(after=ends))
        return self._placed(unscaled, None) or self._placed(nearest, None)

    def _placed(self, pipeline: Pipeline, edge: str | None) -> Pipeline | None:
        """Correct the matrix of a nearest warp."""
        target, values = self._target, pipeline.values

        def as_output(given: Array | float) -> Array:
            return np.clip(np.multiply(given, values.gains[0]) + values.offsets[0], *values.after)

        source = as_output(np.clip(target.source, *values.before))
        actual = target.output.volume[tuple(self._points[:3])].astype(np.float64)
        fill = float(as_output(pipeline.fill))
        leeway = 1e-5 * target.scorer.spread
        matrix = picking_matrix(np.array(pipeline.matrix), source, edge, fill, self._points, actual, leeway)
        if matrix is None:
            return None
        return self._with_exact_copies(replace(pipeline, matrix=as_rows(matrix)))
