"""Improve a rough matrix from the output's indices to the input's, until the two volumes line up."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.registration.levels import Level

_POINTS = 1200
_NUDGE = 0.25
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


@dataclass(frozen=True, eq=False)
class LevelPair:
    """A level of the input and one of the output."""

    source: Level
    output: Level

    def coarse(self, matrix: Array) -> Array:
        return np.linalg.solve(self.source.to_fine, matrix @ self.output.to_fine)

    def fine(self, coarse: Array) -> Array:
        return self.source.to_fine @ coarse @ np.linalg.inv(self.output.to_fine)

    def _points(self, coarse: Array, radius: float, count: int) -> Array:
        """Choose output voxels that read within `radius` of where its centre does, as (4, count)."""
        middle = (self.output.shape - 1) / 2
        reach = np.minimum(radius / (np.linalg.norm(coarse[:3, :3], axis=0) + 1e-9), middle)
        low = np.floor(middle - reach).astype(int)
        sides = self.output.shape - 2 * low
        places = np.random.default_rng(0).choice(sides.prod(), min(count, sides.prod()), replace=False)
        return np.array([*(np.array(np.unravel_index(places, sides)) + low[:, None]), np.ones_like(places)])

    def _inside(self, coarse: Array, points: Array) -> tuple[Array, Array, Array]:
        """Give the points that read inside the input, their positions there, and the output's values."""
        positions = coarse[:3] @ points
        is_inside = ((positions > -0.3) & (positions < self.source.shape[:, None] - 0.7)).all(axis=0)
        points = points[:, is_inside]
        return points, positions[:, is_inside], self.output.values[tuple(points[:3])].astype(np.float64)

    def judged(self, rough: Rough, count: int = 2 * _POINTS) -> Rough:
        """Measure a matrix's correlation and overlap on this many points."""
        coarse = self.coarse(rough.matrix)
        points = self._points(coarse, np.inf, count)
        kept, positions, actual = self._inside(coarse, points)
        overlap = kept.shape[1] / points.shape[1]
        if overlap < _LEAST_OVERLAP or len(actual) < 8:
            return Rough(rough.matrix, rough.free)
        (samples,) = _matched(self.source.at(positions)[None], actual)
        correlation = np.nan_to_num(np.corrcoef(samples, actual)[0, 1])
        return Rough(rough.matrix, rough.free, abs(float(correlation)), overlap)

    def refined(self, rough: Rough, radii: Iterable[float] = (np.inf,), steps: int = 6) -> Rough:
        """Fit within each radius of the centre in turn, since the matrix is at first right only there."""
        coarse = self.coarse(rough.matrix)
        for radius in radii:
            points = self._points(coarse, radius, _POINTS)
            for _ in range(steps):
                move = self._move(coarse, points, rough.free)
                largest = np.abs(move @ points).max()
                coarse[:3] += move / max(largest, 1.0)
                if largest < (0.02 if np.isinf(radius) else 0.15):
                    break
        return self.judged(Rough(self.fine(coarse), rough.free))

    def _move(self, coarse: Array, points: Array, free: Array) -> Array:
        """Take one step of the Gauss-Newton method, with a gain and an offset left open."""
        points, positions, actual = self._inside(coarse, points)
        if len(actual) < 2 * free.sum() + 4:
            return np.zeros((3, 4))
        nudges = _NUDGE * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
        samples = self.source.at(positions[:, None] + nudges.T[:, :, None]).astype(np.float64)
        samples, actual = _matched(samples, actual) - actual.mean(), actual - actual.mean()
        values, slopes = samples[0], (samples[1:4] - samples[4:]) / (2 * _NUDGE)
        if not (values.any() and actual.any()):
            return np.zeros((3, 4))
        middle = np.append(points[:3].mean(axis=1), 0)
        of_entries = slopes[:, None] * (points - middle[:, None])
        terms = np.vstack([of_entries[free], values, np.ones(len(values))])
        weights = 1 / (1 + np.square(actual - values) / (2 * np.var(actual - values) + 1e-30))
        normal = (terms * weights) @ terms.T
        normal += np.diag(1e-4 * normal.diagonal() + 1e-12 * normal.trace())
        move = np.zeros((3, 4))
        move[free] = np.linalg.solve(normal, (terms * weights) @ actual)[:-2]
        move[:, 3] -= move @ middle
        return move
