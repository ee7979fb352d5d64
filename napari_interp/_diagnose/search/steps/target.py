"""The one volume of the output on which a pipeline is fitted, and what can be read off it directly."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_interp._core.arrays import Array, view_of
from napari_interp._core.values import spread_sample, value_range
from napari_interp._diagnose.convention import eps_of
from napari_interp._diagnose.judging.evidence import FEWEST_VALUES, Evidence
from napari_interp._diagnose.judging.scoring import Scorer
from napari_interp._diagnose.pipeline import Limits, Pipeline
from napari_interp._diagnose.progress import Tick
from napari_interp._diagnose.registration.levels import Pyramid


@dataclass(frozen=True, eq=False)
class Target:
    """One volume of the output, and a scorer that is confined to it."""

    scorer: Scorer
    output: Pyramid
    tick: Tick

    @property
    def source(self) -> Array:
        """The volume of the input that it was made from."""
        return self.scorer.setup.source[self.scorer.volume]

    @cached_property
    def ends(self) -> Limits:
        """The lowest and highest value, apart from any padding."""
        return value_range(view_of(self.output.volume, self.output.busy))

    @cached_property
    def step(self) -> float:
        """The distance between the values, if they are whole numbers or those rescaled, or else 0."""
        values = np.unique(_sample(self.output))
        if len(values) < FEWEST_VALUES:
            return 0.0
        gaps = np.diff(values)
        least = float(np.median(gaps[gaps < 1.5 * np.quantile(gaps, 0.1)]))
        is_even = np.mean(np.abs(gaps / least - np.rint(gaps / least)) < 0.1) > 0.95
        is_dense = np.median(gaps) < 4 * least
        is_above_rounding = least > 1e-5 * np.abs(values).max()
        return least if is_even and is_dense and is_above_rounding else 0.0

    def floor(self, actual: Array) -> Array:
        """Estimate the error of these values that rounding explains."""
        precisions = [equals[0] for equals in self.scorer.evidence.levels if not equals[0].integers]
        eps = max((eps_of(precision.rounded) for precision in precisions), default=0.0)
        position_eps = max(equals[0].position_eps for equals in self.scorer.evidence.levels)
        largest = max(map(abs, self.ends))
        moved = position_eps * (sum(self.scorer.setup.lengths) * self.scorer.spread + 8 * largest)
        return moved + 1.1 * self.step + eps * (np.abs(actual) + self.scorer.spread / 8)

    @cached_property
    def saturates(self) -> bool:
        """Whether many of the volume's values lie at an end, as after a clip."""
        return bool(np.isclose(_sample(self.output)[:, None], self.ends, 1e-6).mean() > 0.002)

    def share_explained(self, pipeline: Pipeline) -> float:
        """Give the share of the scored voxels that a pipeline gets right, apart from those at an end."""
        actual = self.scorer.actual
        errors = self.scorer.errors(self.scorer.expected(pipeline))
        is_between = (actual > self.ends[0]) & (actual < self.ends[1])
        return float(np.mean((np.abs(errors) <= self.floor(actual))[is_between])) if is_between.any() else 0.0


def make_target(evidence: Evidence, interest: Array, tick: Tick) -> Target:
    """Choose the volume that is of most interest."""
    totals = interest.sum(axis=(2, 3, 4)) if interest[:, :, 0, 0, 0].size > 1 else np.ones((1, 1))
    volume = tuple(map(int, np.unravel_index(totals.argmax(), totals.shape)))
    output = Pyramid(evidence.output[volume], is_trimmed=True)
    scorer = Scorer(evidence, volume=volume, spread=4 * float(_sample(output).std()) or 1.0)
    return Target(scorer.with_site(interest), output, tick)


def _sample(output: Pyramid) -> Array:
    """Take some values from all over a volume, apart from any padding."""
    return spread_sample(view_of(output.values, output.busy), 2**14).astype(np.float64)
