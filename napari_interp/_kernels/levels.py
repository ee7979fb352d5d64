"""An operator that changes each voxel's value by itself: a shift, a division and a clip."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_interp._core.arrays import Array, Box, DType, Shape
from napari_interp._kernels.explanation import Explanation, Fetch, summed
from napari_interp._kernels.operator import Traits, within
from napari_interp._kernels.stencil import Stencil


@dataclass(frozen=True, eq=False)
class Levels:
    """Each value becomes `(value - zero) / step`, kept between `low` and `high`. NaN stays NaN."""

    shape: Shape
    dtype: DType
    zero: float = 0.0
    step: float = 1.0
    low: float = -math.inf
    high: float = math.inf
    fill: float = 0.0
    backend: str = "numpy"

    @cached_property
    def traits(self) -> Traits:
        return Traits(self.shape, self.dtype, 2**18, 8, aspect=(1, 2**6, 2**12), copies=False)

    def needs(self, box: Box) -> Box:
        return box

    def pads(self, box: Box) -> bool:
        return False

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        # In float32, taking a large mean from a value would leave few of its digits.
        values = within(block, origin, box).astype(np.float64)
        values -= self.zero
        values /= self.step
        np.clip(values, self.low, self.high, out=out)

    def explain(self, voxel: Shape, fetch: Fetch) -> Explanation:
        """List the one tap. A clipped voxel owes nothing to its own value, so it is all bias."""
        stencil = Stencil.checked(
            self.shape, (1, 1, 1), stride=1, padding=0, dilation=1, padding_mode="border"
        )
        weights = np.full((1, 1, 1, 1), 1 / self.step)
        explained = summed(stencil.unweighted_taps(voxel), fetch, self.fill, weights, -self.zero / self.step)
        if explained.total < self.low or explained.total > self.high:
            end = min(max(explained.total, self.low), self.high)
            return replace(explained, weights=0 * weights, bias=end, total=end)
        return explained
