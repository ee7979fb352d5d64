"""The viewer's slice, plane and slider."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape
from napari_interp._gui.layers.placement import Placement, mm_per_unit, unit_ratio
from napari_interp._render.display import PLANES
from napari_interp._spatial.geometry import Geometry, map_points


def _per_viewer_unit(viewer_units: Any, units: Any) -> Array:
    """Return a layer's units per unit of the viewer, on each axis. Units that disagree count as equal."""
    ratios = [unit_ratio(*pair) for pair in zip(reversed(viewer_units or ()), reversed(units))]
    return np.array([1.0] * (len(units) - len(ratios)) + ratios[::-1])


def mm_per_viewer_unit(viewer: Any, layer: Any) -> float:
    return float(mm_per_unit(layer.units)[-1] * _per_viewer_unit(viewer.dims.units, layer.units)[-1])


def _last(position: Any, count: int) -> Array:
    """Return the last `count` numbers of a position, with 0 on axes that the viewer does not have yet."""
    return np.array([*[0.0] * count, *position][-count:])


@dataclass(frozen=True, eq=False)
class Screen:
    """What is on screen, in a form that a worker thread may read."""

    point: tuple[float, ...]
    units: tuple[Any, ...] | None
    displayed: tuple[int, ...]
    """The two axes on screen, counted from the last axis as negative numbers."""

    @classmethod
    def of(cls, viewer: Any) -> "Screen":
        dims = viewer.dims
        units = tuple(dims.units) if dims.units else None
        return cls(tuple(dims.point), units, tuple(axis - dims.ndim for axis in dims.order[-2:]))

    def box(self, placement: Placement, geometry: Geometry, leading: Shape = ()) -> Box:
        """The slice that napari will ask for, of an array with these leading lengths."""
        shape, sliders = leading + geometry.shape, placement.sliders[: len(leading)]
        point = _last(self.point, len(shape))
        point *= _per_viewer_unit(self.units, (*(slider.unit for slider in sliders), *placement.units))
        to_index = np.linalg.inv(placement.index_to_world(geometry))
        along = [(at - slider.translate) / slider.scale for at, slider in zip(point, sliders)]
        nearest = np.rint([*along, *map_points(to_index, point[-3:] * placement.mm_per_unit)])
        index = np.clip(nearest, 0, np.array(shape) - 1).astype(int).tolist()
        return tuple(
            slice(0, n) if axis - len(shape) in self.displayed else slice(at, at + 1)
            for axis, (at, n) in enumerate(zip(index, shape))
        )

    @property
    def sliced_axis(self) -> int:
        return next(axis for axis in range(3) if axis - 3 not in self.displayed)


