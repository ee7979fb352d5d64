"""The numbers that a pipeline takes from its data: the gain and offset of a z-score, or a lowest value."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.pipeline import NO_LIMITS, AxisSteps, Pipeline, ValueSteps, whole_axis
from napari_interp._diagnose.prediction.values import clipped, predict_all
from napari_interp._diagnose.scaling import STATISTICS, Scaling, Stage, Summary
from napari_interp._diagnose.tool_setup import Setup

Conversion = Callable[[float], float]


def _up_to(stage: Stage, axis: AxisSteps) -> AxisSteps:
    """Leave out an axis's steps after this stage."""
    if stage in ("window", "padded"):
        rows = axis.before.inside if stage == "window" else range(*axis.window)
        copied = whole_axis(axis.source, axis.length, len(rows))
        return replace(copied, window=(rows.start, rows.stop), flip=axis.flip, pad=axis.pad)
    if stage == "resized":
        return replace(axis, first=0, size=axis.count)
    if stage == "kept":
        return replace(axis, first=axis.after.inside.start, size=len(axis.after.inside))
    return axis


def _measured_values(setup: Setup, pipeline: Pipeline, scaling: Scaling) -> Array:
    """Take the steps of a pipeline that come before its scaling."""
    values = pipeline.values
    if scaling.is_early:
        values = ValueSteps(NO_LIMITS if scaling.precedes_clip else values.before)
    else:
        after = NO_LIMITS if scaling.precedes_clip else values.after
        values = ValueSteps(values.before, values.integers, after=after, padding=values.padding)
    if scaling.stage == "input":
        return clipped(setup, values.before).source
    axes = tuple(_up_to(scaling.stage, axis) for axis in pipeline.axes)
    own_range = () if scaling.is_early else pipeline.own_range
    earlier = replace(pipeline, axes=axes, values=values, own_range=own_range)
    if axes:
        setup = Setup(setup.source, tuple(axis.size for axis in axes), None, setup.axes)
    return predict_all(setup, earlier, setup.source.dtype, np.asarray)


def summaries(setup: Setup, pipeline: Pipeline, scaling: Scaling) -> list[Summary]:
    """Measure the values that a pipeline scales, once for each of its gains."""
    found = []
    for row in _measured_values(setup, pipeline, scaling).reshape(len(pipeline.values.gains), -1):
        row = row[~np.isnan(row)] if np.isnan(row.max()) else row
        mean, deviation = row.mean(dtype=np.float64), row.std(dtype=np.float64)
        unbiased = deviation * np.sqrt(row.size / max(row.size - 1, 1))
        found.append(Summary(*map(float, (mean, deviation, unbiased, row.min(), row.max()))))
    return found


def with_scaling(pipeline: Pipeline, scaling: Scaling, measured: list[Summary]) -> Pipeline:
    """Give a pipeline a scaling, and the gains and offsets that it makes of these measurements."""
    zeros, units = np.transpose([STATISTICS[scaling.statistic].zero_and_unit(one) for one in measured])
    gains, offsets = tuple((1 / units).tolist()), tuple((-zeros / units).tolist())
    return pipeline.with_values(scaling=scaling, gains=gains, offsets=offsets)


def converted(pipeline: Pipeline, early: Conversion, late: Conversion) -> Pipeline:
    """Convert the constants that a scaling puts on the other side of the gain than they usually are.

    `early` is for a clip or a fill that usually comes before the gain, and `late` for one that follows it.
    """
    values, scaling = pipeline.values, pipeline.values.scaling
    assert scaling is not None
    if scaling.is_early and scaling.precedes_clip:
        pipeline = pipeline.with_values(before=tuple(map(early, values.before)))
    if scaling.stage in ("input", "window") and pipeline.has_fill and not values.fills_with_minimum:
        pipeline = pipeline.with_fill(early(pipeline.fill))
    if not scaling.is_early and not scaling.precedes_clip:
        pipeline = pipeline.with_values(after=tuple(map(late, values.after)))
    if scaling.stage == "result":
        pipeline = pipeline.with_values(padding=late(values.padding))
    return pipeline


def with_constants(pipeline: Pipeline) -> Pipeline:
    """Replace a pipeline's scaling with constants that do the same on the data that was measured."""
    gain, offset = pipeline.values.gains[0], pipeline.values.offsets[0]
    plain = converted(pipeline, lambda value: (value - offset) / gain, lambda value: value * gain + offset)
    return plain.with_values(scaling=None)


def for_setup(setup: Setup, pipeline: Pipeline) -> Pipeline:
    """Give a pipeline the numbers that it would take from this input."""
    if pipeline.values.fills_with_minimum:
        pipeline = pipeline.with_fill(float(setup.ranges[0].min()))
    if scaling := pipeline.values.scaling:
        return with_constants(with_scaling(pipeline, scaling, summaries(setup, pipeline, scaling)))
    return pipeline
