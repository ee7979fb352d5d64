"""The controls that turn a tilted layer onto the patient axes."""

from typing import Any

from napari_interp._gui.forms.controls import control_for
from napari_interp._gui.qt.layout import Column, labelled, set_text, text_label
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.options import Settings
from napari_interp._spatial.geometry import Geometry


class StraightenFields(Column):
    """The new spacing, what the result will take, and the button that makes it."""

    def __init__(self, button: Any) -> None:
        self.spacing = control_for("spacing", OPERATIONS["resample"].options["spacing"])
        self.spacing.label = "to spacing, mm"
        self.estimate = text_label()
        super().__init__(labelled(self.spacing), self.estimate, button)

    def offer(self, geometry: Geometry) -> None:
        """Start from the finest spacing, at which no detail is lost."""
        with self.spacing.changed.blocked():
            self.spacing.value = geometry.spacing.min()
        self.visible = True

    def settings(self) -> Settings:
        return {"spacing": self.spacing.value, "straighten": True}

    def show_estimate(self, text: str) -> None:
        set_text(self.estimate, text)
