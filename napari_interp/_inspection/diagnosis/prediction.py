"""What a convention makes of a scene, at one site or everywhere."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from napari_interp._inspection.diagnosis import resizing, warping
from napari_interp._inspection.diagnosis.convention import Convention
from napari_interp._inspection.diagnosis.scene import Scene
from napari_interp._inspection.diagnosis.sites import Site, slabs
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.threads import Progress, run_tasks, single_threaded_blas

Where = Sequence[Array]
"""Per axis, the input index of each voxel of a site; they broadcast to (d, h, w)."""
Visit = Callable[[Site, Array, Where], None]


def locate(scene: Scene, convention: Convention, site: Site) -> Where:
    if scene.grid is not None:
        return list(warping.indices(scene, convention, site))
    factors = convention.factors or (None,) * 3
    return np.ix_(
        *(
            resizing.positions(convention, length, count, factor, site.rows(axis))
            for axis, (length, count, factor) in enumerate(zip(scene.lengths, scene.counts, factors))
        )
    )


def _clipped(values: Array, scene: Scene, convention: Convention, site: Site) -> Array:
    if not convention.clip:
        return values
    low, high = (ends[site.batch, site.channels].reshape(-1, 1, 1, 1) for ends in scene.ranges)
    if convention.clip == "tensor":
        low, high = np.fmin.reduce(scene.ranges[0], axis=None), np.fmax.reduce(scene.ranges[1], axis=None)
    return np.clip(values, low, high)


def predict(scene: Scene, convention: Convention, site: Site) -> Array:
    """The unrounded (channels, d, h, w) values."""
    if scene.grid is None:
        return _clipped(resizing.resize_at(scene, convention, site), scene, convention, site)
    return warping.sample_at(scene, convention, site, warping.indices(scene, convention, site))


def predict_all(scene: Scene, convention: Convention, visit: Visit, progress: Progress | None = None) -> None:
    """Hand every slab of the result to `visit`, on threads."""
    sites = slabs(scene.shape)
    resized = resizing.resize_all(scene, convention) if scene.grid is None else None
    if resized is None and convention.kernel == "spline":
        warping.coefficients(scene, convention, sites[0])  # once, not on each thread

    def work(site: Site) -> None:
        with np.errstate(all="ignore"):
            if resized is None:
                index = warping.indices(scene, convention, site)
                visit(site, warping.sample_at(scene, convention, site, index), list(index))
            else:
                values = _clipped(site.of(resized), scene, convention, site)
                visit(site, values, locate(scene, convention, site))

    with single_threaded_blas():
        run_tasks([partial(work, site) for site in sites], progress)
