"""Every use of a private name of napari, and of the vispy scene that napari owns.

Each is looked up when it is needed. If a later napari lacks it, the function here says what happens instead.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, wraps
from importlib import import_module
from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap
from qtpy.QtCore import QObject
from qtpy.QtGui import QImage, QPainter
from qtpy.QtWidgets import QBoxLayout, QSizePolicy, QWidget
from vispy.scene.visuals import Image
from vispy.visuals.transforms import STTransform

from napari_interp._core.arrays import Array, DType
from napari_interp._gui.qt.images import as_pixels

_SLICING = "napari.layers._scalar_field._slice"


def unproxied(value: Any) -> Any:
    """Return the viewer or the layer itself, where napari has handed the plugin a proxy of it."""
    return getattr(value, "__wrapped__", value)


def _private_class(module: str, name: str) -> Any:
    try:
        return getattr(import_module(module), name, None)
    except ImportError:
        return None


def _qt_viewer(viewer: Any) -> Any:
    """Return the Qt widget that holds napari's canvas and its sliders, or None."""
    return getattr(unproxied(viewer).window, "_qt_viewer", None)


def _vispy_canvas(viewer: Any) -> Any:
    canvas = getattr(_qt_viewer(viewer), "canvas", None)
    return canvas if hasattr(canvas, "native") and hasattr(canvas, "central_widget") else None


class _CanvasWorkarounds(QObject):
    """Works around three faults of napari 0.9 and 0.10, which previews, grids and the 3-D pane meet often.

    Its parent is the canvas, so it outlives our widgets, which remove layers as they close.
    """

    def __init__(self, canvas: Any, viewer: Any) -> None:
        super().__init__(canvas.native)
        self._root, self._viewer, layer_events = canvas.central_widget, viewer, viewer.layers.events
        for emitter in (viewer.dims.events.ndisplay, viewer.dims.events.ndim):
            emitter.connect(self._aim_cursor, position="first")
        layer_events.removing.connect(self._use_own_context)
        layer_events.end_batch.connect(self._use_own_context, position="first")
        layer_events.end_batch.connect(self._release_old_grids, position="last")

    def _aim_cursor(self, event: Any) -> None:
        """Give a resting cursor its direction in 3-D. Without one, napari's status bar raises an error."""
        dims, cursor = self._viewer.dims, self._viewer.cursor
        if hasattr(cursor, "_view_direction"):
            camera, displayed = self._viewer.scene.camera, tuple(range(dims.ndim))[-dims.ndisplay :]
            cursor._view_direction = camera.calculate_nd_view_direction(dims.ndim, displayed)

    def _use_own_context(self, event: Any) -> None:
        """Make the canvas's OpenGL context current, since napari frees a removed layer's shaders at once.

        After a repaint the window's context is current, and Mesa would then crash in a later frame.
        """
        if hasattr(self.parent(), "makeCurrent"):
            self.parent().makeCurrent()

    def _release_old_grids(self, event: Any) -> None:
        """Free the grids that napari leaves behind whenever the number of cells changes."""
        for widget in list(getattr(self._root, "_widgets", ())):
            if widget.parent is None:
                self._root.remove_widget(widget)


def look_after_canvas(viewer: Any) -> None:
    """Install the workarounds in a viewer, unless it has them or its canvas is out of reach."""
    canvas = _vispy_canvas(viewer)
    if canvas is not None and canvas.native.findChild(_CanvasWorkarounds) is None:
        _CanvasWorkarounds(canvas, unproxied(viewer))


class BorrowedCanvas:
    """napari's canvas, taken out of the middle of the window so that `stage` can stand there and hold it."""

    def __init__(self, canvas: Any, stage: QWidget) -> None:
        self.widget, self._stage = canvas, stage
        self._home, self._policy = canvas.parent(), canvas.sizePolicy()
        # The canvas would lose its OpenGL context if it ever left the window, so the stage enters first.
        self._home.layout().addWidget(stage)
        self._home.layout().removeWidget(canvas)
        canvas.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)

    def give_back(self) -> None:
        self._home.layout().addWidget(self.widget)
        self.widget.setSizePolicy(self._policy)
        self.widget.show()
        self._home.layout().removeWidget(self._stage)


