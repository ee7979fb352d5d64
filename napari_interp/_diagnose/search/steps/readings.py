"""Tell whether the numbers of a matching pipeline are constants, or were taken from its data."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from napari_interp._diagnose.judging.scoring import Score, Scorer
from napari_interp._diagnose.pipeline import NO_LIMITS, Pipeline
from napari_interp._diagnose.prediction.normalising import converted, summaries, with_constants, with_scaling
from napari_interp._diagnose.scaling import STATISTICS, Scaling, Stage
from napari_interp._diagnose.search.fitting import shorter, significant

UNEXPLAINED_NUMBERS = (
    "Its gain, offset or limits are not round numbers. If the tool takes them from the data, they hold only "
    "for this input. testing.identify tries other inputs."
)
_TYPED_FILLS = (0, -1, -1000, -1024)
_TYPED_DIGITS = 4
_CLOSE, _CLOSE_IF_ROUNDED = 3e-6, 2e-3
"""A gain is fitted to within this share of itself, on float32 values and on integers or a half type."""


def _is_typed(*spellings: float) -> bool:
    """Whether any spelling of a number has so few digits that a person may have typed it."""
    return any(math.isclose(significant(one, _TYPED_DIGITS), one, rel_tol=2e-7) for one in spellings)


def _has_typed_gain(pipeline: Pipeline) -> bool:
    pairs = zip(pipeline.values.gains, pipeline.values.offsets)
    return all(_is_typed(gain, 1 / gain) and _is_typed(offset, offset / gain) for gain, offset in pairs)


def has_unexplained_numbers(pipeline: Pipeline) -> bool:
    """Whether a gain, an offset or a limit is neither a known statistic nor a round number."""
    values = pipeline.values
    if values.scaling:
        return not all(map(_is_typed, values.before + values.after))
    gain, offset = values.gains[0], values.offsets[0]
    limits = [(limit, limit * gain + offset) for limit in values.before]
    limits += [(limit, (limit - offset) / gain) for limit in values.after]
    return not (_has_typed_gain(pipeline) and all(_is_typed(*spellings) for spellings in limits))


def _stages(pipeline: Pipeline) -> list[Stage]:
    """List the stages at which the values are not just those of the stage before."""
    axes = pipeline.axes
    changes: dict[Stage, bool] = {
        "input": True,
        "window": any(axis.before.crops for axis in axes),
        "padded": any(axis.before.pads for axis in axes),
        "resized": not axes or not all(axis.is_copied for axis in axes),
        "kept": any(axis.after.crops for axis in axes),
        "result": any(axis.after.pads for axis in axes),
    }
    return [stage for stage in changes if changes[stage]]


def _shortened(value: float, doubt: float) -> float:
    return next((short for short in (0.0, *shorter(value)) if abs(short - value) <= doubt), value)


def _placements(pipeline: Pipeline, closeness: float) -> Iterator[tuple[Pipeline, Scaling]]:
    """Put a scaling at each stage, with each constant in the units that the values have at its step."""
    gain, offset = pipeline.values.gains[0], pipeline.values.offsets[0]
    # A limit was itself shortened in other units, so it is less sure than the gain.
    doubt = min(5 * closeness, _CLOSE_IF_ROUNDED) * (1 + abs(offset))
    for stage, precedes_clip in product(_stages(pipeline), (False, True)):
        scaling = Scaling("standard", stage, precedes_clip)
        placed = pipeline.with_values(scaling=scaling)
        if precedes_clip and not scaling.is_early and pipeline.only_copies:
            # Where voxels are only copied the clip was put first, though it may as well come last.
            after = tuple(_shortened(limit * gain + offset, doubt) for limit in placed.values.before)
            placed = placed.with_values(before=NO_LIMITS, after=after)
        if precedes_clip and (placed.values.before if scaling.is_early else placed.values.after) == NO_LIMITS:
            continue
        written = converted(
            placed,
            lambda value: _shortened(value * gain + offset, doubt),
            lambda value: _shortened((value - offset) / gain, doubt / gain),
        )
        # One constant cannot be converted for several gains.
        if len(pipeline.values.gains) == 1 or written == placed:
            yield written, scaling


def _with_statistics(scorer: Scorer, score: Score) -> list[Pipeline]:
    """Give the pipelines whose scaling gives the fitted gain and offset, the nearest first."""
    fitted, precision = score.guess.values, score.precision
    if not fitted.rescales or min(fitted.gains) <= 0:
        return []
    closeness = _CLOSE_IF_ROUNDED if precision.rounds else _CLOSE
    distances = {}
    for placed, scaling in _placements(score.guess, closeness):
        measured = summaries(scorer.setup, placed, scaling)
        for name in STATISTICS:
            trial = with_scaling(placed, replace(scaling, statistic=name), measured)
            gain_errors = np.divide(trial.values.gains, fitted.gains) - 1
            offset_errors = np.subtract(trial.values.offsets, fitted.offsets) / (1 + np.abs(fitted.offsets))
            distance = np.abs([gain_errors, offset_errors]).max()
            if distance < closeness and scorer.score(with_constants(trial)).fits:
                distances[trial] = max(distance, closeness / 4)
    return sorted(distances, key=distances.__getitem__)


def readings_of(scorer: Scorer, score: Score) -> list[Pipeline]:
    """Give the pipelines that this data cannot tell from a fitted one, the likeliest first."""
    pipeline, fill = score.guess, score.guess.fill
    is_minimum = fill not in _TYPED_FILLS and np.isclose(fill, scorer.setup.ranges[0].min(), 1e-6, 0)
    if pipeline.matrix and is_minimum:
        pipeline = pipeline.with_values(fills_with_minimum=True)
    from_data = _with_statistics(scorer, replace(score, guess=pipeline))
    if from_data and not _has_typed_gain(pipeline):
        # Constants that agree with a statistic to many digits were not typed by chance.
        return from_data
    # A window that is mapped to a range is also the min-max of any data that fills the window.
    is_clipped = pipeline.values.before != NO_LIMITS or pipeline.values.after != NO_LIMITS
    uses_mean = any(one.values.scaling and one.values.scaling.uses_mean for one in from_data)
    return [pipeline, *from_data] if is_clipped and not uses_mean else [*from_data, pipeline]
