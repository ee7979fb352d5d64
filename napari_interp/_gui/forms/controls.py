"""A magicgui control for each kind of option."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from magicgui import widgets

from napari_interp._gui.forms.axes import PATIENT_AXES, AxisChoice, PerAxis
from napari_interp._gui.forms.long_names import LongNames
from napari_interp._gui.forms.numbers import Number, Ranges, SlidingNumber, Triple, typed_number
from napari_interp._gui.qt.layout import Column, row, text_label
from napari_interp._recipes.options import Option, flag_of

_AXIS_PIXELS = 44
_EACH = "one for each axis"


class _List(widgets.ComboBox):
    """A list that may start with an entry for None, whose text is `none`.

    Such a list is made nullable, or magicgui would send no signal when that entry is chosen.
    """

    def __init__(self, none: str | None, **options: Any) -> None:
        self.null_string = none or ""
        super().__init__(nullable=bool(none), **options)
        LongNames(self.native)


class LayerChoice(_List):
    """A list of the layers that it `accepts`. `none` is the text of an entry that chooses no layer."""

    def __init__(
        self, viewer: Any, accepts: Callable[[Any], bool], none: str | None = None, **options: Any
    ) -> None:
        def choices(_: Any) -> list[tuple[str, Any]]:
            return [(layer.name, layer) for layer in viewer.layers if accepts(layer)]

        super().__init__(none, choices=choices, **options)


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


def label_of(name: str, option: Option) -> str:
    return option.label or name.replace("_", " ")


def wording(name: str, option: Option) -> dict[str, Any]:
    """The name, label and tooltip of an option's control."""
    label = label_of(name, option) + (f", {option.unit}" if option.unit else "")
    unset = f"\nDefault: {option.unset}." if option.default is None and option.unset else ""
    code = f"In code it is {name}, and on the command line {flag_of(name)}."
    return {"name": name, "label": label, "tooltip": f"{option.help}{unset}\n{code}"}


def control_for(name: str, option: Option, suits: Callable[[Any], bool] = lambda choice: True) -> Any:
    """Make an option's control. A list offers only what `suits` accepts, at each `reset_choices`."""
    common = wording(name, option)
    if option.kind is bool:
        box = widgets.CheckBox(value=bool(option.default), name=name, tooltip=common["tooltip"])
        box.native.setText(common["label"])
        return box
    if option.per_axis:
        return ChoicePerAxis(option, suits, **common)
    if option.choices:
        return _choice(option, suits, **common)
    if option.is_axis:
        return AxisChoice(value=option.default, **common)
    if option.count > 1 and not option.one_slider:
        return Triple(option, **common) if option.count == 3 else Ranges(**common)
    if option.kind is Path:
        return Files(**common) if option.repeats else file_edit(**common)
    if option.kind is str and option.default is None and not option.unset:
        # Qt sends no value with a change of text, and magicgui drops such a signal unless it is nullable.
        text = widgets.TextEdit(nullable=True, **common)
        text.native.setAcceptRichText(False)
        text.native.setLineWrapMode(text.native.LineWrapMode.NoWrap)
        text.native.setFixedHeight(80)
        return text
    if option.limits is None:
        line = widgets.LineEdit(value="" if option.default is None else str(option.default), **common)
        line.native.setPlaceholderText(option.empty or option.unset)
        return line
    number = (SlidingNumber if option.kind is float else Number)(option, **common)
    number.value = option.default
    return number


def _choice(option: Option, suits: Callable[[Any], bool], **options: Any) -> Any:
    def in_words(choice: str) -> str:
        words = option.choice_labels.get(choice, choice.replace("_", " "))
        return words if choice.replace("_", " ") in words.lower() else f"{words} ({choice})"

    def choices(_: Any) -> list[tuple[str, str]]:
        return [(in_words(choice), choice) for choice in option.choices if suits(choice)]

    none = (option.empty or "automatic") if option.default is None else None
    return _List(none, choices=choices, value=option.default, **options)


class ChoicePerAxis(PerAxis):
    """A list whose last entry opens three more, one for each axis. Its value is one choice, or three."""

    def __init__(self, option: Option, suits: Callable[[Any], bool], **options: Any) -> None:
        tooltip, with_each = options["tooltip"], replace(option, choices=(*option.choices, _EACH))
        self.all = _choice(with_each, lambda choice: choice == _EACH or suits(choice), tooltip=tooltip)
        self.parts = [_choice(option, suits, tooltip=tooltip) for _ in range(3)]
        self.axis_labels = [text_label() for _ in self.parts]
        self._each = Column(*map(row, self.axis_labels, self.parts), visible=False)
        super().__init__(self.all, self._each, **options)
        for name in self.axis_labels:
            name.min_width = name.max_width = _AXIS_PIXELS
        self.name_axes(PATIENT_AXES)
        self.all.changed.connect(self._follow, priority=1)

    def _follow(self, choice: str) -> None:
        """Show or hide the three lists. They start from the last single choice, so nothing changes yet."""
        self._each.visible = choice == _EACH
        if choice != _EACH:
            for part in self.parts:
                with part.changed.blocked():
                    part.reset_choices()
                    part.value = choice

    @property
    def choices(self) -> tuple[str, ...]:
        return tuple(self.parts[0].choices)

    @property
    def value(self) -> Any:
        return tuple(part.value for part in self.parts) if self.all.value == _EACH else self.all.value

    @value.setter
    def value(self, chosen: Any) -> None:
        if isinstance(chosen, str):
            self.all.value = chosen
            return
        self.all.value = _EACH
        for part, choice in zip(self.parts, chosen):
            part.value = choice


def value_of(control: Any, option: Option) -> Any:
    if isinstance(control, widgets.FileEdit):
        return path_of(control)
    if isinstance(control, widgets.LineEdit):
        if not control.value.strip():
            return option.default
        if option.kind is str:
            return control.value.strip()
        words = control.value.replace(",", " ").split() if option.repeats else [control.value]
        values = [typed_number(word, control.label, option.kind) for word in words]
        return values if option.repeats else values[0]
    if option.kind is bool and option.default is None:
        # Unticked, it is left to the library.
        return control.value or None
    return control.value
