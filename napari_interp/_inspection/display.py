"""Planes, colours and contrast, in the viewer and on a sheet alike."""

import math

import numpy as np

from napari_interp._inspection.summary import glimpse, spread_sample, value_range
from napari_interp._kernels.arrays import Array
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import Volume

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


def contrast_for(low: float, high: float, unit: str | None = None) -> tuple[float, float]:
    """The soft-tissue window where the range is that of a CT and the unit may be HU, or else the range."""
    if unit in (None, "HU") and -8200 <= low <= -850 and 100 <= high <= 32767:
        return WINDOWS_HU["soft tissue"]
    return low, high if high > low else low + max(1.0, abs(low))


def own_contrast(values: Array) -> tuple[float, float]:
    """For a derivative or another result in new units: nearly all of it, about zero if it has both signs."""
    sample = spread_sample(values, 2**16).astype(np.float64)
    sample = sample[np.isfinite(sample)]
    low, high = np.percentile(sample, (0.5, 99.5)).tolist() if len(sample) else (0.0, 0.0)
    if low < 0 < high:
        low, high = -max(-low, high), max(-low, high)
    return low, high if high > low else low + max(1.0, abs(low))


def contrast_of(plan: Plan, values: Array) -> tuple[float, float]:
    """The window for a plan's result: its source's, unless the plan changes the units."""
    if not plan.keeps_intensity:
        return own_contrast(values)
    return contrast_for(*range_of(plan.source), plan.source.description.unit)


def range_of(volume: Volume) -> tuple[float, float]:
    """The lowest and highest values that are not padding. Those of a large volume come from a sample."""
    return value_range(glimpse(volume.data)[0], volume.description.effective_padding)


def round_up(size: float) -> float:
    """The next size at which a short axis gets a number at each end, and few between."""
    power = 10.0 ** math.floor(math.log10(size))
    return next((power * leading for leading in (1, 2, 4, 5) if size <= power * leading), power * 10)
