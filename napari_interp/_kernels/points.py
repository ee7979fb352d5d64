"""Sampling at arbitrary positions: every warp."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_interp._kernels import numpy_backend
from napari_interp._kernels.arrays import Array, Box, DType, Shape, native, working_dtype
from napari_interp._kernels.backend import load
from napari_interp._kernels.operator import Traits
from napari_interp._kernels.positions import AffinePositions, Positions, bounds
from napari_interp._kernels.sampling import Sampling, reached
from napari_interp._kernels.taps import axis_taps, each_tap, vote

COMMON_EDGES = ("zeros", "border", "mirror", "symmetric")
"""With "linear" or "nearest" these have a path of their own in each back end."""


@dataclass(frozen=True, eq=False)
class Points:
    """`votes` gives each output the label with the most weight among its taps, in place of their sum.

    `source` is the type that is read. `dtype` is the type written where voxels are copied, not blended.
    """

    positions: Positions
    input_shape: Shape
    source: DType
    dtype: DType
    sampling: Sampling
    backend: str
    fill: float = 0.0
    votes: bool = False

    @cached_property
    def _is_common(self) -> bool:
        if self.votes or self.sampling.kernel == "cubic" or self.sampling.edge not in COMMON_EDGES:
            return False
        if self.sampling.kernel == "linear":
            return True
        # The path for "nearest" puts the fill among the source's values.
        fill = np.array(self.fill)
        with np.errstate(all="ignore"):
            return bool(fill.astype(self.source).astype(self.dtype) == fill.astype(self.dtype))

    @cached_property
    def traits(self) -> Traits:
        keeps_type = self.votes or self.sampling.kernel == "nearest"
        dtype = native(self.dtype) if keeps_type else working_dtype(self.source)
        fused = self._is_common and load(self.backend).fuses(self.positions, self.source, self.sampling)
        voxels, scratch = (2**19, 0 if self.sampling.kernel == "linear" else 24) if fused else (2**16, 200)
        if not self._is_common:
            voxels, scratch = 2**14, 600
        return Traits(self.positions.shape, dtype, voxels, scratch, copies=False)

    def needs(self, box: Box) -> Box:
        low, high = bounds(self.positions, box)
        return tuple(reached(*ends, self.sampling) for ends in zip(low, high, self.input_shape))

    def pads(self, box: Box) -> bool:
        if not isinstance(self.positions, AffinePositions):
            # To know would take every position of the box.
            return True
        low, high = bounds(self.positions, box)
        margin = self.sampling.reach - 1
        return bool((low < margin).any() or (high > np.array(self.input_shape) - 1 - margin).any())

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        backend = load(self.backend)
        if self._is_common:
            backend.sample_box(
                block, origin, self.input_shape, self.positions, box, self.sampling, self.fill, out
            )
            return
        index = self.positions.at(box).reshape(3, -1)
        found = axis_taps(index, block.shape[1:], origin, self.input_shape, self.sampling)
        if self.votes:
            values = vote(block, found, self.fill)
        elif self.sampling.kernel == "nearest":
            values, _ = next(each_tap(block, found, self.fill, out.dtype))
        else:
            values = backend.blend_taps(block, found, self.fill, out.dtype)
        out[...] = values.reshape(out.shape)


def sample_at(data: Array, index: Array, sampling: Sampling, fill: float = math.nan) -> Array:
    """Sample (channels, D, H, W) floats at (3, n) indices, giving (channels, n)."""
    shape = data.shape[1:]
    if sampling.kernel == "linear" and sampling.edge in COMMON_EDGES:
        return numpy_backend.sample_linear(data, (0, 0, 0), shape, index, sampling, fill)
    found = axis_taps(index, shape, (0, 0, 0), shape, sampling)
    return numpy_backend.blend_taps(data, found, fill, working_dtype(data.dtype))
