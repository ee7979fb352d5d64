"""A magicgui control for each kind of option."""

import math
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from magicgui import widgets
from qtpy.QtWidgets import QAbstractSpinBox, QDoubleSpinBox, QSizePolicy

from napari_interp._gui.qt.layout import Column, row, text_label
from napari_interp._kernels.arrays import Shape
from napari_interp._recipes.options import Option
from napari_interp._recipes.typed import parse_array

_AXIS_NAME_PIXELS = 70


def layer_choice(viewer: Any, accepts: Callable[[Any], bool], none: str | None = None, **options: Any) -> Any:
    """A list of the layers that it `accepts`. `none` is the text of an entry that chooses no layer."""

    def choices(_: Any) -> list[tuple[str, Any]]:
        layers = [(layer.name, layer) for layer in viewer.layers if accepts(layer)]
        return [(none, None), *layers] if none else layers

    return widgets.ComboBox(choices=choices, **options)


class Triple(Column):
    """Three numbers. Sliders are stacked and named by axis; boxes share a row."""

    def __init__(self, option: Option, **options: Any) -> None:
        stacked = bool(option.sliders)
        self.parts = [_number(option, stacked, label=name) for name in option.sliders or ("", "", "")]
        layout = "vertical" if stacked else "horizontal"
        super().__init__(*self.parts, layout=layout, labels=stacked, **options)
        self.native.layout().setSpacing(2)
        self.value = 1 if option.default is None else option.default

    @property
    def value(self) -> tuple[float, ...]:
        return tuple(round(part.value, 9) for part in self.parts)

    @value.setter
    def value(self, values: Any) -> None:
        for part, value in zip(self.parts, np.broadcast_to(values, 3).tolist()):
            part.value = min(max(value, part.min), part.max)


class Ranges(Column):
    """A start and a stop on each of the source's three axes, as sliders with two handles."""

    def __init__(self, **options: Any) -> None:
        self.parts = [widgets.RangeSlider(max=1, value=(0, 1), tooltip=options["tooltip"]) for _ in range(3)]
        self._names = [text_label() for _ in self.parts]
        super().__init__(*map(row, self._names, self.parts), **options)
        for name, part in zip(self._names, self.parts):
            name.min_width = name.max_width = _AXIS_NAME_PIXELS
            name.native.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
            part.native.setEdgeLabelMode(part.native.EdgeLabelMode.NoLabel)

    def fit(self, shape: Shape, axis_names: Sequence[str]) -> None:
        """An axis whose length has changed starts again from the whole of it."""
        for part, length, label, name in zip(self.parts, shape, self._names, axis_names):
            label.value = name
            if part.max != length:
                part.max, part.value = length, (0, length)

    @property
    def value(self) -> Shape:
        return tuple(round(end) for part in self.parts for end in part.value)

    @value.setter
    def value(self, ends: Shape) -> None:
        for part, start, stop in zip(self.parts, ends[::2], ends[1::2]):
            part.value = start, stop


