"""The course of the search for a pipeline: from rough matrices to one that holds on every voxel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from napari_interp._inspection.diagnosis.convention import INTEGER_RULES
from napari_interp._inspection.diagnosis.judging.evidence import Discrepancy, Evidence
from napari_interp._inspection.diagnosis.judging.scoring import Score, Scorer
from napari_interp._inspection.diagnosis.pipeline import NO_LIMITS, Pipeline, Resizing, Values
from napari_interp._inspection.diagnosis.pipelines import moves, numbers
from napari_interp._inspection.diagnosis.pipelines.lines import Lines
from napari_interp._inspection.diagnosis.pipelines.rough import rough_matrices
from napari_interp._inspection.diagnosis.pipelines.target import Target, make_target
from napari_interp._inspection.diagnosis.pipelines.warps import WarpFit, first_warp
from napari_interp._inspection.diagnosis.prediction import axes
from napari_interp._inspection.diagnosis.prediction.normalising import from_data
from napari_interp._kernels.arrays import Array

Tick = Callable[..., None]
_FEWEST_VOXELS = 48
"""A pipeline has so many numbers that it could be bent to fit a smaller output."""
_ROUNDS, _ATTEMPTS = 4, 3
_MOST_VOLUMES = 1024


@dataclass(frozen=True, eq=False)
class Found:
    """A pipeline with its score, and its discrepancy if it fitted the scored voxels."""

    score: Score[Pipeline]
    discrepancy: Discrepancy | None

    @property
    def matches(self) -> bool:
        return self.discrepancy is not None and self.discrepancy.matches


def find_pipeline(evidence: Evidence, interest: Array, known: Sequence[Array], tick: Tick) -> Found | None:
    """Give the pipeline that matches, or else the nearest. `known` matrices are tried before any search."""
    if np.prod(evidence.scene.counts) < _FEWEST_VOXELS or evidence.scene.is_constant or not interest.any():
        return None
    target, nearest = make_target(evidence, interest), None
    for matrix in rough_matrices(target, known, tick):
        for start in _starts(target, matrix):
            found = _settled(target, start, matrix, tick)
            geometry = found.score.guess.geometry
            if (
                found.matches
                and isinstance(geometry, Resizing)
                and any(map(moves.has_slipped, geometry.axes))
            ):
                return None
            if found.matches:
                return replace(
                    found, score=replace(found.score, guess=from_data(evidence.scene, found.score.guess))
                )
            if nearest is None or found.score.loss < 0.8 * nearest.score.loss:
                nearest = found
            if _is_mostly_right(target, found.score.guess):
                return nearest
    return nearest


def _is_mostly_right(target: Target, pipeline: Pipeline) -> bool:
    """Whether the geometry is right, so that what is left is a fault and no other matrix will mend it."""
    scorer = target.scorer
    is_busy = (scorer.actual > target.ends[0]) & (scorer.actual < target.ends[1])
    errors = np.abs(scorer.errors(scorer.expected(pipeline)))
    return bool(is_busy.any() and np.mean((errors <= target.floor(scorer.actual))[is_busy]) > 0.7)


def _starts(target: Target, matrix: Array) -> Iterator[Pipeline]:
    """Give a resize if the matrix nearly keeps the axes apart, and a warp if it does not quite."""
    scene = target.evidence.scene
    reaches = np.abs(matrix[:3, :3]) * (np.array(scene.counts) - 1)
    orders = [
        order for order in permutations(range(3)) if order[: 3 - scene.axes] == (0, 1, 2)[: 3 - scene.axes]
    ]
    order = max(orders, key=lambda order: np.abs(matrix[order, range(3)]).clip(1e-9).prod())
    reaches[order, range(3)] = 0
    if reaches.max() < 1:
        middle = matrix[:3] @ [*((np.array(scene.counts) - 1) / 2), 1]
        lines = []
        for place, (source, size) in enumerate(zip(order, scene.counts)):
            length, step = scene.lengths[source], matrix[source, place]
            line = moves.free(source, length, size, middle[source] - step * (size - 1) / 2, step)
            lines.append(axes.unchanged(source, 1) if length == size == 1 else line)
        yield Pipeline(Resizing(tuple(lines)))
    if reaches.max() > 0.02:
        yield first_warp(matrix)


def _settled(target: Target, pipeline: Pipeline, matrix: Array, tick: Tick) -> Found:
    """Fit until the pipeline holds on every voxel. Each attempt also fits the voxels that disproved the last."""
    found = None
    for _ in range(_ATTEMPTS):
        if isinstance(pipeline.geometry, Resizing):
            pipeline = _fitted_axes(target, pipeline, tick)
        else:
            pipeline = WarpFit(target, matrix, tick).run(pipeline)
        score = _finished(target, pipeline)
        if not score.fits:
            return found or Found(score, None)
        score = replace(score, guess=_for_each_volume(target, score.guess))
        found = Found(score, discrepancy := target.evidence.compare(score.guess, score.precision, tick))
        if discrepancy.matches or not discrepancy.wrong[target.volume].any():
            break
        target = target.with_site(discrepancy.error_sizes())
    assert found is not None
    return found


def _fitted_axes(target: Target, pipeline: Pipeline, tick: Tick) -> Pipeline:
    scorer, last_loss = target.scorer, np.inf
    pipeline = numbers.with_fitted_values(scorer, pipeline, target.ends)
    for _ in range(_ROUNDS):
        start = pipeline.geometry
        assert isinstance(start, Resizing)
        for place in sorted(range(3), key=lambda place: -start.axes[place].size):
            if start.axes[place].length * start.axes[place].size > 1:
                pipeline = Lines(target, pipeline, place, tick).improved()
        pipeline = numbers.with_fitted_values(scorer, pipeline, target.ends)
        if any(numbers.place_numbers(pipeline, scorer)) and not scorer.score(pipeline).fits:
            pipeline = min(
                pipeline,
                numbers.polished(scorer, pipeline),
                key=lambda one: scorer.loss(scorer.expected(one)),
            )
        loss = scorer.loss(scorer.expected(pipeline))
        if pipeline.geometry == start or loss > 0.9 * last_loss:
            break
        last_loss = loss
    return pipeline


def _is_rescaled(pipeline: Pipeline) -> bool:
    """Whether the gain or the offset is more than the bias of rounding would make it seem."""
    return abs(pipeline.values.gains[0] - 1) > 0.01 or abs(pipeline.values.offsets[0]) > 1


def _details(target: Target, pipeline: Pipeline) -> Iterator[Pipeline]:
    """Vary the steps that change few voxels or change them little, the plainest first."""
    geometry = pipeline.geometry
    if isinstance(geometry, Resizing) and any(axis.convention.kernel == "spline" for axis in geometry.axes):
        sliced = [k for k, axis in enumerate(geometry.axes) if axis.convention.picks or axes.is_copied(axis)]
        yield numbers.with_values(pipeline, after=NO_LIMITS)
        for over in [(0, 1, 2), *(tuple({0, 1, 2} - {place}) for place in sliced)]:
            own = numbers.with_geometry(pipeline, own_range=over)
            yield from (numbers.with_values(own, after=NO_LIMITS), own)
    yield pipeline
    if target.step and _is_rescaled(pipeline) and abs(target.step / abs(pipeline.values.gains[0]) - 1) < 0.05:
        # Truncation lowers the values by half a step, which the offset has taken up.
        trials = (numbers.with_values(pipeline, integers=rule) for rule in INTEGER_RULES)
        scorer = target.scorer
        trials = (numbers.regressed(scorer, trial, target.ends, trial.values.before) for trial in trials)
        fitted = [
            numbers.fitted(scorer, trial, list(numbers.value_numbers(trial, scorer))[:2]) for trial in trials
        ]
        yield min(fitted, key=lambda trial: scorer.loss(scorer.expected(trial)))


def _finished(target: Target, pipeline: Pipeline) -> Score[Pipeline]:
    """Add the details that make a pipeline fit, and shorten its numbers."""
    scorer = target.scorer
    scores = (scorer.score(trial) for trial in _details(target, pipeline))
    score = next((score for score in scores if score.fits), None) or scorer.score(pipeline)
    short = scorer.score(numbers.shortened(scorer, score.guess))
    return short if short.fits or not score.fits else score


def _for_each_volume(target: Target, pipeline: Pipeline) -> Pipeline:
    """Give each volume a gain and an offset of its own, if they need that."""
    evidence, site = target.evidence, target.sites[0]
    volumes = list(np.ndindex(evidence.scene.shape[:2]))
    if not 1 < len(volumes) <= _MOST_VOLUMES:
        return pipeline
    scorers = [Scorer(evidence, [replace(site, batch=n, channels=slice(c, c + 1))]) for n, c in volumes]
    if all(scorer.score(pipeline).fits for scorer in scorers):
        return pipeline
    each: list[Values] = [
        numbers.regressed(scorer, pipeline, pipeline.values.after, pipeline.values.before).values
        for scorer in scorers
    ]
    gains, offsets = zip(*((values.gains[0], values.offsets[0]) for values in each))
    trial = numbers.with_values(pipeline, gains=gains, offsets=offsets)
    return trial if all(scorer.score(trial).fits for scorer in scorers) else pipeline
