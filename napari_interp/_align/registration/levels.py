"""A scan at several resolutions, with NaN wherever it must not be compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._kernels.job import Job
from napari_interp._kernels.points import Points, sample_at
from napari_interp._kernels.sampling import Sampling
from napari_interp._spatial.filtering import plan_gaussian
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.transforms import Transform
from napari_interp._spatial.volume import Volume
from napari_interp._spatial.warping import positions_through

_WITHIN_FACES = Sampling("linear", "itk")


@dataclass(frozen=True, eq=False)
class Level:
    """A volume at one resolution."""

    values: Array
    affine: Array

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(self.values.shape, self.affine)

    @cached_property
    def with_slopes(self) -> Array:
        """The values, and their slopes along each axis of the grid, as four channels."""
        channels = np.zeros((4, *self.values.shape), np.float32)
        channels[0] = self.values
        for axis, length in enumerate(self.values.shape):
            if length > 1:
                channels[axis + 1] = np.gradient(self.values, axis=axis)
        return channels

    def _sampled(self, channels: Array, positions: Array) -> Array:
        to_index = self.geometry.world_to_index
        index = np.moveaxis(to_index[:3, :3] @ positions + to_index[:3, 3:], -2, 0)
        return sample_at(channels, index.reshape(3, -1), _WITHIN_FACES).reshape(-1, *index.shape[1:])

    def at(self, positions: Array) -> Array:
        """Give the values at (..., 3, n) positions in mm. They are NaN outside."""
        return self._sampled(self.values[None], positions)[0]

    def read(self, positions: Array) -> tuple[Array, Array]:
        """Give the values as `at` does, and their (..., 3, n) slopes. A value with no slope is NaN."""
        found, to_index = self._sampled(self.with_slopes, positions), self.geometry.world_to_index
        values = np.where(np.isnan(found[1:].sum(axis=0)), np.float32(np.nan), found[0])
        return values, to_index[:3, :3].T.astype(np.float32) @ np.moveaxis(found[1:], 0, -2)

    def warped(self, transform: Transform, grid: Geometry) -> "Level":
        """Warp as `warp` does, without the checks that would take most of the time on a coarse level."""
        positions, real = positions_through(transform, self.geometry, grid), self.values.dtype
        sampler = Points(positions, self.values.shape, real, real, _WITHIN_FACES, "auto", np.nan)
        return Level(Job(sampler, self.values, real).compute(), grid.affine)

    def points(self, count: int) -> "Samples":
        """Choose positions at random, half of them where the values change, since flat parts say little."""
        steepness = np.abs(self.with_slopes[1:]).sum(axis=0).ravel()
        usable = np.flatnonzero(np.isfinite(steepness))
        if not len(usable):
            return Samples(np.empty((3, 0)), np.empty(0, np.float32))
        shares = np.cumsum(steepness[usable] + steepness[usable].mean() + 1e-20, dtype=np.float64)
        # Uniform draws only: NumPy keeps that stream the same from release to release.
        draws = np.random.Generator(np.random.PCG64(0)).random((4, count))
        voxels = usable[np.searchsorted(shares, (np.arange(count) + draws[3]) * (shares[-1] / count))]
        # Points off the voxel centres keep two grids from seeming most alike where they coincide.
        index = np.array(np.unravel_index(voxels, self.values.shape)) + draws[:3] - 0.5
        positions = map_points(self.affine, index.T).T
        values, _ = self.read(positions)
        is_known = np.isfinite(values)
        return Samples(positions[:, is_known], values[is_known])


@dataclass(frozen=True, eq=False)
class Samples:
    """Positions in a level, as (3, n) mm, with its values there."""

    positions: Array
    values: Array

    def moved(self, matrices: Array) -> Array:
        """Give the (..., 3, n) positions to which (..., 4, 4) matrices send the points."""
        return matrices[..., :3, :3] @ self.positions + matrices[..., :3, 3:]


def smoothed(values: Array, sigma: float) -> Array:
    """Smooth values by a Gaussian of `sigma` voxels."""
    return plan_gaussian(Volume(values, np.eye(4)), sigma=sigma).run().data


def multiplied(values: Array, along_d: Array, along_h: Array, along_w: Array) -> Array:
    """Apply a square matrix along each axis of (channels, d, h, w) values. That suits small grids."""
    done = along_h @ (values.reshape(-1, len(along_w)) @ along_w.T).reshape(values.shape)
    return (along_d @ done.reshape(len(values), len(along_d), -1)).reshape(values.shape)
