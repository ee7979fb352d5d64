"""The values that a pipeline gives for a setup, at one site or everywhere."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape, whole
from napari_interp._core.threads import Progress, run_tasks, single_threaded_blas
from napari_interp._core.tiles import tiles
from napari_interp._diagnose.convention import Footprint, made_whole
from napari_interp._diagnose.pipeline import NO_LIMITS, Limits, Pipeline, ValueSteps
from napari_interp._diagnose.prediction.axes import holds_constant, reach, read_positions
from napari_interp._diagnose.prediction.resizing import (
    in_input_order,
    resize_all,
    resize_at,
    within_own_range,
)
from napari_interp._diagnose.prediction.warping import warp_at, warp_indices
from napari_interp._diagnose.tool_setup import Setup, Site

Indices = Sequence[Array]
"""For each axis, the input index that each voxel of a site reads. They broadcast to (d, h, w)."""
Predictor = Callable[[Site], tuple[Array, Indices]]
"""A function that gives the values of a slab, and where they read. Several threads may call it at once."""
_SLAB_VOXELS = 2**16


def footprint(pipeline: Pipeline) -> Footprint:
    """Describe for the tolerance how a pipeline forms its outputs."""
    conventions, values = pipeline.conventions, pipeline.values
    reaches = [reach(axis.convention, axis.kernel_step) for _, axis in in_input_order(pipeline)]
    edges = {convention.edge for convention in conventions}
    if any(convention.antialias == "erf" for convention in conventions):
        edges.add("zeros")
    if any(axis.before.pads for axis in pipeline.axes):
        edges |= {axis.pad for axis in pipeline.axes}
    return Footprint(
        reaches=tuple(reaches or [reach(pipeline.sampler, 1.0)] * 3),
        kernels=frozenset(convention.kernel for convention in conventions),
        edges=frozenset(edges),
        picks=all(convention.picks for convention in conventions),
        fill=pipeline.fill,
        gain=max(map(abs, values.gains)),
        offset=max(map(abs, values.offsets)),
        is_fitted=pipeline.is_fitted,
        is_whole=bool(values.integers),
    )


def locate(setup: Setup, pipeline: Pipeline, site: Site) -> Indices:
    """Find where in the input each voxel of a site reads."""
    if not pipeline.axes:
        return warp_indices(setup, pipeline, site)
    mesh = site.mesh
    return [read_positions(axis, mesh[place]) for place, axis in in_input_order(pipeline)]


def clipped(setup: Setup, limits: Limits) -> Setup:
    """Give the setup with its input clipped."""
    if limits == NO_LIMITS:
        return setup
    return setup.latest("clipped", limits, lambda: setup.on(np.clip(setup.source, *limits)))


def _sampled(setup: Setup, pipeline: Pipeline, site: Site) -> Array:
    """Take the steps up to the resize or the warp, and that itself."""
    if pipeline.axes:
        return within_own_range(resize_at(setup, pipeline, site), setup, pipeline, site)
    return warp_at(clipped(setup, pipeline.values.before), pipeline, site, locate(setup, pipeline, site))


def _of_site(numbers: tuple[float, ...], setup: Setup, site: Site) -> Array | float:
    """Give the one number, or those of the site's volumes."""
    if len(numbers) == 1:
        return numbers[0]
    return np.reshape(numbers, (*setup.shape[:2], 1, 1, 1))[site.batch, site.channels]


def _finished(samples: Array, setup: Setup, pipeline: Pipeline, site: Site) -> Array:
    """Take the steps that follow the sampling."""
    values = pipeline.values
    result = made_whole(samples, values.integers) if values.integers else samples
    if values.rescales:
        gain, offset = (_of_site(numbers, setup, site) for numbers in (values.gains, values.offsets))
        result = result.astype(np.float64) * gain + offset
    if values.after != NO_LIMITS:
        result = np.clip(result, *values.after)
    if any(axis.after.pads for axis in pipeline.axes):
        z, y, x = (holds_constant(axis)[rows] for axis, rows in zip(pipeline.axes, site.mesh))
        result = np.where(z | y | x, values.padding, result)
    return result


def predict(setup: Setup, pipeline: Pipeline, site: Site) -> Array:
    """Compute the (channels, d, h, w) values of a site, before any rounding to the output's type."""
    # The samples are kept, since a fit changes the later steps many times over.
    early_steps = replace(pipeline, values=ValueSteps(pipeline.values.before))
    samples = setup.latest(site, early_steps, lambda: _sampled(setup, pipeline, site))
    return _finished(samples, setup, pipeline, site)


def predictor(setup: Setup, pipeline: Pipeline) -> Predictor:
    """Prepare to predict the whole output, slab by slab."""
    inputs = clipped(setup, pipeline.values.before)
    resized = resize_all(inputs.source, pipeline) if pipeline.axes else None

    def at(site: Site) -> tuple[Array, Indices]:
        indices = locate(setup, pipeline, site)
        if resized is None:
            samples = warp_at(inputs, pipeline, site, indices)
        else:
            samples = within_own_range(site.of(resized), setup, pipeline, site)
        return _finished(samples, setup, pipeline, site), indices

    return at


def each_slab(shape: Shape, work: Callable[[Site], None], progress: Progress | None = None) -> None:
    """Work through an output of this shape on threads."""

    def quietly(site: Site) -> None:
        with np.errstate(all="ignore"):
            work(site)

    first, *others = _slabs(shape)
    # What the first slab computes and keeps, such as a spline's coefficients, then serves every thread.
    quietly(first)
    with single_threaded_blas():
        run_tasks([partial(quietly, site) for site in others], progress)


def predict_all(setup: Setup, pipeline: Pipeline, dtype: DType, finish: Callable[[Array], Array]) -> Array:
    """Compute the whole output. `finish` rounds each slab."""
    out = np.empty(setup.shape, dtype)
    if out.size:
        at = predictor(setup, pipeline)
        each_slab(setup.shape, lambda site: np.copyto(site.of(out), finish(at(site)[0]), casting="unsafe"))
    return out


def _slabs(shape: Shape) -> list[Site]:
    """Cut an output of this shape into sites that each make one task for a thread."""
    channels = max(1, _SLAB_VOXELS // math.prod(shape[2:]))
    boxes = tiles(whole(shape[2:]), _SLAB_VOXELS, (1, 64, 4096))
    return [
        Site(batch, slice(first, first + channels), box)
        for batch in range(shape[0])
        for first in range(0, shape[1], channels)
        for box in boxes
    ]