def borrow_canvas(viewer: Any, stage: QWidget) -> BorrowedCanvas | None:
    """Put `stage` in the place of napari's canvas. If that cannot be done, return None and change nothing."""
    canvas = _qt_viewer(viewer)
    layout = canvas.parent().layout() if isinstance(canvas, QWidget) else None
    is_in_reach = isinstance(layout, QBoxLayout) and layout.indexOf(canvas) >= 0
    return BorrowedCanvas(canvas, stage) if is_in_reach else None


class CanvasOverlay:
    """A clear picture over the whole canvas. It is part of napari's scene, so screenshots show it."""

    def __init__(self, canvas: Any) -> None:
        self._canvas = canvas
        self._visual = Image(np.zeros((1, 1, 4), np.uint8))
        self._visual.set_gl_state("translucent", depth_test=False)
        self._visual.order = 10**6
        # A screenshot at another size is taken before the picture could be painted again.
        self._canvas.central_widget.events.resize.connect(self._stretch)

    def _stretch(self, event: Any = None) -> None:
        self._visual.transform = STTransform(np.divide(self._canvas.central_widget.size, self._visual.size))

    def show(self, paint: Callable[[QPainter], None]) -> None:
        native = self._canvas.native
        ratio = native.devicePixelRatioF()
        image = QImage(native.size() * ratio, QImage.Format.Format_RGBA8888)
        image.setDevicePixelRatio(ratio)
        image.fill(0)
        with QPainter(image) as painter:
            paint(painter)
        self._visual.set_data(as_pixels(image))
        self._stretch()
        if self._visual.parent is None:
            self._visual.parent = self._canvas.central_widget
        self._visual.update()

    def hide(self) -> None:
        self._visual.parent = None


def canvas_overlay(viewer: Any) -> CanvasOverlay | None:
    """Return a new overlay for a viewer's canvas, or None if the canvas is out of reach."""
    canvas = _vispy_canvas(viewer)
    return None if canvas is None else CanvasOverlay(canvas)


def close_question_class() -> Any:
    """Return the class of the dialog in which napari asks whether to close the window, or None."""
    return _private_class("napari._qt.dialogs.confirm_close_dialog", "ConfirmCloseDialog")


def substitute_when_slicing(substitute: Callable[[Any], Any]) -> None:
    """Have napari draw every layer from `substitute(layer.data)`. Everyone else still reads `layer.data`.

    If napari's slicing is out of reach, it reads `layer.data` too.
    """

    def take_slice(method: Any, *args: Any, **keywords: Any) -> Any:
        # The data is found by its type and not by its place, which napari is free to change.
        return method(*map(substitute, args), **keywords)

    _wrap(_private_class(_SLICING, "_ScalarFieldSliceRequest"), "_project_thick_slice", take_slice)


def _wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> bool:
    """Replace a method by `wrapper`, which is given it and its arguments. Return whether it exists."""
    if (method := getattr(owner, name, None)) is not None:
        setattr(owner, name, wraps(method)(lambda *args, **keywords: wrapper(method, *args, **keywords)))
    return method is not None


def stretch_in_3d(to_full: Callable[[Any], Array | None]) -> None:
    """Have napari stretch a volume in 3-D by the matrix `to_full(layer.data)`, unless that is None."""

    def take_volume(method: Any, request: Any) -> Any:
        response = method(request)
        if request.slice_input.ndisplay == 3 and (matrix := to_full(request.data_at_data_level)) is not None:
            response.tile_to_data.scale = [*[1] * (request.slice_input.ndim - 3), *matrix.diagonal()[:3]]
        return response

    _wrap(_private_class(_SLICING, "_ScalarFieldSliceRequest"), "_call_single_scale", take_volume)


class _Unwritten(np.ndarray):
    """A stand-in for voxels, which ignores the paint that napari copies into it."""

    def __setitem__(self, key: Any, value: Any) -> None:
        pass


def _zeros_like(data: Any) -> Array:
    return np.broadcast_to(np.zeros((), data.dtype), data.shape)


class _VeiledResponse:
    """A layer's volume, of which one voxel is to be drawn."""

    def __init__(self, response: Any, is_mask: bool) -> None:
        self._is_mask = is_mask
        self._response, self.image, self.request_id = response, response.image, response.request_id

    def to_displayed(self, converter: Callable[[Array], Array]) -> Any:
        voxels, middle = self.image.raw, len(self.image.raw) // 2
        image = replace(self.image, view=converter(voxels[:1, :1, :1].copy()).view(_Unwritten))
        thumbnail = replace(image, raw=voxels[middle : middle + 1])
        if self._is_mask:
            # napari's status bar would name the first label under the pointer, even a hidden one.
            image = replace(image, raw=_zeros_like(voxels).view(_Unwritten))
        return replace(self._response, image=image, thumbnail=thumbnail)


