"""Fit a pipeline that keeps the axes apart, by fitting its axes and its values in turn."""

from itertools import permutations

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.pipeline import NO_LIMITS, Pipeline, Resizing
from napari_interp._diagnose.pipelines import moves, numbers
from napari_interp._diagnose.pipelines.climbing import with_best_axis
from napari_interp._diagnose.pipelines.target import Target
from napari_interp._diagnose.pipelines.values import clipped_first, with_fitted_values
from napari_interp._diagnose.prediction.axes import unchanged
from napari_interp._diagnose.scene import Scene

_ROUNDS = 4


def first_resize(scene: Scene, matrix: Array) -> tuple[Pipeline, float]:
    """Give the resize nearest to a matrix, and how many voxels the matrix strays from it."""
    added, middle = 3 - scene.axes, (np.array(scene.counts) - 1) / 2
    orders = [(*range(added), *order) for order in permutations(range(added, 3))]
    sources = max(orders, key=lambda order: np.abs(matrix[order, range(3)]).clip(1e-9).prod())
    axes = []
    for place, (source, size) in enumerate(zip(sources, scene.counts)):
        length, step = scene.lengths[source], matrix[source, place]
        start = matrix[source] @ [*middle, 1] - step * middle[place]
        is_absent = length == size == 1
        axes.append(unchanged(source, 1) if is_absent else moves.free(source, length, size, start, step))
    strays = np.abs(matrix[:3, :3]) * 2 * middle
    strays[sources, range(3)] = 0
    return Pipeline(Resizing(tuple(axes))), float(strays.max())


def fitted_resize(target: Target, start: Pipeline) -> Pipeline:
    pipeline = _in_rounds(target, with_fitted_values(target.scorer, start, target.ends))
    if target.scorer.score(pipeline).fits or pipeline.values.before != NO_LIMITS or not target.saturates:
        return pipeline
    # A clip before the resize shows only once the axes are right, and they may be wrong for want of it.
    other = _in_rounds(target, clipped_first(target.scorer, pipeline, target.ends))
    return min(pipeline, other, key=target.scorer.loss_of)


def _in_rounds(target: Target, pipeline: Pipeline) -> Pipeline:
    scorer, last_loss = target.scorer, np.inf
    for _ in range(_ROUNDS):
        start = pipeline.geometry
        assert isinstance(start, Resizing)
        for place in sorted(range(3), key=lambda place: -start.axes[place].size):
            if start.axes[place].length * start.axes[place].size > 1:
                pipeline = with_best_axis(target, pipeline, place)
        pipeline = with_fitted_values(scorer, pipeline, target.ends)
        if any(numbers.place_numbers(pipeline, scorer)) and not scorer.score(pipeline).fits:
            pipeline = min(pipeline, numbers.polished(scorer, pipeline), key=scorer.loss_of)
        loss = scorer.loss_of(pipeline)
        if pipeline.geometry == start or loss > 0.9 * last_loss:
            break
        last_loss = loss
    return pipeline
