"""One answer to "how was this sampled?", as plain data."""

from dataclasses import dataclass
from typing import Literal

from napari_interp._kernels.sampling import FILLING_EDGES

Kernel = Literal["nearest", "linear", "cubic", "spline", "pooled", "box"]
"""`pooled` is PyTorch's "area"; `box` weighs each voxel by its overlap with the output's."""
PYTORCH_NEAREST = {("asymmetric", "floor"): "nearest", ("half_pixel", "round_prefer_ceil"): "nearest-exact"}
"""PyTorch's modes, by coordinates and rounding."""
GridType = Literal["", "float16", "bfloat16"]


@dataclass(frozen=True)
class Convention:
    """An attribute that has no effect keeps its default, so that equal conventions compare equal."""

    kernel: Kernel
    coordinates: str
    """For a resize, one of ONNX's rules or "pytorch_corners". For a grid, "centres", "faces" or "voxels"."""
    edge: str = "border"
    fill: float = 0.0
    rounding: str = ""
    cubic_a: float = 0.0
    order: int = 0
    """Of the spline."""
    antialias: Literal["", "widened", "gaussian"] = ""
    factors: tuple[float, ...] | None = None
    """Along D, H and W. None means that the sizes set the step."""
    arithmetic: Literal["", "pytorch", "onnxruntime", "scipy", "half"] = ""
    """Whose rounding errors the positions carry: "half" is PyTorch's with a grid of a half type.

    The others matter only where a hair's breadth changes the voxel.
    """
    ties: tuple[tuple[tuple[int, int], ...], ...] = ()
    """Per axis, the (output, voxel) pairs at which "nearest" broke a tie against its rule."""
    clip: Literal["", "volume", "tensor"] = ""
    """Whose range of values the result is clipped to."""
    zyx: bool = False
    grid_type: GridType = ""

    @property
    def fills(self) -> bool:
        return self.edge in FILLING_EDGES

    @property
    def picks(self) -> bool:
        """Whether every output is a copy of one voxel."""
        return self.kernel == "nearest" and not self.antialias
