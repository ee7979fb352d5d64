"""The numbers that a pipeline takes from its data: the gain and offset of a z-score, or a lowest value."""

from dataclasses import replace
from typing import get_args

import numpy as np

from napari_interp._inspection.diagnosis.pipeline import NO_LIMITS, Pipeline, Scaling, Values, Warping
from napari_interp._inspection.diagnosis.prediction.pipelines import clipped
from napari_interp._inspection.diagnosis.prediction.values import predict_all
from napari_interp._inspection.diagnosis.scene import Scene
from napari_interp._kernels.arrays import Array

_TYPED_FILLS = (0, -1, -1000, -1024)


def _data(scene: Scene, pipeline: Pipeline) -> Array:
    """Give the values that are measured, in a row for each gain. Padding comes later, and is NaN."""
    values = pipeline.values
    if values.of_input:
        data = clipped(scene, values.before).source
    else:
        unscaled = replace(pipeline, values=Values(values.before, values.integers, padding=np.nan))
        data = predict_all(scene, unscaled, scene.source.dtype, np.asarray)
    return data.reshape(len(values.gains), -1)


def _scaled(pipeline: Pipeline, data: Array) -> Pipeline:
    scaling, gains, offsets = pipeline.values.scaling, [], []
    for row in data:
        row = row[~np.isnan(row)] if np.isnan(row.max()) else row
        if scaling == "unit":
            zero, one = float(row.min()), float(row.max()) - float(row.min())
        else:
            zero, one = row.mean(dtype=np.float64), row.std(dtype=np.float64, ddof=int(scaling == "unbiased"))
        gains.append(float(1 / np.float64(one)))
        offsets.append(-float(zero) * gains[-1])
    return replace(pipeline, values=replace(pipeline.values, gains=tuple(gains), offsets=tuple(offsets)))


def for_scene(scene: Scene, pipeline: Pipeline) -> Pipeline:
    """Give a pipeline the numbers that it would take from this input."""
    if pipeline.values.fills_with_minimum and isinstance(geometry := pipeline.geometry, Warping):
        convention = replace(geometry.convention, fill=float(scene.ranges[0].min()))
        pipeline = replace(pipeline, geometry=replace(geometry, convention=convention))
    return _scaled(pipeline, _data(scene, pipeline)) if pipeline.values.scaling else pipeline


def from_data(scene: Scene, pipeline: Pipeline) -> Pipeline:
    """Mark the numbers of a pipeline that it seems to have taken from its data."""
    fill, is_warp = pipeline.geometry.fill, isinstance(pipeline.geometry, Warping)
    if is_warp and fill not in _TYPED_FILLS and np.isclose(fill, scene.ranges[0].min(), 1e-6, 0):
        pipeline = replace(pipeline, values=replace(pipeline.values, fills_with_minimum=True))
    return _with_scaling(scene, pipeline)


def _with_scaling(scene: Scene, pipeline: Pipeline) -> Pipeline:
    """Say where the gain came from, if the data has it and it is not a number that someone typed."""
    values = pipeline.values
    is_typed = any(float(f"{gain:.3g}") == gain for gain in (values.gains[0], round(1 / values.gains[0], 6)))
    if (is_typed and values.before != NO_LIMITS) or not values.rescales or values.after != NO_LIMITS:
        return pipeline
    fitted, distances = np.array([values.gains, values.offsets]), {}
    for of_input in (True, False):
        data = _data(scene, replace(pipeline, values=replace(values, of_input=of_input)))
        for scaling in get_args(Scaling)[1:]:
            trial = _scaled(
                replace(pipeline, values=replace(values, scaling=scaling, of_input=of_input)), data
            )
            gains, offsets = np.array([trial.values.gains, trial.values.offsets])
            distances[trial] = np.nan_to_num(
                np.abs([gains / fitted[0] - 1, offsets - fitted[1]]).max(), nan=1.0
            )
    best = min(distances, key=distances.__getitem__)
    return best if distances[best] < 2e-6 else pipeline
