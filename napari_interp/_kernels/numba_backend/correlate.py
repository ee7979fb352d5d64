"""Direct convolution: each tap is a shifted row of the padded box."""

import math
from functools import lru_cache

import numpy as np

from napari_interp._kernels import numpy_backend
from napari_interp._kernels.arrays import Array, Shape, flat_view
from napari_interp._kernels.numba_backend.compiling import Strided, kernel, readable, unsigned
from napari_interp._kernels.numba_backend.rows import lanes_sum, sum_rows
from napari_interp._kernels.numba_backend.vectors import multiply_add
from napari_interp._kernels.stencil import Stencil

# Twelve sums, three vectors of input and one weight fill the sixteen registers of AVX2.
_CHANNELS, _LANES = 4, 24
_sum_channels = lanes_sum(_LANES, _CHANNELS)


@lru_cache(maxsize=16)
def _offsets(kernel_shape: Shape, gaps: Shape) -> Array:
    channel, z, y, x = np.ix_(*(np.arange(n) * gap for n, gap in zip(kernel_shape, gaps)))
    return (channel + z + y + x).ravel()


def convolution_method(weight: Array, groups: int, stencil: Stencil, separates: bool) -> str:
    """The fastest form, from the benchmark's section "methods"."""
    if stencil.stride[2] != 1:
        # The compiled loops lose their vectors under a stride along W.
        return numpy_backend.convolution_method(weight, groups, stencil, separates)
    taps, outputs_per_group = math.prod(stencil.kernel), len(weight) // groups
    if separates and taps > 27:
        return "separable"
    # Channels share their loads, given long rows and patches that fit in cache.
    fits_in_cache = 1 < taps <= 1024 / weight.shape[1]
    if outputs_per_group % _CHANNELS == 0 and stencil.shape[2] >= _LANES and fits_in_cache:
        return "direct"
    if outputs_per_group >= 8:
        return "matrix"
    return "fft" if taps / math.prod(stencil.stride) > 700 else "direct"


def correlate(padded: Array, weight: Array, stride: Shape, dilation: Shape, out: Array) -> None:
    source, first, strides = readable(padded if padded.strides[-1] == padded.itemsize else padded.copy())
    item, channel, plane, row, _ = strides
    offsets = _offsets(weight.shape[1:], (channel, plane * dilation[0], row * dilation[1], dilation[2]))
    block = source, first, (item, channel * weight.shape[1], plane * stride[0], row * stride[1], stride[2])
    per_group = len(weight) * weight.shape[1] // padded.shape[1]
    if per_group % _CHANNELS == 0 and stride[2] == 1 and out.shape[4] >= _LANES:
        interleaved = np.ascontiguousarray(weight.reshape(-1, _CHANNELS, len(offsets)).swapaxes(1, 2))
        _several(
            block, offsets, interleaved.reshape(len(interleaved), -1), per_group, flat_view(out), out.shape
        )
    else:
        _each(block, offsets, weight.reshape(len(weight), -1), per_group, flat_view(out), out.shape)


@kernel
def _each(
    block: Strided, offsets: Array, weight: Array, per_group: int, result: Strided, shape: Shape
) -> None:
    source, first, steps = block
    out, out_first, out_steps = result
    for item, channel, z in np.ndindex(shape[:3]):
        taps = weight[channel]
        for y in range(shape[3]):
            base = first + item * steps[0] + channel // per_group * steps[1] + z * steps[2] + y * steps[3]
            at = (
                out_first + item * out_steps[0] + channel * out_steps[1] + z * out_steps[2] + y * out_steps[3]
            )
            if steps[4] == 1:
                sum_rows(out, at, source, base, 1, offsets, taps, 0, len(offsets), shape[4])
                continue
            row = out[at : at + shape[4]]
            row[:] = 0
            for tap in range(len(offsets)):
                for x in range(len(row)):
                    row[x] = multiply_add(
                        taps[tap], source[unsigned(base + offsets[tap] + x * steps[4])], row[x]
                    )


@kernel
def _several(
    block: Strided, offsets: Array, weight: Array, per_group: int, result: Strided, shape: Shape
) -> None:
    """Several output channels share each row that is loaded, as in a blocked matrix product."""
    source, first, steps = block
    out, out_first, out_steps = result
    for item, z in np.ndindex(shape[0], shape[2]):
        for channel in range(0, shape[1], _CHANNELS):
            taps = weight[channel // _CHANNELS]
            plane = first + item * steps[0] + channel // per_group * steps[1] + z * steps[2]
            out_plane = out_first + item * out_steps[0] + channel * out_steps[1] + z * out_steps[2]
            for y in range(shape[3]):
                for start in range(0, shape[4], _LANES):
                    x = min(start, shape[4] - _LANES)
                    at, base = out_plane + y * out_steps[3] + x, plane + y * steps[3] + x
                    _sum_channels(out, at, out_steps[1], source, base, 1, offsets, taps, 0, len(offsets))
