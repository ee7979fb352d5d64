"""Controls built from declared options."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from magicgui import widgets

from napari_interp._gui.controls import control_for, layer_choice, rescale, value_of
from napari_interp._gui.layers import is_voxels, layer_geometry
from napari_interp._gui.layout import TIGHT, column, folded
from napari_interp._recipes.options import Option, Settings
from napari_interp._spatial.volume import Volume

_LENGTHS = {"shift", "elastic", "sigma"}
_SMALL_MM, _BODY_MM = 4, 300


class Form(widgets.Container):
    """A control that is switched off is hidden, and gives no setting."""

    command = ""

    def __init__(self, viewer: Any, options: Mapping[str, Option]) -> None:
        super().__init__(labels=False)
        self.margins = TIGHT
        self.viewer, self.declared = viewer, options
        self.controls: dict[str, Any] = {}
        self.layer_choices: list[Any] = []
        self._unused: frozenset[str] = frozenset()
        self._withheld: frozenset[str] = frozenset()
        self._unit = 1.0
        self._groups: list[tuple[Any, list[str]]] = []

    def group(self, *parts: Any, title: str = "", sliders: bool = False) -> None:
        """Options by name, and other controls. With a title they start folded away."""
        names = [part for part in parts if isinstance(part, str) and part in self.declared]
        for name in names:
            self.controls[name] = self._control(name, sliders)
        controls = [self.controls.get(part) if isinstance(part, str) else part for part in parts]
        content = column(*(control for control in controls if control is not None))
        self.append(found := folded(title, content) if title else content)
        if all(isinstance(part, str) for part in parts):
            self._groups.append((found, names))

    def _control(self, name: str, sliders: bool) -> Any:
        option = self.declared[name]
        if option.kind is not Volume:
            return control_for(name, option, sliders)
        self.layer_choices.append(
            choice := layer_choice(self.viewer, is_voxels, "unset", name=name, tooltip=option.help)
        )
        return choice

    def switch(self, among: Iterable[str], on: Collection[str]) -> None:
        self._unused = self._unused.union(among).difference(on)
        self._show()

    def withhold(self, names: Iterable[str]) -> None:
        """Switch off the options that the owner of the form sets itself."""
        self._withheld = frozenset(names)
        self._show()

    @property
    def _off(self) -> frozenset[str]:
        return self._unused | self._withheld

    def _show(self) -> None:
        for name, control in self.controls.items():
            control.visible = name not in self._off
        for group, names in self._groups:
            group.visible = not self._off >= frozenset(names)

    def settings(self) -> dict[str, Any]:
        found = {
            name: value_of(control, self.declared[name])
            for name, control in self.controls.items()
            if name not in self._off
        }
        return {name: value for name, value in found.items() if value is not None}

    def set(self, settings: Settings) -> None:
        for name, value in settings.items():
            self.controls[name].value = value

    def source_changed(self, layer: Any) -> None:
        """Lengths that suit a patient shrink by a power of ten for a specimen under a microscope."""
        geometry = layer_geometry(layer)
        extent = float((geometry.spacing * geometry.shape).max())
        unit = 1.0 if extent >= _SMALL_MM else 10.0 ** max(round(math.log10(extent / _BODY_MM)), -5)
        if unit != self._unit:
            for name in self.controls.keys() & _LENGTHS:
                rescale(self.controls[name], self.declared[name], unit, unit / self._unit)
            self._unit = unit


def require(settings: Settings, name: str, remedy: str) -> None:
    if settings.get(name) in (None, [], ""):
        raise ValueError(remedy)
