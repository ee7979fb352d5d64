"""The controls in the Planes tab. Those that are wanted all the time are in the bar."""

from typing import Any, get_args

from magicgui import widgets

from napari_interp._gui.qt.layout import Column, labelled, row, two_columns
from napari_interp._render.planes.painting import MaskStyle
from napari_interp._render.planes.sampling import Projection, Slab

_THICKEST_MM = 2000
_GUIDE = {
    "Move the crosshair": "click or drag",
    "Step through slices": "wheel",
    "Turn the planes": "drag a dot of the crosshair",
    "Zoom": "right drag, or Ctrl + wheel",
    "Pan": "middle drag, or Shift + drag",
    "Window and level": "Ctrl + drag",
    "Fill the space": "double click",
}


class LookOptions(Column):
    def __init__(self) -> None:
        self.thickness = widgets.FloatSpinBox(
            label="slab, mm",
            max=_THICKEST_MM,
            step=0.001,
            tooltip="The thickness to project, in mm. Masks keep to the middle.",
        )
        box = self.thickness.native
        box.setSingleStep(5)
        box.setSpecialValueText("off")
        box.setKeyboardTracking(False)
        self.projection = widgets.ComboBox(
            label="slab shows",
            choices=get_args(Projection),
            tooltip="What a pixel shows of the values through the slab.",
        )
        self.masks = widgets.ComboBox(
            label="masks", choices=get_args(MaskStyle), tooltip="How labels are drawn."
        )
        self.smooth = widgets.CheckBox(
            text="smooth images",
            value=True,
            tooltip="Blend voxels linearly. Without it, each layer follows its own interpolation control.",
        )
        self.crosshair = widgets.CheckBox(text="show the crosshair", value=True, tooltip="In figures too.")
        listed = map(labelled, (self.thickness, self.projection, self.masks))
        super().__init__(*listed, row(self.smooth, self.crosshair))

    def named_controls(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("thickness", "projection", "masks", "smooth", "crosshair")
        }

    @property
    def slab(self) -> Slab:
        return Slab(self.thickness.value, self.projection.value)


def mouse_guide() -> Any:
    guide = widgets.Label(value=f"<br><b>In a pane</b>{two_columns(_GUIDE)}")
    guide.native.setStyleSheet("font-size: 11px")
    return guide
