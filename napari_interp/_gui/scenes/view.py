"""What a scene keeps of napari's view and of our window."""

from dataclasses import dataclass, replace
from typing import Any

from napari.components import Camera, Dims

from napari_interp._gui.docks import find_widget, front_widget, open_widgets
from napari_interp._gui.session import LayerId, id_of, layers_in

_CAMERA = {"center", "zoom", "angles", "perspective", "orientation"}
_DIMS = {"ndim", "order", "ndisplay", "point"}


@dataclass(frozen=True)
class View:
    visible: list[LayerId]
    selected: list[LayerId]
    dims: dict[str, Any]
    camera: dict[str, Any]
    has_scale_bar: bool
    has_planes: bool
    front_widget: str

    def check(self) -> None:
        if self.dims.keys() != _DIMS or self.camera.keys() != _CAMERA:
            raise ValueError("its view is damaged")
        Dims(**self.dims), Camera(**self.camera)

    def show_in(self, viewer: Any) -> None:
        viewer.layers.selection = layers_in(viewer, self.selected)
        viewer.canvas.overlays.scale_bar.visible = self.has_scale_bar
        if self.dims["ndim"] == viewer.dims.ndim:
            viewer.dims.order, viewer.dims.point = self.dims["order"], self.dims["point"]
            # Planes turns to 3-D by itself, once it can keep napari from drawing whole volumes.
            viewer.dims.ndisplay = 2 if self.has_planes and has_window(viewer) else self.dims["ndisplay"]
            viewer.scene.camera.update(self.camera)


def has_window(viewer: Any) -> bool:
    return hasattr(viewer, "window")


def view_of(viewer: Any) -> View:
    """Return the view. A scene holds no previews or comparisons, so it is the view without them."""
    is_shown = has_window(viewer)
    widgets = open_widgets(viewer).values() if is_shown else ()
    replaced = [mask for widget in widgets for mask in getattr(widget, "hidden_masks", ())]
    view = View(
        [id_of(layer) for layer in viewer.layers if layer.visible or layer in replaced],
        list(map(id_of, viewer.layers.selection)),
        viewer.dims.model_dump(include=_DIMS),
        viewer.scene.camera.model_dump(include=_CAMERA),
        viewer.canvas.overlays.scale_bar.visible,
        is_shown and find_widget(viewer, "Planes") is not None,
        front_widget(viewer) if is_shown else "",
    )
    compare = find_widget(viewer, "Compare modes") if is_shown else None
    if compare is None or (before := compare.grid.before) is None:
        return view
    visible, camera = view.visible + before.hidden, view.camera | before.camera
    return replace(view, visible=visible, selected=before.selected, camera=camera)
