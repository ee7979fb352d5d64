"""The controls of a warp."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from magicgui import widgets

from napari_interp._gui.forms.form import Form, require
from napari_interp._gui.layout import button, row
from napari_interp._recipes.options import MOVES, Option

_SOURCES = {
    "sliders": tuple(MOVES),
    "transform files": ("transform", "convention"),
    "typed matrix": ("matrix",),
    "grid file": ("grid",),
}


class WarpForm(Form):
    command = "warp"

    def __init__(self, viewer: Any, options: Mapping[str, Option], compact: bool = False) -> None:
        """`compact` folds away all but the rotation and the scale."""
        super().__init__(
            viewer, {**options, "padding_mode": replace(options["padding_mode"], default="zeros")}
        )
        self.by = widgets.ComboBox(choices=list(_SOURCES), tooltip="Where the transform comes from.")
        self._reset = button("Reset", "Put every slider back to no change.", self.reset)
        self.group(row(self.by, self._reset, label="warp by"), "transform", "convention", "matrix", "grid")
        first, second = ("scale", "shift") if compact else ("shift", "scale")
        self.group("rotate", first, sliders=True)
        self.group(second, "shear", title=f"{second.capitalize()} and shear", sliders=True)
        self.group("twist", "bulge", "elastic", "seed", title="Twist, bulge and elastic")
        sampling = ("interpolation", "padding_mode", "fill", "align_corners")
        if not compact:
            self.group(*sampling)
        self.group(*sampling * compact, "like", "rounding", "dtype", "backend", title="More options")
        self.controls["matrix"].value = "1 0 0 0\n0 1 0 0\n0 0 1 0"
        self.by.changed.connect(self._choose, priority=1)
        self._choose()

    def _choose(self) -> None:
        self.switch([name for names in _SOURCES.values() for name in names], _SOURCES[self.by.value])
        self._reset.visible = self.by.value == "sliders"

    def reset(self) -> None:
        self.set({name: option.default for name, option in MOVES.items()})

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        if self.by.value != "sliders":
            require(
                settings, _SOURCES[self.by.value][0], f"there is no {self.by.value.rstrip('s')} yet; give one"
            )
        return settings
