"""Improve a rough matrix from the output's indices to the input's, until the two volumes line up."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_interp._align.registration.climbing import ALL_ENTRIES, climbed
from napari_interp._align.registration.levels import Level, Samples
from napari_interp._core.arrays import Array

_POINTS = 1200
_KNOTS = 16
_LEAST_OVERLAP = 0.15


@dataclass(frozen=True, eq=False)
class Rough:
    """A 4x4 matrix from the output's indices to the input's, and how alike it makes them."""

    matrix: Array
    free: Array
    """The entries of the matrix's first three rows that a fit may change."""
    correlation: float = 0.0
    overlap: float = 0.0
    """The share of the output that reads inside the input."""

    @property
    def merit(self) -> float:
        """How good the matrix is. A small overlap counts for less, since it can correlate well by chance."""
        return float(np.arctanh(min(self.correlation, 0.9999)) * np.sqrt(self.overlap))


def _matched(samples: Array, actual: Array) -> Array:
    """Map rows of samples so that the first has the output's histogram, which undoes a gain and a clip."""
    direction = 1 if (samples[0] - samples[0].mean()) @ actual >= 0 else -1
    ranks = np.linspace(0, len(actual) - 1, _KNOTS).astype(int)
    return np.interp(samples, np.sort(samples[0])[ranks], np.sort(actual)[ranks][::direction])


def _forces(actual: Array, rows: Array) -> Array:
    """Say which way each value that was read should change, once it is matched. Large misses count less."""
    forces, is_inside = np.zeros(rows.shape), np.isfinite(rows[0])
    if is_inside.sum() >= _KNOTS:
        read, actual = rows[0, is_inside], actual[is_inside]
        matched, above, below = _matched(read + np.array([[0], [0.1], [-0.1]]) * read.std(), actual)
        misses = actual - matched
        forces[0, is_inside] = (above - below) * misses / (1 + misses**2 / (2 * misses.var() + 1e-30))
    return forces


@dataclass(frozen=True, eq=False)
class LevelPair:
    """A level of the input and one of the output."""

    source: Level
    output: Level

    @cached_property
    def _in_voxels(self) -> Level:
        return Level(self.source.values, np.eye(4))

    def coarse(self, matrix: Array) -> Array:
        return np.linalg.solve(self.source.affine, matrix @ self.output.affine)

    def fine(self, coarse: Array) -> Array:
        return self.source.affine @ coarse @ np.linalg.inv(self.output.affine)

    def _points(self, coarse: Array, radius: float, count: int) -> Samples:
        """Choose output voxels that read within `radius` of where its centre does."""
        shape = np.array(self.output.values.shape)
        middle = (shape - 1) / 2
        reach = np.minimum(radius / (np.linalg.norm(coarse[:3, :3], axis=0) + 1e-9), middle)
        low = np.floor(middle - reach).astype(int)
        sides = shape - 2 * low
        places = np.random.default_rng(0).choice(sides.prod(), min(count, sides.prod()), replace=False)
        voxels = np.array(np.unravel_index(places, sides)) + low[:, None]
        return Samples(voxels.astype(np.float64), self.output.values[tuple(voxels)].astype(np.float64))

    def judged(self, rough: Rough, count: int = 2 * _POINTS) -> Rough:
        """Measure a matrix's correlation and overlap on this many points."""
        coarse = self.coarse(rough.matrix)
        points = self._points(coarse, np.inf, count)
        read = self._in_voxels.at(points.moved(coarse))
        is_inside = np.isfinite(read)
        overlap, actual = float(is_inside.mean()), points.values[is_inside]
        if overlap < _LEAST_OVERLAP or len(actual) < 8:
            return Rough(rough.matrix, rough.free)
        (samples,) = _matched(read[None, is_inside], actual)
        correlation = np.nan_to_num(np.corrcoef(samples, actual)[0, 1])
        return Rough(rough.matrix, rough.free, abs(float(correlation)), overlap)

    def refined(self, rough: Rough, radii: Iterable[float] = (np.inf,)) -> Rough:
        """Fit within each radius of the centre in turn, since the matrix is at first right only there."""
        coarse, ways = self.coarse(rough.matrix), ALL_ENTRIES[rough.free.ravel()]
        for radius in radii:
            points, last_step = self._points(coarse, radius, _POINTS), 0.01 if np.isinf(radius) else 0.1
            (coarse,) = climbed(points, self._in_voxels, coarse[None], ways, (0.3, last_step), _forces)
        return self.judged(Rough(self.fine(coarse), rough.free))
