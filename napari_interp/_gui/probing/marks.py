"""The taps and the sample, as points on the source layer."""

from typing import Any

import numpy as np

from napari_interp._gui.layers import add_layer, layer_geometry
from napari_interp._gui.placement import Placement
from napari_interp._gui.view import Screen
from napari_interp._inspection.probe import Explanation
from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.sampling import OUTSIDE

_LOOK = {
    "name": "probe: taps and sample",
    "border_width": 0,
    "border_color": "transparent",
    "antialiasing": 0.5,
    "size": 0.5,
    "canvas_size_limits": (6, 24),
    "blending": "translucent_no_depth",
}
_TAP, _SAMPLE = (0.31, 0.76, 0.97, 1), (1, 0.32, 0.32, 1)


def sample_index(found: Explanation, shape: Shape) -> Array:
    """Kept within the source, since a point outside would move the ends of napari's sliders."""
    return np.clip(np.nan_to_num(found.padded_position), 0, np.array(shape) - 1)


def draw_marks(viewer: Any, marks: Any, source: Any, found: Explanation, taps: list[Shape]) -> Any:
    """Flattened onto the slice on screen. Returns the Points layer: `marks`, if it is still there."""
    geometry, placement = layer_geometry(source), Placement.beside(source)
    voxels = np.array([[axis.voxel[k] for axis, k in zip(found.axes, tap[1:])] for tap in taps]).reshape(
        -1, 3
    )
    points = np.vstack([voxels[(voxels != OUTSIDE).all(axis=1)], sample_index(found, geometry.shape)])
    screen = Screen.of(viewer, placement.units)
    box = screen.box(placement.index_to_world(geometry), geometry.shape)
    points[:, screen.sliced_axis] = box[screen.sliced_axis].start
    keywords = placement.keywords(geometry, 3)
    if marks is None or marks not in viewer.layers:
        marks = add_layer(viewer, points, keywords | _LOOK, "points")
    elif marks is not viewer.layers[-1]:
        viewer.layers.move(viewer.layers.index(marks), len(viewer.layers))
    for name in ("scale", "translate", "units"):
        if tuple(getattr(marks, name)) != keywords[name]:
            setattr(marks, name, keywords[name])
    if not np.array_equal(marks.affine.affine_matrix, keywords["affine"]):
        marks.affine = keywords["affine"]
    marks.data = points
    marks.face_color = np.array([_TAP] * (len(points) - 1) + [_SAMPLE])
    return marks
