"""Fit the numbers of a pipeline, and shorten them to those that a person would have typed."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from napari_interp._inspection.diagnosis.convention import ABRUPT_EDGES
from napari_interp._inspection.diagnosis.judging.scoring import Scorer
from napari_interp._inspection.diagnosis.pipeline import (
    NO_LIMITS,
    Axis,
    Limits,
    Pipeline,
    Resizing,
    Values,
    Warping,
)
from napari_interp._inspection.diagnosis.search.fitting import NUDGE, descend, short_numbers, significant
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.sampling import FILLING_EDGES


@dataclass(frozen=True)
class Number:
    """One number of a pipeline: how to change it, by how much to find a slope, and its simpler values."""

    value: float
    put: Callable[[Pipeline, float], Pipeline]
    nudge: float
    simpler: Sequence[float]


def with_values(pipeline: Pipeline, **changes: Any) -> Pipeline:
    return replace(pipeline, values=replace(pipeline.values, **changes))


def with_geometry(pipeline: Pipeline, **changes: Any) -> Pipeline:
    return replace(pipeline, geometry=replace(pipeline.geometry, **changes))


def with_axis(pipeline: Pipeline, place: int, axis: Axis) -> Pipeline:
    assert isinstance(pipeline.geometry, Resizing)
    axes = pipeline.geometry.axes
    return with_geometry(pipeline, axes=(*axes[:place], axis, *axes[place + 1 :]))


def with_fill(pipeline: Pipeline, fill: float) -> Pipeline:
    if isinstance(pipeline.geometry, Warping):
        return with_geometry(pipeline, convention=replace(pipeline.geometry.convention, fill=fill))
    return with_geometry(pipeline, fill=fill)


def _shorter(value: float) -> list[float]:
    return [significant(value, digits) for digits in range(1, 10)]


def _put_limit(name: str, side: int, pipeline: Pipeline, value: float) -> Pipeline:
    limits = list(getattr(pipeline.values, name))
    limits[side] = value
    return with_values(pipeline, **{name: tuple(limits)})


def _limits(name: str, limits: Limits, nudge: float) -> Iterator[Number]:
    for side, limit in enumerate(limits):
        if math.isfinite(limit):
            yield Number(
                limit, partial(_put_limit, name, side), nudge, [NO_LIMITS[side], 0.0, *_shorter(limit)]
            )


def uses_fill(geometry: Resizing | Warping) -> bool:
    if isinstance(geometry, Warping):
        return geometry.convention.edge in FILLING_EDGES
    padded = any(axis.is_padded_before and axis.pad == "zeros" for axis in geometry.axes)
    return padded or any(axis.convention.edge in FILLING_EDGES for axis in geometry.axes)


def value_numbers(pipeline: Pipeline, scorer: Scorer) -> Iterator[Number]:
    values, spread = pipeline.values, 1e-3 * float(np.nanstd(scorer.actual))
    (gain, *_), (offset, *_) = values.gains, values.offsets
    yield Number(
        gain, lambda old, new: with_values(old, gains=(new,)), 1e-3 * gain, [1.0, *short_numbers(gain)]
    )
    offsets = [
        0.0,
        *(
            short
            for pair in zip(_shorter(offset), _shorter(offset / gain))
            for short in (pair[0], pair[1] * gain)
        ),
    ]
    yield Number(offset, lambda old, new: with_values(old, offsets=(new,)), spread, offsets)
    yield from _limits("before", values.before, 10 * spread / abs(gain))
    if uses_fill(pipeline.geometry) and math.isfinite(fill := pipeline.geometry.fill):
        lowest = float(scorer.scene.ranges[0].min())
        yield Number(
            fill,
            with_fill,
            spread / abs(gain),
            [0.0, round(fill, 0), lowest, -offset / gain, *_shorter(fill)],
        )


def limits_after(pipeline: Pipeline) -> Iterator[Number]:
    """These are read off the output, so they are only ever shortened."""
    return _limits("after", pipeline.values.after, 0.0)


def _put_line(place: int, part: int, pipeline: Pipeline, value: float) -> Pipeline:
    assert isinstance(pipeline.geometry, Resizing)
    axis = pipeline.geometry.axes[place]
    start, step = axis.line or (0.0, 1.0)
    return with_axis(
        pipeline, place, replace(axis, line=(start, max(value, 1e-3)) if part else (value, step))
    )


def usual_starts(axis: Axis, step: float) -> list[float]:
    """Give the starts that keep the first centre, the first face and the middle in place."""
    return [0.0, (step - 1) / 2, (axis.width - 1 - step * (axis.count - 1)) / 2]


def _put_entry(row: int, column: int, pipeline: Pipeline, value: float) -> Pipeline:
    assert isinstance(pipeline.geometry, Warping)
    matrix = np.array(pipeline.geometry.matrix)
    matrix[row, column] = value
    return with_geometry(pipeline, matrix=as_rows(matrix))


def as_rows(matrix: Array) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, (matrix[:3] + 0.0).tolist()))


def place_numbers(pipeline: Pipeline, scorer: Scorer) -> Iterator[Number]:
    """List the numbers that place the outputs. A sampler that only copies has no slope to follow."""
    geometry, scene = pipeline.geometry, scorer.scene
    if isinstance(geometry, Resizing):
        for place, axis in enumerate(geometry.axes):
            if axis.line and not axis.convention.picks:
                start, step = axis.line
                steps = [axis.width / axis.count, *short_numbers(step), *_shorter(step)]
                yield Number(step, partial(_put_line, place, 1), NUDGE / axis.count, steps)
                starts = [*usual_starts(axis, step), *_shorter(start)]
                yield Number(start, partial(_put_line, place, 0), NUDGE, starts)
    elif not geometry.convention.picks:
        for (row, column), entry in np.ndenumerate(geometry.matrix):
            count = (*scene.counts, 1)[column]
            if scene.lengths[row] > 1 and (column == 3 or count > 1):
                simpler = [round(entry, 0) + 0.0, round(entry, 2), significant(entry, 9)]
                yield Number(float(entry), partial(_put_entry, row, column), NUDGE / count, simpler)


def _smooth(pipeline: Pipeline, like: Pipeline | None = None) -> Pipeline:
    """Take away the edge rules that jump, which have no slope to follow, or put back those of `like`."""

    def changed(convention: Any, original: Any) -> Any:
        smooth = "mirror" if convention.kernel == "spline" or convention.edge != "itk" else "border"
        edge = smooth if convention.edge in ABRUPT_EDGES else convention.edge
        return replace(convention, edge=original.edge if like else edge)

    geometry: Any = pipeline.geometry
    original: Any = (like or pipeline).geometry
    if isinstance(geometry, Warping):
        return with_geometry(pipeline, convention=changed(geometry.convention, original.convention))
    pairs = zip(geometry.axes, original.axes)
    axes = (replace(axis, convention=changed(axis.convention, old.convention)) for axis, old in pairs)
    return with_geometry(pipeline, axes=tuple(axes))


def _put_all(pipeline: Pipeline, numbers: list[Number], values: Array) -> Pipeline:
    for number, value in zip(numbers, values.tolist()):
        pipeline = number.put(pipeline, value)
    return pipeline


def fitted(scorer: Scorer, pipeline: Pipeline, numbers: list[Number]) -> Pipeline:
    start, nudges = (np.array([getattr(number, name) for number in numbers]) for name in ("value", "nudge"))
    make = partial(_put_all, pipeline, numbers)
    return make(descend(scorer, make, start, nudges))


def polished(scorer: Scorer, pipeline: Pipeline) -> Pipeline:
    """Fit all of the numbers together."""
    smooth = _smooth(pipeline)
    numbers = [*value_numbers(smooth, scorer), *place_numbers(smooth, scorer)]
    return _smooth(fitted(scorer, smooth, numbers), like=pipeline)


def shortened(scorer: Scorer, pipeline: Pipeline) -> Pipeline:
    """Give each number the first of its simpler values that fits about as well."""
    precision = scorer.evidence.levels[0][0]
    limit = 1.01 * scorer.loss(scorer.expected(pipeline)) + 0.5 * math.sqrt(precision.position_eps)
    for listed in (
        partial(place_numbers, scorer=scorer),
        partial(value_numbers, scorer=scorer),
        limits_after,
    ):
        # A number's simpler values can depend on those before it, and a limit that is dropped leaves the list.
        for place in range(-len(list(listed(pipeline))), 0):
            number = list(listed(pipeline))[place]
            near = (value for value in dict.fromkeys(number.simpler) if _is_near(value, number))
            trials = (number.put(pipeline, float(value)) for value in near)
            pipeline = next(
                (trial for trial in trials if scorer.loss(scorer.expected(trial)) <= limit), pipeline
            )
    return pipeline


def _is_near(value: float, number: Number) -> bool:
    return math.isinf(value) or number.nudge == 0 or abs(value - number.value) <= 20 * abs(number.nudge)


def line_through(samples: Array, actual: Array) -> tuple[float, float]:
    """Fit a gain and an offset. Samples that do not vary leave the gain at 1."""
    if not len(samples):
        return 1.0, 0.0
    centred = samples - samples.mean()
    gain = float(centred @ actual / (centred @ centred)) if centred.any() else 1.0
    gain = gain if math.isfinite(gain) and gain != 0 else 1.0
    return gain, float(actual.mean() - gain * samples.mean())


def regressed(
    scorer: Scorer, pipeline: Pipeline, ends: Limits, before: Limits, by_rank: bool = False
) -> Pipeline:
    """Fit the gain and the offset to the voxels that lie strictly between the output's two `ends`."""
    samples = scorer.expected(
        replace(pipeline, values=Values(before, pipeline.values.integers, padding=math.nan))
    )
    is_usable = np.isfinite(samples) & np.isfinite(scorer.actual)
    samples, actual = samples[is_usable], scorer.actual[is_usable]
    if by_rank:
        # Values that were clipped first stand out from a line, but keep their order.
        order = 1 if line_through(samples, actual)[0] > 0 else -1
        samples, actual = np.sort(samples)[::order], np.sort(actual)
    low, high = ends
    margin = np.nan_to_num(high - low, posinf=0) * (0.15 if by_rank else 1e-5)
    is_between = (actual > low + margin) & (actual < high - margin)
    kept = is_between if len(np.unique(actual[is_between])) >= 4 else np.ones(len(actual), bool)
    gain, offset = line_through(samples[kept], actual[kept])
    return with_values(pipeline, before=before, gains=(gain,), offsets=(offset,), after=ends)


