"""The names that controls give to a layer's three spatial axes."""

from collections.abc import Sequence
from typing import Any

from magicgui import widgets

from napari_interp._gui.layers.placement import AXIS_LABELS
from napari_interp._gui.qt.layout import Column

PATIENT_AXES = ("S-I", "A-P", "R-L")
"""A scan's axes in the viewer, each from the side where its index is 0 to the other."""


def axis_names(layer: Any) -> tuple[str, ...]:
    """Name a layer's spatial axes. Another plugin's layer keeps its own labels, or napari's numbers."""
    labels = tuple(layer.axis_labels[-3:])
    if labels == AXIS_LABELS:
        return PATIENT_AXES
    return tuple(f"axis {label}" if label.lstrip("-").isdecimal() else label for label in labels)


class PerAxis(Column):
    """The base of controls that have a part for each axis, with the axis's name in one of `axis_labels`."""

    axis_labels: Sequence[Any]

    def name_axes(self, names: Sequence[str]) -> None:
        for label, name in zip(self.axis_labels, names):
            label.value = name


class AxisChoice(widgets.ComboBox):
    """A list of the three axes by name. Its value is 0, 1 or 2."""

    def __init__(self, **options: Any) -> None:
        self._names: Sequence[str] = PATIENT_AXES
        super().__init__(choices=self._entries, **options)

    def _entries(self, _: Any) -> list[tuple[str, int]]:
        # The number also keeps apart two axes that have one name.
        return [(f"{name} ({axis})", axis) for axis, name in enumerate(self._names)]

    def name_axes(self, names: Sequence[str]) -> None:
        self._names, chosen = names, self.get_value()
        with self.changed.blocked():
            self.reset_choices()
            self.value = chosen
