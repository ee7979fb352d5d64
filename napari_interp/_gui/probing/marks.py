"""A voxel's taps on the source, or its outputs on the result: in the patient, and as a layer of points."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._gui.layers.placement import Placement
from napari_interp._gui.layers.view import Screen
from napari_interp._gui.layers.volumes import add_layer, layer_geometry
from napari_interp._gui.planes.state import ReachLook
from napari_interp._gui.probing.probed import Probed
from napari_interp._gui.probing.reached import Reached
from napari_interp._kernels.edges import OUTSIDE
from napari_interp._spatial.geometry import map_points

_LOOK = {
    "border_width": 0,
    "border_color": "transparent",
    "antialiasing": 0.5,
    "size": 0.5,
    "canvas_size_limits": (6, 24),
    "blending": "translucent_no_depth",
}
TAP, SAMPLE = (0.31, 0.76, 0.97, 1), (1, 0.32, 0.32, 1)


@dataclass(frozen=True, eq=False)
class Taps:
    """Where a voxel's taps lie in RAS mm before any edge rule, with their weights."""

    points: Array
    places: Array
    """The (n, 3) place of each tap in the lattice of all of them."""
    weights: Array
    is_padding: Array
    sample: Array | None
    """The position that is read. There is none if the points are the outputs of an input voxel."""


def taps_in_patient(source: Any, probed: Probed, taps: list[Shape]) -> Taps | None:
    explained, affine = probed.explained, layer_geometry(source).affine @ probed.to_source
    if not taps or not np.isfinite(explained.position).all():
        return None
    places = np.array(taps)[:, 1:]
    indices = np.column_stack([axis.raw[column] for axis, column in zip(explained.axes, places.T)])
    is_padding = np.any([axis.padding[column] for axis, column in zip(explained.axes, places.T)], axis=0)
    sample = np.where(np.isnan(explained.padded_position), explained.position, explained.padded_position)
    weights = explained.weights[tuple(np.transpose(taps))]
    return Taps(map_points(affine, indices), places, weights, is_padding, map_points(affine, sample))


def outputs_in_patient(source: Any, result: Any, reached: Reached) -> ReachLook:
    before, after = layer_geometry(source), layer_geometry(result)
    sizes = np.abs(reached.reach.weights)
    start = map_points(before.affine, np.array(reached.index[-3:]))
    return ReachLook(
        start, before, map_points(after.affine, reached.outputs[:, -3:]), sizes / sizes[:1], after
    )


def outputs_as_taps(look: ReachLook, reached: Reached, count: int) -> Taps | None:
    """The heaviest outputs for the 3-D pane's inset, which lies about the first of them."""
    if not reached.reach.count:
        return None
    places, reach = reached.outputs[:count, -3:], reached.reach
    return Taps(look.points[:count], places, reach.weights[:count], reach.through_padding[:count], None)


def sample_index(probed: Probed, shape: Shape) -> Array:
    """The sample, kept within the source, since a point outside would lengthen napari's sliders."""
    return np.clip(
        map_points(probed.to_source, np.nan_to_num(probed.explained.padded_position)), 0, np.array(shape) - 1
    )


def mark_taps(viewer: Any, marks: Any, source: Any, probed: Probed, taps: list[Shape]) -> Any:
    """Draw the points in `marks`, or else in a new layer. In 2-D they are flattened onto the slice."""
    geometry, placement = layer_geometry(source), replace(Placement.beside(source), sliders=())
    places = np.array(taps, int).reshape(-1, 4)[:, 1:]
    voxels = np.column_stack([axis.voxel[column] for axis, column in zip(probed.explained.axes, places.T)])
    read = map_points(probed.to_source, voxels[(voxels != OUTSIDE).all(axis=1)])
    points = np.vstack([read, sample_index(probed, geometry.shape)])
    if viewer.dims.ndisplay == 2:
        screen = Screen.of(viewer)
        points[:, screen.sliced_axis] = screen.box(placement, geometry)[screen.sliced_axis].start
    return _draw(viewer, marks, source, "probe: taps and sample", points, [TAP] * len(read) + [SAMPLE])


def mark_outputs(viewer: Any, marks: Any, result: Any, reached: Reached) -> Any:
    """Draw each output in its own slice of the result."""
    points = reached.outputs[:, -3:]
    return _draw(viewer, marks, result, "probe: outputs reached", points, [TAP] * len(points))


def _draw(viewer: Any, marks: Any, layer: Any, title: str, points: Array, colours: list[Any]) -> Any:
    keywords = replace(Placement.beside(layer), sliders=()).keywords(layer_geometry(layer))
    if marks is None or marks not in viewer.layers:
        marks = add_layer(viewer, points, keywords | _LOOK | {"name": title}, "points")
    elif marks is not list(viewer.layers)[-1]:
        viewer.layers.move(viewer.layers.index(marks), len(viewer.layers))
    for name in ("scale", "translate", "units"):
        if tuple(getattr(marks, name)) != keywords[name]:
            setattr(marks, name, keywords[name])
    if not np.array_equal(marks.affine.affine_matrix, keywords["affine"]):
        marks.affine = keywords["affine"]
    marks.data, marks.name = points, title
    marks.face_color = np.array(colours)
    return marks
