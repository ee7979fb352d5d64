"""Choose a few thousand telling voxels of the output, and score guesses on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.convention import Precision
from napari_interp._diagnose.judging.evidence import Evidence, largest_error
from napari_interp._diagnose.pipeline import Pipeline
from napari_interp._diagnose.prediction.values import footprint, locate, predict
from napari_interp._diagnose.tool_setup import Setup, Site

SCORED_VOXELS, _VOXELS_OF_A_VOLUME = 1728, 4096


@dataclass(frozen=True)
class Score:
    """How well one guess, at the precision that suits it best, agrees with the scored voxels."""

    guess: Pipeline
    precision: Precision
    level: float
    """The first of the evidence's levels of precision at which the guess fits, or infinity if none."""
    loss: float
    """The mean square root of the error, which a few wrong voxels barely move."""
    max_error: float

    @property
    def fits(self) -> bool:
        return math.isfinite(self.level)

    def as_miss(self) -> "Score":
        return replace(self, level=math.inf)


class Agreement(NamedTuple):
    """How a guess compares with some sites at one precision."""

    fits: bool
    differing: int
    """The number of voxels that are not exactly as predicted."""
    max_error: float


def agreement(evidence: Evidence, guess: Pipeline, precision: Precision, sites: Sequence[Site]) -> Agreement:
    """Judge a guess on these sites, as far as the first that has a wrong voxel."""
    setup, formed, differing, error = evidence.setup, footprint(guess), 0, 0.0
    for site in sites:
        expected = predict(setup, guess, site)
        indices = locate(setup, guess, site)
        residual, wrong = evidence.judge(formed, precision, site, expected, indices)
        differing, error = differing + int(np.count_nonzero(residual)), max(error, largest_error(residual))
        if wrong.any():
            return Agreement(False, differing, error)
    return Agreement(True, differing, error)


def _flat(parts: list[Array]) -> Array:
    return np.concatenate([part.ravel() for part in parts], dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Scorer:
    """A few sites of the output, on which guesses are scored."""

    evidence: Evidence
    sites: tuple[Site, ...] = ()
    volume: Shape = ()
    """The batch item and the channel to which the sites are confined, if they are."""
    spread: float = 0.0
    """How far the output's values range, if they may have been rescaled."""

    @property
    def setup(self) -> Setup:
        return self.evidence.setup

    @property
    def magnitude(self) -> float:
        """The size against which errors are measured."""
        return self.spread or self.evidence.tolerance.magnitude or 1.0

    @cached_property
    def actual(self) -> Array:
        """The scored voxels, flat. One with no defined position is NaN."""
        parts = [site.of(self.evidence.output).astype(np.float64) for site in self.sites]
        for site, part in zip(self.sites, parts):
            np.copyto(part, np.nan, where=self.setup.undefined(site))
        return _flat(parts)

    def with_site(self, interest: Array) -> "Scorer":
        """Also score on the voxels of most interest, which is shaped like the output."""
        if self.volume:
            batch, channel = self.volume
            index = lattice(interest[self.volume][None, None], _VOXELS_OF_A_VOLUME).index
            site = Site(batch, slice(channel, channel + 1), index)
        else:
            site = lattice(interest, SCORED_VOXELS)
        return replace(self, sites=(*self.sites, site))

    def expected(self, guess: Pipeline) -> Array:
        """Predict the scored voxels, in the order of `actual`."""
        return _flat([predict(self.setup, guess, site) for site in self.sites])

    def errors(self, expected: Array) -> Array:
        """Give the output minus `expected`, without the bias of truncation, and 0 where it is not finite."""
        error = self.actual - expected
        error = np.where(np.isfinite(error), error, 0)
        if self._truncates(error, expected):
            return np.where(error != 0, error + 0.5 * np.sign(expected), 0)
        return error

    def _truncates(self, error: Array, expected: Array) -> bool:
        """Whether integers lie half a step nearer 0 on the whole, which would bias a fit."""
        if not any(equals[0].integers for equals in self.evidence.levels):
            return False
        small = (np.abs(error) < 2) & (np.abs(error) > 1e-6)
        return bool(small.any() and (error * np.sign(expected))[small].mean() < -0.25)

    def loss(self, expected: Array) -> float:
        """Give the mean square root of the error, relative to the input's largest value."""
        losses = np.sqrt(np.abs(self.errors(expected)) / self.magnitude)
        # A NaN against a number counts as an error the size of the values.
        losses[np.isfinite(self.actual) != np.isfinite(expected)] += 1
        return float(losses.mean())

    def loss_of(self, guess: Pipeline) -> float:
        return self.loss(self.expected(guess))

    def score(self, guess: Pipeline) -> Score:
        """Find the tightest precision at which a guess fits, and measure its error."""
        evidence = self.evidence
        expected = self.expected(guess)
        formed = footprint(guess)
        loss, error = self.loss(expected), largest_error(self.errors(expected))
        for level, equals in enumerate(evidence.levels):
            if error > evidence.tolerance.ceiling(formed, equals[0]):
                continue
            tried = {precision: agreement(evidence, guess, precision, self.sites) for precision in equals}
            if fitting := [precision for precision in equals if tried[precision].fits]:
                closest = min(fitting, key=lambda precision: tried[precision].differing)
                return Score(guess, closest, level, loss, tried[closest].max_error)
        truncates = self._truncates(self.actual - expected, expected)
        return Score(guess, evidence.levels[0][-1 if truncates else 0], math.inf, loss, error)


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
    values = output.astype(np.float32, copy=False)
    change = np.zeros(output.shape, np.float32)
    before, after = ((slice(None),) * axis + (part,) for part in (slice(-1), slice(1, None)))
    np.abs(np.subtract(values[after], values[before], out=change[after]), out=change[after])
    return change if np.isfinite(change.max()) else np.nan_to_num(change, copy=False, posinf=0)
