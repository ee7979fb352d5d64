"""The one volume of the output on which a pipeline is fitted, and what can be read off it directly."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_interp._core.arrays import Array, Box, view_of
from napari_interp._core.values import spread_sample, value_range
from napari_interp._diagnose.convention import eps_of
from napari_interp._diagnose.judging.evidence import Evidence
from napari_interp._diagnose.judging.scoring import Scorer, lattice
from napari_interp._diagnose.pipeline import Limits, Pipeline
from napari_interp._diagnose.pipelines.levels import Pyramid
from napari_interp._diagnose.progress import Tick
from napari_interp._diagnose.scene import Site

_VOXELS = 4096
_FEWEST_VALUES = 16


@dataclass(frozen=True, eq=False)
class Target:
    evidence: Evidence
    volume: tuple[int, int]
    """These are its batch item and its channel."""
    output: Pyramid
    sites: list[Site]
    tick: Tick

    @property
    def busy(self) -> Box:
        return self.output.busy

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.evidence, self.sites, self.spread)

    @cached_property
    def ends(self) -> Limits:
        """The lowest and highest value, apart from any padding."""
        return value_range(view_of(self.output.volume, self.busy))

    @cached_property
    def sample(self) -> Array:
        """Some values from all over it."""
        return spread_sample(view_of(self.output.values, self.busy), 2**14).astype(np.float64)

    @cached_property
    def spread(self) -> float:
        """About how far its values range, apart from outliers."""
        return 4 * float(self.sample.std()) or 1.0

    @cached_property
    def step(self) -> float:
        """The distance between its values, if they are whole numbers or such numbers rescaled, or else 0."""
        values = np.unique(self.sample)
        if len(values) < _FEWEST_VALUES:
            return 0.0
        gaps = np.diff(values)
        least = float(np.median(gaps[gaps < 1.5 * np.quantile(gaps, 0.1)]))
        is_even = np.mean(np.abs(gaps / least - np.rint(gaps / least)) < 0.1) > 0.95
        return (
            least if is_even and np.median(gaps) < 4 * least and least > 1e-5 * np.abs(values).max() else 0.0
        )

    def floor(self, actual: Array) -> Array:
        """Estimate the error of these values that rounding explains."""
        precisions = [equals[0] for equals in self.evidence.levels if not equals[0].integers]
        eps = max((eps_of(precision.rounded) for precision in precisions), default=0.0)
        position_eps = max(equals[0].position_eps for equals in self.evidence.levels)
        largest = max(map(abs, self.ends))
        moved = position_eps * (sum(self.evidence.scene.lengths) * self.spread + 8 * largest)
        return moved + 1.1 * self.step + eps * (np.abs(actual) + self.spread / 8)

    @cached_property
    def saturates(self) -> bool:
        """Whether many of its values lie at an end, as after a clip."""
        return bool(np.isclose(self.sample[:, None], self.ends, 1e-6).mean() > 0.002)

    def share_explained(self, pipeline: Pipeline) -> float:
        """Give the share of the scored voxels that a pipeline gets right, apart from those at an end."""
        actual, errors = self.scorer.actual, self.scorer.errors(self.scorer.expected(pipeline))
        is_between = (actual > self.ends[0]) & (actual < self.ends[1])
        return float(np.mean((np.abs(errors) <= self.floor(actual))[is_between])) if is_between.any() else 0.0

    def with_site(self, interest: Array) -> "Target":
        """Also fit on the voxels of interest, which is shaped like the output."""
        return replace(self, sites=[*self.sites, _site_in(interest, self.volume)])


def _site_in(interest: Array, volume: tuple[int, int]) -> Site:
    site = lattice(interest[volume][None, None], _VOXELS)
    return Site(volume[0], slice(volume[1], volume[1] + 1), site.index)


def make_target(evidence: Evidence, interest: Array, tick: Tick) -> Target:
    """Choose the volume that is of most interest."""
    totals = interest.sum(axis=(2, 3, 4)) if interest[:, :, 0, 0, 0].size > 1 else np.ones((1, 1))
    batch, channel = map(int, np.unravel_index(totals.argmax(), totals.shape))
    output = Pyramid(evidence.output[batch, channel], is_trimmed=True)
    return Target(evidence, (batch, channel), output, [_site_in(interest, (batch, channel))], tick)
