"""Ties a widget's controls to their values in the session."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from magicgui import widgets

from napari_interp._gui.forms.controls import Files, LayerChoice, path_of
from napari_interp._gui.forms.numbers import Number, Ranges, Triple
from napari_interp._gui.session import id_of, layer_with


class KeptControls:
    """Controls that start from `values`, and write every later change to them."""

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values
        self._controls: dict[str, Any] = {}

    def add(self, controls: Mapping[str, Any]) -> None:
        """Show the controls' values, in order. A value that a control does not offer any more is left out."""
        for name, control in controls.items():
            if name in self._values:
                with suppress(ValueError, TypeError, OverflowError):
                    _show(control, self._values[name])
        for name, control in controls.items():
            self._controls[name] = control
            control.changed.connect(self.store, priority=-1)
        self.store()

    def add_source(self, name: str, choice: LayerChoice, fitted: Iterable[str]) -> None:
        """Add a list of layers. If its layer has gone, drop the values that were `fitted` to that layer."""
        before = self._values.get(name)
        self.add({name: choice})
        if before not in (None, id_of(choice.value)):
            for other in fitted:
                self._values.pop(other, None)

    def store(self) -> None:
        """Write every control's value, since a change of one may have changed others in silence."""
        for name, control in self._controls.items():
            self._values[name] = _plain(control)
            if isinstance(control, LayerChoice) and control.choices == (None,):
                # With no layer on offer, "none" is no choice of the user's.
                del self._values[name]


def _plain(control: Any) -> Any:
    if isinstance(control, LayerChoice):
        return id_of(control.value)
    if isinstance(control, Number):
        return control.box.value
    if isinstance(control, widgets.FileEdit):
        return path_of(control) or ""
    if isinstance(control, Files):
        return list(control.value)
    if isinstance(control, Triple | Ranges):
        return list(map(_plain, control.parts if isinstance(control, Triple) else control.ends))
    return control.value


def _show(control: Any, value: Any) -> None:
    if isinstance(control, widgets.FileEdit):
        control.line_edit.value = str(value)
    elif not isinstance(control, LayerChoice):
        control.value = value
    elif not value or layer_with(value) is not None:
        control.value = layer_with(value)
