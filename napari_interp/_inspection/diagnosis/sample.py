"""Scores of conventions on a few thousand voxels."""

import math
from dataclasses import dataclass

import numpy as np

from napari_interp._inspection.diagnosis.convention import Convention
from napari_interp._inspection.diagnosis.evidence import Evidence, largest
from napari_interp._inspection.diagnosis.precision import Precision
from napari_interp._inspection.diagnosis.prediction import locate, predict
from napari_interp._inspection.diagnosis.sites import Site
from napari_interp._kernels.arrays import Array


@dataclass(frozen=True)
class Score:
    convention: Convention
    precision: Precision
    level: float
    """The first level of precision at which it fits; infinite if none."""
    loss: float
    """The mean root of the error, which a few wrong voxels barely move."""
    max_error: float

    @property
    def fits(self) -> bool:
        return math.isfinite(self.level)


def _flat(parts: list[Array]) -> Array:
    return np.concatenate([part.ravel() for part in parts], dtype=np.float64)


class Sample:
    def __init__(self, evidence: Evidence, sites: list[Site]) -> None:
        self.evidence, self.scene, self.sites = evidence, evidence.scene, sites
        values = [site.of(evidence.output).astype(np.float64) for site in sites]
        self.found = _flat(
            [np.where(self.scene.undefined(at), np.nan, part) for at, part in zip(sites, values)]
        )
        self.magnitude = evidence.tolerance.magnitude or 1.0
        self._whole = any(equals[0].integers for equals in evidence.levels)

    def _predicted(self, convention: Convention) -> list[Array]:
        return [predict(self.scene, convention, site) for site in self.sites]

    def expected(self, convention: Convention) -> Array:
        return _flat(self._predicted(convention))

    def errors(self, expected: Array) -> Array:
        """Output minus expected, and 0 where either is not finite."""
        error = self.found - expected
        error = np.where(np.isfinite(error), error, 0)
        return error + 0.5 * np.sign(expected) * (error != 0) if self._truncates(error, expected) else error

    def _truncates(self, error: Array, expected: Array) -> bool:
        """Whether integers lie half a step nearer 0 on the whole, which would bias a fit."""
        if not self._whole:
            return False
        small = (np.abs(error) < 2) & (np.abs(error) > 1e-6)
        return bool(small.any() and (error * np.sign(expected))[small].mean() < -0.25)

    def loss(self, expected: Array) -> float:
        # A NaN against a number counts as an error the size of the values.
        one_sided = np.isfinite(self.found) != np.isfinite(expected)
        return float((np.sqrt(np.abs(self.errors(expected)) / self.magnitude) + one_sided).mean())

    def score(self, convention: Convention) -> Score:
        parts = self._predicted(convention)
        expected, levels = _flat(parts), self.evidence.levels
        loss, error = self.loss(expected), largest(self.errors(expected))
        for level, equals in enumerate(levels):
            if error <= self.evidence.tolerance.ceiling(convention, equals[0]) or equals[0].integers:
                fitting = [fit for one in equals if (fit := self._fit(convention, one, parts))]
                if fitting:
                    _, error, precision = min(fitting, key=lambda fit: fit[0])
                    return Score(convention, precision, level, loss, error)
        truncates = self._truncates(self.found - expected, expected)
        return Score(convention, levels[0][-1 if truncates else 0], math.inf, loss, error)

    def _fit(
        self, convention: Convention, precision: Precision, parts: list[Array]
    ) -> tuple[int, float, Precision] | None:
        """How many voxels differ at all, and by how much at most, if none is wrong."""
        differing, error = 0, 0.0
        for site, expected in zip(self.sites, parts):
            where = locate(self.scene, convention, site)
            residual, wrong = self.evidence.judge(convention, precision, site, expected, where)
            if wrong.any():
                return None
            differing, error = differing + int(np.count_nonzero(residual)), max(error, largest(residual))
        return differing, error, precision
