"""The Resize widget."""

from typing import Any

from napari_interp._gui.forms.resize import ResizeForm
from napari_interp._gui.widgets.single import Single
from napari_interp._recipes.options import RESAMPLE, RESIZE


class Resize(Single):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.set_form(ResizeForm(self.viewer, RESAMPLE | RESIZE), masks=True)
        self.finish()
