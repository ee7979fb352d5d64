"""Fit what a pipeline did to the values: its gain, its offset, and a clip before or after.

`ends` are the output's lowest and highest value. While it is fitted a pipeline is always clipped to them,
which does no harm, and that clip is dropped at the end if it was not needed.
"""

import math
from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.judging.scoring import Scorer
from napari_interp._diagnose.pipeline import NO_LIMITS, Limits, Pipeline, ValueSteps
from napari_interp._diagnose.search.fitting import fitted
from napari_interp._diagnose.search.steps.numbers import value_numbers

_BINS, _END_BINS = 200, 60


def line_through(samples: Array, actual: Array) -> tuple[float, float]:
    """Fit a gain and an offset. Samples that do not vary leave the gain at 1."""
    if not len(samples):
        return 1.0, 0.0
    centred = samples - samples.mean()
    gain = float(centred @ actual / (centred @ centred)) if centred.any() else 1.0
    gain = gain if math.isfinite(gain) and gain != 0 else 1.0
    return gain, float(actual.mean() - gain * samples.mean())


def unclipped(actual: Array, ends: Limits, margin: float = 1e-5) -> Array:
    """Mark the values that lie inside the ends by this share of their range, or all if few do."""
    inset = margin * np.nan_to_num(ends[1] - ends[0], posinf=0)
    is_between = (actual > ends[0] + inset) & (actual < ends[1] - inset)
    return is_between if len(np.unique(actual[is_between])) >= 4 else np.isfinite(actual)


def regressed(scorer: Scorer, pipeline: Pipeline, ends: Limits, *, by_rank: bool = False) -> Pipeline:
    """Fit the gain and the offset by least squares."""
    unscaled = ValueSteps(pipeline.values.before, pipeline.values.integers, padding=math.nan)
    samples = scorer.expected(replace(pipeline, values=unscaled))
    is_usable = np.isfinite(samples) & np.isfinite(scorer.actual)
    samples, actual = samples[is_usable], scorer.actual[is_usable]
    if by_rank:
        # Values that were clipped first stand out from a line, but keep their order.
        order = 1 if line_through(samples, actual)[0] > 0 else -1
        samples, actual = np.sort(samples)[::order], np.sort(actual)
    kept = unclipped(actual, ends, 0.15 if by_rank else 1e-5)
    gain, offset = line_through(samples[kept], actual[kept])
    return pipeline.with_values(gains=(gain,), offsets=(offset,), after=ends)


def _plateaus(actual: Array, ends: Limits) -> Limits:
    """Find where values pile up near each end, since a kernel that rings overshoots an earlier clip."""
    if not ends[0] < ends[1]:
        return ends
    counts, edges = np.histogram(actual[np.isfinite(actual)], _BINS, ends)
    limits = list(ends)
    for side, bins in enumerate((np.arange(_END_BINS), np.arange(_BINS - _END_BINS, _BINS))):
        peak = bins[counts[bins].argmax()]
        if counts[peak] > 4 * np.median(counts[bins]) + 8:
            limits[side] = float(np.median(actual[(actual >= edges[peak]) & (actual <= edges[peak + 1])]))
    return limits[0], limits[1]


def _clipped_to(scorer: Scorer, pipeline: Pipeline, limits: Limits) -> Pipeline:
    """Fit a gain and an offset, where the input was clipped to what became these limits."""
    pipeline = regressed(scorer, pipeline.with_values(before=NO_LIMITS), limits, by_rank=True)
    for _ in range(3):
        pipeline = regressed(scorer, with_limits_before(pipeline, limits), limits)
    return with_limits_before(pipeline, limits)


def with_limits_before(pipeline: Pipeline, limits: Limits) -> Pipeline:
    """Clip the input to what the gain and the offset turn into these limits."""
    (gain,), (offset,) = pipeline.values.gains, pipeline.values.offsets
    low, high = sorted((limit - offset) / gain for limit in limits)
    return pipeline.with_values(before=(low, high))


def clipped_first(scorer: Scorer, pipeline: Pipeline, ends: Limits) -> Pipeline:
    """Fit the values roughly, with a clip of the input."""
    guesses = dict.fromkeys([ends, _plateaus(scorer.actual, ends)])
    trials = (_clipped_to(scorer, pipeline, limits).with_values(after=ends) for limits in guesses)
    return min(trials, key=scorer.loss_of)


def with_fitted_values(
    scorer: Scorer, pipeline: Pipeline, ends: Limits, *, may_clip: bool = True
) -> Pipeline:
    """Fit the values, with a clip of the input if that is clearly better. `may_clip` allows a new one."""

    def settled(trial: Pipeline) -> Pipeline:
        return fitted(scorer, trial, value_numbers(trial, scorer))

    was_clipped = pipeline.values.before != NO_LIMITS
    plain = settled(regressed(scorer, pipeline.with_values(before=NO_LIMITS), ends))
    if not (was_clipped or may_clip) or scorer.score(plain).fits:
        return plain
    trials = [with_limits_before(plain, ends), clipped_first(scorer, pipeline, ends)]
    if was_clipped:
        trials.append(pipeline.with_values(after=ends))
    clipped = min(trials, key=scorer.loss_of)
    if not was_clipped and scorer.loss_of(clipped) > 1.5 * scorer.loss_of(plain):
        return plain
    clipped, share_needed = settled(clipped), 1.0 if was_clipped else 0.97
    return clipped if scorer.loss_of(clipped) < share_needed * scorer.loss_of(plain) else plain
