"""Antialiasing between grids whose axes are not parallel, where no weight table can do it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, box_shape, one_voxel, outer_product, view_of
from napari_interp._kernels.combined import InSequence
from napari_interp._kernels.edges import remap
from napari_interp._kernels.explanation import Explanation, Fetch, summed
from napari_interp._kernels.operator import Operator, Traits, with_fill
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import AffinePositions
from napari_interp._kernels.sampling import raw_taps
from napari_interp._kernels.separable import Separable
from napari_interp._kernels.weights import correlating

MOST_SAMPLES = 64
"""The most samples for each step along one axis. With more, a single output could fill the memory."""


@dataclass(frozen=True, eq=False)
class Antialiased:
    """Samples linearly on a finer grid, and averages that with a tent along the output's own axes.

    An output that lies outside the input is a plain sample, so the edge rule holds as it does without this.
    """

    plain: Points
    samples: Shape
    """How many samples are taken for each step along each axis of the output."""
    fill: float = 0.0

    @property
    def backend(self) -> str:
        return self.plain.backend

    @property
    def positions(self) -> AffinePositions:
        assert isinstance(self.plain.positions, AffinePositions)
        return self.plain.positions

    @cached_property
    def _tents(self) -> list[Array]:
        return [(count - np.abs(np.arange(1 - count, count))) / count**2 for count in self.samples]

    @cached_property
    def _fine(self) -> Points:
        """The sampler of the finer grid, which reaches almost one step past the first and last outputs."""
        samples = np.array(self.samples)
        steps = self.positions.matrix[:, :3] / samples
        start = self.positions.matrix[:, 3] - steps @ (samples - 1)
        shape = tuple((length + 1) * count - 1 for length, count in zip(self.positions.shape, self.samples))
        sampling = self.plain.sampling
        if sampling.edge in ("itk", "scipy_constant"):
            # Under these rules an output inside never holds any of the fill.
            sampling = replace(sampling, edge="border")
        positions = AffinePositions(np.column_stack([steps, start]), shape)
        return replace(self.plain, positions=positions, sampling=sampling)

    @cached_property
    def averaged_samples(self) -> InSequence:
        axes = zip(self._tents, self.samples, self.positions.shape, self._fine.positions.shape)
        tables = tuple(
            correlating(tent, range(0, outputs * count, count), 1, length, "border")
            for tent, count, outputs, length in axes
        )
        average = Separable(tables, self.plain.traits.dtype, "auto", self.backend)
        return InSequence(self._fine, average, self.fill)

    @cached_property
    def _plain(self) -> Operator:
        return with_fill(self.plain, self.fill)

    @cached_property
    def traits(self) -> Traits:
        return replace(self.averaged_samples.traits, box_voxels=2**16, copies=False)

    def needs(self, box: Box) -> Box:
        return self.averaged_samples.needs(box)

    def pads(self, box: Box) -> bool:
        return self.plain.pads(box) or self.averaged_samples.pads(box)

    def is_inside(self, box: Box) -> Array:
        index = self.positions.at(box)
        lengths = np.reshape(self.plain.input_shape, (3, 1, 1, 1))
        return ((index >= -0.5) & (index < lengths - 0.5)).all(axis=0)

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        self._plain.write(block, origin, box, out)
        is_inside = self.is_inside(box)
        if not is_inside.any():
            return
        # Only the part of the box that lies on the input is worth the many samples.
        part = tuple(slice(int(along.min()), int(along.max()) + 1) for along in np.nonzero(is_inside))
        outputs = tuple(slice(at.start + run.start, at.start + run.stop) for at, run in zip(box, part))
        averaged = np.empty((len(out), *box_shape(part)), out.dtype)
        self.averaged_samples.write(block, origin, outputs, averaged)
        np.copyto(view_of(out, part), averaged, where=is_inside[part])

    def explain(self, voxel: Shape, fetch: Fetch) -> Explanation:
        """List each voxel of the input once, with its weight summed over all the samples."""
        centre = self._plain.explain(voxel, fetch)
        if not self.is_inside(one_voxel(voxel)).item():
            return centre
        sampling = self._fine.sampling
        positions = self._fine.positions.at(self.averaged_samples.second.needs(one_voxel(voxel))).reshape(
            3, -1
        )
        indices, shares = zip(*(raw_taps(along, sampling) for along in positions))
        lines = [np.arange(index.min(), index.max() + 1) for index in indices]
        z, y, x = (index - index.min() for index in indices)
        weights = np.zeros([len(line) for line in lines])
        products = np.einsum("s,si,sj,sk->sijk", outer_product(self._tents).ravel(), *shares)
        np.add.at(weights, (z[:, :, None, None], y[:, None, :, None], x[:, None, None, :]), products)
        axes = [
            replace(
                centre.axes[axis],
                raw=line,
                voxel=remap(line, length, sampling.edge),
                weight=np.moveaxis(weights, axis, 0).sum(axis=(1, 2)),
                padding=(line < 0) | (line >= length),
            )
            for axis, (line, length) in enumerate(zip(lines, self.plain.input_shape))
        ]
        return summed(axes, fetch, self.fill, weights[None])
