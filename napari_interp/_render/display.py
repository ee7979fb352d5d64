"""Planes, colours and contrast, in the viewer and on a sheet alike."""

import math

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._core.padding import is_padding
from napari_interp._core.values import glimpse, spread_sample, value_range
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
    # A skipped voxel often lies beside a heavy one, so only one end is dark.
    "count": ((0.02, 0.1, 0.38), (0.4, 0.66, 0.88), (0.97, 0.97, 0.97), (1.0, 0.72, 0.4), (0.95, 0.25, 0.15)),
    "share": _HEAT,
    "distance": _HEAT,
}


_GOLDEN_TURN = 0.618034
_PIXELS_TO_DOUBLE = 150
"""A drag this long doubles a window's width, or moves its level by half of the width."""


def coloured(values: Array, limits: tuple[float, float], role: str) -> Array:
    """RGB bytes for values, in the colours of a role, which is a key of `COLOURS` or "labels"."""
    if role == "labels":
        return label_colours(values)
    share = (values.astype(np.float64) - limits[0]) / (limits[1] - limits[0])
    share = np.nan_to_num(share, nan=0.5 if role == "difference" else 0.0)
    stops = np.array(COLOURS[role]) * 255
    channels = [np.interp(share, np.linspace(0, 1, len(stops)), channel) for channel in stops.T]
    return np.stack(channels, axis=-1).round().astype(np.uint8)


def label_colours(labels: Array) -> Array:
    """Give each label a hue far from its neighbours', and the background black."""
    turns = labels.astype(np.float64)[..., None] * _GOLDEN_TURN + np.arange(3) / 3
    return ((labels != 0)[..., None] * (150 + 105 * np.cos(2 * np.pi * turns))).astype(np.uint8)


def looks_like_ct(low: float, high: float) -> bool:
    """Whether a range runs from air, or a scanner's padding below it, to tissue or metal."""
    return -8200 <= low <= -850 and 100 <= high <= 32767


def window_between(low: float, high: float) -> tuple[float, float]:
    """Return a window over a range. It has a width even if the range has none."""
    return low, high if high > low else low + max(1.0, abs(low))


def contrast_for(low: float, high: float) -> tuple[float, float]:
    """The soft-tissue window where the range is that of a CT, or else the range."""
    return WINDOWS_HU["soft tissue"] if looks_like_ct(low, high) else window_between(low, high)


def percentile_window(volume: Volume) -> tuple[float, float]:
    """The 0.1st to the 99.9th percentile of a sample, so that a few bright voxels do not darken the rest."""
    sample = spread_sample(glimpse(volume.data)[0], 2**18).astype(np.float64)
    real = np.sort(sample[np.isfinite(sample) & ~is_padding(sample, volume.description.effective_padding)])
    left_out = len(real) // 1000
    if len(real) and real[left_out] < real[-1 - left_out]:
        return float(real[left_out]), float(real[-1 - left_out])
    return window_between(*range_of(volume))


def first_window(volume: Volume, low: float, high: float) -> tuple[float, float]:
    """Soft tissue for a CT with this range, and percentiles for any other image."""
    is_ct = volume.description.unit in (None, "HU") and looks_like_ct(low, high)
    return WINDOWS_HU["soft tissue"] if is_ct else percentile_window(volume)


def dragged_window(low: float, high: float, across: float, down: float) -> tuple[float, float]:
    """Move a window by a drag: to the right widens it, and down raises its level, which darkens."""
    level = (low + high + (high - low) * down / _PIXELS_TO_DOUBLE) / 2
    width = max((high - low) * 2 ** (across / _PIXELS_TO_DOUBLE), 1e-5 * abs(level))
    return level - width / 2, level + width / 2


def own_contrast(values: Array) -> tuple[float, float]:
    """Return a window for a result in new units: nearly all of it, about zero if it has both signs."""
    sample = spread_sample(values, 2**16).astype(np.float64)
    sample = sample[np.isfinite(sample)]
    low, high = np.percentile(sample, (0.5, 99.5)).tolist() if len(sample) else (0.0, 0.0)
    if low < 0 < high:
        low, high = -max(-low, high), max(-low, high)
    return window_between(low, high)


def signed_limits(error: Array) -> tuple[float, float]:
    """Return limits about zero that reach the largest error, since that is the one to be found."""
    reach = float(np.abs(error).max(initial=0, where=np.isfinite(error))) or 1.0
    return -reach, reach


def contrast_of(plan: Plan, values: Array) -> tuple[float, float]:
    """The window for a plan's result: its source's, unless the plan changes the units."""
    if not plan.keeps_intensity:
        return own_contrast(values)
    return first_window(plan.source, *range_of(plan.source))


def range_of(volume: Volume) -> tuple[float, float]:
    """The lowest and highest values that are not padding. Those of a large volume come from a sample."""
    return value_range(glimpse(volume.data)[0], volume.description.effective_padding)


def round_up(size: float) -> float:
    """The next size at which a short axis gets a number at each end, and few between."""
    power = 10.0 ** math.floor(math.log10(size))
    return next((power * leading for leading in (1, 2, 4, 5) if size <= power * leading), power * 10)
