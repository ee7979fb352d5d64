"""The viewer's slice, plane and slider."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_interp._gui.layers.placement import mm_per_unit
from napari_interp._inspection.display import PLANES
from napari_interp._kernels.arrays import Array, Box, Shape
from napari_interp._spatial.geometry import map_points


@dataclass(frozen=True, eq=False)
class Screen:
    """What is on screen, in a form that a worker thread may read."""

    point: tuple[float, ...]
    mm_per_unit: Any
    displayed: tuple[int, ...]
    """The two axes on screen, counted from the last axis as negative numbers."""

    @classmethod
    def of(cls, viewer: Any, units: Any = ()) -> "Screen":
        """Where the layers' units do not agree, napari draws each in its own `units`."""
        dims = viewer.dims
        units = dims.units or units
        in_mm = mm_per_unit(units) if len(units) >= 3 else 1.0
        return cls((0.0,) * 3 + tuple(dims.point), in_mm, tuple(axis - dims.ndim for axis in dims.order[-2:]))

    def box(self, index_to_world: Array, shape: Shape) -> Box:
        """The slice of an array that napari will ask for."""
        spatial = map_points(np.linalg.inv(index_to_world), np.array(self.point[-3:]) * self.mm_per_unit)
        nearest = np.rint([*self.point[-len(shape) : -3], *spatial])
        index = np.clip(nearest, 0, np.array(shape) - 1).astype(int).tolist()
        return tuple(
            slice(0, n) if axis - len(shape) in self.displayed else slice(at, at + 1)
            for axis, (at, n) in enumerate(zip(index, shape))
        )

    @property
    def sliced_axis(self) -> int:
        return next(axis for axis in range(3) if axis - 3 not in self.displayed)


def active_layer(viewer: Any) -> Any:
    """The one selected layer, or None.

    napari hands plugins a proxy of the viewer, whose attributes are proxies too. Those fail `is`, and cannot
    be referred to weakly, but iteration gives the layers themselves.
    """
    selected = list(viewer.layers.selection)
    return selected[0] if len(selected) == 1 else None


def show_plane(viewer: Any, plane: str) -> None:
    extra = viewer.dims.ndim - 3
    if extra < 0:
        raise ValueError("there is no volume to turn; open one first")
    viewer.dims.ndisplay = 2
    viewer.dims.order = (*range(extra), *(extra + axis for axis in PLANES[plane]))
    viewer.scene.camera.orientation = ("towards", "down", "right")
    viewer.canvas.overlays.scale_bar.visible = True
    viewer.reset_view()


def reach_last_slice(viewer: Any) -> None:
    """napari truncates the slider's step count, so rounding can cost it the last slice."""
    ranges = [(start, stop + 1e-6 * step, step) for start, stop, step in viewer.dims.range]
    if any(
        int((stop - start) / step) + 1 != count
        for (start, stop, step), count in zip(ranges, viewer.dims.nsteps)
    ):
        viewer.dims.range = ranges


def go_to(viewer: Any, layer: Any, index: Any) -> None:
    """Move the sliders to a voxel of a layer."""
    world = np.array(layer.data_to_world(index), dtype=float)
    if viewer.dims.units:
        world[-3:] *= mm_per_unit(layer.units) / mm_per_unit(viewer.dims.units)
    viewer.dims.set_point(range(viewer.dims.ndim - layer.ndim, viewer.dims.ndim), world)


def bring_into_view(viewer: Any, layer: Any) -> None:
    """napari moves to the first layer only, so a later one may lie far from the slice on screen."""
    shape = np.array(layer.level_shapes[0])
    index = np.array(index_at(viewer, layer, viewer.dims.point))
    if ((index < 0) | (index >= shape)).any():
        go_to(viewer, layer, (shape - 1) // 2)
        viewer.fit_to_view(layers=[layer])


def slice_through(viewer: Any, layer: Any) -> None:
    """Go to the middle of a layer that the slice on screen misses. The camera stays where it is."""
    shape, index = layer.data.shape, list(index_at(viewer, layer, viewer.dims.point))
    axis = Screen.of(viewer).sliced_axis - 3
    if not 0 <= index[axis] < shape[axis]:
        index[axis] = shape[axis] // 2
        go_to(viewer, layer, index)


def index_at(viewer: Any, layer: Any, position: Any) -> Shape:
    world = np.array(position, dtype=float)
    if viewer.dims.units:
        world[-3:] *= mm_per_unit(viewer.dims.units) / mm_per_unit(layer.units)
    return tuple(np.rint(layer.world_to_data(world)).astype(int).tolist())
