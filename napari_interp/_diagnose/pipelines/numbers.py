"""Fit the numbers of a pipeline, and shorten them to those that a person would have typed."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.convention import ABRUPT_EDGES, Convention
from napari_interp._diagnose.judging.scoring import Scorer
from napari_interp._diagnose.pipeline import NO_LIMITS, Axis, Pipeline, Resizing, Warping, as_rows
from napari_interp._diagnose.search.fitting import NUDGE, descend, short_numbers, significant

_NEAR = 20
"""A simpler value is tried only within this many nudges of the fitted one."""


@dataclass(frozen=True)
class Number:
    """One number of a pipeline: how to change it, by how much to find a slope, and its simpler values."""

    value: float
    put: Callable[[Pipeline, float], Pipeline]
    nudge: float
    simpler: Sequence[float]

    def near_values(self) -> list[float]:
        reach = _NEAR * abs(self.nudge)
        return [
            one for one in dict.fromkeys(self.simpler) if math.isinf(one) or abs(one - self.value) <= reach
        ]


def _shorter(value: float) -> list[float]:
    return [significant(value, digits) for digits in range(1, 10)]


def _nudge_of_output(scorer: Scorer) -> float:
    return 1e-3 * scorer.magnitude / 4


def scale_numbers(pipeline: Pipeline, scorer: Scorer) -> list[Number]:
    """List the gain and the offset. The offset is short itself, or was before the gain."""
    (gain,), (offset,) = pipeline.values.gains, pipeline.values.offsets
    pairs = zip(_shorter(offset), (gain * short for short in _shorter(offset / gain)))
    offsets = [0.0, *(short for pair in pairs for short in pair)]
    return [
        Number(
            gain, lambda old, new: old.with_values(gains=(new,)), 1e-3 * gain, [1.0, *short_numbers(gain)]
        ),
        Number(offset, lambda old, new: old.with_values(offsets=(new,)), _nudge_of_output(scorer), offsets),
    ]


def _put_limit(when: str, side: int, pipeline: Pipeline, value: float) -> Pipeline:
    limits = list(getattr(pipeline.values, when))
    limits[side] = value
    return pipeline.with_values(**{when: tuple(limits)})


def _limits(when: str, pipeline: Pipeline, scorer: Scorer) -> list[Number]:
    """List the limits of the clip "before" or "after". The simplest limit is none."""
    nudge = 10 * _nudge_of_output(scorer) / (abs(pipeline.values.gains[0]) if when == "before" else 1)
    return [
        Number(limit, partial(_put_limit, when, side), nudge, [NO_LIMITS[side], 0.0, *_shorter(limit)])
        for side, limit in enumerate(getattr(pipeline.values, when))
        if math.isfinite(limit)
    ]


def _fill(pipeline: Pipeline, scorer: Scorer) -> list[Number]:
    geometry, (gain,), (offset,) = pipeline.geometry, pipeline.values.gains, pipeline.values.offsets
    if not (pipeline.has_fill and math.isfinite(fill := geometry.fill)):
        return []
    simpler = [0.0, round(fill, 0), float(scorer.scene.ranges[0].min()), -offset / gain, *_shorter(fill)]
    return [Number(fill, Pipeline.with_fill, _nudge_of_output(scorer) / abs(gain), simpler)]


def value_numbers(pipeline: Pipeline, scorer: Scorer) -> list[Number]:
    """List the numbers that are fitted among the values. A warp's fill is fitted with its edge rule."""
    fill = _fill(pipeline, scorer) if isinstance(pipeline.geometry, Resizing) else []
    return scale_numbers(pipeline, scorer) + _limits("before", pipeline, scorer) + fill


def usual_starts(axis: Axis, step: float) -> list[float]:
    """Give the starts that keep the first centre, the first face and the middle in place."""
    return [0.0, (step - 1) / 2, (axis.width - 1 - step * (axis.count - 1)) / 2]