class _VeiledRequest:
    """Asks for a layer's volume in such a way that no voxel is read or copied."""

    def __init__(self, request: Any, layer: Any) -> None:
        data = layer.data if isinstance(layer.data, np.ndarray) else _zeros_like(layer.data)
        self._request = replace(request, data_at_data_level=data, multiscale=False, projection_mode="none")
        self.id, self._is_mask = request.id, isinstance(layer, Labels)

    def __call__(self) -> _VeiledResponse:
        return _VeiledResponse(self._request(), self._is_mask)


@cache
def veil_in_3d(is_veiled: Callable[[Any], bool]) -> bool:
    """Keep napari from drawing some visible volumes in 3-D, and return whether that can be done."""

    def make_request(method: Any, state: Any, **keywords: Any) -> Any:
        request = method(state, **keywords)
        is_hidden = request.slice_input.ndisplay == 3 and is_veiled(state.layer)
        return _VeiledRequest(request, state.layer) if is_hidden else request

    def prepare(method: Any, visual: Any, view: Any) -> Any:
        return False if getattr(visual, "_vol_shape", ()) == (1, 1, 1) else method(visual, view)

    slicer = _private_class("napari.layers._scalar_field.scalar_field", "ScalarFieldSlicingState")
    can_skip = _wrap(_private_class("napari._vispy.visuals.volume", "Volume"), "_prepare_draw", prepare)
    return can_skip and _wrap(slicer, "_make_slice_request_internal", make_request)


def canvas_widget(viewer: Any) -> QWidget | None:
    """Return the Qt widget of napari's canvas, without its sliders, or None if it is out of reach."""
    return getattr(_vispy_canvas(viewer), "native", None)


def soften_light(viewer: Any, surface: Any) -> None:
    """Light a Surface layer from nearer the eye than napari does, which leaves half of an organ dark."""
    visual: Any = getattr(_vispy_canvas(viewer), "layer_to_visual", {}).get(surface)
    if light := getattr(getattr(visual, "node", None), "shading_filter", None):
        light.ambient_light, light.diffuse_light = (1, 1, 1, 0.3), (1, 1, 1, 0.75)
        light.specular_light, light.shininess = (1, 1, 1, 0.22), 28

    def aim(method: Any, view: Any = None, up: Any = None) -> None:
        # The light stands as far from the line of sight as `up` is long.
        method(view, None if up is None else 0.4 * up)

    if _wrap(visual, "_on_view_direction_change", aim):
        camera = viewer.scene.camera
        visual._on_view_direction_change(*np.flip([camera.view_direction, camera.up_direction], axis=1))


class _SearchedTable:
    """A table from labels to their colours' places. Unlike napari's, it holds only labels with a colour."""

    def __init__(self, places: dict[int | None, int], dtype: DType) -> None:
        self._labels = np.array(sorted(label for label in places if label is not None))
        self._places = np.array([places[label] for label in self._labels], dtype)
        self._unknown = places[None]
        # napari first clips values to this length, or to half of it either way if a label is negative.
        self.shape = (2 * int(np.abs(self._labels).max()) + 4,)

    def __getitem__(self, values: Array) -> Array:
        at = np.searchsorted(self._labels, values).clip(max=len(self._labels) - 1)
        return np.where(self._labels[at] == values, self._places[at], self._unknown)


class _WideLabelColours(DirectLabelColormap):
    @cached_property
    def _array_map(self) -> _SearchedTable:
        places = self._values_mapping_to_minimum_values_set()[0]
        return _SearchedTable(places, np.min_scalar_type(self._num_unique_colors + 2))


def wide_label_colormap(colours: dict[int | None, tuple[float, ...]]) -> Any:
    """Return a colormap for labels of 32 bits or more, or else napari's own.

    Without numba, napari's own table has a place for every value, and so refuses the labels of an atlas.
    """
    needed = ("_array_map", "_values_mapping_to_minimum_values_set", "_num_unique_colors")
    is_in_reach = all(hasattr(DirectLabelColormap, name) for name in needed)
    return (_WideLabelColours if is_in_reach else DirectLabelColormap)(color_dict=colours)