class Files(Column):
    """Files in order. There is always one empty row to add another."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._grow()
        self.changed.connect(self._grow)

    def _grow(self) -> None:
        if not len(self) or path_of(self[-1]):
            self.append(file_edit(self.tooltip))

    @property
    def value(self) -> list[Path]:
        return [path for part in self if (path := path_of(part))]

    @value.setter
    def value(self, paths: list[Path]) -> None:
        for place in range(max(len(paths), len(self))):
            self[place].value = paths[place] if place < len(paths) else None


def file_edit(tooltip: str | None, **options: Any) -> Any:
    control = widgets.FileEdit(nullable=True, value=None, tooltip=tooltip, **options)
    control.choose_btn.text, control.choose_btn.tooltip = "File…", "Choose a file."
    control.line_edit.tooltip = tooltip
    return control


def path_of(edit: Any) -> Path | None:
    """The path in a file control, without the quotes and spaces that come with a pasted path."""
    text = edit.line_edit.value.strip().strip("\"'")
    # Path's own method raises for a ~ that names no user, which is just a file that does not exist.
    return Path(os.path.expanduser(text)).absolute() if text else None  # noqa: PTH111


def _number(option: Option, slider: bool, **options: Any) -> Any:
    assert option.limits is not None
    low, high, step = option.limits
    box = widgets.SpinBox if option.kind is int else widgets.FloatSpinBox
    kind: Any = widgets.FloatSlider if slider else box
    control = kind(min=low, max=high, step=step, value=max(low, 0), tooltip=option.help, **options)
    if not slider:
        control.native.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        control.native.setKeyboardTracking(False)
        control.native.setStyleSheet("min-width: 30px; padding: 2px")
        control.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        if option.kind is float:
            control.native.setSingleStep(0.1)
    return control


def rescale(control: Any, option: Option, unit: float, factor: float) -> None:
    """Give a length the option's range in `unit` mm, and multiply its value by `factor`."""
    low, high, step = (limit * unit for limit in option.limits or ())
    for part in getattr(control, "parts", [control]):
        value = part.value * factor
        if isinstance(part, widgets.FloatSlider):
            part.step, part.range = step, (low, high)
            readout = part.native.findChild(QDoubleSpinBox)
            readout.setDecimals(max(2, -math.floor(math.log10(step))))
            readout.setRange(low, high)
        else:
            part.native.setSingleStep(0.1 * unit)
        part.value = min(max(value, part.min), part.max)


def control_for(name: str, option: Option, suits: Callable[[Any], bool] = lambda choice: True) -> Any:
    """A list offers only the choices that `suits` accepts, and asks again at each `reset_choices`."""
    label = f"{name}, {option.unit}" if option.unit else name
    common = {"name": name, "label": label, "tooltip": option.help}
    if option.kind is bool:
        box = widgets.CheckBox(value=option.default, name=name, tooltip=option.help)
        box.native.setText(name)
        return box
    if option.choices:
        return _choice(option, suits, name=name, label=label)
    if option.count > 1 and not option.one_slider:
        return Triple(option, **common) if option.count == 3 else Ranges(**common)
    if option.kind is Path:
        return Files(**common) if option.repeats else file_edit(option.help, name=name, label=label)
    if option.kind is str and option.default is None and not option.unset:
        text = widgets.TextEdit(**common)
        text.native.setAcceptRichText(False)
        text.native.setFixedHeight(110)
        return text
    if option.limits is None:
        line = widgets.LineEdit(value="" if option.default is None else str(option.default), **common)
        line.native.setPlaceholderText(option.unset)
        return line
    number = _number(option, option.kind is float, name=name, label=label)
    number.value = option.default
    return number


def _choice(option: Option, suits: Callable[[Any], bool], **options: Any) -> Any:
    def choices(_: Any) -> list[tuple[str, str | None]]:
        offered: list[tuple[str, str | None]] = [
            (choice, choice) for choice in option.choices if suits(choice)
        ]
        return [("unset", None), *offered] if option.default is None else offered

    tooltip = (
        f"{option.help} Unset: {option.unset}." if option.default is None and option.unset else option.help
    )
    return widgets.ComboBox(choices=choices, value=option.default, tooltip=tooltip, **options)


def value_of(control: Any, option: Option) -> Any:
    if isinstance(control, widgets.FileEdit):
        return path_of(control)
    if isinstance(control, widgets.LineEdit):
        if not control.value.strip():
            return option.default
        if option.kind is str:
            return control.value.strip()
        words = control.value.replace(",", " ").split() if option.repeats else [control.value]
        values = [_typed_number(word, control.name, option.kind) for word in words]
        return values if option.repeats else values[0]
    return round(control.value, 9) if isinstance(control.value, float) else control.value


def _typed_number(text: str, name: str, kind: type) -> float:
    if kind is int:
        if not re.fullmatch(r"\s*[+-]?\d{1,20}\s*", text):
            raise ValueError(f"{name} is {text!r}; type a whole number")
        return int(text)
    if text.strip().lower() == "nan":
        return float("nan")
    typed = parse_array(text, name)
    if typed.size != 1:
        raise ValueError(f"{name} is {text!r}; type one number, with a point for decimals")
    return typed.item()
