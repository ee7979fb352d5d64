"""Say what an output that matches a call does not show about its kernel."""

from collections.abc import Iterator

import numpy as np

from napari_interp._core.arrays import Array, DType, is_float, whole
from napari_interp._core.tiles import tiles
from napari_interp._diagnose.faults.calls import Call
from napari_interp._diagnose.faults.gradients import GridSlopes
from napari_interp._diagnose.given import is_constant
from napari_interp._kernels.points import Points


def is_less_exact(output: DType, call: Call) -> bool:
    """Whether an output's type holds fewer digits than that of the call's own result."""
    return is_float(call.dtype) and (not is_float(output) or output.itemsize < call.dtype.itemsize)


def untried_by(output: Array, call: Call) -> Iterator[str]:
    if is_less_exact(output.dtype, call):
        yield f"digits that {output.dtype} lacks, although the call gives {call.dtype}"
    if call.forward and is_constant(call.source):
        yield "which output each gradient comes from, since grad_output is constant"
    if "grid" in call.arguments:
        yield from _of_grid(call.forward or call)
    if isinstance(call.core, GridSlopes) and call.forward and _has_whole_index(call.forward):
        yield "which slope it takes at a whole index, where any between those of the two sides is accepted"


def _has_whole_index(call: Call) -> bool:
    is_linear = call.arguments["mode"] in ("bilinear", "trilinear")
    return is_linear and any((index[list(call.axes)] % 1 == 0).any() for index in _positions(call))


def _of_grid(call: Call) -> Iterator[str]:
    is_nearest = call.arguments["mode"] == "nearest"
    leaves = has_tie = False
    last = np.reshape(call.source.shape[2:], (3, 1, 1, 1)) - 1
    for index in _positions(call):
        # An axis of one voxel, such as the depth of an image, has no inside to leave.
        is_outside = (index < -0.5) | (index > last + 0.5)
        leaves |= bool((is_outside & (last > 0)).any())
        has_tie |= bool((index % 1 == 0.5).any())
        if leaves and (has_tie or not is_nearest):
            return
    if not leaves:
        yield "the padding, since no position lies outside the input"
    if is_nearest and not has_tie:
        yield "ties, since no position lies halfway between two voxels"


def _positions(call: Call) -> Iterator[Array]:
    """Give the positions at which a grid sampler reads, a tile at a time."""
    assert call.job is not None
    for item in range(len(call.source)):
        sampler = call.job(item).operator
        assert isinstance(sampler, Points)
        yield from map(sampler.positions.at, tiles(whole(sampler.positions.shape), 2**16, (1, 1, 8)))
