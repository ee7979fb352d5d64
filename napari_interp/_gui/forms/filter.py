"""The controls of a filter."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from napari_interp._gui.forms.form import Form, require
from napari_interp._recipes.calls import FILTER_SHAPES, FILTER_USES
from napari_interp._recipes.options import Option

_OWN = {"typed kernel": ("kernel",), "weights file": ("weights",)}


class FilterForm(Form):
    command = "filter"

    def __init__(self, viewer: Any, options: Mapping[str, Option]) -> None:
        offered = {
            "name": replace(options["name"], choices=(*options["name"].choices, *_OWN)),
            "padding_mode": replace(options["padding_mode"], default="replicate"),
        }
        super().__init__(viewer, {**options, **offered})
        self.group("name", *FILTER_SHAPES, "kernel", "weights", "padding_mode", "fill")
        self.group(
            "bias", "stride", "dilation", "padding", "method", "dtype", "backend", title="More options"
        )
        self.by = self.controls["name"]
        self.by.label = "filter"
        self.controls["kernel"].value = "0  1  0\n1 -4  1\n0  1  0"
        self.by.changed.connect(self._choose, priority=1)
        self._choose()

    def _choose(self) -> None:
        self.switch((*FILTER_SHAPES, "kernel", "weights"), (FILTER_USES | _OWN)[self.by.value])

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        if self.by.value in _OWN:
            require(settings, _OWN[settings.pop("name")][0], f"there is no {self.by.value} yet; give one")
        return settings
