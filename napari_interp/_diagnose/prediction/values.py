"""The values that a guess gives for a scene, at one site or everywhere."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape, whole
from napari_interp._core.threads import Progress, run_tasks, single_threaded_blas
from napari_interp._core.tiles import tiles
from napari_interp._diagnose.convention import Convention, Footprint
from napari_interp._diagnose.pipeline import NO_LIMITS, Pipeline, Resizing
from napari_interp._diagnose.prediction import grid_sampling, pipelines, resizing
from napari_interp._diagnose.scene import Scene, Site

Guess = Convention | Pipeline
Indices = Sequence[Array]
"""For each axis, this holds the input index that each voxel of a site reads. They broadcast to (d, h, w)."""
Predictor = Callable[[Site], tuple[Array, Indices]]
"""Gives the values of a slab of the output, and where they read. Several threads may call it at once."""
_SLAB_VOXELS = 2**16


def footprint(scene: Scene, guess: Guess) -> Footprint:
    return pipelines.footprint(guess) if isinstance(guess, Pipeline) else resizing.footprint(scene, guess)


def locate(scene: Scene, guess: Guess, site: Site) -> Indices:
    """Find where in the input each voxel of a site reads."""
    if isinstance(guess, Pipeline):
        return pipelines.indices(guess.geometry, site)
    if scene.grid is not None:
        return list(grid_sampling.grid_indices(scene, guess, site))
    factors = guess.factors or (None, None, None)
    lines = (resizing.axis_indices(scene, guess, k, factors[k], site.rows(k)) for k in range(3))
    return [line.reshape(rows.shape) for line, rows in zip(lines, site.mesh)]


def _clipped(values: Array, scene: Scene, convention: Convention, site: Site) -> Array:
    if convention.clip in ("", "passes"):
        return values
    low, high = (ends[site.batch, site.channels].reshape(-1, 1, 1, 1) for ends in scene.ranges)
    if convention.clip == "tensor":
        low, high = np.fmin.reduce(scene.ranges[0], axis=None), np.fmax.reduce(scene.ranges[1], axis=None)
    return np.clip(values, low, high)


def predict(scene: Scene, guess: Guess, site: Site) -> Array:
    """Compute the (channels, d, h, w) values of a site, before any rounding to the output's type."""
    if isinstance(guess, Pipeline):
        return pipelines.predict(scene, guess, site)
    if scene.grid is None:
        return _clipped(resizing.resize_at(scene, guess, site), scene, guess, site)
    return _at_grid(scene, guess, site)[0]


def _at_grid(scene: Scene, convention: Convention, site: Site) -> tuple[Array, Indices]:
    index = grid_sampling.grid_indices(scene, convention, site)
    return grid_sampling.sample_site(scene, convention, site, index), list(index)


def predictor(scene: Scene, guess: Guess) -> Predictor:
    """Prepare to predict the whole output, slab by slab."""
    if isinstance(guess, Pipeline):
        return _pipeline_predictor(scene, guess)
    if scene.grid is not None:
        return partial(_at_grid, scene, guess)
    resized = resizing.resize_all(scene, guess)
    return lambda site: (_clipped(site.of(resized), scene, guess, site), locate(scene, guess, site))


def _pipeline_predictor(scene: Scene, pipeline: Pipeline) -> Predictor:
    geometry, source = pipeline.geometry, pipelines.clipped(scene, pipeline.values.before)
    resized = pipelines.resized_whole(source, geometry) if isinstance(geometry, Resizing) else None

    def at(site: Site) -> tuple[Array, Indices]:
        if resized is not None and isinstance(geometry, Resizing):
            samples = pipelines.within_own_range(site.of(resized), source, geometry, site)
        else:
            samples = pipelines.sampled(source, geometry, site, NO_LIMITS)
        return pipelines.finished(samples, scene, pipeline, site), pipelines.indices(geometry, site)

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


def predict_all(scene: Scene, guess: Guess, dtype: DType, finish: Callable[[Array], Array]) -> Array:
    """Compute the whole output. `finish` rounds each slab."""
    out = np.empty(scene.shape, dtype)
    if out.size:
        at = predictor(scene, guess)
        each_slab(scene.shape, lambda site: np.copyto(site.of(out), finish(at(site)[0]), casting="unsafe"))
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
