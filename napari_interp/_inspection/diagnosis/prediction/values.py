"""The values that a convention gives for a scene, at one site or everywhere."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from napari_interp._inspection.diagnosis.convention import Convention
from napari_interp._inspection.diagnosis.prediction import grid_sampling, resizing
from napari_interp._inspection.diagnosis.scene import Scene, Site
from napari_interp._kernels.arrays import Array, Shape, whole
from napari_interp._kernels.boxes import tiles
from napari_interp._kernels.threads import Progress, run_tasks, single_threaded_blas

Indices = Sequence[Array]
"""For each axis, this holds the input index that each voxel of a site reads. They broadcast to (d, h, w)."""
Visit = Callable[[Site, Array, Indices], None]
_SLAB_VOXELS = 2**16


def locate(scene: Scene, convention: Convention, site: Site) -> Indices:
    """Find where in the input each voxel of a site reads."""
    if scene.grid is not None:
        return list(grid_sampling.grid_indices(scene, convention, site))
    factors = convention.factors or (None, None, None)
    lines = [
        resizing.axis_indices(scene, convention, axis, factor, site.rows(axis))
        for axis, factor in enumerate(factors)
    ]
    return np.ix_(*lines)


def _clipped(values: Array, scene: Scene, convention: Convention, site: Site) -> Array:
    if not convention.clip:
        return values
    low, high = (ends[site.batch, site.channels].reshape(-1, 1, 1, 1) for ends in scene.ranges)
    if convention.clip == "tensor":
        low, high = np.fmin.reduce(scene.ranges[0], axis=None), np.fmax.reduce(scene.ranges[1], axis=None)
    return np.clip(values, low, high)


def predict(scene: Scene, convention: Convention, site: Site) -> Array:
    """Compute the (channels, d, h, w) values of a site, before any rounding to the output's type."""
    if scene.grid is None:
        return _clipped(resizing.resize_at(scene, convention, site), scene, convention, site)
    index = grid_sampling.grid_indices(scene, convention, site)
    return grid_sampling.sample_site(scene, convention, site, index)


def predict_all(scene: Scene, convention: Convention, visit: Visit, progress: Progress | None = None) -> None:
    """Compute the whole output on threads, and hand each slab of it to `visit`."""
    sites = _slabs(scene.shape)
    resized = resizing.resize_all(scene, convention) if scene.grid is None else None
    if resized is None and convention.kernel == "spline":
        # The coefficients are kept, so computing them now saves each thread from doing so.
        grid_sampling.coefficients(scene, convention, sites[0])

    def work(site: Site) -> None:
        with np.errstate(all="ignore"):
            if resized is None:
                index = grid_sampling.grid_indices(scene, convention, site)
                visit(site, grid_sampling.sample_site(scene, convention, site, index), list(index))
            else:
                values = _clipped(site.of(resized), scene, convention, site)
                visit(site, values, locate(scene, convention, site))

    with single_threaded_blas():
        run_tasks([partial(work, site) for site in sites], progress)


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
