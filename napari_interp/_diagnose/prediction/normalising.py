"""The numbers that a pipeline takes from its data: the gain and offset of a z-score, or a lowest value."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.pipeline import NO_LIMITS, Axis, Pipeline, Resizing, Values
from napari_interp._diagnose.prediction.axes import COPY
from napari_interp._diagnose.prediction.pipelines import clipped
from napari_interp._diagnose.prediction.values import predict_all
from napari_interp._diagnose.scaling import STATISTICS, Stage, Summary
from napari_interp._diagnose.scene import Scene

Conversion = Callable[[float], float]


def _up_to(stage: Stage, axis: Axis) -> Axis:
    """Leave out an axis's steps after this stage."""
    if stage in ("window", "padded"):
        start, stop = axis.window
        if stage == "window":
            start, stop = max(start, 0), min(stop, axis.length)
        width = stop - start
        return Axis(axis.source, axis.length, width, COPY, (start, stop), width, flip=axis.flip, pad=axis.pad)
    if stage == "resized":
        return replace(axis, first=0, size=axis.count)
    if stage == "kept":
        first = max(axis.first, 0)
        return replace(axis, first=first, size=min(axis.first + axis.size, axis.count) - first)
    return axis


def _measured_values(scene: Scene, pipeline: Pipeline) -> Array:
    """Take the steps that come before a pipeline's scaling."""
    geometry, values, scaling = pipeline.geometry, pipeline.values, pipeline.values.scaling
    assert scaling is not None
    if scaling.is_early:
        values = Values(NO_LIMITS if scaling.precedes_clip else values.before)
    else:
        after = NO_LIMITS if scaling.precedes_clip else values.after
        values = Values(values.before, values.integers, after=after, padding=values.padding)
    if scaling.stage == "input":
        return clipped(scene, values.before).source
    if isinstance(geometry, Resizing):
        axes = tuple(_up_to(scaling.stage, axis) for axis in geometry.axes)
        geometry = Resizing(axes, geometry.fill, () if scaling.is_early else geometry.own_range)
        scene = Scene(scene.source, tuple(axis.size for axis in axes), None, scene.axes)
    return predict_all(scene, Pipeline(geometry, values), scene.source.dtype, np.asarray)


def summaries(scene: Scene, pipeline: Pipeline) -> list[Summary]:
    """Measure the values that a pipeline scales, once for each of its gains."""
    found = []
    for row in _measured_values(scene, pipeline).reshape(len(pipeline.values.gains), -1):
        row = row[~np.isnan(row)] if np.isnan(row.max()) else row
        deviation = row.std(dtype=np.float64)
        unbiased = deviation * np.sqrt(row.size / max(row.size - 1, 1))
        found.append(
            Summary(*map(float, (row.mean(dtype=np.float64), deviation, unbiased, row.min(), row.max())))
        )
    return found


def with_measured_gains(pipeline: Pipeline, measured: list[Summary]) -> Pipeline:
    assert pipeline.values.scaling is not None
    zeros, units = np.array(
        list(map(STATISTICS[pipeline.values.scaling.statistic].zero_and_unit, measured))
    ).T
    return pipeline.with_values(gains=tuple((1 / units).tolist()), offsets=tuple((-zeros / units).tolist()))


def converted(pipeline: Pipeline, early: Conversion, late: Conversion) -> Pipeline:
    """Convert the constants that a scaling puts on the other side of the gain than they usually are.

    `early` is for a clip or a fill that usually comes before the gain, and `late` for one that follows it.
    """
    values, scaling = pipeline.values, pipeline.values.scaling
    assert scaling is not None
    if scaling.is_early and scaling.precedes_clip:
        pipeline = pipeline.with_values(before=tuple(map(early, values.before)))
    if scaling.stage in ("input", "window") and pipeline.has_fill and not values.fills_with_minimum:
        pipeline = pipeline.with_fill(early(pipeline.geometry.fill))
    if not scaling.is_early and not scaling.precedes_clip:
        pipeline = pipeline.with_values(after=tuple(map(late, values.after)))
    if scaling.stage == "result":
        pipeline = pipeline.with_values(padding=late(values.padding))
    return pipeline


def with_constants(pipeline: Pipeline) -> Pipeline:
    """Give the pipeline without a scaling that does the same on the data whose gains this one has."""
    gain, offset = pipeline.values.gains[0], pipeline.values.offsets[0]
    plain = converted(pipeline, lambda value: (value - offset) / gain, lambda value: value * gain + offset)
    return plain.with_values(scaling=None)


def for_scene(scene: Scene, pipeline: Pipeline) -> Pipeline:
    """Give a pipeline the numbers that it would take from this input."""
    if pipeline.values.fills_with_minimum:
        pipeline = pipeline.with_fill(float(scene.ranges[0].min()))
    if pipeline.values.scaling:
        return with_constants(with_measured_gains(pipeline, summaries(scene, pipeline)))
    return pipeline
