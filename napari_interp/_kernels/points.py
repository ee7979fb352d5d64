"""Sampling at arbitrary positions: every warp."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_interp._core.arrays import (
    Array,
    Box,
    DType,
    Shape,
    box_shape,
    box_start,
    has_rows,
    is_float,
    native,
    one_voxel,
    whole,
    working_dtype,
)
from napari_interp._kernels.backend import load
from napari_interp._kernels.combined import InSequence
from napari_interp._kernels.depths import explain_shapes
from napari_interp._kernels.edges import FILLING_EDGES
from napari_interp._kernels.explanation import Explanation, Fetch, read_taps, summed, taps_at
from napari_interp._kernels.operator import Traits, within
from napari_interp._kernels.positions import AffinePositions, GivenPositions, Positions, bounds, is_resize
from napari_interp._kernels.prefilter import margin_of, on_coefficients, prefilter
from napari_interp._kernels.sampling import FURTHEST_INDEX, Sampling, reached
from napari_interp._kernels.separable import Separable
from napari_interp._kernels.shapes import LabelShapes
from napari_interp._kernels.taps import Lookup, heaviest_label

_FEW_POSITIONS = 2**18
"""Up to this many positions, as in a slice, it pays to look at each to learn whether the fill is needed."""


@dataclass(frozen=True, eq=False)
class Points:
    """Samples the input at a position of its own for each output voxel.

    `votes` gives each output the label with the most weight among its taps, in place of their sum.
    `shapes` gives it the label whose shape it lies deepest in. The `sampling` of both is linear.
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
    shapes: LabelShapes | None = None

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.input_shape, self.sampling, self.fill, self.votes, self.shapes)

    @property
    def _written_dtype(self) -> DType:
        copies = self.lookup.weighs_labels or self.sampling.kernel == "nearest"
        return native(self.dtype) if copies or self.dtype == np.float64 else working_dtype(self.source)

    @cached_property
    def prefilter(self) -> Separable:
        """The first stage of a spline, which turns the voxels into coefficients."""
        return prefilter(self.input_shape, self.sampling, self._written_dtype, self.backend, self.fill)

    @cached_property
    def on_coefficients(self) -> "Points":
        """The second stage of a spline, which takes four coefficients on each axis."""
        margin, dtype = margin_of(self.sampling), self._written_dtype
        shape = tuple(length + 2 * margin for length in self.input_shape)
        positions, sampling = self.positions.shifted(margin), on_coefficients(self.sampling)
        return Points(positions, shape, dtype, dtype, sampling, self.backend, self.fill)

    @cached_property
    def spline_stages(self) -> InSequence | None:
        """A spline's two stages, which are far cheaper than its own weights."""
        if self.sampling.kernel != "spline":
            return None
        return InSequence(self.prefilter, self.on_coefficients, self.fill)

    @cached_property
    def traits(self) -> Traits:
        if stages := self.spline_stages:
            return replace(stages.traits, stages=(stages.first, stages.second))
        tuning = load(self.backend).sampling_tuning(self.lookup, self.positions)
        return Traits(
            self.positions.shape,
            self._written_dtype,
            tuning.box_voxels,
            tuning.scratch,
            copies=self._converts(self.source),
            copies_scattered_rows=self._needs_rows,
            keeps_integers=self._keeps_integers,
            needs_is_cheap=isinstance(self.positions, AffinePositions),
        )

    @property
    def _keeps_integers(self) -> bool:
        """Whether samples can be rounded straight into the source's type, which must hold the fill."""
        if self.lookup.weighs_labels or self.source.kind not in "iu" or self._written_dtype != np.float32:
            return False
        fill_fits = np.iinfo(self.source).min <= self.fill <= np.iinfo(self.source).max
        return fill_fits and load(self.backend).rounds_samples(self.lookup)

    def needs(self, box: Box) -> Box:
        if self.spline_stages:
            return self.spline_stages.needs(box)
        return self.reached(*bounds(self.positions, box))

    def reached(self, low: Array, high: Array) -> Box:
        """Return the box of input that positions between these two can read."""
        box = tuple(reached(*ends, self.sampling) for ends in zip(low, high, self.input_shape))
        if not self.shapes:
            return box
        return tuple(
            reached(run.start - margin, run.stop + margin - 1, length, self.sampling)
            for run, margin, length in zip(box, self._margins, self.input_shape)
        )

    @property
    def _margins(self) -> Array:
        """How far beyond the two voxels next to a position each axis is read."""
        return np.add(self.shapes.margins, 1) if self.shapes else np.full(3, self.sampling.reach - 1)

    @property
    def _needs_rows(self) -> bool:
        """Whether it pays to copy a flipped or transposed block, as for the shapes of a resize."""
        return bool(self.shapes) and is_resize(self.positions)

    def _converts(self, dtype: DType) -> bool:
        return not dtype.isnative or (self.shapes is not None and is_float(dtype))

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
        if not np.abs([low, high]).max() < FURTHEST_INDEX:
            return True
        margin = self._margins
        leaves = (low < margin).any() or (high > np.array(self.input_shape) - 1 - margin).any()
        return bool(leaves) and self.sampling.edge in FILLING_EDGES

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        if self.spline_stages:
            self.spline_stages.write(block, origin, box, out)
            return
        if self._converts(block.dtype) or (self._needs_rows and not has_rows(block)):
            needed = self.needs(box)
            block = within(block, origin, needed).astype(native(block.dtype), order="C")
            if self.shapes and is_float(block.dtype):
                # Labels are told apart by their bits, and this turns -0 into 0.
                block = block.astype(out.dtype) + 0
            origin = box_start(needed)
        load(self.backend).sample_box(block, origin, self.lookup, self.positions, box, out)

    def explain(self, voxel: Shape, fetch: Fetch) -> Explanation:
        position = self.positions.at(one_voxel(voxel)).ravel().tolist()
        axes = [taps_at(at, length, self.sampling) for at, length in zip(position, self.input_shape)]
        blend = summed(axes, fetch, self.fill)
        if self.votes:
            return replace(blend, total=float(heaviest_label(blend.values.ravel(), blend.weights.ravel())))
        if self.shapes is None or np.isnan(blend.padded_position).any():
            return blend
        box, winner = one_voxel(voxel), np.empty((1, 1, 1, 1), self._written_dtype)
        self.write(fetch(self.needs(box))[None], box_start(self.needs(box)), box, winner)
        return explain_shapes(
            self.lookup, lambda voxels: read_taps(fetch, voxels, self.fill, 1)[0], axes, float(winner.item())
        )


def sample_at(data: Array, index: Array, sampling: Sampling, fill: float = math.nan) -> Array:
    """Sample (channels, D, H, W) floats at (3, n) indices, giving (channels, n)."""
    shape = (1, 1, index.shape[1])
    out = np.empty((len(data), *shape), working_dtype(data.dtype))
    if out.size:
        lookup, positions = Lookup(data.shape[1:], sampling, fill), GivenPositions(tuple(index), shape)
        load("auto").sample_box(data, (0, 0, 0), lookup, positions, whole(shape), out)
    return out[:, 0, 0]
