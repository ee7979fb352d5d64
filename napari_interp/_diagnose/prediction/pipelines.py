"""Predict a pipeline: sample the input as its geometry says, and then change the values."""

import math
from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array, view_of
from napari_interp._diagnose.convention import Footprint, made_whole
from napari_interp._diagnose.pipeline import NO_LIMITS, Limits, Pipeline, Resizing, Warping
from napari_interp._diagnose.prediction import axes, grid_sampling, resizing
from napari_interp._diagnose.scene import Scene, Site


def clipped(scene: Scene, limits: Limits) -> Scene:
    """Give the scene with its input clipped."""
    if limits == NO_LIMITS:
        return scene
    return scene.latest("clipped", limits, lambda: scene.on(np.clip(scene.source, *limits)))


def only_copies(geometry: Resizing | Warping) -> bool:
    """Whether each sample is one voxel of the input, and never a blend."""
    if isinstance(geometry, Warping):
        return geometry.convention.picks
    return all(axis.convention.picks or axes.is_copied(axis) for axis in geometry.axes)


def indices(geometry: Resizing | Warping, site: Site) -> list[Array]:
    """Give for each axis of the input the indices that a site reads."""
    if isinstance(geometry, Warping):
        z, y, x = site.mesh
        return [a * z + b * y + offset + c * x for a, b, c, offset in geometry.matrix]
    lines = [axes.read_positions(axis)[rows] for axis, rows in zip(geometry.axes, site.mesh)]
    return [lines[k] for k in _places(geometry)]


def _places(geometry: Resizing) -> list[int]:
    """Give for each axis of the input the axis of the output that it becomes."""
    return np.argsort([axis.source for axis in geometry.axes]).tolist()


def _in_output_order(values: Array, geometry: Resizing) -> Array:
    leading = values.ndim - 3
    return values.transpose(*range(leading), *(leading + axis.source for axis in geometry.axes))


def _own_limits(scene: Scene, geometry: Resizing) -> list[Array]:
    """Give the lowest and highest value of the volume or slice that each output was made from."""
    window = [slice(None)] * 3
    for place in geometry.own_range:
        axis = geometry.axes[place]
        low, high = axis.window
        low, high = (axis.length - high, axis.length - low) if axis.flip == "before" else (low, high)
        window[place] = slice(max(low, 0), high)
    source = view_of(_in_output_order(scene.source, geometry), window)
    over = tuple(2 + place for place in geometry.own_range)
    ends = [pick.reduce(source, axis=over, keepdims=True) for pick in (np.fmin, np.fmax)]
    for place in set(range(3)) - set(geometry.own_range):
        table = axes.axis_weights(geometry.axes[place])
        copied = table.index[np.arange(len(table)), table.weight.argmax(axis=1)]
        ends = [end.take(copied, 2 + place) for end in ends]
    return [np.broadcast_to(end, scene.shape) for end in ends]


def within_own_range(values: Array, scene: Scene, geometry: Resizing, site: Site) -> Array:
    if not geometry.own_range:
        return values
    low, high = scene.latest("own range", geometry, lambda: _own_limits(scene, geometry))
    return np.clip(values, site.of(low), site.of(high))


def sampled(scene: Scene, geometry: Resizing | Warping, site: Site, before: Limits) -> Array:
    """Sample a site of the output from the input clipped to `before`, and leave the values as they are."""
    if isinstance(geometry, Warping):
        index = np.array(np.broadcast_arrays(*indices(geometry, site)))
        return grid_sampling.sample_site(clipped(scene, before), geometry.convention, site, index)
    tables = [axes.some_rows(axes.axis_weights(geometry.axes[k]), site.rows(k)) for k in _places(geometry)]
    source, limits = scene.source[site.batch, site.channels], None if before == NO_LIMITS else before
    values = _in_output_order(resizing.through_tables(source, tables, geometry.fill, limits), geometry)
    return within_own_range(values, clipped(scene, before), geometry, site) if geometry.own_range else values


def resized_whole(scene: Scene, geometry: Resizing) -> Array:
    """Do for the whole output what `sampled` does, apart from clipping to the input's own range."""
    tables = tuple(axes.axis_weights(geometry.axes[k]) for k in _places(geometry))
    picks = all(axis.convention.picks for axis in geometry.axes)
    return _in_output_order(resizing.all_through_tables(scene.source, tables, geometry.fill, picks), geometry)


def _of_site(numbers: tuple[float, ...], scene: Scene, site: Site) -> Array | float:
    """Give the one number, or those of the site's volumes."""
    if len(numbers) == 1:
        return numbers[0]
    return np.reshape(numbers, (*scene.shape[:2], 1, 1, 1))[site.batch, site.channels]


def finished(samples: Array, scene: Scene, pipeline: Pipeline, site: Site) -> Array:
    """Take the steps that follow the sampling."""
    values, geometry = pipeline.values, pipeline.geometry
    result = made_whole(samples, values.integers) if values.integers else samples
    if values.rescales:
        gain, offset = (_of_site(numbers, scene, site) for numbers in (values.gains, values.offsets))
        result = result.astype(np.float64) * gain + offset
    if values.after != NO_LIMITS:
        result = np.clip(result, *values.after)
    if isinstance(geometry, Resizing) and any(axis.is_padded_after for axis in geometry.axes):
        z, y, x = (axes.holds_constant(axis)[rows] for axis, rows in zip(geometry.axes, site.mesh))
        result = np.where(z | y | x, values.padding, result)
    return result


def predict(scene: Scene, pipeline: Pipeline, site: Site) -> Array:
    """Compute a site. Its samples are kept, since a fit changes the values many times over."""
    geometry, before = pipeline.geometry, pipeline.values.before
    samples = scene.latest(site, (geometry, before), lambda: sampled(scene, geometry, site, before))
    return finished(samples, scene, pipeline, site)


def footprint(pipeline: Pipeline) -> Footprint:
    geometry, values = pipeline.geometry, pipeline.values
    if isinstance(geometry, Warping):
        plain = resizing.footprint_of([geometry.convention] * 3, [1.0] * 3)
    else:
        ordered = [geometry.axes[k] for k in _places(geometry)]
        steps = [axes.line_of(axis)[1] for axis in ordered]
        plain = resizing.footprint_of([axis.convention for axis in ordered], steps)
        if any(axis.is_padded_before for axis in ordered):
            plain = replace(plain, edges=plain.edges | {axis.pad for axis in ordered})
    return replace(
        plain,
        fill=geometry.fill if math.isfinite(geometry.fill) else 0.0,
        gain=max(map(abs, values.gains)),
        offset=max(map(abs, values.offsets)),
        is_fitted=True,
        is_whole=bool(values.integers),
    )
