"""Controls for numbers. What is typed is kept as typed, and the library says if it cannot be used."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from magicgui import widgets
from qtpy.QtCore import Qt
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QShortcut, QSizePolicy

from napari_interp._core.arrays import Shape
from napari_interp._gui.forms.axes import PATIENT_AXES, PerAxis
from napari_interp._gui.qt.layout import Column, row, text_label
from napari_interp._recipes.options import Option
from napari_interp._recipes.typed import parse_array

_NAME_PIXELS = 84
_BOX_PIXELS = 50


def typed_number(text: str, name: str, kind: type) -> float:
    if kind is int:
        if not re.fullmatch(r"\s*[+-]?\d{1,20}\s*", text):
            raise ValueError(f"{name} is {text!r}; type a whole number")
        return int(text)
    if text.strip().lower() == "nan":
        return float("nan")
    with suppress(ValueError):
        return parse_array(text, name).item()
    raise ValueError(f"{name} is {text!r}; type one number, with a point for decimals")


class Number(Column):
    """A box for one number, which the arrow keys step.

    It is no spin box, since that drops a digit or a comma that it does not like, and says nothing.
    """

    def __init__(self, option: Option, **options: Any) -> None:
        assert option.limits is not None
        self.box = widgets.LineEdit(tooltip=options["tooltip"])
        super().__init__(self.box, layout="horizontal", **options)
        self._kind, self._limits = option.kind, option.limits
        # A number counts once it is complete, and not at each digit on the way.
        self.box.changed.block()
        self.box.native.editingFinished.connect(self._finish_typing)
        self.box.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        for key, steps in (("Up", 1), ("Down", -1)):
            shortcut = QShortcut(QKeySequence(key), self.box.native)
            shortcut.setContext(Qt.ShortcutContext.WidgetShortcut)
            shortcut.activated.connect(partial(self._step, steps))

    @property
    def value(self) -> float:
        return typed_number(self.box.value, self.label, self._kind)

    @value.setter
    def value(self, value: float | str) -> None:
        if not isinstance(value, str):
            value = str(int(value)) if self._kind is int else f"{value:.7g}"
        if value != self.box.value:
            self.box.value = value
            self._announce()

    def _finish_typing(self) -> None:
        if self.box.native.isModified():
            self.box.native.setModified(False)
            self._announce()

    def _announce(self) -> None:
        # A number that is too long for the box shows its first digits.
        self.box.native.setCursorPosition(0)
        self.changed.emit(self)

    def _step(self, steps: int) -> None:
        low, high, step = self._limits
        with suppress(ValueError):
            stepped = round(self.value + steps * step, 12)
            passes_limit = stepped > high if steps > 0 else stepped < low
            if not passes_limit:
                self.value = stepped

    def rescale(self, factor: float) -> None:
        """Multiply the number and its limits."""
        low, high, step = self._limits
        self._limits = low * factor, high * factor, step * factor
        with suppress(ValueError):
            self.value *= factor


class SlidingNumber(Number):
    """A slider over the usual values, and a box that takes any. Past its range the slider rests at an end."""

    def __init__(self, option: Option, **options: Any) -> None:
        super().__init__(option, **options)
        low, high, step = self._limits
        self.slider = widgets.Slider(
            min=round(low / step), max=round(high / step), value=round(low / step), readout=False
        )
        self.slider.tooltip = self.tooltip
        self.insert(0, self.slider)
        self.slider.changed.connect(self._slide, priority=1)
        _fix_width(self.box, _BOX_PIXELS)

    def _slide(self, steps: int) -> None:
        with self.changed.blocked():
            self.value = steps * self._limits[2]

    def _announce(self) -> None:
        with suppress(ValueError), self.slider.changed.blocked():
            self.slider.value = round(np.clip(self.value / self._limits[2], *self.slider.range))
        super()._announce()


def _fix_width(control: Any, pixels: int) -> None:
    control.native.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
    control.native.setFixedWidth(pixels)


class Triple(PerAxis):
    """Three numbers, each with the name of its axis. Sliders are stacked, and boxes share a row."""

    def __init__(self, option: Option, **options: Any) -> None:
        kind = SlidingNumber if option.sliders else Number
        self.parts = [kind(option, label=options["label"], tooltip=options["tooltip"]) for _ in range(3)]
        self.axis_labels = [text_label() for _ in self.parts]
        if option.sliders:
            super().__init__(*map(row, self.axis_labels, self.parts), **options)
            for name in self.axis_labels:
                _fix_width(name, _NAME_PIXELS)
        else:
            super().__init__(*map(Column, self.axis_labels, self.parts), layout="horizontal", **options)
            for pair in self:
                pair.native.layout().setSpacing(0)
        self.native.layout().setSpacing(2)
        self.name_axes(option.sliders or PATIENT_AXES)
        self.value = 1 if option.default is None else option.default

    @property
    def value(self) -> tuple[float, ...]:
        return tuple(part.value for part in self.parts)

    @value.setter
    def value(self, values: Any) -> None:
        for part, value in zip(self.parts, np.broadcast_to(values, 3).tolist()):
            part.value = value

    def rescale(self, factor: float) -> None:
        for part in self.parts:
            part.rescale(factor)


class _AxisRange(Column):
    """The start and stop of one axis, as two boxes and a slider with two handles between them."""

    def __init__(self, **options: Any) -> None:
        index = Option("", int, limits=(0, 2**31, 1))
        self.title, self.ends = text_label(), [Number(index, **options) for _ in range(2)]
        self.slider = widgets.RangeSlider(max=1, value=(0, 1), tooltip=options["tooltip"])
        super().__init__(self.title, self.ends[0], self.slider, self.ends[1], layout="horizontal")
        native = self.slider.native
        native.setEdgeLabelMode(native.EdgeLabelMode.NoLabel)
        native.setHandleLabelPosition(native.LabelPosition.NoLabel)
        for part in (self.title, *self.ends):
            _fix_width(part, _BOX_PIXELS)
        self.slider.changed.connect(self._slide, priority=1)
        for end, value in zip(self.ends, self.slider.value):
            end.value = value
            end.changed.connect(self._move_handles, priority=1)

    def _slide(self, values: Sequence[int]) -> None:
        for end, value in zip(self.ends, values):
            with end.changed.blocked():
                end.value = round(value)

    def _move_handles(self) -> None:
        with suppress(ValueError), self.slider.changed.blocked():
            self.slider.value = tuple(sorted(min(max(end.value, 0), self.slider.max) for end in self.ends))


class Ranges(PerAxis):
    """A start and a stop on each of the source's three axes."""

    def __init__(self, **options: Any) -> None:
        self.parts = [_AxisRange(label=options["label"], tooltip=options["tooltip"]) for _ in range(3)]
        self.axis_labels = [part.title for part in self.parts]
        self.ends = [end for part in self.parts for end in part.ends]
        super().__init__(*self.parts, **options)
        self.name_axes(PATIENT_AXES)

    def fit(self, shape: Shape) -> None:
        """Fit the sliders to a shape. An axis whose length has changed starts again from the whole of it."""
        for part, length in zip(self.parts, shape):
            if part.slider.max != length:
                part.slider.max = length
                part.ends[0].value, part.ends[1].value = 0, length

    @property
    def value(self) -> tuple[float, ...]:
        return tuple(end.value for end in self.ends)

    @value.setter
    def value(self, values: Shape) -> None:
        for end, value in zip(self.ends, values):
            end.value = value
