"""The backward pass of a warp: each output's gradient goes to its taps, and to its position."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from napari_interp._core.arrays import Array, Box, DType, divide_up, view_of, whole
from napari_interp._core.sizes import check_memory
from napari_interp._core.threads import Progress, run_tasks, thread_count
from napari_interp._core.tiles import tiles
from napari_interp._kernels.backend import load
from napari_interp._kernels.backward.tables import spread_by_tables
from napari_interp._kernels.job import Job
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import GridPositions

_BOX_VOXELS = 2**17
"""The input under a box stays in the cache. Both back ends cut alike, since the boxes order the sums."""


def _boxes(forward: Points) -> list[Box]:
    return tiles(whole(forward.positions.shape), _BOX_VOXELS, (1, 1, 8))


def _add_to_taps(forward: Points, gradient: Array, total: Array, progress: Progress | None = None) -> None:
    """Outputs share voxels, so one thread adds up all of a channel, in a fixed order."""
    boxes, loops = _boxes(forward), load(forward.backend)
    for done, box in enumerate(boxes, 1):
        part = view_of(gradient, box).astype(total.dtype, copy=False)
        loops.spread_box(part, forward.lookup, forward.positions, box, total)
        if progress:
            progress(done / len(boxes))


def spread_by_points(forward: Points, gradient: Array, dtype: DType, progress: Progress | None) -> Array:
    """Take a gradient from (channels, d, h, w) to (channels, D, H, W), for any kernel but a spline."""
    check_memory((len(gradient), *forward.input_shape), dtype, remedy="use a smaller volume")
    total = np.zeros((len(gradient), *forward.input_shape), dtype)
    _add_to_taps(forward, gradient, total, progress)
    return total


def _slopes(forward: Points, source: Array, gradient: Array, box: Box, out: Array) -> None:
    assert isinstance(forward.positions, GridPositions)
    part = view_of(gradient, box).astype(out.dtype, copy=False)
    load(forward.backend).slopes_box(source, part, forward.lookup, forward.positions, box, out[box])


def grid_gradients(
    samplers: Sequence[Points], source: Array, gradient: Array, components: int
) -> tuple[Array, Array]:
    """The gradients of a (batch, channels, D, H, W) input, and of the grid of each item's sampler.

    `source` is in the type that sums are formed in, as both results are. An image's grid has 2 `components`.
    """
    if samplers and samplers[0].sampling.kernel == "spline":
        return _through_coefficients(samplers, source, gradient, components)
    of_source = np.zeros(source.shape, source.dtype)
    of_grid = np.zeros((len(source), *gradient.shape[2:], components), source.dtype)
    if not gradient.size:
        return of_source, of_grid
    step = divide_up(len(source) * source.shape[1], thread_count())
    runs = [slice(first, first + step) for first in range(0, source.shape[1], step)]
    # The long tasks come first, and the other threads meanwhile share the grid's boxes.
    tasks = [
        partial(_add_to_taps, sampler, gradient[item, run], of_source[item, run])
        for item, sampler in enumerate(samplers)
        for run in runs
    ]
    tasks += [
        partial(_slopes, sampler, source[item], gradient[item], box, of_grid[item])
        for item, sampler in enumerate(samplers)
        if sampler.sampling.kernel != "nearest"
        for box in _boxes(sampler)
    ]
    run_tasks(tasks)
    return of_source, of_grid


def _through_coefficients(
    samplers: Sequence[Points], source: Array, gradient: Array, components: int
) -> tuple[Array, Array]:
    """A spline is a prefilter, which is the same for every item, and then four taps on each axis."""
    prefilter = samplers[0].prefilter
    coefficients = Job(prefilter, source, source.dtype).compute()
    on_coefficients = [sampler.on_coefficients for sampler in samplers]
    of_coefficients, of_grid = grid_gradients(on_coefficients, coefficients, gradient, components)
    job = spread_by_tables(prefilter.tables, of_coefficients, source.dtype, "auto", prefilter.backend)
    return job.compute(), of_grid
