"""How a tool sampled, and how finely it computed, as plain data."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from napari_interp._core.arrays import Array, DType, is_bfloat16, store

KernelFamily = Literal["nearest", "linear", "cubic", "spline", "lanczos", "sinc", "pooled", "box"]
"""`pooled` is PyTorch's "area", a plain mean. `box` weighs each voxel by its overlap with the output's.

`sinc` is ITK's Lanczos, whose weights do not quite sum to 1.
"""
ABRUPT_EDGES = ("itk", "scipy_constant", "scipy_wrap")
"""Under these edge rules the result jumps as a position leaves the input."""
PYTORCH_NEAREST = {("asymmetric", "floor"): "nearest", ("half_pixel", "round_prefer_ceil"): "nearest-exact"}
"""PyTorch's names for a coordinate rule together with a rounding rule."""
Antialias = Literal["", "widened", "gaussian", "erf"]
GridType = Literal["", "float16", "bfloat16"]
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
IntegerRule = Literal["", "half_even", "half_away", "truncated"]
INTEGER_RULES: tuple[IntegerRule, ...] = ("half_away", "half_even", "truncated")


@dataclass(frozen=True)
class Convention:
    """How a tool sampled its input: the kernel, the rule for its positions, and the edge rule.

    An attribute that has no effect keeps its default, so that equal conventions compare equal.
    """

    kernel: KernelFamily
    coordinates: str = "half_pixel"
    """A resize has one of ONNX's rules or "pytorch_corners". A grid has "centres", "faces" or "voxels"."""
    edge: str = "border"
    rounding: str = ""
    cubic_a: float = 0.0
    order: int = 0
    """The order of a spline, or the radius of a Lanczos kernel."""
    antialias: Antialias = ""
    """Of the blurs, "gaussian" is scikit-image's, and "erf" is MONAI's, which reads zeros outside."""
    arithmetic: Literal["", "pytorch", "onnxruntime", "scipy", "half"] = ""
    """The tool whose rounding errors the positions carry. "half" is PyTorch with a grid of a half type.

    The others matter only where a tiny error changes which voxel is read.
    """
    zyx: bool = False
    """Whether the grid's components come slowest axis first, as SciPy's do."""
    grid_type: GridType = ""
    """The type to which the tool rounded the grid before using it."""
    identity: Literal["", "faces", "centres", "voxels"] = ""
    """The grid is a flow, to be added to each output's own position in these units, or a theta for them."""

    @property
    def picks(self) -> bool:
        """Whether every output is a copy of one voxel."""
        return self.kernel == "nearest" and not self.antialias

    @property
    def is_area(self) -> bool:
        """Whether this is an area resize as tools offer one, with no choice of positions or edge rule."""
        return self.kernel in ("pooled", "box") and replace(self, antialias="") in (POOLED, BOX)

    def with_kernel(self, other: "Convention", **changes: Any) -> "Convention":
        """Take another convention's kernel and antialiasing, and keep these positions and this edge rule."""
        names = "kernel", "rounding", "cubic_a", "order", "antialias", "arithmetic"
        return replace(self, **{name: getattr(other, name) for name in names} | changes)


LINEAR, POOLED, BOX = Convention("linear"), Convention("pooled"), Convention("box")
COPY = Convention("nearest", rounding="round_prefer_ceil")


@dataclass(frozen=True)
class Precision:
    """How finely a tool computed and stored its output."""

    stored: DType
    """The dtype of the tool's output."""
    rounded: DType
    """The type to which the values were rounded before they were stored."""
    integers: IntegerRule = ""
    """The values were made whole by this rule, if there is one."""
    coarse: bool = False
    """Whether the sums themselves were formed in the `rounded` type, not just rounded to it once."""
    divisor: float = 1.0
    """The input's integers were divided by this, as scikit-image does without preserve_range."""

    @property
    def working(self) -> DType:
        """The type of our own sums. For integers it is float64, so that their ties are exact."""
        return _FLOAT64 if self.rounded == _FLOAT64 or self.integers else _FLOAT32

    @property
    def position_eps(self) -> float:
        """The relative error of one rounding of a position."""
        return eps_of(_FLOAT64 if self.rounded == _FLOAT64 and not self.integers else _FLOAT32)

    @property
    def value_error(self) -> float:
        """The error of a sum of a few taps, relative to the largest."""
        return 2 * eps_of(self.rounded) if self.coarse and not self.integers else 4 * self.position_eps

    @property
    def rounds(self) -> bool:
        """Whether the output was rounded to integers or a half type, which outweighs its other errors."""
        return bool(self.integers) or self.rounded.itemsize < 4

    def finish(self, values: Array) -> Array:
        """Round and convert values as the tool would. This never reverses the order of two values."""
        if not self.integers:
            return values.astype(self.rounded, copy=False).astype(self.stored, copy=False)
        out = np.empty(values.shape, self.stored)
        store(made_whole(values, self.integers), out)
        return out


@dataclass(frozen=True)
class Footprint:
    """What a tolerance needs to know about how an output is formed."""

    reaches: tuple[float, ...]
    """For each input axis, an output reads this many voxels from its position, a spline's tails aside."""
    kernels: frozenset[str]
    edges: frozenset[str]
    picks: bool
    fill: float
    gain: float = 1.0
    offset: float = 0.0
    is_fitted: bool = False
    """The guess's numbers were read from the rounded output, so they are a little off themselves."""
    is_whole: bool = False
    """The samples were made whole before the gain, which can go either way near a tie."""


def made_whole(values: Array, rule: IntegerRule) -> Array:
    if rule == "half_even":
        return np.rint(values)
    return np.trunc(values + np.copysign(0.5, values) if rule == "half_away" else values)


def eps_of(dtype: DType) -> float:
    return 2.0**-7 if is_bfloat16(dtype) else float(np.finfo(dtype).eps)