def _put_line(place: int, is_step: bool, pipeline: Pipeline, value: float) -> Pipeline:
    assert isinstance(pipeline.geometry, Resizing)
    axis = pipeline.geometry.axes[place]
    start, step = axis.line or (0.0, 1.0)
    return pipeline.with_axis(
        place, replace(axis, line=(start, max(value, 1e-3)) if is_step else (value, step))
    )


def _put_entry(row: int, column: int, pipeline: Pipeline, value: float) -> Pipeline:
    assert isinstance(pipeline.geometry, Warping)
    matrix = np.array(pipeline.geometry.matrix)
    matrix[row, column] = value
    return pipeline.with_geometry(matrix=as_rows(matrix))


def place_numbers(pipeline: Pipeline, scorer: Scorer) -> Iterator[Number]:
    """List the numbers that place the outputs. A sampler that only copies has no slope to follow."""
    geometry, scene = pipeline.geometry, scorer.scene
    if isinstance(geometry, Resizing):
        for place, axis in enumerate(geometry.axes):
            if axis.line and not axis.convention.picks:
                start, step = axis.line
                steps = [axis.width / axis.count, *short_numbers(step), *_shorter(step)]
                yield Number(step, partial(_put_line, place, True), NUDGE / axis.count, steps)
                starts = [*usual_starts(axis, step), *_shorter(start)]
                yield Number(start, partial(_put_line, place, False), NUDGE, starts)
    elif not geometry.convention.picks:
        for (row, column), entry in np.ndenumerate(geometry.matrix):
            count = (*scene.counts, 1)[column]
            if scene.lengths[row] > 1 and (column == 3 or count > 1):
                simpler = [round(entry, 0) + 0.0, round(entry, 2), significant(entry, 9)]
                yield Number(float(entry), partial(_put_entry, row, column), NUDGE / count, simpler)


def smoothed(convention: Convention) -> Convention:
    """Replace an edge rule that jumps, and so has no slope to follow, with one that is the same inside."""
    if convention.edge not in ABRUPT_EDGES:
        return convention
    is_clamped = convention.edge == "itk" and convention.kernel != "spline"
    return replace(convention, edge="border" if is_clamped else "mirror")


def _put_all(pipeline: Pipeline, numbers: list[Number], values: Array) -> Pipeline:
    for number, value in zip(numbers, values.tolist()):
        pipeline = number.put(pipeline, value)
    return pipeline


def fitted(scorer: Scorer, pipeline: Pipeline, numbers: list[Number]) -> Pipeline:
    start, nudges = np.array([(number.value, number.nudge) for number in numbers]).T
    make = partial(_put_all, pipeline, numbers)
    return make(descend(scorer, make, start, nudges))


def polished(scorer: Scorer, pipeline: Pipeline, *, keeps_values: bool = False) -> Pipeline:
    """Fit all of the numbers together, or only those that place the outputs."""
    conventions = pipeline.geometry.conventions
    smooth = pipeline.with_conventions([smoothed(convention) for convention in conventions])
    numbers = [*([] if keeps_values else value_numbers(smooth, scorer)), *place_numbers(smooth, scorer)]
    return fitted(scorer, smooth, numbers).with_conventions(conventions) if numbers else pipeline


def shortened(scorer: Scorer, pipeline: Pipeline) -> Pipeline:
    """Give each number the first of its simpler values that fits about as well."""
    limit = 1.01 * scorer.loss_of(pipeline) + 0.5 * math.sqrt(scorer.evidence.levels[0][0].position_eps)
    for listed in (
        place_numbers,
        scale_numbers,
        partial(_limits, "before"),
        _fill,
        partial(_limits, "after"),
    ):
        # A number's simpler values can depend on those before it, and a dropped limit leaves the list.
        for place in range(-len(list(listed(pipeline, scorer))), 0):
            number = list(listed(pipeline, scorer))[place]
            trials = (number.put(pipeline, float(value)) for value in number.near_values())
            pipeline = next((trial for trial in trials if scorer.loss_of(trial) <= limit), pipeline)
    return pipeline
