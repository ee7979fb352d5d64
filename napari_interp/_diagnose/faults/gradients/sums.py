"""The gradients of a convolution's weight and bias, entry by entry."""

from dataclasses import dataclass, replace

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.simulation import Voxels


@dataclass(frozen=True, eq=False)
class WeightSums:
    """A core that sums, for each entry of the weight, `given` times what `forward` reads under that entry."""

    forward: Convolver
    given: Array
    bound: Array
    """The error that rounding explains at each entry, in units of epsilon."""

    @property
    def taps(self) -> int:
        return self.given[:, 0].size

    @property
    def work(self) -> int:
        """Estimate how many taps are looked at to find a few entries."""
        return 8 * self.taps

    def _read(self, voxels: Voxels) -> Array:
        """Give what the forward pass reads under these entries, as (entries, items, outputs)."""
        # That is a convolution too, in which items and channels, and outputs and taps, change places.
        forward, (of_item, of_channel, *spatial) = self.forward, self.forward.strides
        exchanged = replace(
            forward,
            strides=(of_channel, of_item, *spatial),
            weight=self.given,
            stride=forward.dilation,
            dilation=forward.stride,
        )
        entries = np.array([forward.reads[voxels[0], voxels[1]], voxels[0], *voxels[2:]])
        return exchanged.patches(entries, np.arange(len(self.given))[None])

    def values(self, voxels: Voxels) -> Array:
        read = self._read(voxels)
        return (read * self.given.swapaxes(0, 1)[voxels[0]].reshape(read.shape)).sum(axis=(1, 2))

    def weights_at(self, voxel: Shape) -> Array:
        """Give the weight that each voxel of `given` has in one entry of the result."""
        dense = np.zeros(self.given.shape)
        dense[:, voxel[0]] = self._read(np.array(voxel)[:, None]).reshape(dense[:, 0].shape)
        return dense

    def narrow_error(self, voxels: Voxels) -> Array:
        return self.bound[tuple(voxels)]

    def faces_passed(self, voxels: Voxels) -> Array:
        return np.zeros((6, voxels.shape[1]), bool)


@dataclass(frozen=True, eq=False)
class BiasSums:
    """A core that sums each channel of `given`."""

    given: Array
    bound: Array
    """The error that rounding explains at each entry, in units of epsilon."""
    taps: int = 1
    work: int = 1

    def values(self, voxels: Voxels) -> Array:
        return self.given.sum(axis=(0, 2, 3, 4))[voxels[1]]

    def weights_at(self, voxel: Shape) -> Array:
        """Give the weight that each voxel of `given` has in one entry of the result."""
        dense = np.zeros(self.given.shape)
        dense[:, voxel[1]] = 1
        return dense

    def narrow_error(self, voxels: Voxels) -> Array:
        return self.bound[tuple(voxels)]

    def faces_passed(self, voxels: Voxels) -> Array:
        return np.zeros((6, voxels.shape[1]), bool)
