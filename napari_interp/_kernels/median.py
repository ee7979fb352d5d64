"""The median of the voxels under a stencil."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import as_strided

from napari_interp._core.arrays import Array, Box, DType, Shape, box_shape
from napari_interp._kernels.explanation import Explanation, Fetch, summed
from napari_interp._kernels.operator import Traits
from napari_interp._kernels.stencil import Stencil

_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Median:
    """Takes the median of an odd number of taps. As in every other filter, one NaN among them gives NaN."""

    stencil: Stencil
    dtype: DType
    bias: float = 0.0
    fill: float = 0.0
    backend: str = "numpy"

    @cached_property
    def traits(self) -> Traits:
        taps = math.prod(self.stencil.kernel)
        return Traits(self.stencil.shape, self.dtype, _VALUES_AT_ONCE // taps, 2 * taps * self.dtype.itemsize)

    def needs(self, box: Box) -> Box:
        return self.stencil.needs(box)

    def pads(self, box: Box) -> bool:
        return self.stencil.pads(box)

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        layout = self.stencil.layout(box)
        padded = self.stencil.padded(block, origin, box, self.fill, self.dtype)
        steps = np.array(padded.strides[1:])
        shape = (len(padded), *box_shape(box), *self.stencil.kernel)
        strides = (padded.strides[0], *(steps * layout.stride), *(steps * layout.dilation))
        # Short rows are sorted sooner than they are partitioned, and sorting puts any NaN last.
        rows = as_strided(padded, shape, strides).copy().reshape(*out.shape, -1)
        rows.sort()
        out[...] = np.where(np.isnan(rows[..., -1]), np.nan, rows[..., rows.shape[-1] // 2]) + self.bias

    def explain(self, voxel: Shape, fetch: Fetch) -> Explanation:
        """List the taps, with all of the weight on the one that holds the median."""
        explained = summed(self.stencil.unweighted_taps(voxel), fetch, self.fill, bias=self.bias)
        values = explained.values
        weights = np.zeros_like(explained.weights)
        chosen = np.argsort(values, axis=None)[-1 if np.isnan(values).any() else values.size // 2]
        weights.flat[chosen] = 1
        return replace(explained, weights=weights, total=float(values.flat[chosen]) + self.bias)
