"""All that the Probe shows of one voxel, of our own result or of another tool's output."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape, one_voxel
from napari_interp._explain.conventions import normalised
from napari_interp._explain.probe.inset import Patch, patch
from napari_interp._explain.probe.line import Profile, profile
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.caches import cache_of
from napari_interp._gui.layers.expectations import Expectation
from napari_interp._gui.session import layer_with
from napari_interp._kernels.explanation import Explanation
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.scores import sampled_scores


@dataclass(frozen=True, eq=False)
class Probed:
    """The taps behind a voxel of a layer."""

    index: Shape
    explained: Explanation
    value: float
    in_grid: Array | None
    """The sample's position as a normalised x, y, z. A filter has none."""
    line: Profile | None
    around: Patch | None
    source_unit: str | None
    unit: str | None
    winner: int | None = None
    """For labels that were made from scores, the class whose score is explained."""
    heading: str = ""
    to_source: Array = field(default_factory=lambda: np.eye(4))
    """The matrix from the taps' indices to those of the source's layer."""


def _of_plan(plan: Plan, data: Any, index: Shape, axis: int, sliced: int) -> Probed:
    if plan.gives_labels:
        winner = int(plan.compute(one_voxel(index)).item())
        of_winner = _of_plan(sampled_scores(plan), None, (*index[:-3], winner, *index[-3:]), axis, sliced)
        return replace(
            of_winner,
            index=index,
            winner=winner,
            heading=f"Class {winner} scores highest. This is its score.\n",
        )
    explained, in_grid = plan.job.explain(index), None
    value = data[index] if isinstance(data, np.ndarray) else plan.compute(one_voxel(index))
    if explained.axes[0].sampling:
        with np.errstate(invalid="ignore"):
            in_grid = normalised(explained.position, plan.source.shape[-3:], plan.align_corners)
    line, around = profile(plan, index, explained, axis), patch(plan, index, explained, sliced)
    units = plan.source.description.unit, plan.description.unit
    probed = Probed(index, explained, value.item(), in_grid, line, around, *units)
    if not explained.depths:
        return probed
    heading = f"Values are signed distances, which are positive inside label {explained.total:.15g}.\n"
    return replace(probed, source_unit="mm", heading=heading)


def _of_expectation(expected: Expectation, index: Shape, axis: int, sliced: int) -> Probed:
    voxel, axes = expected.voxel_at(index), map(expected.stored_axis, (axis, sliced))
    probed = _of_plan(expected.plan(voxel[0]), expected.output[voxel[0]], voxel[1:], *axes)
    heading = (
        f"Voxel {voxel} of the tool's output is {probed.value - probed.explained.total:+.4g} from "
        f"{expected.text}. Indices are in the tensors' own order.\n"
    )
    return replace(probed, index=index, heading=heading, to_source=expected.to_source)


def shape_of(layer: Any) -> Shape | None:
    """The shape of a layer that can be explained, or else None."""
    if counted := cache_of(layer).counted:
        return counted.source.shape
    known = cache_of(layer).expectation or origins.plan_of(layer)
    return None if known is None else known.shape


def source_of(layer: Any) -> Any:
    if expected := cache_of(layer).expectation:
        return layer_with(expected.source)
    return origins.source_of(layer)


def prober(layer: Any) -> Callable[[Shape, int, int], Probed]:
    """Give what a worker calls with a voxel of a layer, the axis of the plot and the axis that is sliced."""
    if expected := cache_of(layer).expectation:
        return partial(_of_expectation, expected)
    plan = origins.plan_of(layer)
    assert plan is not None
    return partial(_of_plan, plan, layer.data)
