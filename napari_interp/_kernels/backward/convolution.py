"""The backward pass of a convolution: its transpose, and the gradient of its weights."""

import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, box_shape, view_of, whole
from napari_interp._core.sizes import check_memory
from napari_interp._core.threads import MAX_THREADS, Progress, run_tasks, single_threaded_blas
from napari_interp._core.tiles import WHOLE_SLICES, tiles
from napari_interp._kernels.backward.tables import spread_by_tables
from napari_interp._kernels.convolution import COLUMN_VALUES, Convolution, convolution
from napari_interp._kernels.job import Job, run_jobs
from napari_interp._kernels.stencil import Stencil
from napari_interp._kernels.weights import correlating


class _Phase(NamedTuple):
    """Some evenly spaced voxels of one axis, and the convolution of the gradient that gives them."""

    voxels: slice
    length: int
    taps: slice
    dilation: int
    before: int


def _phases(stencil: Stencil, axis: int, wanted: range) -> Iterator[_Phase]:
    """Under a stride, voxels that lie a stride apart are reached by the same taps, and others by none."""
    stride, dilation = stencil.stride[axis], stencil.dilation[axis]
    shared = math.gcd(stride, dilation)
    period = stride // shared
    for last_tap in range(stencil.kernel[axis])[-period:]:
        steps, first = divmod(last_tap * dilation - stencil.before[axis] - wanted.start, stride)
        if count := len(wanted[first::stride]):
            # The taps are taken backwards, since a later tap reaches a voxel from an earlier output.
            taps = slice(last_tap, None, -period)
            yield _Phase(slice(first, None, stride), count, taps, dilation // shared, steps)


def _with_channels_swapped(weight: Array, groups: int) -> Array:
    grouped = weight.reshape(groups, -1, *weight.shape[1:]).swapaxes(1, 2)
    return grouped.reshape(-1, *grouped.shape[2:])


def spread_by_convolution(forward: Convolution, gradient: Array, progress: Progress | None = None) -> Array:
    """Take a gradient from (..., cout, d, h, w) to (..., cin, D, H, W), in the type of the weights."""
    stencil, groups, dtype = forward.stencil, forward.groups, forward.weight.dtype
    weight = _with_channels_swapped(forward.weight, groups)
    is_folded = stencil.edge != "zeros" and stencil.pads(whole(stencil.shape))
    wanted = stencil.covered(whole(stencil.shape)) if is_folded else list(map(range, stencil.input_shape))
    shape = (*gradient.shape[:-4], len(weight), *map(len, wanted))
    check_memory(shape, dtype, remedy="use a smaller input, stride or padding")
    total = np.zeros(shape, dtype)
    # With its channels swapped, a kernel that could be separated may no longer be.
    method = "auto" if forward.method == "separable" else forward.method
    jobs = []
    for phases in itertools.product(*(_phases(stencil, axis, run) for axis, run in enumerate(wanted))):
        voxels, counts, taps, dilation, before = zip(*phases)
        kernel = view_of(weight, taps)
        laid = Stencil(stencil.shape, kernel.shape[2:], (1, 1, 1), dilation, before, counts, "zeros")
        operator = convolution(laid, kernel, None, groups, dtype, method, forward.backend)
        jobs.append((Job(operator, gradient, dtype), view_of(total, voxels)))
    run_jobs(jobs, progress=progress)
    if not is_folded:
        return total
    # What fell on the padding belongs to the voxels that the padding copied.
    axes = zip(wanted, stencil.input_shape)
    padding = tuple(correlating(np.ones(1), run, 1, length, stencil.edge) for run, length in axes)
    return spread_by_tables(padding, total, dtype, "auto", forward.backend).compute()


def weight_gradient(forward: Convolution, source: Array, gradient: Array) -> Array:
    """Correlate a (batch, cin, ...) input with the gradient of its outputs, giving float64 weights."""
    stencil, groups, weight = forward.stencil, forward.groups, forward.weight
    voxels = max(256, COLUMN_VALUES // (groups * weight[0].size))
    batch = max(1, voxels // math.prod(stencil.shape))
    batches = [slice(first, first + batch) for first in range(0, len(source), batch)]
    parts = list(itertools.product(batches, tiles(whole(stencil.shape), voxels, WHOLE_SLICES)))
    # The parts are dealt to a fixed number of sums, so that the number of threads changes nothing.
    shape: Shape = (min(len(parts), MAX_THREADS), groups, len(weight) // groups, weight[0].size)
    sums = np.zeros(shape)

    def product(items: slice, box: Box) -> Array:
        padded = stencil.padded(source[items], (0, 0, 0), box, 0.0, weight.dtype)
        patches = stencil.patches(stencil.layout(box), padded, box_shape(box))
        columns = np.moveaxis(patches, 0, 4).reshape(groups, weight[0].size, -1)
        rows = np.moveaxis(view_of(gradient[items], box), 0, 1).astype(weight.dtype, order="C")
        return rows.reshape(groups, len(weight) // groups, -1) @ columns.swapaxes(1, 2)

    def add_up(number: int) -> None:
        with np.errstate(invalid="ignore", over="ignore"):
            for part in parts[number :: len(sums)]:
                sums[number] += product(*part)

    with single_threaded_blas():
        run_tasks([partial(add_up, number) for number in range(len(sums))])
    with np.errstate(invalid="ignore"):
        return sums.sum(axis=0).reshape(weight.shape)
