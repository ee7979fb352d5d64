"""Read from the data the numbers that a guess leaves open, and shorten them to those that people type."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.convention import ABRUPT_EDGES, Convention
from napari_interp._diagnose.judging.scoring import Scorer
from napari_interp._diagnose.pipeline import NO_LIMITS, Pipeline
from napari_interp._kernels.edges import FILLING_EDGES

NUDGE = 0.02
"""To find a slope, the last output is moved by this many voxels."""
_ITERATIONS = 8


class Fitted(Protocol):
    """Some voxels of the output, as a fit needs them."""

    def expected(self, guess: Any, /) -> Array: ...

    def errors(self, expected: Array) -> Array: ...

    def loss(self, expected: Array) -> float: ...


@dataclass(frozen=True)
class FreeNumber:
    """One number of a pipeline: how to change it, by how much to find a slope, and its simpler values."""

    value: float
    put: Callable[[Pipeline, float], Pipeline]
    nudge: float
    simpler: Sequence[float] = ()


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def shorter(value: float) -> list[float]:
    """Round a value to ever more digits."""
    return [significant(value, digits) for digits in range(1, 10)]


def short_numbers(factor: float) -> Iterator[float]:
    """Give short factors near this one, and the factors of short steps, as when resampling to a spacing."""
    for digits in range(1, 7):
        yield significant(factor, digits)
        yield 1 / significant(1 / factor, digits)


def simplest(fitted: float, simpler: Iterable[float], cost: Callable[[float], float]) -> float:
    """Take the first simpler value that fits about as well as `fitted`, since people type short numbers."""
    limit = 1.02 * cost(fitted) + 1e-5
    return next((value for value in dict.fromkeys(simpler) if cost(value) <= limit), fitted)


def descend(scorer: Fitted, make: Callable[[Array], Any], start: Array, nudges: Array | float) -> Array:
    """Fit the numbers from which `make` builds a guess, by the Gauss-Newton method.

    Slopes are found by adding `nudges` to the numbers. The voxels that fit worst get little weight, since
    the edge rule may still be wrong.
    """
    best, expected = start, scorer.expected(make(start))
    for _ in range(_ITERATIONS):
        nudged = np.array([scorer.expected(make(best + nudge)) for nudge in np.eye(len(best)) * nudges])
        slopes = np.nan_to_num(nudged - expected, posinf=0, neginf=0)
        error = scorer.errors(expected)
        telling = slopes.any(axis=0) & (error != 0)
        if not telling.any():
            break
        weight = 1 / np.hypot(1, error / (2 * np.median(np.abs(error[telling]))))
        slopes, error = slopes * weight, error * weight
        # A voxel that is NaN on one side only, or that overflows, says nothing of which way to move.
        usable = np.isfinite(error) & np.isfinite(slopes).all(axis=0)
        if not usable.any():
            break
        move = np.nan_to_num(np.linalg.lstsq(slopes[:, usable].T, error[usable])[0]).clip(-50, 50)
        outcome = scorer.expected(make(best + move * nudges))
        if scorer.loss(outcome) >= scorer.loss(expected):
            break
        best, expected = best + move * nudges, outcome
        if np.abs(move).max() < 1e-3 and scorer.loss(outcome) > 1e-3:
            break
    return best


def smoothed(convention: Convention) -> Convention:
    """Replace an edge rule that jumps, and so has no slope to follow, with one that is the same inside."""
    if convention.edge not in ABRUPT_EDGES:
        return convention
    is_clamped = convention.edge == "itk" and convention.kernel != "spline"
    return replace(convention, edge="border" if is_clamped else "mirror")


def smooth(pipeline: Pipeline) -> Pipeline:
    """Give a pipeline edge rules under which its positions can be fitted."""
    return pipeline.with_conventions([smoothed(convention) for convention in pipeline.conventions])


def fitted(scorer: Scorer, pipeline: Pipeline, numbers: list[FreeNumber]) -> Pipeline:
    """Fit these numbers of a pipeline together."""

    def make(values: Array) -> Pipeline:
        trial = pipeline
        for number, value in zip(numbers, values.tolist()):
            trial = number.put(trial, value)
        return trial

    start, nudges = np.array([(number.value, number.nudge) for number in numbers]).T
    return make(descend(scorer, make, start, nudges))


def with_cubic_a(scorer: Scorer, guess: Pipeline) -> Iterator[Pipeline]:
    """Fit the constant of a cubic kernel."""
    if guess.convention.kernel == "cubic":
        constant = FreeNumber(guess.convention.cubic_a, lambda old, a: old.varied(cubic_a=a), 0.02)
        a = fitted(scorer, guess, [constant]).convention.cubic_a
        # Only a few decimals are kept, since a constant free to take any value would soak up faults.
        if -2 <= a <= 0:
            yield from (guess.varied(cubic_a=round(a, digits) + 0.0) for digits in (2, 4))


def fitted_fill(scorer: Scorer, guess: Pipeline) -> tuple[float, Array, Array]:
    """Fit the fill. Also give the prediction for a fill of 0, and each voxel's share of the fill.

    The result is linear in the fill, so two predictions give the shares.
    """
    unclipped = replace(guess, fill=0.0, own_range=(), in_bytes=False).with_values(after=NO_LIMITS)
    base = scorer.expected(unclipped)
    large = 64 * (scorer.evidence.tolerance.magnitude or 1.0)
    share = np.nan_to_num((scorer.expected(unclipped.with_fill(large)) - base) / large)
    share[np.abs(share) <= 1e-3 * abs(guess.values.gains[0])] = 0
    if not share.any():
        return 0.0, base, share
    if np.isnan(scorer.actual[share != 0]).mean() > 0.5:
        return math.nan, base, share
    most = np.abs(share) >= 0.9 * np.abs(share).max()
    return float(np.median(scorer.errors(base)[most] / share[most])), base, share


def with_fill(scorer: Scorer, guess: Pipeline) -> Iterator[Pipeline]:
    """Give a guess the fills that fit, if its edge rule reads one."""
    if guess.convention.edge not in FILLING_EDGES:
        return
    fill, base, share = fitted_fill(scorer, guess)
    if not math.isfinite(fill):
        yield guess.with_fill(math.nan)
    elif share.any():
        lowest = float(scorer.setup.ranges[0].min())
        simpler = filter(math.isfinite, [0.0, round(fill, 0), lowest, *shorter(fill)])
        yield guess.with_fill(simplest(fill, simpler, lambda trial: scorer.loss(base + share * trial)))
        # With an integer output a whole fill fits nearly as well as the true one, so others are tried too.
        yield guess.with_fill(round(2 * fill, 0) / 2 + 0.0)
        if math.isfinite(mean := float(scorer.errors(base) @ share / (share @ share))):
            yield from (guess.with_fill(round(mean + off, 1) + 0.0) for off in (0, -0.1, 0.1))
