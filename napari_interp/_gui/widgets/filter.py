"""The Filter widget."""

from typing import Any

from napari_interp._gui.forms.filter import FilterForm
from napari_interp._gui.widgets.operation import is_image
from napari_interp._gui.widgets.single import Single
from napari_interp._recipes.options import FILTER


class Filter(Single):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, is_image)
        self.set_form(FilterForm(self.viewer, FILTER), masks=False)
        self.finish()
