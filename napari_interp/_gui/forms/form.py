"""The form of one or several operations, built from their records."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from magicgui import widgets

from napari_interp._core.arrays import DType
from napari_interp._gui.forms.axes import axis_names
from napari_interp._gui.forms.controls import LayerChoice, control_for, value_of, wording
from napari_interp._gui.forms.numbers import Ranges
from napari_interp._gui.layers.meaning import description_of
from napari_interp._gui.layers.volumes import data_of, is_mask, is_voxels, kind_of, layer_geometry
from napari_interp._gui.qt.layout import Column, button, folded, headed, labelled, row, set_text, text_label
from napari_interp._recipes.operation import MORE, Mode, Operation, merged_options
from napari_interp._recipes.options import Settings
from napari_interp._spatial.volume import Volume

_SMALL_MM, _BODY_MM = 4, 300


class Form(Column):
    """A list of modes, and a control for each option. A control that is switched off gives no setting.

    `left_out` names options whose controls the form's owner has elsewhere.
    """

    def __init__(self, viewer: Any, operations: Sequence[Operation], left_out: Collection[str] = ()) -> None:
        super().__init__()
        self._modes = {name: (one, mode) for one in operations for name, mode in one.modes.items()}
        self._modes = self._modes or {"": (operations[0], Mode(tuple(operations[0].options)))}
        set_by_modes = {name for _, mode in self._modes.values() for name in mode.settings}
        options = merged_options(operations)
        self.declared = {name: options[name] for name in options if name not in (*left_out, *set_by_modes)}
        self._of_modes = {name for _, mode in self._modes.values() for name in mode.options}
        self._offered: Mapping[str, tuple[str, ...]] = {}
        self._source_type: tuple[str, DType] = ("image", np.dtype(np.float32))
        self._has_fourth_axis, self._has_padding, self._length_unit = False, False, 1.0
        self.controls = {name: self._control(viewer, name) for name in self.declared}
        self.layer_choices = [self.controls[name] for name in self.declared if options[name].kind is Volume]
        self._lists = {name: self.controls[name] for name in self.declared if options[name].choices}
        self._rows = {name: self._row(name) for name in self.declared}
        self.by = widgets.ComboBox(choices=self._modes_offered, tooltip="The controls below follow this.")
        self._reset = button("Reset", "Put every slider back to no change.", self.reset)
        self.append(chooser := labelled(row(self.by, self._reset, label=operations[0].chooser)))
        chooser.visible = len(self._modes) > 1
        self.about = text_label()
        self.append(self.about)
        self._sections = [self._add_section(title, names) for title, names in self._arranged(operations)]
        self.set({name: option.start for name, option in self.declared.items() if option.start is not None})
        for control in (self.by, *self._lists.values()):
            control.changed.connect(self._show, priority=1)
        self._show()

    def _control(self, viewer: Any, name: str) -> Any:
        option = self.declared[name]
        if option.kind is Volume:
            accepts = is_mask if option.is_mask else is_voxels
            return LayerChoice(viewer, accepts, option.empty, **wording(name, option))
        return control_for(name, option, partial(self._suits, name))

    def _row(self, name: str) -> Any:
        """Label a control. Stacked sliders get the whole width, since a short one moves too fast."""
        control = self.controls[name]
        is_stacked = self.declared[name].sliders or isinstance(control, Ranges)
        return headed(control) if is_stacked else labelled(control)

    def _suits(self, name: str, value: Any) -> bool:
        # A list that is switched off keeps its entries, and so its value.
        is_offered = not self._offered.get(name) or value in self._offered[name]
        return is_offered and self.declared[name].suits(value, *self._source_type)

    def _modes_offered(self, _: Any) -> list[tuple[str, str]]:
        return [(mode.label or key, key) for key, (_, mode) in self._modes.items() if self._allows(mode)]

    def _allows(self, mode: Mode) -> bool:
        if any(self._offered.get(name) == () for name in mode.options):
            return False
        return all(value in self._offered.get(name, [value]) for name, value in mode.settings.items())

    def _arranged(self, operations: Sequence[Operation]) -> list[tuple[str, list[str]]]:
        sections = [(title, list(names)) for operation in operations for title, names in operation.sections]
        placed = {name for title, names in sections if title != MORE for name in names}
        listed = {name for _, names in sections for name in names}
        first = [name for name in self.declared if name in self._of_modes - listed]
        more = [name for name in self.declared if name not in (*first, *placed)]
        return [("", first), *(section for section in sections if section[0] != MORE), (MORE, more)]

    def _add_section(self, title: str, names: list[str]) -> tuple[Any, list[str]]:
        content = Column(*(self._rows[name] for name in names))
        self.append(section := folded(title, content) if title else content)
        return section, names

    @property
    def operation(self) -> Operation:
        return self._modes[self.by.value][0]

    @property
    def mode(self) -> Mode:
        return self._modes[self.by.value][1]

    def _is_on(self, name: str) -> bool:
        if self._offered.get(name) == () or name not in self.operation.options:
            return False
        if self.declared[name].needs_fourth_axis and not self._has_fourth_axis:
            return False
        if self.declared[name].kind is bool and not self._suits(name, True):
            return False
        if (applies := self.declared[name].applies) and not applies(self._chosen()):
            return False
        return name in self.mode.options or name not in self._of_modes

    def _chosen(self) -> Settings:
        """Return what decides whether an option applies."""
        lists = {name: one.value for name, one in self._lists.items() if self._offered.get(name) != ()}
        return dict.fromkeys(self.mode.options) | {
            **self.mode.settings,
            **lists,
            "padding": self._has_padding,
        }

    def _show(self) -> None:
        set_text(self.about, self.mode.about)
        for name, control_row in self._rows.items():
            control_row.visible = self._is_on(name)
        for section, names in self._sections:
            section.visible = any(map(self._is_on, names))
        self._reset.visible = any(self.declared[name].sliders for name in self.mode.options)

    def offer_only(self, choices: Mapping[str, tuple[str, ...]]) -> None:
        """Keep these options to these choices. An option that is given none is switched off."""
        self._offered = choices
        self.reset_choices()
        self._show()

    @property
    def missing(self) -> str:
        """What the user must still give, if anything."""
        if self.mode.missing and self._value(self.mode.options[0]) in (None, "", []):
            return self.mode.missing
        return ""

    def _value(self, name: str) -> Any:
        return value_of(self.controls[name], self.declared[name])

    def settings(self) -> dict[str, Any]:
        """Return the settings of the controls that are on. One that is a volume is given as its layer."""
        if self.missing:
            raise ValueError(self.missing)
        values = {name: self._value(name) for name in self.controls if self._is_on(name)}
        return {**self.mode.settings, **{name: value for name, value in values.items() if value is not None}}

    def set(self, settings: Settings) -> None:
        for name, value in settings.items():
            self.controls[name].value = value

    def start_from(self, settings: Settings) -> None:
        """Show these settings in the mode that takes them, with every other option at its default."""
        for key, (_, mode) in self._modes.items():
            is_named = any(settings.get(name) == value for name, value in mode.settings.items())
            if is_named or (not mode.settings and not settings.keys().isdisjoint(mode.options)):
                self.by.value = key
                break
        of_other_modes = self._of_modes - set(self.mode.options)
        for name in (name for name in self.declared if name not in of_other_modes):
            control, value = self.controls[name], settings.get(name, self.declared[name].default)
            if isinstance(control, widgets.LineEdit):
                control.value = "" if value is None else str(value)
            else:
                control.value = value

    def named_controls(self, prefix: str = "") -> dict[str, Any]:
        """Return the list of modes and every control, under the names that the session has for them."""
        return {prefix + name: control for name, control in {"chosen mode": self.by, **self.controls}.items()}

    def fitted_names(self, prefix: str = "") -> list[str]:
        """Return the names of the controls that `source_changed` fits to the size of a layer."""
        return [
            prefix + name
            for name, option in self.declared.items()
            if option.unit == "mm" or option.start_from or isinstance(self.controls[name], Ranges)
        ]

    def reset(self) -> None:
        self.set({name: self.declared[name].default for name in self.mode.options})

    def source_changed(self, layer: Any) -> None:
        """Offer only what can work on this layer, and start from its grid where a control is not in use."""
        geometry = layer_geometry(layer)
        self._source_type = kind_of(layer), np.dtype(data_of(layer).dtype)
        self._has_fourth_axis = layer.ndim > 3
        self._has_padding = description_of(layer).effective_padding is not None
        for name, option in self.declared.items():
            control = self.controls[name]
            if hasattr(control, "name_axes") and not option.sliders:
                control.name_axes(axis_names(layer))
            if option.choices:
                control.reset_choices()
            elif isinstance(control, Ranges):
                control.fit(geometry.shape)
            elif option.start_from and not self._is_on(name):
                control.value = option.start_from(geometry)
        self._scale_lengths(float((geometry.spacing * geometry.shape).max()))
        self._show()

    def _scale_lengths(self, extent_mm: float) -> None:
        """Shrink lengths that suit a patient by a power of ten, for a specimen under a microscope."""
        unit = 1.0 if extent_mm >= _SMALL_MM else 10.0 ** max(round(math.log10(extent_mm / _BODY_MM)), -5)
        for name, option in self.declared.items():
            if option.unit == "mm" and not option.start_from and unit != self._length_unit:
                self.controls[name].rescale(unit / self._length_unit)
        self._length_unit = unit
