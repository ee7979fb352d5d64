"""Call a kernel on impulses, to learn the weight that it gives each input voxel in each output."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._diagnose.convention import eps_of
from napari_interp._diagnose.faults.calls import Call
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.simulation import Simulation, Voxels
from napari_interp._diagnose.faults.trial import as_voxels

Run = Callable[[Array], Array]
"""A kernel with all but its input fixed. It takes and gives float64 arrays of five axes."""

FEWEST_ROWS = 16
"""A statement that holds on fewer outputs may do so by chance."""


@dataclass(frozen=True)
class Statement:
    """How a kernel's taps differ from the right ones. `rows` marks the outputs on which that was tested."""

    causes: tuple[str, ...]
    words: str
    rows: Array


def impulses_shape(call: Call) -> Shape:
    """Give the (channels, D, H, W) that need an impulse each.

    The items of a batch are independent, as a sampler's channels are, so one call has an impulse in each.
    """
    channels, *lengths = call.source.shape[1:]
    return (channels if isinstance(call.core, Convolver) else 1, *lengths)


def noise_of(dtype: DType) -> float:
    """Give the share of the largest value by which rounding may change a value or a weight."""
    return max(4 * eps_of(dtype), 3e-5)


def why_no_taps(run: Run, call: Call, output: Array) -> str:
    """Say whether a kernel is not repeatable or not linear. `output` is what it gave for the call's input."""
    source = call.source
    allowed = 4 * noise_of(call.dtype) * np.abs(output).max()
    if (change := np.abs(run(source) - output).max()) > allowed:
        return (
            f"The kernel is not repeatable: a second call on the same input differs by up to {change:.2g}. "
            "Look for memory that is not cleared, state that is kept, or a race."
        )
    # No whole seed, such as that of the call's own input, gives these values.
    other = np.random.default_rng((0, 1)).standard_normal(source.shape)
    # A bias or a fill appears twice on each side, and so cancels.
    if (change := np.abs(output + run(other - source) - run(other) - run(0 * source)).max()) > 2 * allowed:
        return (
            "The kernel is not linear: its output for a sum of two inputs differs from the sum of their "
            f"outputs by up to {change:.2g}. Look for a clip, an activation, a threshold or a cast."
        )
    return ""


def _weights(run: Run, call: Call) -> Array:
    shape, offset = impulses_shape(call), run(np.zeros_like(call.source))
    weights = np.empty((offset.size, *shape))
    for voxel in np.ndindex(*shape):
        impulse = np.zeros(shape)
        impulse[voxel] = 1
        weights[:, *voxel] = (run(np.broadcast_to(impulse, call.source.shape)) - offset).ravel()
    return weights


@dataclass(frozen=True, eq=False)
class Response:
    """The weights that a kernel used and those that are due, each as (outputs, channels, D, H, W)."""

    call: Call
    output: Array
    """What the kernel gave for the call's random input, in flat order. No weight is found from it."""
    used: Array
    due: Array

    @classmethod
    def of(cls, run: Run, right: Run, call: Call, output: Array) -> "Response":
        return cls(call, output.ravel(), _weights(run, call), _weights(right, call))

    @cached_property
    def base(self) -> Simulation:
        return self.call.simulation

    @cached_property
    def voxels(self) -> Voxels:
        return as_voxels(np.arange(len(self.used)), self.base.shape)

    @cached_property
    def noise(self) -> float:
        return noise_of(self.call.dtype) * max(float(np.abs(self.due).max()), 1.0)

    @cached_property
    def wrong(self) -> Array:
        return self.differs(self.due)

    @cached_property
    def faces_passed(self) -> Array:
        return self.base.core.faces_passed(self.voxels)

    @property
    def interior(self) -> Array:
        """A mask of the outputs whose right taps all lie inside the input."""
        return self.faces_passed.sum(axis=0) == 0

    def differs(self, weights: Array) -> Array:
        """Mark the outputs for which the kernel used other weights than these."""
        return np.abs(self.used - weights).max(axis=(1, 2, 3, 4)) > self.noise

    def read_by(self, row: int) -> Array:
        """Give the part of the input that an output's weights multiply."""
        item, channel = self.voxels[:2, row]
        source = self.call.source[item]
        return source if isinstance(self.call.core, Convolver) else source[channel, None]

    def is_reproduced(self, values: Array) -> bool:
        """Whether these values are the kernel's output for the call's random input."""
        return bool(np.abs(values - self.output).max() <= 8 * self.noise * np.abs(self.call.source).max())

    @property
    def is_verified(self) -> bool:
        """Whether the weights that were found account for the kernel's errors on the call's random input."""
        source = self.call.source
        each = source[:, None] if isinstance(self.call.core, Convolver) else source[:, :, None]
        extra = (self.used - self.due).reshape(*self.base.shape[:2], -1, self.used[0].size)
        errors = extra @ each.reshape(*each.shape[:2], -1, 1)
        return self.is_reproduced(self.call.expected.ravel() + errors.ravel())
