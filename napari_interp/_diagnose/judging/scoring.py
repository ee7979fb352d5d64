"""Choose a few thousand telling voxels of the output, and score guesses on them."""

import math
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.convention import Convention, Precision
from napari_interp._diagnose.judging.evidence import Evidence, largest_error
from napari_interp._diagnose.pipeline import Pipeline
from napari_interp._diagnose.prediction.values import Guess, footprint, locate, predict
from napari_interp._diagnose.scene import Site

Kind = TypeVar("Kind", Convention, Pipeline)


@dataclass(frozen=True)
class Score(Generic[Kind]):
    """How well one guess, at the precision that suits it best, agrees with the scored voxels."""

    guess: Kind
    precision: Precision
    level: float
    """This is the first of the evidence's levels of precision at which it fits, or infinity if none."""
    loss: float
    """This is the mean square root of the error, which a few wrong voxels barely move."""
    max_error: float

    @property
    def fits(self) -> bool:
        return math.isfinite(self.level)


def _flat(parts: list[Array]) -> Array:
    return np.concatenate([part.ravel() for part in parts], dtype=np.float64)


class Scorer:
    """A few sites of the output, on which guesses are scored. `actual` holds their voxels, flat."""

    def __init__(self, evidence: Evidence, sites: list[Site], magnitude: float | None = None) -> None:
        self.evidence, self.scene, self.sites = evidence, evidence.scene, sites
        parts = [site.of(evidence.output).astype(np.float64) for site in sites]
        for site, part in zip(sites, parts):
            np.copyto(part, np.nan, where=self.scene.undefined(site))
        self.actual = _flat(parts)
        self.magnitude = magnitude or evidence.tolerance.magnitude or 1.0
        self._has_integers = any(equals[0].integers for equals in evidence.levels)

    def expected(self, guess: Guess) -> Array:
        """Predict the scored voxels, in the order of `actual`."""
        return _flat([predict(self.scene, guess, site) for site in self.sites])

    def errors(self, expected: Array) -> Array:
        """Give the output minus `expected`, without the bias of truncation, and 0 where it is not finite."""
        error = self.actual - expected
        error = np.where(np.isfinite(error), error, 0)
        if self._truncates(error, expected):
            return error + 0.5 * np.sign(expected) * (error != 0)
        return error

    def _truncates(self, error: Array, expected: Array) -> bool:
        """Whether integers lie half a step nearer 0 on the whole, which would bias a fit."""
        if not self._has_integers:
            return False
        small = (np.abs(error) < 2) & (np.abs(error) > 1e-6)
        return bool(small.any() and (error * np.sign(expected))[small].mean() < -0.25)

    def loss(self, expected: Array) -> float:
        """Give the mean square root of the error, relative to the input's largest value."""
        losses = np.sqrt(np.abs(self.errors(expected)) / self.magnitude)
        # A NaN against a number counts as an error the size of the values.
        losses[np.isfinite(self.actual) != np.isfinite(expected)] += 1
        return float(losses.mean())

    def loss_of(self, guess: Guess) -> float:
        return self.loss(self.expected(guess))

    def score(self, guess: Kind) -> Score[Kind]:
        """Find the tightest precision at which a guess fits, and measure its error."""
        parts = [predict(self.scene, guess, site) for site in self.sites]
        expected, levels = _flat(parts), self.evidence.levels
        loss, error = self.loss(expected), largest_error(self.errors(expected))
        for level, equals in enumerate(levels):
            ceiling = self.evidence.tolerance.ceiling(footprint(self.scene, guess), equals[0])
            if error <= ceiling or equals[0].integers or isinstance(guess, Pipeline):
                attempts = (self._fit(guess, precision, parts) for precision in equals)
                if fits := [fit for fit in attempts if fit]:
                    _, error, precision = min(fits, key=lambda fit: fit[0])
                    return Score(guess, precision, level, loss, error)
        truncates = self._truncates(self.actual - expected, expected)
        return Score(guess, levels[0][-1 if truncates else 0], math.inf, loss, error)

    def _fit(
        self, guess: Guess, precision: Precision, parts: list[Array]
    ) -> tuple[int, float, Precision] | None:
        """Give the number of voxels that differ, their largest error and `precision`, if none is wrong."""
        differing, error = 0, 0.0
        for site, expected in zip(self.sites, parts):
            indices = locate(self.scene, guess, site)
            residual, wrong = self.evidence.judge(
                footprint(self.scene, guess), precision, site, expected, indices
            )
            if wrong.any():
                return None
            differing += int(np.count_nonzero(residual))
            error = max(error, largest_error(residual))
        return differing, error, precision


def _sides(counts: Shape, voxels: int) -> list[int]:
    """Share a number of voxels among the axes. What a short axis cannot use goes to the others."""
    sides = [1, 1, 1]
    for done, axis in enumerate(np.argsort(counts)):
        sides[axis] = min(counts[axis], round((voxels / math.prod(sides)) ** (1 / (3 - done))))
    return sides


def _rows(interest: Array, peak: int, wanted: int) -> Array:
    """Choose rows: the peak, both ends, some in proportion to their interest, and then some at random."""
    count, random = len(interest), np.random.default_rng(0)
    if wanted >= count:
        return np.arange(count)
    total = np.cumsum(interest, dtype=np.float64)
    shares = (np.arange(wanted // 2) + random.random(wanted // 2)) / max(wanted // 2, 1)
    busy = np.searchsorted(total, shares * total[-1])
    anywhere = random.choice(count, wanted, replace=False)
    rows = np.concatenate([[peak, 0, count - 1, 1, count - 2], busy, anywhere]).clip(0, count - 1)
    return np.sort(list(dict.fromkeys(rows.tolist()))[:wanted])


def lattice(interest: Array, voxels: int) -> Site:
    """Choose a site of about this many voxels that passes through the peak of `interest`.

    `interest` is shaped like the output. The voxels are of one volume, unless volumes are so small that it
    takes several channels.
    """
    batch, channel, *peak = map(int, np.unravel_index(np.argmax(interest), interest.shape))
    volume = interest[batch, channel]
    plane = volume.sum(axis=0, dtype=np.float64)
    profiles = volume.sum(axis=(1, 2), dtype=np.float64), plane.sum(axis=1), plane.sum(axis=0)
    rows = map(_rows, profiles, peak, _sides(volume.shape, voxels))
    channels = max(voxels // volume.size, 1)
    first = max(channel + 1 - channels, 0)
    return Site(batch, slice(first, first + channels), np.ix_(*rows))


def texture(output: Array) -> Array:
    """Measure how much each voxel differs from its neighbour, since a flat region fits every convention."""
    # A short axis has few neighbours to compare, so take the last of at least 8 voxels, or the longest.
    axis = max(range(2, 5), key=lambda axis: (min(output.shape[axis], 8), axis))
    values, change = output.astype(np.float32, copy=False), np.zeros(output.shape, np.float32)
    before, after = ((slice(None),) * axis + (part,) for part in (slice(-1), slice(1, None)))
    np.abs(np.subtract(values[after], values[before], out=change[after]), out=change[after])
    return change if np.isfinite(change.max()) else np.nan_to_num(change, copy=False, posinf=0)
