"""The mean, deviation and range of a scan's real values, or of those under a mask."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from napari_interp._core.arrays import Array, Shape, whole
from napari_interp._core.padding import is_padding
from napari_interp._core.tiles import read_blocks
from napari_interp._spatial.resizing import plan_resample_like
from napari_interp._spatial.volume import Volume

_ROUNDING = 1e-5
"""Blending equal values can make them differ by this share."""


@dataclass(frozen=True)
class Statistics:
    count: int = 0
    mean: float = 0.0
    squares: float = 0.0
    """The sum of the squared differences from the mean."""
    low: float = math.inf
    high: float = -math.inf

    @property
    def std(self) -> float:
        return math.sqrt(self.squares / self.count)

    def with_more(self, values: Array) -> Self:
        """Add values as in Chan, Golub and LeVeque (1979), which keeps its digits when the mean is large."""
        if not len(values):
            return self
        count, mean = self.count + len(values), float(values.mean())
        apart = mean - self.mean
        own_squares = float(np.square(values - mean).sum())
        squares = self.squares + own_squares + apart**2 * self.count * len(values) / count
        low = min(self.low, float(values.min()))
        high = max(self.high, float(values.max()))
        return type(self)(count, self.mean + apart * len(values) / count, squares, low, high)


def statistics_of(image: Volume, mask: Volume | None, labels: list[int] | None, shared_axes: Shape) -> Array:
    """The Statistics of each volume along the leading axes, but with one for all along `shared_axes`.

    NaN, infinity and padding are left out. With no `labels`, all of the mask's but 0 count.
    """
    leading = image.shape[:-3]
    channels = np.full([1 if axis in shared_axes else n for axis, n in enumerate(leading)], Statistics())
    for item in np.ndindex(leading):
        channel = tuple(0 if axis in shared_axes else at for axis, at in enumerate(item))
        for values in _slices(image, item, mask, labels):
            is_real = np.isfinite(values) & ~is_padding(values, image.description.effective_padding)
            channels[channel] = channels[channel].with_more(values[is_real].astype(np.float64))
    return channels


def is_blank(volume: Volume) -> bool:
    """Whether a mask has no label, or each channel of an image has one value."""
    if volume.kind == "labels":
        return not any(block.any() for _, block in read_blocks(volume.data))
    for item in np.ndindex(volume.shape[:-3]):
        low = high = np.nan
        for _, block in read_blocks(volume.data, [item]):
            low = np.fmin(low, float(np.fmin.reduce(block, axis=None)))
            high = np.fmax(high, float(np.fmax.reduce(block, axis=None)))
            if not (np.isnan(low) or math.isclose(low, high, rel_tol=_ROUNDING)):
                return False
    return True


def _slices(image: Volume, item: Shape, mask: Volume | None, labels: list[int] | None) -> Iterator[Array]:
    on_image = None if mask is None else plan_resample_like(mask, image, interpolation="nearest")
    for box, block in read_blocks(image.data, [item]):
        if on_image is None:
            yield from block
            continue
        under = on_image.compute(whole(on_image.shape[:-3]) + box).reshape(-1, *block.shape)
        is_chosen: Any = (under != 0 if labels is None else np.isin(under, labels)).any(axis=0)
        yield from (values[chosen] for values, chosen in zip(block, is_chosen))
