"""The controls of a resize."""

from collections.abc import Mapping
from typing import Any

from magicgui import widgets

from napari_interp._gui.forms.form import Form, require
from napari_interp._gui.layers import layer_geometry
from napari_interp._recipes.options import SHOWCASE, Option

_TARGETS = {
    "scale": ("scale", "align_corners", "coordinates"),
    "size": ("size", "align_corners", "coordinates"),
    "spacing": ("spacing",),
    "match another layer": ("like",),
}


class ResizeForm(Form):
    def __init__(self, viewer: Any, options: Mapping[str, Option]) -> None:
        super().__init__(viewer, options)
        targets = [target for target, names in _TARGETS.items() if names[0] in options]
        self.by = widgets.ComboBox(choices=targets, label="resize by", tooltip="What sets the new grid.")
        self.group(
            self.by,
            "scale",
            "size",
            "spacing",
            "like",
            "align_corners",
            "interpolation",
            "antialias",
            "method",
        )
        self.group(
            "coordinates", "rounding", "padding_mode", "fill", "dtype", "backend", title="More options"
        )
        self.set(SHOWCASE["resize"])
        self.by.changed.connect(self._choose, priority=1)
        self._choose()

    def _choose(self) -> None:
        self.switch([name for names in _TARGETS.values() for name in names], _TARGETS[self.by.value])
        self.command = "resize" if self.by.value in ("scale", "size") else "resample"

    def source_changed(self, layer: Any) -> None:
        """Start from the layer's own size and finest spacing, unless that control is in use."""
        geometry = layer_geometry(layer)
        for name, value in (("size", geometry.shape), ("spacing", (geometry.spacing.min(),) * 3)):
            if name in self.controls and self.by.value != name:
                self.controls[name].value = value

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        require(settings, _TARGETS[self.by.value][0], "there is no layer to match yet; choose one under like")
        return settings
