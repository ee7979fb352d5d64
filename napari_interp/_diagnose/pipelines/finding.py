"""The course of the search for a pipeline: from rough matrices to one that holds on every voxel."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.given import Given
from napari_interp._diagnose.judging.evidence import Discrepancy, Evidence
from napari_interp._diagnose.judging.scoring import Score
from napari_interp._diagnose.pipeline import Pipeline, Resizing
from napari_interp._diagnose.pipelines import moves, resizes
from napari_interp._diagnose.pipelines.finishing import finished
from napari_interp._diagnose.pipelines.readings import readings_of
from napari_interp._diagnose.pipelines.rough import rough_matrices
from napari_interp._diagnose.pipelines.target import Target, make_target
from napari_interp._diagnose.pipelines.warps import WarpFit, first_warp
from napari_interp._diagnose.progress import Tick

_FEWEST_VOXELS = 48
"""A pipeline has so many numbers that it could be bent to fit a smaller output."""
_ATTEMPTS = 3


@dataclass(frozen=True, eq=False)
class Found:
    """A pipeline with its score, and its discrepancy if it fitted the scored voxels."""

    score: Score[Pipeline]
    discrepancy: Discrepancy | None
    equals: tuple[Pipeline, ...] = ()
    """These match too. They differ in which of their numbers come from the data."""

    @property
    def matches(self) -> bool:
        return self.discrepancy is not None and self.discrepancy.matches


def find_pipeline(evidence: Evidence, interest: Array, given: Given, tick: Tick) -> Found | None:
    """Give the pipeline that matches, or else the nearest. Given matrices are tried before any search."""
    if np.prod(evidence.scene.counts) < _FEWEST_VOXELS or evidence.scene.is_constant or not interest.any():
        return None
    target, nearest = make_target(evidence, interest, tick), None
    matrices = chain(
        [] if given.measured is None else [given.measured], rough_matrices(target, given.matrices)
    )
    starts = (start for matrix in matrices for start in _starts(target, matrix))
    for start in starts:
        found = _settled(target, start)
        pipeline = found.score.guess
        if found.matches:
            if _has_slipped(pipeline):
                return None
            best, *equals = readings_of(target.scorer, found.score)
            return Found(replace(found.score, guess=best), found.discrepancy, tuple(equals))
        if nearest is None or found.score.loss < 0.8 * nearest.score.loss:
            nearest = found
        # With the geometry right, what is left is a fault, which no other matrix will mend.
        if target.share_explained(pipeline) > 0.7:
            break
    return nearest


def _has_slipped(pipeline: Pipeline) -> bool:
    return isinstance(pipeline.geometry, Resizing) and any(map(moves.has_slipped, pipeline.geometry.axes))


def _starts(target: Target, matrix: Array) -> Iterator[Pipeline]:
    """Give a resize if the matrix nearly keeps the axes apart, and a warp if it does not quite."""
    resize, skew = resizes.first_resize(target.evidence.scene, matrix)
    if skew < 1:
        yield resize
    if skew > 0.02:
        yield first_warp(matrix)


def _settled(target: Target, pipeline: Pipeline) -> Found:
    """Fit until the pipeline holds everywhere. Each attempt adds the voxels that disproved the last."""
    found = None
    for _ in range(_ATTEMPTS):
        is_resize = isinstance(pipeline.geometry, Resizing)
        pipeline = resizes.fitted_resize(target, pipeline) if is_resize else WarpFit(target, pipeline).run()
        score = finished(target, pipeline)
        if not score.fits:
            return found or Found(score, None)
        discrepancy = target.evidence.compare(score.guess, score.precision, target.tick)
        found = Found(score, discrepancy)
        if not discrepancy.wrong[target.volume].any():
            break
        target = target.with_site(discrepancy.error_sizes())
    assert found is not None
    return found
