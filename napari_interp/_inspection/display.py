"""How volumes are shown, in the viewer and on a sheet alike."""

import itertools
import math
from typing import Any

import numpy as np

from napari_interp._kernels.arrays import Array
from napari_interp._kernels.checks import format_shape
from napari_interp._spatial.account import Filtered
from napari_interp._spatial.filter_kernels import Terms
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume, geometry_of

PLANES = {"axial": (0, 1, 2), "coronal": (1, 0, 2), "sagittal": (2, 0, 1)}
"""The sliced axis, then down, then across: radiological, for axes that grow Inferior, Posterior, Left."""

WINDOWS_HU = {"soft tissue": (-160, 240), "lung": (-1350, 150), "bone": (-500, 1300), "brain": (0, 80)}

_HEAT = ((0.0, 0.0, 0.02), (0.34, 0.06, 0.43), (0.74, 0.22, 0.33), (0.98, 0.56, 0.04), (0.99, 1.0, 0.64))
COLOURS = {
    "result": ((0.0, 0.0, 0.0), (1.0, 1.0, 1.0)),
    "difference": (
        (0.02, 0.19, 0.5),
        (0.26, 0.58, 0.82),
        (0.97, 0.97, 0.97),
        (0.9, 0.4, 0.25),
        (0.5, 0.0, 0.1),
    ),
    "share": _HEAT,
    "distance": _HEAT,
}

_READ_WHOLE = 2**27


def glimpse(data: Any) -> tuple[Array, bool]:
    """The voxels, and True; or, where they are lazy or too many to read, a few small blocks and False."""
    if isinstance(data, np.ndarray) and (data.size <= _READ_WHOLE or not isinstance(data, np.memmap)):
        return data, True
    runs = [[slice(start, start + min(16, -(-n // 8))) for start in (0, n // 2)] for n in data.shape[-3:]]
    boxes = [(runs[0][1], *plane) for plane in itertools.product(*runs[1:])]
    first = (0,) * (len(data.shape) - 3)
    return np.concatenate([np.asarray(data[first + box]).ravel() for box in boxes]), False


def value_range(values: Array) -> tuple[float, float]:
    """Of the finite values."""
    with np.errstate(invalid="ignore"):
        low, high = float(values.min()), float(values.max())
        if math.isfinite(low + high):
            return low, high
        finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)


def contrast_for(low: float, high: float) -> tuple[float, float]:
    """The soft-tissue window where the range is that of a CT in HU, or else the range."""
    if -8200 <= low <= -850 and 100 <= high <= 32767:
        return WINDOWS_HU["soft tissue"]
    return low, high if high > low else low + max(1.0, abs(low))


def keeps_intensity(plan: Plan) -> bool:
    """Whether a constant comes out as itself, so that the source's window suits the result."""
    if not isinstance(account := plan.account, Filtered):
        return True
    if isinstance(kernel := account.kernel, Terms):
        gain = kernel.combine(np.array([math.prod(line.sum() for line in lines) for lines in kernel.terms]))
    else:
        gain = kernel.sum(axis=(1, 2, 3, 4), dtype=np.float64)
    return bool(np.allclose(gain, 1, atol=0.05)) and not account.bias.any()


def own_contrast(values: Array) -> tuple[float, float]:
    """For a derivative or another result in new units: nearly all of it, about zero if it has both signs."""
    sample = values.flat[:: values.size // 2**16 | 1].astype(np.float64)
    sample = sample[np.isfinite(sample)]
    low, high = np.percentile(sample, (0.5, 99.5)).tolist() if len(sample) else (0.0, 0.0)
    if low < 0 < high:
        low, high = -max(-low, high), max(-low, high)
    return low, high if high > low else low + max(1.0, abs(low))


def contrast_of(plan: Plan, values: Array) -> tuple[float, float]:
    return (
        contrast_for(*value_range(glimpse(plan.source.data)[0]))
        if keeps_intensity(plan)
        else own_contrast(values)
    )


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
