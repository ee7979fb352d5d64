"""All that the Probe shows of one input voxel: the outputs that it reaches, in their layer's indices."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, one_voxel
from napari_interp._core.padding import is_padding
from napari_interp._core.threads import Progress
from napari_interp._explain.probe.inset import Patch, patch_of_outputs
from napari_interp._explain.probe.reach import Reach, reach_of
from napari_interp._gui.layers.caches import cache_of
from napari_interp._gui.layers.expectations import Expectation
from napari_interp._gui.layers.volumes import data_of, layer_geometry
from napari_interp._gui.probing.probed import source_of
from napari_interp._spatial.geometry import map_points
from napari_interp._spatial.orientation import reoriented
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import geometry_of


@dataclass(frozen=True, eq=False)
class Reached:
    """The outputs of a voxel of an input's layer."""

    index: Shape
    reach: Reach
    outputs: Array
    """The reach's outputs, with the three indices that they have in the result's layer."""
    around: Patch | None
    heading: str


def input_of(layer: Any) -> Any:
    """The layer that holds the input voxels of a result, or None. Counts lie on the input's grid."""
    return layer if cache_of(layer).counted else source_of(layer)


def _mapped(matrix: Array, indices: Any) -> Array:
    """Indices whose last three have gone through a matrix that turns and flips axes."""
    mapped = np.array(indices)
    mapped[..., -3:] = np.rint(map_points(matrix, mapped[..., -3:]))
    return mapped


def _heading(plan: Plan, index: Shape, voxel: Shape) -> str:
    value = np.asarray(plan.source.data[one_voxel(voxel)])
    amount = f"{float(value.item()):.6g} {plan.source.description.unit or ''}".strip()
    heading = f"Input voxel {', '.join(map(str, index))} holds {amount}."
    if plan.padding is not None and is_padding(value, plan.padding).any():
        return f"{heading} That is the scanner's padding, so the fill is read in its place."
    return heading


def _patch(
    read: Callable[[Box], Any], shape: Shape, item: Shape, reach: Reach, outputs: Array, axis: int
) -> Patch | None:
    """Show the volume of the result that holds the heaviest output."""
    if not reach.count:
        return None
    channel = outputs[0, :-3]
    leading = one_voxel((*item, *channel.tolist()))[len(item) + len(channel) + 3 - len(shape) :]
    is_shown = (outputs[:, :-3] == channel).all(axis=1)

    def read_volume(box: Box) -> Array:
        values = np.asarray(read(leading + box))
        return values.reshape(values.shape[-3:])

    return patch_of_outputs(read_volume, shape[-3:], outputs[is_shown, -3:], reach.weights[is_shown], axis)


def _of_plan(plan: Plan, to_plan: Array, index: Shape, sliced: int, progress: Progress) -> Reached:
    voxel = tuple(_mapped(to_plan, index).tolist())
    reach = reach_of(plan, voxel, progress)
    item = voxel[: -3 - len(plan.operator.traits.takes)]
    around = _patch(plan.compute, plan.shape, item, reach, reach.outputs, sliced)
    return Reached(index, reach, reach.outputs, around, _heading(plan, index, voxel))


def _of_expectation(
    expected: Expectation, data: Any, index: Shape, sliced: int, progress: Progress
) -> Reached:
    item, *voxel = (0,) * (5 - len(index)) + tuple(_mapped(np.linalg.inv(expected.to_source), index).tolist())
    plan = expected.plan(item)
    reach = reach_of(plan, tuple(voxel), progress)
    outputs = _mapped(np.linalg.inv(expected.to_output), reach.outputs)
    leading = (item, *voxel[: 1 - len(plan.operator.traits.takes)])
    around = _patch(data.__getitem__, expected.shape, leading, reach, outputs, sliced)
    reach = replace(reach, caveat=f"These are the weights of {expected.text}.")
    return Reached(index, reach, outputs, around, _heading(plan, index, tuple(voxel)))


def reacher(layer: Any) -> Callable[[Shape, int, Progress], Reached]:
    """Give what a worker calls with a voxel of a layer's input, the axis that is sliced and its progress."""
    known = cache_of(layer)
    if known.expectation:
        return partial(_of_expectation, known.expectation, data_of(layer))
    plan = known.counted or known.plan
    assert plan is not None
    # A plan may have put its source's axes in another order.
    grid = layer_geometry(input_of(layer))
    planned = reoriented(grid, geometry_of(plan.source).orientation)
    return partial(_of_plan, plan, planned.world_to_index @ grid.affine)
