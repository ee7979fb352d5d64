"""From a position on one axis to the voxels that are read and their weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from napari_interp._core.arguments import one_of
from napari_interp._core.arrays import Array, DType, working_dtype
from napari_interp._kernels.edges import OUTSIDE, remap
from napari_interp._kernels.splines import B_SPLINE, b_spline, cardinal_spline, prefilter_radius

Kernel = Literal["nearest", "linear", "cubic", "area", "spline", "b_spline", "lanczos", "sinc"]
"""How voxels are weighed. A spline passes through them. A b_spline is its second half, after the prefilter.

A sinc is a Lanczos kernel whose weights are not scaled to sum to 1, as in ITK. Only weight tables use either.
"""
Rounding = Literal["round_half_even", "round_prefer_ceil", "round_prefer_floor", "floor", "ceil"]

ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_half_even": np.rint,
    "round_prefer_ceil": lambda position: np.floor(position + 0.5),
    "round_prefer_floor": lambda position: np.ceil(position - 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}

SKIPPING_STEP = 1.95
"""From a step of two voxels on, linear interpolation can give one of them no weight at all."""
FURTHEST_INDEX = 2**40
"""Beyond this, rounding decides which voxel an edge rule finds for a position."""


@dataclass(frozen=True)
class Sampling:
    """How a value is formed at a position.

    `edge` is a name that `edge_of` returns, or one of the two rules of ONNX's cubic GridSample,
    "clamp_past_centres" and "clamp_past_faces". `stretch` widens the kernel, for antialiasing and area.
    """

    kernel: Kernel
    edge: str
    rounding: str = "round_half_even"
    cubic_a: float = -0.75
    stretch: float = 1.0
    spline_radius: int = 12
    """Where a spline's prefilter is cut off."""
    lobes: int = 3
    """The radius of a Lanczos kernel or a sinc."""

    def __post_init__(self) -> None:
        one_of("kernel", self.kernel, get_args(Kernel))

    @property
    def reach(self) -> float:
        """The furthest that a tap can lie from its position, in voxels."""
        if self.kernel == "area":
            return (self.stretch + 1) / 2
        if self.kernel in ("lanczos", "sinc"):
            return self.stretch * self.lobes
        reaches = {"nearest": 1, "linear": 1, "cubic": 2, "b_spline": 2, "spline": self.spline_radius + 2}
        return self.stretch * reaches[self.kernel]

    @property
    def tap_edge(self) -> str:
        """The rule for taps outside. ITK repeats the edge voxel, except that it mirrors under a spline."""
        return "mirror" if self.edge == "itk" and self.kernel in ("spline", "b_spline") else self.edge

    @property
    def polynomials(self) -> Array:
        """The weights of the four taps about a position (columns), in powers of its fraction (rows)."""
        if self.kernel == "b_spline":
            return B_SPLINE
        if self.kernel == "linear":
            return np.array([[0.0, 1, 0, 0], [0, -1, 1, 0], [0, 0, 0, 0], [0, 0, 0, 0]])
        a = self.cubic_a
        return np.array([[0, 1, 0, 0], [a, 0, -a, 0], [-2 * a, -a - 3, 2 * a + 3, a], [a, a + 2, -a - 2, -a]])


def sampling_of(kernel: Kernel, edge: str, rounding: str, cubic_a: float, dtype: DType) -> Sampling:
    """The sampling that a user's options stand for, on values of this type."""
    if kernel != "spline":
        return Sampling(kernel, edge, rounding, cubic_a)
    # A spline's weights alternate in sign, so those that "exclude" would leave can add up to nothing.
    edge = "border" if edge == "exclude" else edge
    return Sampling(kernel, edge, spline_radius=prefilter_radius(working_dtype(dtype)))


def _reflect(position: Array, low: float, span: float) -> Array:
    if span == 0:
        return position * 0
    distance = np.abs(position - low)
    distance -= np.floor(distance / (2 * span)) * (2 * span)
    mirrored = np.clip(np.minimum(distance, 2 * span - distance), 0, span) + low
    # A position inside is left alone, since the arithmetic above would round it.
    return np.where((position >= low) & (position <= low + span), position, mirrored)


