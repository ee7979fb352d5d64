"""Filter's kernel, as slices that can be edited. An edit becomes the form's typed kernel."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from napari_interp._core.arguments import integers, numbers
from napari_interp._core.arrays import Array, Shape
from napari_interp._core.sizes import format_shape
from napari_interp._gui.forms.axes import PATIENT_AXES, axis_names
from napari_interp._gui.forms.form import Form
from napari_interp._gui.forms.numbers import Triple, typed_number
from napari_interp._gui.qt.events import Flag
from napari_interp._gui.qt.kernel_table import KernelTable
from napari_interp._gui.qt.layout import Column, labelled, row, text_label
from napari_interp._recipes.options import triple
from napari_interp._recipes.typed import array_text
from napari_interp._spatial.filter_kernels import middle_of
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import geometry_of

_WIDEST = 17
_MOST_WEIGHTS = _WIDEST**3
"""More would not fit, as text, into one argument of a copied command."""
_OPPOSITE = dict(zip("RLAPSI", "LRPAIS"))
_SIZE = triple("Cut the kernel, or add zeros around it.", "voxels", (1, 255, 2))
_AXES = (
    "Slices, rows and columns are conv3d's D, H and W, and the kernel is not flipped.\n"
    "They follow the layer's axes, whatever the order in its file."
)


class KernelSlices(Column):
    """Shows the kernel that a plan applies, its size and its sum."""

    def __init__(self, dock: Any, form: Form) -> None:
        self._form, self._kernel = form, np.ones((1, 1, 1))
        self._ends, self._count = [("-", "+")] * 3, 1
        self.size = Triple(_SIZE, label="kernel size", tooltip=_SIZE.help)
        self.table = KernelTable(lambda tap, text: dock.attempt(partial(self._edit, tap, text)))
        self.note, self.sum = text_label(), text_label()
        self._scale = dock.action("Scale to 1", "Divide the weights by their sum.", self._scale_to_one)
        super().__init__(labelled(self.size), self.note, row(self.sum, self._scale), visible=False)
        self.note.tooltip, self._scale.max_width = _AXES, 90
        self.native.layout().insertWidget(2, self.table)
        self.size.changed.connect(lambda: dock.attempt(self._resize))
        self._typing = Flag()
        for control in (dock.source, form.by):
            control.changed.connect(self._drop, priority=1)

    def _drop(self) -> None:
        """Hide the kernel until the next plan, which may never come. An edit keeps it, and the cursor."""
        if not self._typing:
            self.visible = False

    def show_kernel(self, plan: Plan, layer: Any) -> None:
        """Show a plan's kernel, or nothing if it is no single convolution."""
        self.visible = plan.kernel is not None
        if plan.kernel is None:
            return
        names, ends = axis_names(layer), [("-", "+")] * 3
        if names == PATIENT_AXES:
            ends = [(f"{_OPPOSITE[side]} ", f"{side} ") for side in geometry_of(plan.source).orientation]
        self._ends, self._count = ends, math.prod(plan.kernel.shape[:-3])
        self.size.name_axes(names)
        self._show(plan.kernel[0, 0] if isinstance(plan.kernel, np.ndarray) else plan.kernel)

    def _show(self, kernel: Any) -> None:
        self._kernel, shape = kernel, kernel.shape
        is_whole = math.prod(shape) <= _MOST_WEIGHTS
        shown = shape if is_whole else tuple(min(length, _WIDEST) for length in shape)
        weights, is_editable = middle_of(kernel, shown), is_whole and self._count == 1
        self.table.show_weights(weights, list(map(_places, shown, shape, self._ends)), is_editable)
        with self.size.changed.blocked():
            self.size.value, self.size.enabled = shape, self._count == 1
        total = float(kernel.sum())
        total = total if abs(total) > 1e-9 * np.abs(weights).max() else 0
        self.sum.value = f"Sum of weights: {total:.6g}"
        self._scale.visible = is_editable and f"{total:.6g}" not in ("0", "1")
        self.note.value = "Click a weight and type to change it."
        if self._count > 1:
            self.note.value = f"This is the first of the file's {self._count} kernels."
        elif not is_whole:
            self.note.value = f"Its middle {format_shape(shown)} is shown. Make it smaller to edit it."

    def _edit(self, tap: Shape, text: str) -> None:
        weights = middle_of(self._kernel, self._kernel.shape)
        (weights[tap],) = numbers("the weight", typed_number(text, "the weight", float), 1)
        self._type(weights)

    def _resize(self) -> None:
        shape = integers("kernel size", self.size.value)
        if math.prod(shape) > _MOST_WEIGHTS:
            raise ValueError(
                f"a kernel of {format_shape(shape)} has over {_MOST_WEIGHTS} weights; make it smaller, "
                "or use a weights file"
            )
        if shape != self._kernel.shape:
            self._type(middle_of(self._kernel, shape))

    def _scale_to_one(self) -> None:
        self._type(middle_of(self._kernel, self._kernel.shape) / self._kernel.sum())

    def _type(self, weights: Array) -> None:
        """Make these weights the typed kernel. The edge rule and the other options stay as they are."""
        form = self._form
        self._show(weights)
        with self._typing, form.changed.blocked():
            form.set({"kernel": array_text(weights)})
            form.by.value = "typed kernel"
            if form.controls["method"].value == "gather":
                # That works along one axis at a time, which an edited kernel seldom allows.
                form.set({"method": "auto"})
        form.changed.emit(form)


def _places(shown: int, length: int, ends: Sequence[str]) -> list[str]:
    """Name the middle taps of an axis by their steps from the kernel's centre, as in "R 1", "0", "L 1"."""
    steps = middle_of(np.arange(length) - (length - 1) / 2, (shown,)).tolist()
    return [f"{ends[step > 0]}{abs(step):g}" if step else "0" for step in steps]
