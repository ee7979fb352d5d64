"""Sampling at arbitrary positions: every warp."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_interp._kernels import numpy_backend
from napari_interp._kernels.arrays import (
    Array,
    Box,
    DType,
    Shape,
    box_shape,
    native,
    one_voxel,
    working_dtype,
)
from napari_interp._kernels.backend import load
from napari_interp._kernels.explanation import Explanation, Fetch, summed, taps_at
from napari_interp._kernels.operator import Traits, Tuning
from napari_interp._kernels.positions import AffinePositions, Positions, bounds
from napari_interp._kernels.sampling import FILLING_EDGES, Sampling, reached
from napari_interp._kernels.taps import axis_taps, each_tap, heaviest_label, vote

COMMON_EDGES = ("zeros", "border", "mirror", "symmetric")
"""With "linear" or "nearest" these have a path of their own in each back end."""
_TAP_BY_TAP = Tuning(2**14, 600)
_FEW_POSITIONS = 2**18
"""Up to this many, as in a slice, it pays to look at each to learn whether the fill is needed."""


@dataclass(frozen=True, eq=False)
class Points:
    """Samples the input at a position of its own for each output voxel.

    `votes` gives each output the label with the most weight among its taps, in place of their sum.
    `source` is the type that is read. `dtype` is the type written where voxels are copied. They are blended
    in float32, unless either type is float64.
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
        """Whether the back end has a path of its own for this sampling."""
        if self.votes or self.sampling.edge not in COMMON_EDGES:
            return False
        if self.sampling.kernel != "nearest":
            return self.sampling.kernel == "linear"
        # The path for "nearest" puts the fill among the source's values.
        fill = np.array(self.fill)
        with np.errstate(all="ignore"):
            return bool(fill.astype(self.source).astype(self.dtype) == fill.astype(self.dtype))

    @property
    def _blends(self) -> bool:
        return not self.votes and self.sampling.kernel != "nearest"

    @property
    def _widens(self) -> bool:
        """Whether the input is copied to float64, as a back end blends in the precision that it reads."""
        return self._blends and self.dtype == np.float64 and working_dtype(self.source) != np.float64

    @cached_property
    def traits(self) -> Traits:
        dtype = working_dtype(self.source) if self._blends and not self._widens else native(self.dtype)
        tuning = _TAP_BY_TAP
        if self._is_common:
            tuning = load(self.backend).sampling_tuning(self.positions, self.source, self.sampling)
        return Traits(self.positions.shape, dtype, tuning.box_voxels, tuning.scratch, copies=self._widens)

    def needs(self, box: Box) -> Box:
        low, high = bounds(self.positions, box)
        return tuple(reached(*ends, self.sampling) for ends in zip(low, high, self.input_shape))

    def pads(self, box: Box) -> bool:
        if isinstance(self.positions, AffinePositions):
            low, high = bounds(self.positions, box)
        elif math.prod(box_shape(box)) > _FEW_POSITIONS:
            return True
        else:
            with np.errstate(invalid="ignore", over="ignore"):
                index = self.positions.at(box).reshape(3, -1)
            low, high = index.min(axis=1) - 1e-6, index.max(axis=1) + 1e-6
        # NaN gives the fill under every edge rule, and so may a position too far away to be folded.
        if not np.abs([low, high]).max() < 2**40:
            return True
        margin = self.sampling.reach - 1
        leaves = (low < margin).any() or (high > np.array(self.input_shape) - 1 - margin).any()
        return bool(leaves) and self.sampling.edge in FILLING_EDGES

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        backend, block = load(self.backend), block.astype(np.float64) if self._widens else block
        if self._is_common:
            backend.sample_box(
                block, origin, self.input_shape, self.positions, box, self.sampling, self.fill, out
            )
            return
        index = self.positions.at(box).reshape(3, -1)
        per_axis = axis_taps(index, block.shape[1:], origin, self.input_shape, self.sampling)
        if self.votes:
            values = vote(block, per_axis, self.fill)
        elif self.sampling.kernel == "nearest":
            values, _ = next(each_tap(block, per_axis, self.fill, out.dtype))
        else:
            values = backend.blend_taps(block, per_axis, self.fill, out.dtype)
        out[...] = values.reshape(out.shape)

    def explain(self, voxel: Shape, fetch: Fetch) -> Explanation:
        position = self.positions.at(one_voxel(voxel)).ravel().tolist()
        axes = [taps_at(at, length, self.sampling) for at, length in zip(position, self.input_shape)]
        blend = summed(axes, fetch, self.fill)
        if not self.votes:
            return blend
        return replace(blend, total=float(heaviest_label(blend.values.ravel(), blend.weights.ravel())))


def sample_at(data: Array, index: Array, sampling: Sampling, fill: float = math.nan) -> Array:
    """Sample (channels, D, H, W) floats at (3, n) indices, giving (channels, n)."""
    shape = data.shape[1:]
    if sampling.kernel == "linear" and sampling.edge in COMMON_EDGES:
        return numpy_backend.sample_linear(data, (0, 0, 0), shape, index, sampling, fill)
    per_axis = axis_taps(index, shape, (0, 0, 0), shape, sampling)
    return numpy_backend.blend_taps(data, per_axis, fill, working_dtype(data.dtype))
