"""Direct convolution, for `correlate.c`, and the choice among the forms of a convolution."""

import math
from functools import lru_cache

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._kernels import numpy_backend
from napari_interp._kernels.compiled.library import CACHE_LINE, call, check_rows, room, with_rows
from napari_interp._kernels.stencil import Stencil

_FEWEST_CHANNELS = 4
"""With fewer outputs in a group, a patch for them to share does not pay. `correlate_tile` needs this many."""


@lru_cache(maxsize=16)
def _offsets(kernel_shape: Shape, gaps: Shape) -> Array:
    channel, z, y, x = np.ix_(*(np.arange(n) * gap for n, gap in zip(kernel_shape, gaps)))
    return (channel + z + y + x).ravel()


def convolution_method(weight: Array, groups: int, stencil: Stencil, separates: bool) -> str:
    """The fastest form, from the benchmark's section "methods"."""
    if stencil.stride[2] != 1:
        # The compiled loops lose their vectors under a stride along W.
        return numpy_backend.convolution_method(weight, groups, stencil, separates)
    taps = math.prod(stencil.kernel)
    outputs_per_group = len(weight) // groups
    if separates and taps > 27:
        return "separable"
    # Channels share their loads, given long rows and patches that fit in cache.
    fits_in_cache = taps <= 1024 / weight.shape[1]
    has_long_rows = stencil.shape[2] * weight.itemsize >= CACHE_LINE
    if outputs_per_group >= _FEWEST_CHANNELS and has_long_rows and fits_in_cache:
        return "direct"
    if outputs_per_group >= 8:
        return "matrix"
    return "fft" if taps / math.prod(stencil.stride) > 700 else "direct"


def correlate(padded: Array, weight: Array, stride: Shape, dilation: Shape, out: Array) -> None:
    padded, inputs = with_rows(padded), weight.shape[1]
    starts = (
        slice(0, n - (k - 1) * gap, step)
        for n, k, gap, step in zip(padded.shape[2:], weight.shape[2:], dilation, stride)
    )
    corners = padded[(slice(None), slice(None, None, inputs), *starts)]
    check_rows(padded, padded.shape, weight.dtype)
    check_rows(out, (len(padded), len(weight), *corners.shape[2:]), weight.dtype)
    gaps = tuple(step * gap for step, gap in zip(padded.strides[1:], (1, *dilation)))
    offsets = _offsets(weight.shape[1:], gaps)
    per_group = len(weight) // corners.shape[1]
    fields = corners, offsets, weight.reshape(len(weight), -1), out
    if per_group < _FEWEST_CHANNELS or stride[2] != 1 or out.shape[4] * out.itemsize < CACHE_LINE:
        call("correlate_each", weight.dtype, fields)
    else:
        patch = room((len(offsets), CACHE_LINE // out.itemsize), out.dtype)
        call("correlate_several", weight.dtype, (*fields, patch))
