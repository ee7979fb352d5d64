"""A convolution, voxel by voxel or whole, with every habit open to change."""

import math
from dataclasses import dataclass, replace

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.sampler import Rounder
from napari_interp._diagnose.faults.simulation import Voxels, gather, marking_fill, strides_of
from napari_interp._kernels.backward.spreading import spread
from napari_interp._kernels.convolution import convolution
from napari_interp._kernels.edges import remap
from napari_interp._kernels.job import Job
from napari_interp._kernels.stencil import Stencil


@dataclass(frozen=True, eq=False)
class Convolver:
    """A core in which tap k of output i reads `i * stride + k * dilation - before`, on each of D, H and W."""

    source: Array
    strides: Shape
    weight: Array
    bias: Array
    groups: int
    reads: Array
    """The input channel under each of the weight's (Cout, Cin / groups) kernels."""
    counts: Shape
    stride: Shape
    dilation: Shape
    before: Shape
    edges: tuple[str, ...]
    """The rule of each axis: one of the engine's, or "unchecked", which reads on into the next row."""
    fill: float = 0.0
    stored: Rounder | None = None
    """What rounds the voxels as they are read."""

    @property
    def kernel(self) -> Shape:
        return self.weight.shape[2:]

    @property
    def taps(self) -> int:
        return self.weight[0].size

    @property
    def wide_axes(self) -> Shape:
        return tuple(axis for axis, taps in enumerate(self.kernel) if taps > 1)

    @property
    def after(self) -> Shape:
        """The padding that the last output needs above each axis, which is negative if voxels are left."""
        last = np.array(self.counts) - 1
        reached = last * self.stride + (np.array(self.kernel) - 1) * self.dilation - self.before
        return tuple((reached + 1 - self.source.shape[2:]).tolist())

    def _raw_indices(self, voxels: Voxels) -> list[Array]:
        """Give for each axis the (outputs, taps) indices that are read, before the edge rule."""
        axes = zip(voxels[2:], self.kernel, self.stride, self.dilation, self.before)
        return [
            rows[:, None] * step + np.arange(taps) * gap - before for rows, taps, step, gap, before in axes
        ]

    def lines(self, voxels: Voxels) -> list[Array]:
        """Give for each axis the (outputs, taps) indices that are read."""
        return [
            index if edge == "unchecked" else marking_fill(remap(index, length, edge))
            for index, length, edge in zip(self._raw_indices(voxels), self.source.shape[2:], self.edges)
        ]

    def patches(self, voxels: Voxels, channels: Array) -> Array:
        """Read the taps of these outputs in (outputs, count) input channels, as (outputs, count, taps)."""
        lines = self.lines(voxels)
        starts = voxels[0][:, None] * self.strides[0] + channels * self.strides[1]
        values = gather(self.source, self.strides, starts, lines, self.fill).reshape(*starts.shape, -1)
        return self.stored(values) if self.stored else values

    def products(self, voxels: Voxels) -> Array:
        patches = self.patches(voxels, self.reads[voxels[1]])
        return patches * self.weight[voxels[1]].reshape(patches.shape)

    def values(self, voxels: Voxels) -> Array:
        return self.products(voxels).sum(axis=(1, 2)) + self.bias[voxels[1]]

    def narrow_error(self, voxels: Voxels) -> Array:
        # Each addition rounds a partial sum, and those roundings add up as a random walk does.
        products = self.products(voxels)
        largest = np.abs(products.sum(axis=(1, 2))) + np.sqrt(np.square(products).sum(axis=(1, 2)))
        return (2 + math.sqrt(self.taps)) * (largest + np.abs(self.bias[voxels[1]]))

    def faces_passed(self, voxels: Voxels) -> Array:
        sides = zip(self._raw_indices(voxels), self.source.shape[2:])
        return np.concatenate([[index[:, 0] < 0, index[:, -1] >= length] for index, length in sides])

    def job(self, source: Array) -> Job:
        """Plan the engine's convolution of a tensor, for a convolver with one edge rule and no fault."""
        lengths, edge = source.shape[2:], self.edges[0]
        stencil = Stencil(lengths, self.kernel, self.stride, self.dilation, self.before, self.counts, edge)
        operator = convolution(stencil, self.weight, self.bias, self.groups, source.dtype, "auto", "auto")
        return Job(replace(operator, fill=self.fill), source, operator.weight.dtype)

    def whole(self) -> Array:
        return self.job(self.source).compute()

    def transposed(self, gradient: Array) -> Array:
        """Take the gradient of the whole output back to the input."""
        return spread(self.job(self.source).operator, gradient, self.source.shape[2:])

    def allowed(self, eps: float) -> Array:
        """Give the error that sums with this epsilon may have at each output, in any order or by FFT."""
        sizes = np.nan_to_num(np.abs(self.source), copy=False, posinf=0)
        unsigned = replace(self, weight=np.abs(self.weight), bias=np.abs(self.bias), fill=abs(self.fill))
        bound = unsigned.job(sizes).compute()
        overall = bound.max()
        bound *= eps * (4 + math.sqrt(self.taps))
        bound += 2 * eps * overall
        return bound


def flipped(weight: Array, axes: Shape) -> Array:
    return np.flip(weight, tuple(2 + axis for axis in axes))


def convolver(source: Array, weight: Array, bias: Array | None, groups: int, stencil: Stencil) -> Convolver:
    """Describe a right convolution of a contiguous float64 tensor."""
    outputs, depth = weight.shape[:2]
    reads = (np.arange(outputs) * groups // outputs * depth)[:, None] + np.arange(depth)
    offsets = np.zeros(outputs) if bias is None else bias.astype(np.float64)
    weight, strides = weight.astype(np.float64), strides_of(source.shape)
    placing = stencil.shape, stencil.stride, stencil.dilation, stencil.before, (stencil.edge,) * 3
    return Convolver(source, strides, weight, offsets, groups, reads, *placing)
