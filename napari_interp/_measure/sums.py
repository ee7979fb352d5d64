"""What is added up for each label, in forms that can be merged from piece to piece."""

from typing import NamedTuple

import numpy as np

from napari_interp._core.arrays import Array, is_float
from napari_interp._core.padding import Padding, is_padding
from napari_interp._measure.overlaps import Parts
from napari_interp._measure.runs import grouped, runs_of


class Sums(NamedTuple):
    labels: Array
    columns: Array
    """A row for each label."""


def summed(labels: Array, columns: Array) -> Sums:
    """Add up the rows that have the same label."""
    distinct, places = grouped(labels)
    return Sums(distinct, np.column_stack([np.bincount(places, column) for column in columns.T]))


def merged_sums(parts: list[Sums]) -> Sums:
    return summed(*map(np.concatenate, zip(*parts)))


class Moments(NamedTuple):
    """The values of an image under each label."""

    labels: Array
    counts: Array
    """The volume that was measured, in voxels of the mask."""
    means: Array
    squares: Array
    """The sum of squared distances from the mean."""
    lows: Array
    highs: Array

    @property
    def deviations(self) -> Array:
        return np.sqrt(self.squares / self.counts)


def _pooled(parts: Moments) -> Moments:
    """Join the entries that have the same label, by the formula of Chan, Golub and LeVeque."""
    labels, places = grouped(parts.labels)
    counts = np.bincount(places, parts.counts)
    means = np.bincount(places, parts.counts * parts.means) / counts
    squares = np.bincount(places, parts.squares + parts.counts * (parts.means - means[places]) ** 2)
    lows = np.full(len(labels), np.inf)
    highs = np.full(len(labels), -np.inf)
    np.minimum.at(lows, places, parts.lows)
    np.maximum.at(highs, places, parts.highs)
    return Moments(labels, counts, means, squares, lows, highs)


def merged_moments(parts: list[Moments]) -> Moments:
    return _pooled(Moments(*map(np.concatenate, zip(*parts))))


def is_missing(values: Array, padding: Padding | None) -> Array:
    """Say which values are no measurement: padding, NaN and infinity."""
    missing = is_padding(values, padding)
    return missing | ~np.isfinite(values) if is_float(values.dtype) else missing


def moments_of(parts: Parts) -> Moments:
    """Return the moments of an image's values under each label. Each part counts by its volume."""
    runs, is_labelled = runs_of(parts.labels), parts.labels != 0
    # With the background gone, the runs lie end to end.
    values = parts.values[is_labelled]
    starts = np.cumsum(runs.lengths) - runs.lengths
    lows = np.minimum.reduceat(values, starts).astype(np.float64)
    highs = np.maximum.reduceat(values, starts).astype(np.float64)
    is_even = np.ptp(parts.widths[2]) == 0
    widths = None if is_even else np.broadcast_to(parts.widths[2], runs.shape)[is_labelled]

    def mean_of_runs(numbers: Array) -> Array:
        if widths is None:
            return np.add.reduceat(numbers, starts) / runs.lengths
        return np.add.reduceat(numbers * widths, starts) / np.add.reduceat(widths, starts)

    # Values are counted from the lowest of their run, so a large mean does not cancel their squares.
    # One array serves for each step, because asking for a second would double the time.
    above = np.repeat(lows, runs.lengths)
    np.subtract(values, above, out=above)
    rises, sizes = mean_of_runs(above), parts.sizes(runs)
    squares = sizes * (mean_of_runs(np.square(above, out=above)) - rises**2)
    return _pooled(Moments(runs.values, sizes, lows + rises, squares, lows, highs))
