"""The numbers of a pipeline with steps, each with the simpler values that a person might have typed."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from napari_interp._diagnose.judging.scoring import Scorer
from napari_interp._diagnose.pipeline import NO_LIMITS, AxisSteps, Pipeline, as_rows
from napari_interp._diagnose.search.fitting import (
    NUDGE,
    FreeNumber,
    fitted,
    short_numbers,
    shorter,
    significant,
    smooth,
)

_NEAR = 20
"""A simpler value is tried only within this many nudges of the fitted one."""


def _nudge_of_output(scorer: Scorer) -> float:
    return 1e-3 * scorer.magnitude / 4


def scale_numbers(pipeline: Pipeline, scorer: Scorer) -> list[FreeNumber]:
    """List the gain and the offset. The offset is short itself, or was before the gain."""
    (gain,), (offset,) = pipeline.values.gains, pipeline.values.offsets
    gains, offsets = [1.0, *short_numbers(gain)], [0.0]
    for after_gain, before_gain in zip(shorter(offset), shorter(offset / gain)):
        offsets += [after_gain, gain * before_gain]
    nudge = _nudge_of_output(scorer)
    return [
        FreeNumber(gain, lambda old, new: old.with_values(gains=(new,)), 1e-3 * gain, gains),
        FreeNumber(offset, lambda old, new: old.with_values(offsets=(new,)), nudge, offsets),
    ]


def _put_limit(when: str, side: int, pipeline: Pipeline, value: float) -> Pipeline:
    limits = list(getattr(pipeline.values, when))
    limits[side] = value
    return pipeline.with_values(**{when: tuple(limits)})


def _limits(when: str, pipeline: Pipeline, scorer: Scorer) -> list[FreeNumber]:
    """List the limits of the clip "before" or "after". The simplest limit is none."""
    nudge = 10 * _nudge_of_output(scorer) / (abs(pipeline.values.gains[0]) if when == "before" else 1)
    return [
        FreeNumber(limit, partial(_put_limit, when, side), nudge, [NO_LIMITS[side], 0.0, *shorter(limit)])
        for side, limit in enumerate(getattr(pipeline.values, when))
        if math.isfinite(limit)
    ]


def _fill(pipeline: Pipeline, scorer: Scorer) -> list[FreeNumber]:
    fill = pipeline.fill
    (gain,) = pipeline.values.gains
    (offset,) = pipeline.values.offsets
    if not (pipeline.has_fill and math.isfinite(fill)):
        return []
    simpler = [0.0, round(fill, 0), float(scorer.setup.ranges[0].min()), -offset / gain, *shorter(fill)]
    return [FreeNumber(fill, Pipeline.with_fill, _nudge_of_output(scorer) / abs(gain), simpler)]


def value_numbers(pipeline: Pipeline, scorer: Scorer) -> list[FreeNumber]:
    """List the numbers that are fitted among the values. A warp's fill is fitted with its edge rule."""
    fill = _fill(pipeline, scorer) if pipeline.axes else []
    return scale_numbers(pipeline, scorer) + _limits("before", pipeline, scorer) + fill


def usual_starts(axis: AxisSteps, step: float) -> list[float]:
    """Give the starts that keep the first centre, the first face and the middle in place."""
    return [0.0, (step - 1) / 2, (axis.width - 1 - step * (axis.count - 1)) / 2]


def _put_line(place: int, is_step: bool, pipeline: Pipeline, value: float) -> Pipeline:
    axis = pipeline.axes[place]
    start, step = axis.start_and_step
    line = (start, max(value, 1e-3)) if is_step else (value, step)
    return pipeline.with_axis(place, replace(axis, line=line))


def _put_entry(row: int, column: int, pipeline: Pipeline, value: float) -> Pipeline:
    matrix = np.array(pipeline.matrix)
    matrix[row, column] = value
    return replace(pipeline, matrix=as_rows(matrix))


def place_numbers(pipeline: Pipeline, scorer: Scorer) -> Iterator[FreeNumber]:
    """List the numbers that place the outputs. A sampler that only copies has no slope to follow."""
    for place, axis in enumerate(pipeline.axes):
        if axis.line and not axis.convention.picks:
            start, step = axis.line
            steps = [axis.width / axis.count, *short_numbers(step), *shorter(step)]
            yield FreeNumber(step, partial(_put_line, place, True), NUDGE / axis.count, steps)
            starts = [*usual_starts(axis, step), *shorter(start)]
            yield FreeNumber(start, partial(_put_line, place, False), NUDGE, starts)
    for (row, column), entry in np.ndenumerate(pipeline.matrix):
        count = (*scorer.setup.counts, 1)[column]
        has_effect = scorer.setup.lengths[row] > 1 and (column == 3 or count > 1)
        if has_effect and not pipeline.sampler.picks:
            simpler = [round(entry, 0) + 0.0, round(entry, 2), significant(entry, 9)]
            yield FreeNumber(float(entry), partial(_put_entry, row, column), NUDGE / count, simpler)


def polished(scorer: Scorer, pipeline: Pipeline, *, keeps_values: bool = False) -> Pipeline:
    """Fit all of the numbers together, or only those that place the outputs."""
    start = smooth(pipeline)
    numbers = [*([] if keeps_values else value_numbers(start, scorer)), *place_numbers(start, scorer)]
    return fitted(scorer, start, numbers).with_conventions(pipeline.conventions) if numbers else pipeline


def shortened(scorer: Scorer, pipeline: Pipeline) -> Pipeline:
    """Give each number the first of its simpler values that fits about as well."""
    limit = 1.01 * scorer.loss_of(pipeline) + 0.5 * math.sqrt(scorer.evidence.levels[0][0].position_eps)
    clip_before, clip_after = partial(_limits, "before"), partial(_limits, "after")
    for listed in (place_numbers, scale_numbers, clip_before, _fill, clip_after):
        for place in range(-len(list(listed(pipeline, scorer))), 0):
            number = list(listed(pipeline, scorer))[place]
            for value in dict.fromkeys(number.simpler):
                is_near = math.isinf(value) or abs(value - number.value) <= _NEAR * abs(number.nudge)
                if is_near and scorer.loss_of(trial := number.put(pipeline, float(value))) <= limit:
                    pipeline = trial
                    break
    return pipeline
