"""Every output that one input voxel reaches. An impulse goes through the boxes of output that can read it."""

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, box_shape, box_start, native, one_voxel, whole
from napari_interp._core.threads import Progress
from napari_interp._core.tiles import tiles
from napari_interp._explain.linear import weights_alone
from napari_interp._kernels.antialiasing import Antialiased
from napari_interp._kernels.combined import Combined
from napari_interp._kernels.convolution import Convolution
from napari_interp._kernels.explanation import AxisTaps, taps_at
from napari_interp._kernels.job import COPY_VOXELS, Job
from napari_interp._kernels.operator import Operator, bounded_boxes
from napari_interp._kernels.points import Points
from napari_interp._kernels.separable import ByTables
from napari_interp._spatial.enclosing import enclosed_needs
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.transforms import Affine
from napari_interp._spatial.volume import geometry_of

KEPT_OUTPUTS = 2**15
"""Under border padding a corner voxel can reach millions of outputs, so only the heaviest are kept."""
LISTED_OUTPUTS = 1000
_LARGE_BOX, _SMALL_BOX, _CUBE = 2**22, 2**16, (1, 1, 1)
_FFT_NOISE = 1e-6

_needs_of: "weakref.WeakKeyDictionary[Plan, dict[Shape, Box]]" = weakref.WeakKeyDictionary()
"""What the boxes of each plan read. For a deformation that is slow to find, and the same for every voxel."""


@dataclass(frozen=True, eq=False)
class Reach:
    """The outputs of one input voxel, with the heaviest first."""

    outputs: Array
    """A row for each: its channel if the operator gives any, and its three indices."""
    weights: Array
    through_padding: Array
    """For each of the first `LISTED_OUTPUTS`, whether the edge rule takes one of its taps to the voxel."""
    count: int
    total: float
    """The sum of the weights. As `count` does, it includes the outputs that were not kept."""
    caveat: str


def reach_of(plan: Plan, index: Shape, progress: Progress | None = None) -> Reach:
    """Follow a voxel of a plan's source, whose index includes the leading axes. No voxel is read."""
    shape = plan.source.shape
    if len(index) != len(shape) or not all(0 <= at < length for at, length in zip(index, shape)):
        raise ValueError(f"voxel {index} lies outside an input of shape {shape}")
    operator, caveat = weights_alone(plan, index)
    traits = operator.traits
    outputs, weights = np.empty((0, len(traits.gives) + 3), int), np.empty(0)
    count, total = 0, 0.0
    for box, needed in _boxes_that_read(plan, operator, index[-3:], progress):
        impulse = np.zeros(traits.takes + box_shape(needed), native(plan.source.data.dtype))
        impulse[(*index[-3 - len(traits.takes) : -3], *np.subtract(index[-3:], box_start(needed)))] = 1
        response = Job(operator, impulse, traits.dtype, box_start(needed)).compute(box).astype(np.float64)
        is_reached = np.abs(response) > _noise_of(operator)
        found, more = np.argwhere(is_reached), response[is_reached]
        found[:, -3:] += box_start(box)
        count, total = count + len(more), total + float(more.sum())
        outputs, weights = np.concatenate([outputs, found]), np.concatenate([weights, more])
        kept = np.argsort(-np.abs(weights), kind="stable")[:KEPT_OUTPUTS]
        outputs, weights = outputs[kept], weights[kept]
    is_padded = _padding_test(_first_part(operator), index[-3:])
    padded = [is_padded(output) for output in outputs[:LISTED_OUTPUTS, -3:].tolist()]
    return Reach(outputs, weights, np.array(padded, bool), count, total, caveat)


def _noise_of(operator: Operator) -> float:
    """The largest value that an output can have although it does not read the impulse."""
    if isinstance(operator, Convolution) and operator.form == "fft":
        return _FFT_NOISE * float(np.abs(operator.weight).max())
    return 0.0


def _boxes_that_read(
    plan: Plan, operator: Operator, voxel: Shape, progress: Progress | None
) -> Iterator[tuple[Box, Box]]:
    """Boxes of the output whose input holds the voxel, each with that input."""
    known = _needs_of.setdefault(plan, {})

    def holds_voxel(needed: Box) -> bool:
        return all(run.start <= at < run.stop for run, at in zip(needed, voxel))

    def may_read(box: Box) -> bool:
        if isinstance(first := _first_part(operator), ByTables):
            # Under circular padding, what a box at the edge needs spans the axis, but its taps do not.
            return all((table.index[run] == at).any() for table, run, at in zip(first.tables, box, voxel))
        if (key := box_start(box) + box_shape(box)) not in known:
            known[key] = _bound_on_needs(plan, operator, box)
        return holds_voxel(known[key])

    large = tiles(whole(operator.traits.shape), _LARGE_BOX, _CUBE)
    for done, region in enumerate(large):
        for box in tiles(region, _SMALL_BOX, _CUBE) if may_read(region) else ():
            if progress:
                progress(done / len(large))
            if may_read(box):
                yield from (
                    part for part in bounded_boxes(operator, box, COPY_VOXELS) if holds_voxel(part[1])
                )


def _bound_on_needs(plan: Plan, operator: Operator, box: Box) -> Box:
    if isinstance(operator, Points) and not isinstance(plan.transform, Affine | None):
        return enclosed_needs(operator, plan.transform, geometry_of(plan.source), plan.geometry, box)
    return operator.needs(box)


def _first_part(operator: Operator) -> Operator:
    """The operator, or the part of it that says where the taps lie."""
    if isinstance(operator, Antialiased):
        return operator.plain
    return operator.parts[0] if isinstance(operator, Combined) else operator


def _padding_test(operator: Any, voxel: Shape) -> Callable[[Shape], bool]:
    """A function that says whether an output has a tap that lands on the voxel only by the edge rule."""

    def taps_along(axis: int, place: Any) -> AxisTaps:
        if isinstance(operator, Points):
            return taps_at(place, operator.input_shape[axis], operator.sampling)
        if isinstance(operator, Convolution):
            return operator.stencil.taps(axis, place, np.ones(operator.stencil.kernel[axis]))
        taps: AxisTaps = operator.tables[axis].taps(place)
        return taps

    @cache
    def is_padded_along(axis: int, place: Any) -> bool:
        taps = taps_along(axis, place)
        return bool((taps.padding & (taps.voxel == voxel[axis]) & (taps.weight != 0)).any())

    def is_padded(output: Shape) -> bool:
        if not isinstance(operator, Points | Convolution | ByTables):
            return False
        places = (
            operator.positions.at(one_voxel(output)).ravel().tolist()
            if isinstance(operator, Points)
            else output
        )
        return any(map(is_padded_along, range(3), places))

    return is_padded
