"""Predict a resize, by applying one weight table to each axis."""

import math
from collections.abc import Sequence

import numpy as np

from napari_interp._core.arrays import Array, view_of, whole
from napari_interp._diagnose.pipeline import NO_LIMITS, AxisSteps, Pipeline
from napari_interp._diagnose.prediction.axes import axis_weights
from napari_interp._diagnose.tool_setup import Setup, Site
from napari_interp._kernels.job import Job
from napari_interp._kernels.separable import separable
from napari_interp._kernels.weights import AxisWeights, copying


def in_input_order(pipeline: Pipeline) -> list[tuple[int, AxisSteps]]:
    """Give for each axis of the input the axis of the output that it becomes, with its steps."""
    return sorted(enumerate(pipeline.axes), key=lambda entry: entry[1].source)


def _in_output_order(values: Array, pipeline: Pipeline) -> Array:
    leading = values.ndim - 3
    return values.transpose(*range(leading), *(leading + axis.source for axis in pipeline.axes))


def _compacted(source: Array, tables: Sequence[AxisWeights]) -> tuple[Array, Sequence[AxisWeights]]:
    """Cut a large source down to the rows that are read, if those are few, and renumber the tables."""
    if source.size < 2**16:
        return source, tables
    read = [np.unique(weights.index) for weights in tables]
    if math.prod(map(len, read)) > source[0].size // 32:
        return source, tables
    renumbered = [
        AxisWeights(np.searchsorted(rows, old.index), old.weight, old.count, old.outside, len(rows))
        for old, rows in zip(tables, read)
    ]
    z, y, x = np.ix_(*read)
    return source[:, z, y, x], renumbered


def _through_tables(source: Array, tables: Sequence[AxisWeights], fill: float, picks: bool) -> Array:
    operator = separable(tuple(tables), source.dtype, method="auto", backend="auto", fill=fill, picks=picks)
    return Job(operator, source, source.dtype).compute()


def _in_byte_passes(source: Array, tables: Sequence[AxisWeights]) -> Array:
    """Resize W, then H, then D, and store bytes after each."""
    for axis in (2, 1, 0):
        one_axis = [copying(length) for length in source.shape[-3:]]
        one_axis[axis] = tables[axis]
        source = np.floor(_through_tables(source, one_axis, 0.0, False) + 0.5).clip(0, 255)
    return source


def resize_at(setup: Setup, pipeline: Pipeline, site: Site) -> Array:
    """Compute one site of a resize. Only the rows of the input that it needs are read and clipped."""
    whole_tables = [axis_weights(axis, site.rows(place)) for place, axis in in_input_order(pipeline)]
    source, tables = _compacted(setup.source[site.batch, site.channels], whole_tables)
    if pipeline.values.before != NO_LIMITS:
        source = np.clip(source, *pipeline.values.before)
    if pipeline.in_bytes:
        return _in_byte_passes(source, tables)
    method = "matrix" if source.size > 2**20 else "gather"
    operator = separable(tuple(tables), source.dtype, method=method, backend="auto", fill=pipeline.fill)
    out = np.empty((len(source), *map(len, tables)), source.dtype)
    operator.write(source, (0, 0, 0), whole(out.shape[1:]), out)
    return _in_output_order(out, pipeline)


def resize_all(source: Array, pipeline: Pipeline) -> Array:
    """Compute the whole of a resize, from an input that has had any clip."""
    tables = [axis_weights(axis) for _, axis in in_input_order(pipeline)]
    if pipeline.in_bytes:
        return _in_byte_passes(source, tables)
    picks = all(convention.picks for convention in pipeline.conventions)
    return _in_output_order(_through_tables(source, tables, pipeline.fill, picks), pipeline)


def _ranges(source: Array, pipeline: Pipeline) -> list[Array]:
    """Give the lowest and the highest value of each part of the input that has a range of its own."""
    window = [slice(None)] * 3
    for place, axis in enumerate(pipeline.axes):
        if 2 + place in pipeline.own_range:
            low, high = axis.window
            low, high = (axis.length - high, axis.length - low) if axis.flip == "before" else (low, high)
            window[place] = slice(max(low, 0), high)
    part = view_of(_in_output_order(source, pipeline), window)
    return [pick.reduce(part, axis=pipeline.own_range, keepdims=True) for pick in (np.fmin, np.fmax)]


def within_own_range(values: Array, setup: Setup, pipeline: Pipeline, site: Site) -> Array:
    """Clip a site to the range of the tensor, the volume or the slice that each voxel was made from."""
    if not pipeline.own_range:
        return values
    windows = [(axis.source, axis.window, axis.flip) for axis in pipeline.axes]
    ends = setup.latest(pipeline.own_range, windows, lambda: _ranges(setup.source, pipeline))
    for place, axis in enumerate(pipeline.axes):
        if 2 + place not in pipeline.own_range:
            weights = axis_weights(axis)
            copied = weights.index[np.arange(len(weights)), weights.weight.argmax(axis=1)]
            ends = [end.take(copied, 2 + place) for end in ends]
    low, high = (site.of(np.broadcast_to(end, setup.shape)) for end in np.clip(ends, *pipeline.values.before))
    return np.clip(values, low, high)
