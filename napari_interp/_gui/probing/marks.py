"""The taps and the sample, in the patient and as points on the source layer."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._gui.layers.placement import Placement
from napari_interp._gui.layers.view import Screen
from napari_interp._gui.layers.volumes import add_layer, layer_geometry
from napari_interp._gui.probing.probed import Probed
from napari_interp._kernels.edges import OUTSIDE
from napari_interp._spatial.geometry import map_points

_LOOK = {
    "name": "probe: taps and sample",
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
    sample: Array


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


def sample_index(probed: Probed, shape: Shape) -> Array:
    """The sample, kept within the source, since a point outside would lengthen napari's sliders."""
    return np.clip(
        map_points(probed.to_source, np.nan_to_num(probed.explained.padded_position)), 0, np.array(shape) - 1
    )


def draw_marks(viewer: Any, marks: Any, source: Any, probed: Probed, taps: list[Shape]) -> Any:
    """Draw the points in `marks`, or else in a new layer. In 2-D they are flattened onto the slice."""
    geometry, placement = layer_geometry(source), replace(Placement.beside(source), sliders=())
    places = np.array(taps, int).reshape(-1, 4)[:, 1:]
    voxels = np.column_stack([axis.voxel[column] for axis, column in zip(probed.explained.axes, places.T)])
    read = map_points(probed.to_source, voxels[(voxels != OUTSIDE).all(axis=1)])
    points = np.vstack([read, sample_index(probed, geometry.shape)])
    if viewer.dims.ndisplay == 2:
        screen = Screen.of(viewer)
        points[:, screen.sliced_axis] = screen.box(placement, geometry)[screen.sliced_axis].start
    keywords = placement.keywords(geometry)
    if marks is None or marks not in viewer.layers:
        marks = add_layer(viewer, points, keywords | _LOOK, "points")
    elif marks is not list(viewer.layers)[-1]:
        viewer.layers.move(viewer.layers.index(marks), len(viewer.layers))
    for name in ("scale", "translate", "units"):
        if tuple(getattr(marks, name)) != keywords[name]:
            setattr(marks, name, keywords[name])
    if not np.array_equal(marks.affine.affine_matrix, keywords["affine"]):
        marks.affine = keywords["affine"]
    marks.data = points
    marks.face_color = np.array([TAP] * (len(points) - 1) + [SAMPLE])
    return marks
