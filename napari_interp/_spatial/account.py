"""How a plan forms each value, kept so that it can be explained."""

from dataclasses import dataclass

from napari_interp._kernels.arrays import Array
from napari_interp._kernels.positions import Positions
from napari_interp._kernels.sampling import Sampling
from napari_interp._kernels.stencil import Stencil
from napari_interp._spatial.filter_kernels import Terms
from napari_interp._spatial.transforms import Transform


@dataclass(frozen=True, eq=False)
class Sampled:
    positions: Positions
    samplings: tuple[Sampling, ...]
    """One for each axis."""
    votes: bool = False
    resizes: bool = False
    align_corners: bool = False
    built_for: bool = False
    """The `align_corners` under which a grid of these positions is true. For a transform in mm, False."""
    transform: Transform | None = None
    """Where the positions came from, if not from a grid."""


@dataclass(frozen=True, eq=False)
class Filtered:
    stencil: Stencil
    kernel: Terms | Array
    """Separable terms, or a (cout, cin, kd, kh, kw) weight."""
    bias: Array
