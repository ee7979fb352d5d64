"""The one coordinate formula: where each output of a resize, or each grid value, reads its axis."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from napari_interp._core.arguments import integers, numbers
from napari_interp._core.arrays import Array, Shape
from napari_interp._core.sizes import check_grid

Coordinates = Literal[
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric", "align_corners"
]


@dataclass(frozen=True)
class AxisMap:
    """Output i of `count` reads the input at index `scale * i + offset`."""

    count: int
    scale: float
    offset: float

    @property
    def positions(self) -> Array:
        return snapped(self.scale * np.arange(self.count) + self.offset)


def snapped(position: Array) -> Array:
    """Remove rounding noise about centres and faces, where it would decide a tie or add a tap."""
    halves = np.rint(position * 2) / 2
    return np.where(np.abs(position - halves) < 1e-9, halves, position)


def resize_map(length: int, count: int, coordinates: str, factor: float | None = None) -> AxisMap:
    """The map from `length` voxels to `count`, under one of ONNX's rules. A factor overrides their ratio."""
    ratio = length / count if factor is None else 1 / factor
    if coordinates == "align_corners":
        # One output has no step. It keeps the ratio, so that its voxel has a size.
        return AxisMap(count, (length - 1) / (count - 1) if count > 1 else ratio, 0.0)
    if coordinates == "asymmetric" or (coordinates == "pytorch_half_pixel" and count == 1):
        return AxisMap(count, ratio, 0.0)
    if coordinates == "half_pixel_symmetric":
        return centred_map(length, count, ratio)
    return AxisMap(count, ratio, (ratio - 1) / 2)


def centred_map(length: int, count: int, ratio: float) -> AxisMap:
    return AxisMap(count, ratio, ((length - 1) - ratio * (count - 1)) / 2)


def resize_target(
    shape: Shape, size: Any, scale: Any, scale_name: str
) -> tuple[Shape, tuple[float | None, ...]]:
    """The output shape and the factors, which are None when a size is given."""
    if (size is None) == (scale is None):
        raise ValueError(
            f"give exactly one of size and {scale_name}; got size={size!r}, {scale_name}={scale!r}"
        )
    if size is not None:
        counts = integers("size", size, len(shape))
        check_grid(counts)
        return counts, (None,) * len(shape)
    factors = numbers(scale_name, scale, len(shape), above=0)
    check_grid([n * factor for n, factor in zip(shape, factors)])
    counts = tuple(math.floor(n * factor) for n, factor in zip(shape, factors))
    if 0 in counts:
        raise ValueError(f"{scale_name} {scale!r} turns shape {shape} into {counts}; use a larger factor")
    return counts, factors


def chosen_coordinates(coordinates: str | None, align_corners: bool, default: str = "half_pixel") -> str:
    if align_corners and coordinates not in (None, "align_corners"):
        raise ValueError(f"align_corners=True contradicts coordinates={coordinates!r}; give only one of them")
    return coordinates or ("align_corners" if align_corners else default)


def grid_to_index(shape: Shape, align_corners: bool) -> tuple[Array, Array]:
    """The scale and offset, per axis, from a normalised coordinate to an index."""
    lengths = np.array(shape, dtype=np.float64)
    extent = lengths - 1 if align_corners else lengths
    return extent / 2, (lengths - 1) / 2
