"""The settings of a convolution whose kernel is known, as plain data."""

from dataclasses import dataclass, replace

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.convolver import Convolver, convolver, flipped
from napari_interp._kernels.stencil import Stencil


@dataclass(frozen=True)
class Convolving:
    """The settings of a convolution. Each tuple has an entry for D, H and W."""

    stride: Shape
    dilation: Shape
    before: Shape
    after: Shape
    """The voxels of padding below and above each axis."""
    groups: int
    edge: str = "zeros"
    fill: float = 0.0
    flipped: Shape = ()
    """The axes along which the kernel was flipped."""
    drops_bias: bool = False

    @property
    def is_padded_evenly(self) -> bool:
        return self.before == self.after

    @property
    def is_padded(self) -> bool:
        return any(self.before + self.after)

    @property
    def keeps_values(self) -> bool:
        return False

    def on(self, source: Array, weight: Array, bias: Array | None) -> Convolver:
        """Set the convolution up for a contiguous float64 tensor."""
        kernel, lengths = weight.shape[2:], source.shape[2:]
        spans = (np.array(kernel) - 1) * self.dilation + 1
        counts = tuple(((np.add(lengths, self.before) + self.after - spans) // self.stride + 1).tolist())
        if min(counts) < 1:
            raise ValueError(f"the kernel spans more than a padded input of {lengths}; give a larger input")
        stencil = Stencil(lengths, kernel, self.stride, self.dilation, self.before, counts, self.edge)
        turned = flipped(weight, self.flipped)
        core = convolver(source, turned, None if self.drops_bias else bias, self.groups, stencil)
        return replace(core, fill=self.fill)


def checked_groups(source: Array, output: Array, weight: Array, bias: Array | None) -> int:
    """Check that a weight and a bias suit an input and an output, all of five axes."""
    shapes = f"input has shape {source.shape}, output {output.shape} and weight {weight.shape}"
    if len(source) != len(output) or output.shape[1] != len(weight):
        raise ValueError(
            f"{shapes}; the output needs the input's N, and a channel for each of the weight's filters"
        )
    groups, left = divmod(source.shape[1], weight.shape[1])
    if left or len(weight) % groups:
        raise ValueError(
            f"{shapes}; no number of groups suits those channels. A weight is (Cout, Cin / groups, ...)"
        )
    if bias is not None and bias.shape != (len(weight),):
        raise ValueError(f"bias has shape {bias.shape}; give ({len(weight)},), one for each output channel")
    return groups