def active_layer(viewer: Any) -> Any:
    """Return the one selected layer, or None.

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
    """Give a slider back its last slice, which napari can lose by truncating the count of steps."""
    ranges = [(start, stop + 1e-6 * step, step) for start, stop, step in viewer.dims.range]
    counts = tuple(int((stop - start) / step) + 1 for start, stop, step in ranges)
    if counts != tuple(viewer.dims.nsteps):
        viewer.dims.range = ranges


@contextmanager
def keeping_slice(viewer: Any) -> Iterator[None]:
    """Keep the sliders in place. When one loses steps, napari keeps the number of its step instead."""
    point = tuple(viewer.dims.point) if len(viewer.layers) else ()
    try:
        yield
    finally:
        reach_last_slice(viewer)
        return_to(viewer, point)


def return_to(viewer: Any, point: tuple[float, ...]) -> None:
    """Move the sliders back to a point. The viewer may have gained or lost leading axes since."""
    dims = viewer.dims
    if shared := min(len(point), dims.ndim):
        dims.point = (*dims.point[:-shared], *point[-shared:])


def fit_view(viewer: Any, layer: Any, margin: float = 0.05) -> None:
    """Fill the canvas, or a cell of its grid, with one layer."""
    dims = viewer.dims
    if layer.ndim == dims.ndim:
        viewer.fit_to_view(layers=[layer], margin=margin)
        return
    # napari's own method fails on a layer with fewer axes than the viewer.
    axes = [axis - dims.ndim for axis in dims.displayed]
    if min(axes) < -layer.ndim:
        viewer.fit_to_view(margin=margin)
        return
    ratios = _per_viewer_unit(dims.units, layer.units)
    low, high = (layer.extent.world / ratios)[:, axes]
    size = high - low + (layer.extent.step / ratios)[axes]
    across = size if dims.ndisplay == 2 else np.linalg.norm(size)
    zoom = (1 - margin) * np.min(np.array(viewer.canvas.viewbox_size(viewer.layers)) / across)
    viewer.scene.camera.update({"center": (0.0, *((low + high) / 2).tolist())[-3:], "zoom": float(zoom)})


def world_at(viewer: Any, layer: Any, index: Any) -> Array:
    """Where a voxel of a layer lies, in the units of the sliders."""
    return np.array(layer.data_to_world(index)) / _per_viewer_unit(viewer.dims.units, layer.units)


def go_to(viewer: Any, layer: Any, index: Any) -> None:
    """Move the sliders to a voxel of a layer."""
    axes = range(viewer.dims.ndim - layer.ndim, viewer.dims.ndim)
    viewer.dims.set_point(axes, world_at(viewer, layer, index))


def go_to_item(viewer: Any, layer: Any, item: Shape) -> None:
    """Move the sliders of a layer's leading axes, such as time, to one of its volumes."""
    if item:
        axes = range(viewer.dims.ndim - layer.ndim, viewer.dims.ndim - 3)
        viewer.dims.set_point(axes, world_at(viewer, layer, (*item, 0, 0, 0))[:-3])


def item_on_screen(viewer: Any, layer: Any) -> Shape:
    """Return the indices of a layer's leading axes that lie nearest to the sliders."""
    if layer.ndim <= 3:
        return ()
    index = index_at(viewer, layer, viewer.dims.point)[:-3]
    return tuple(min(max(at, 0), int(length) - 1) for at, length in zip(index, layer.level_shapes[0]))


def go_to_middle(viewer: Any, layer: Any) -> None:
    """Move the sliders and the camera to the middle of a layer."""
    go_to(viewer, layer, (np.array(layer.level_shapes[0]) - 1) // 2)
    fit_view(viewer, layer)


def bring_into_view(viewer: Any, layer: Any) -> None:
    """Go to the middle of a layer that lies away from the sliders. napari does so for the first only."""
    index = np.array(index_at(viewer, layer, viewer.dims.point))
    if ((index < 0) | (index >= layer.level_shapes[0])).any():
        go_to_middle(viewer, layer)


def is_sliced(viewer: Any, layer: Any) -> bool:
    """Whether the slice on screen passes through a layer."""
    axis = Screen.of(viewer).sliced_axis - 3
    return bool(0 <= index_at(viewer, layer, viewer.dims.point)[axis] < layer.data.shape[axis])


def slice_through(viewer: Any, layer: Any) -> None:
    """Go to the middle of a layer that the slice on screen misses. The camera stays where it is."""
    if not is_sliced(viewer, layer):
        index, axis = list(index_at(viewer, layer, viewer.dims.point)), Screen.of(viewer).sliced_axis - 3
        index[axis] = layer.data.shape[axis] // 2
        go_to(viewer, layer, index)


def exact_index_at(viewer: Any, layer: Any, position: Any) -> Array:
    world = _last(position, layer.ndim) * _per_viewer_unit(viewer.dims.units, layer.units)
    return np.array(layer.world_to_data(world))


def index_at(viewer: Any, layer: Any, position: Any) -> Shape:
    return tuple(np.rint(exact_index_at(viewer, layer, position)).astype(int).tolist())
