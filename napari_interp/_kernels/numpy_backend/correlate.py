"""Direct convolution, and the choice among the forms of a convolution."""

import itertools
import math

import numpy as np

from napari_interp._core.arrays import Array, Shape, view_of
from napari_interp._kernels.stencil import Stencil


def convolution_method(weight: Array, groups: int, stencil: Stencil, separates: bool) -> str:
    """The fastest form, from the benchmark's section "methods"."""
    taps = math.prod(stencil.kernel)
    if separates and taps > 3:
        return "separable"
    if len(weight) // groups >= 2:
        return "matrix"
    if taps / math.prod(stencil.stride) > 80:
        return "fft"
    return "direct" if taps <= 3 else "matrix"


def correlate(padded: Array, weight: Array, stride: Shape, dilation: Shape, out: Array) -> None:
    groups = padded.shape[1] // weight.shape[1]
    padded = padded.reshape(len(padded), groups, 1, -1, *padded.shape[2:])
    weight = weight.reshape(groups, -1, *weight.shape[1:])
    total = np.zeros((len(out), *weight.shape[:2], *out.shape[2:]), out.dtype)
    term = np.empty_like(total)
    for channel, *tap in itertools.product(*map(range, weight.shape[2:])):
        shifted = (
            slice(k * d, k * d + (n - 1) * s + 1, s)
            for k, d, n, s in zip(tap, dilation, out.shape[2:], stride)
        )
        factor = weight[(..., channel, *tap, None, None, None)]
        total += np.multiply(view_of(padded[:, :, :, channel], shifted), factor, out=term)
    out[...] = total.reshape(out.shape)
