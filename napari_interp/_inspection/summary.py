"""What a volume holds, in a few numbers and words, without reading all of a large one."""

import itertools
import math
from typing import Any

import numpy as np

from napari_interp._kernels.arrays import Array, divide_up
from napari_interp._kernels.sizes import format_shape
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.volume import Volume, geometry_of

_READ_WHOLE = 2**27


def glimpse(data: Any) -> tuple[Array, bool]:
    """The voxels, and True; or, where they are lazy or too many to read, a few small blocks and False."""
    if isinstance(data, np.ndarray) and (data.size <= _READ_WHOLE or not isinstance(data, np.memmap)):
        return data, True
    sides = [(n, min(16, divide_up(n, 8))) for n in data.shape[-3:]]
    runs = [[slice(0, side), slice(n // 2, n // 2 + side)] for n, side in sides]
    boxes = [(runs[0][1], *plane) for plane in itertools.product(*runs[1:])]
    first = (0,) * (len(data.shape) - 3)
    return np.concatenate([np.asarray(data[first + box]).ravel() for box in boxes]), False


def spread_sample(values: Array, count: int) -> Array:
    """About `count` values from all over an array. The step is odd, or it would keep to a few columns."""
    return values.flat[:: (values.size // count) | 1]


def value_range(values: Array) -> tuple[float, float]:
    """The lowest and highest of the finite values."""
    with np.errstate(invalid="ignore"):
        low, high = float(values.min()), float(values.max())
        if math.isfinite(low + high):
            return low, high
        finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)


def format_spacing(geometry: Geometry) -> str:
    unit, factor = ("mm", 1) if geometry.spacing.max() >= 0.01 else ("µm", 1000)
    return " x ".join(f"{step * factor:.6g}" for step in geometry.spacing) + f" {unit}"


def describe(volume: Volume) -> dict[str, str]:
    geometry, (values, complete) = geometry_of(volume), glimpse(volume.data)
    low, high = value_range(values)
    orientation = geometry.orientation
    if geometry.tilt_degrees > 0.05:
        orientation += f", {geometry.tilt_degrees:.1f}° oblique"
    if geometry.shear_degrees > 0.05:
        orientation += f", {geometry.shear_degrees:.1f}° sheared"
    return {
        "shape": f"{format_shape(volume.shape)}, {np.dtype(volume.data.dtype).name} {volume.kind}",
        "spacing": format_spacing(geometry),
        "orientation": orientation,
        "range": f"{low:.6g} to {high:.6g}" + ("" if complete else " (in a sample)"),
    }