def fold(position: Array, length: int, sampling: Sampling) -> Array:
    """The position after padding: near the axis, or NaN where the result is the fill."""
    last = length - 1
    edge = sampling.edge
    margin = sampling.reach + 1
    with np.errstate(invalid="ignore", over="ignore"):
        if edge == "mirror":
            return _reflect(position, 0, last)
        if edge == "symmetric":
            position = _reflect(position, -0.5, length)
        elif edge == "circular":
            return position % length
        elif edge == "scipy_wrap":
            # An axis of one voxel has no period, and only an infinity fails to land on that voxel.
            over = np.abs(position) % last if last else position * 0
            return np.where(position < 0, last - over, np.where(position > last, over, position))
        elif edge == "scipy_constant":
            return np.where((position >= 0) & (position <= last), position, np.nan)
        elif edge == "itk":
            position = np.where((position >= -0.5) & (position < last + 0.5), position, np.nan)
        elif edge == "clamp_past_faces" and sampling.reach > 1:
            return np.where(np.abs(position - last / 2) > length / 2, np.clip(position, 0, last), position)
        elif edge == "clamp_past_centres":
            return np.clip(position, 0, last)
    # For a narrow kernel, clamping the position equals clamping its taps, and reads one voxel less.
    if edge != "zeros" and sampling.reach <= 1:
        return np.clip(position, 0, last)
    return np.clip(position, -margin, last + margin)


def _weigh(distance: Array, sampling: Sampling) -> Array:
    if sampling.kernel == "area":
        return np.clip(sampling.reach - distance, 0, min(1.0, sampling.stretch))
    x, a = distance / sampling.stretch, sampling.cubic_a
    if sampling.kernel == "linear":
        return np.maximum(1 - x, 0)
    if sampling.kernel == "cubic":
        # Keys (1981), factored so that it is exactly 0 at distances 1 and 2.
        return np.where(x < 1, (x - 1) * ((a + 2) * x * x - x - 1), a * (x - 1) * np.minimum(x - 2, 0) ** 2)
    if sampling.kernel == "spline":
        return cardinal_spline(x, sampling.spline_radius)
    if sampling.kernel == "b_spline":
        return b_spline(x)
    if sampling.kernel in ("lanczos", "sinc"):
        # At whole distances NumPy's sinc is only nearly 0, which would add a tap.
        vanishes = (x >= sampling.lobes) | ((x > 0) & (x % 1 == 0))
        return np.where(vanishes, 0, np.sinc(x) * np.sinc(x / sampling.lobes))
    raise ValueError(f"the kernel {sampling.kernel!r} has no weights")


def raw_taps(folded: Array, sampling: Sampling) -> tuple[Array, Array]:
    """Indices before padding, and weights, each (..., taps), for finite positions."""
    if sampling.kernel == "nearest":
        index = ROUNDINGS[sampling.rounding](folded).astype(np.intp)[..., None]
        return index, np.ones(index.shape)
    index = np.floor(folded - sampling.reach)[..., None] + np.arange(1, math.ceil(2 * sampling.reach) + 1)
    weight = _weigh(np.abs(index - folded[..., None]), sampling)
    if sampling.stretch != 1 or sampling.kernel == "lanczos":
        weight /= weight.sum(axis=-1, keepdims=True)
    return index.astype(np.intp), weight


def taps(position: Array, length: int, sampling: Sampling) -> tuple[Array, Array]:
    """Indices in [0, length) or OUTSIDE, and weights that sum to 1, each (..., taps).

    A tap of weight 0 must not be read: a NaN there is no part of the result.
    """
    folded = fold(position, length, sampling)
    lost = np.isnan(folded)
    raw, weight = raw_taps(np.where(lost, 0, folded), sampling)
    index = remap(raw, length, sampling.tap_edge)
    if sampling.edge == "exclude":
        weight = np.where(index == OUTSIDE, 0, weight)
        total = weight.sum(axis=-1, keepdims=True)
        # With no tap left inside, the nearest voxel stands in.
        empty = np.abs(total) < 1e-9
        weight = np.where(empty, np.arange(raw.shape[-1]) == 0, weight / np.where(empty, 1, total))
        index = np.clip(raw, 0, length - 1)
    index[lost] = OUTSIDE
    return index, weight


def reached(low: float, high: float, length: int, sampling: Sampling) -> slice:
    """The run of voxels that positions from `low` to `high` can read. It holds at least one."""
    margin = math.ceil(sampling.reach)
    if sampling.edge in ("zeros", "border", "itk"):
        low, high = np.clip((low, high), 0, length - 1)
    is_short_and_near = abs(low) < FURTHEST_INDEX and high < low + 2 * length
    wraps = sampling.edge == "scipy_wrap" and not (low >= 0 and high <= length - 1)
    if wraps or not is_short_and_near:
        return slice(0, length)
    edge = "border" if sampling.edge in ("zeros", "exclude") else sampling.tap_edge
    index = remap(np.arange(math.floor(low) - margin + 1, math.floor(high) + margin + 1), length, edge)
    return slice(int(index.min()), int(index.max()) + 1)
