"""The backward pass of a convolution: its transpose, and the gradient of its weights."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from napari_interp._core.arrays import Array, Box, Shape, box_shape, view_of, whole
from napari_interp._core.sizes import check_memory
from napari_interp._core.threads import MAX_THREADS, Progress, run_tasks, single_threaded_blas, stage
from napari_interp._core.tiles import WHOLE_SLICES, tiles
from napari_interp._kernels.backward.tables import spread_by_tables
from napari_interp._kernels.convolution import Convolution, convolution
from napari_interp._kernels.job import Job
from napari_interp._kernels.stencil import Stencil
from napari_interp._kernels.weights import correlating

_PATCH_VALUES = 2**20
"""The size of the patch matrix of one box, from which the weights' gradient is summed."""


class _Phases(NamedTuple):
    """Under a stride, voxels that lie a stride apart are reached by the same taps. They make a phase.

    These are neighbouring phases of one axis that one convolution of the gradient gives, each as a channel.
    """

    first: int
    """The first voxel of the first phase."""
    length: int
    """The number of voxels in each."""
    taps: Array
    """The (phases, taps) entries of the kernel, backwards, since later taps come from earlier outputs."""
    dilation: int
    before: int


def _phases(stencil: Stencil, axis: int, wanted: range) -> Iterator[_Phases]:
    stride, dilation = stencil.stride[axis], stencil.dilation[axis]
    shared = math.gcd(stride, dilation)
    period = stride // shared
    alike = defaultdict(list)
    for last_tap in range(stencil.kernel[axis])[-period:]:
        before, first = divmod(last_tap * dilation - stencil.before[axis] - wanted.start, stride)
        taps = range(last_tap, -1, -period)
        # Without a dilation, the next tap reaches the next voxel. So these phases are neighbours.
        alike[first - last_tap, len(wanted[first::stride]), len(taps), before].append(taps)
    for (offset, length, _, before), members in alike.items():
        if length:
            yield _Phases(offset + members[0][0], length, np.array(members), dilation // shared, before)


def _write_phases(
    forward: Convolution, phases: Sequence[_Phases], gradient: Array, total: Array, progress: Progress | None
) -> None:
    firsts, lengths, (z, y, x), dilation, before = zip(*phases)
    stencil, groups = forward.stencil, forward.groups
    grouped = forward.weight.reshape(groups, -1, *forward.weight.shape[1:])
    taken = grouped[..., z[:, :, None, None, None, None], y[:, :, None, None], x]
    # The input's channels, and then the phases, become the outputs. The forward call's outputs are summed.
    weight = taken.transpose(0, 2, 3, 5, 7, 1, 4, 6, 8)
    weight = weight.reshape(-1, *weight.shape[5:])
    laid = Stencil(stencil.shape, weight.shape[2:], (1, 1, 1), dilation, before, lengths, "zeros")
    # With its channels swapped, a kernel that could be separated may no longer be.
    method = "auto" if forward.method == "separable" else forward.method
    operator = convolution(laid, weight, None, groups, total.dtype, method, forward.backend)
    corner = view_of(total, (slice(first, None) for first in firsts))
    shape = (*total.shape[:-3], len(z), len(y), len(x), *lengths)
    steps = [
        size * min(step, n) for size, step, n in zip(total.strides[-3:], stencil.stride, total.shape[-3:])
    ]
    values = Job(operator, gradient, total.dtype).compute(progress=progress)
    as_strided(corner, shape, (*total.strides, *steps))[...] = values.reshape(shape)


def spread_by_convolution(forward: Convolution, gradient: Array, progress: Progress | None = None) -> Array:
    """Take a gradient from (..., cout, d, h, w) to (..., cin, D, H, W), in the type of the weights."""
    stencil, dtype = forward.stencil, forward.weight.dtype
    is_folded = stencil.edge != "zeros" and stencil.pads(whole(stencil.shape))
    wanted = stencil.covered(whole(stencil.shape)) if is_folded else list(map(range, stencil.input_shape))
    shape = (*gradient.shape[:-4], forward.groups * forward.weight.shape[1], *map(len, wanted))
    check_memory(shape, dtype, remedy="use a smaller input, stride or padding")
    total = np.zeros(shape, dtype)
    parts = list(itertools.product(*(_phases(stencil, axis, run) for axis, run in enumerate(wanted))))
    for done, phases in enumerate(parts):
        _write_phases(forward, phases, gradient, total, stage(progress, done, len(parts)))
    if not is_folded:
        return total
    # What fell on the padding belongs to the voxels that the padding copied.
    axes = zip(wanted, stencil.input_shape)
    padding = tuple(correlating(np.ones(1), run, 1, length, stencil.edge) for run, length in axes)
    return spread_by_tables(padding, total, dtype, "auto", forward.backend).compute()


def weight_gradient(forward: Convolution, source: Array, gradient: Array) -> Array:
    """Correlate a (batch, cin, ...) input with the gradient of its outputs, giving float64 weights."""
    stencil, groups, weight = forward.stencil, forward.groups, forward.weight
    voxels = max(256, _PATCH_VALUES // (groups * weight[0].size))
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
