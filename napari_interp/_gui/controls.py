"""A magicgui control for each kind of option."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from magicgui import widgets
from qtpy.QtWidgets import QAbstractSpinBox, QDoubleSpinBox, QSizePolicy

from napari_interp._gui.layout import TIGHT
from napari_interp._recipes.options import Option
from napari_interp._recipes.typed import parse_array


def layer_choice(viewer: Any, accepts: Callable[[Any], bool], none: str | None = None, **options: Any) -> Any:
    """`none` is the text of an entry that chooses no layer."""

    def choices(_: Any) -> list[tuple[str, Any]]:
        return ([(none, None)] if none else []) + [
            (layer.name, layer) for layer in viewer.layers if accepts(layer)
        ]

    return widgets.ComboBox(choices=choices, **options)


class Triple(widgets.Container):
    """Three numbers. Sliders are stacked and named by axis; boxes share a row."""

    def __init__(self, option: Option, names: tuple[str, ...] | None = None, **options: Any) -> None:
        self.parts = [_number(option, slider=bool(names), label=name) for name in names or ("",) * 3]
        layout = "vertical" if names else "horizontal"
        super().__init__(widgets=self.parts, layout=layout, labels=bool(names), **options)
        self.margins = TIGHT
        self.native.layout().setSpacing(2)
        self.value = option.default or (1,) * 3

    @property
    def value(self) -> tuple[float, ...]:
        return tuple(round(part.value, 9) for part in self.parts)

    @value.setter
    def value(self, values: Any) -> None:
        for part, value in zip(self.parts, values):
            part.value = min(max(value, part.min), part.max)


class Files(widgets.Container):
    """Files in order. There is always one empty row to add another."""

    def __init__(self, **options: Any) -> None:
        super().__init__(labels=False, **options)
        self.margins = TIGHT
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
    found = widgets.FileEdit(nullable=True, value=None, tooltip=tooltip, **options)
    found.choose_btn.text, found.choose_btn.tooltip, found.line_edit.tooltip = (
        "File…",
        "Choose a file.",
        tooltip,
    )
    return found


def path_of(edit: Any) -> Path | None:
    """Without the quotes and spaces that come with a pasted path."""
    text = edit.line_edit.value.strip().strip("\"'")
    return Path(text).expanduser().absolute() if text else None


def _number(option: Option, slider: bool, **options: Any) -> Any:
    low, high, step = option.limits
    kind: Any = (
        widgets.FloatSlider if slider else widgets.SpinBox if option.kind is int else widgets.FloatSpinBox
    )
    found = kind(min=low, max=high, step=step, value=max(low, 0), tooltip=option.help, **options)
    if not slider:
        found.native.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        found.native.setKeyboardTracking(False)
        found.native.setStyleSheet("min-width: 30px; padding: 2px")
        found.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        if option.kind is float:
            found.native.setSingleStep(0.1)
    return found


def rescale(control: Any, option: Option, unit: float, factor: float) -> None:
    """Give a length the option's range in `unit` mm, and multiply its value by `factor`."""
    low, high, step = (limit * unit for limit in option.limits)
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


_SLIDERS = {"rotate": "xyz", "shift": "xyz", "shear": ("xy", "xz", "yz")}


def control_for(name: str, option: Option, sliders: bool = False) -> Any:
    label = name + (f", {option.unit}" if option.unit else "")
    common = {"name": name, "label": label, "tooltip": option.help}
    if option.kind is bool:
        box = widgets.CheckBox(value=option.default, name=name, tooltip=option.help)
        box.native.setText(name)
        return box
    if option.choices:
        unset = [("unset", None)] * (option.default is None)
        return widgets.ComboBox(
            choices=unset + [(choice, choice) for choice in option.choices], value=option.default, **common
        )
    if option.count == 3:
        return Triple(option, tuple(_SLIDERS.get(name, "xyz")) if sliders else None, **common)
    if option.kind is Path:
        return Files(**common) if option.default == [] else file_edit(option.help, name=name, label=label)
    if option.kind is str and option.default is None:
        text = widgets.TextEdit(**common)
        text.native.setAcceptRichText(False)
        text.native.setFixedHeight(110)
        return text
    if option.limits == Option.limits:
        line = widgets.LineEdit(value="" if option.default is None else str(option.default), **common)
        line.native.setPlaceholderText(option.help.partition("Unset: ")[2].rstrip("."))
        return line
    number = _number(option, option.kind is float, name=name, label=label)
    number.value = option.default
    return number


def value_of(control: Any, option: Option) -> Any:
    if isinstance(control, widgets.FileEdit):
        return path_of(control)
    if isinstance(control, widgets.LineEdit) and option.kind is float:
        return _typed_number(control.value, control.name) if control.value.strip() else option.default
    return round(control.value, 9) if isinstance(control.value, float) else control.value


def _typed_number(text: str, name: str) -> float:
    if text.strip().lower() == "nan":
        return float("nan")
    if (found := parse_array(text, name)).size != 1:
        raise ValueError(f"{name} is {text!r}; type one number, with a point for decimals")
    return found.item()