def _unscaled(ends: Limits, values: Values) -> Limits:
    low, high = sorted((end - values.offsets[0]) / values.gains[0] for end in ends)
    return low, high


def _plateaus(actual: Array, ends: Limits) -> Limits:
    """Find where values pile up near each end. A kernel that rings overshoots the limits of an earlier clip."""
    if not ends[0] < ends[1]:
        return ends
    counts, edges = np.histogram(actual[np.isfinite(actual)].astype(np.float64), 200, ends)
    found = []
    for end, bins in zip(ends, (np.arange(60), np.arange(140, 200))):
        peak = bins[counts[bins].argmax()]
        is_plateau = counts[peak] > 4 * np.median(counts[bins]) + 8
        found.append(
            float(np.median(actual[(actual >= edges[peak]) & (actual <= edges[peak + 1])]))
            if is_plateau
            else end
        )
    return found[0], found[1]


def _clipped_first(scorer: Scorer, pipeline: Pipeline, limits: Limits) -> Pipeline:
    """Fit a gain and an offset, where the input was clipped to what became these limits."""
    pipeline = regressed(scorer, pipeline, limits, NO_LIMITS, by_rank=True)
    for _ in range(3):
        pipeline = regressed(scorer, pipeline, limits, _unscaled(limits, pipeline.values))
    return pipeline


def with_fitted_values(scorer: Scorer, pipeline: Pipeline, ends: Limits) -> Pipeline:
    """Fit what was done to the values. The result is clipped to the output's `ends`, which never does harm."""

    def settled(trial: Pipeline) -> Pipeline:
        return fitted(scorer, trial, list(value_numbers(trial, scorer)))

    def loss(trial: Pipeline) -> float:
        return scorer.loss(scorer.expected(trial))

    plain = settled(regressed(scorer, pipeline, ends, NO_LIMITS))
    if scorer.score(plain).fits:
        return plain
    if pipeline.values.before != NO_LIMITS:
        clipped = with_values(pipeline, after=ends)
    else:
        guesses = dict.fromkeys([ends, _plateaus(scorer.actual, ends)])
        clipped = min(
            (with_values(_clipped_first(scorer, pipeline, at), after=ends) for at in guesses), key=loss
        )
    if loss(clipped) > 1.05 * loss(plain):
        return plain
    clipped = settled(clipped)
    return clipped if loss(clipped) < 0.9 * loss(plain) else plain
