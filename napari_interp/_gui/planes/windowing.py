"""The window and level of the image in sight: by preset, by number and by drag."""

from collections.abc import Callable
from typing import Any

from magicgui import widgets
from napari.layers import Image

from napari_interp._core.arguments import numbers
from napari_interp._gui.layers.volumes import volume_of
from napari_interp._gui.planes.layers import subject_layer
from napari_interp._gui.qt.layout import Column
from napari_interp._gui.qt.worker import Worker
from napari_interp._render.display import (
    WINDOWS_HU,
    dragged_window,
    percentile_window,
    range_of,
    window_between,
)
from napari_interp._render.planes.readout import format_value

_OWN = "window"
_FROM_VOXELS = {"automatic": percentile_window, "whole range": range_of}


def _box(name: str, tooltip: str) -> Any:
    box = widgets.LineEdit(tooltip=tooltip)
    box.min_width, box.max_width = 42, 54
    box.native.setAccessibleName(name)
    return box


def _typed_number(name: str, box: Any, above: float | None = None) -> float:
    try:
        typed = float(box.value.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise ValueError(f"the {name} is '{box.value}'; type a number, such as 40 or 0.5") from None
    return numbers(f"the {name}", typed, 1, above=above)[0]


class WindowControls(Column):
    """Sets the window of the image in sight, and of the visible images that share its window."""

    def __init__(self, viewer: Any, worker: Worker, attempt: Callable[[Callable[[], None]], None]) -> None:
        self.preset = widgets.ComboBox(
            choices=[_OWN, *WINDOWS_HU, *_FROM_VOXELS],
            tooltip="A CT window in HU, or for any image the 0.1st to the 99.9th percentile (automatic).",
        )
        self.preset.min_width, self.preset.max_width = 106, 130
        self.preset.native.view().setRowHidden(0, True)
        self.level = _box("level", "The level: the value that is shown as middle grey.")
        self.window_width = _box("width", "The width: the range of values from black to white.")
        named = widgets.Label(value="L"), self.level, widgets.Label(value="W"), self.window_width
        super().__init__(self.preset, *named, layout="horizontal")
        self.native.layout().setSpacing(4)
        self._viewer, self._worker = viewer, worker
        self.preset.native.textActivated.connect(lambda name: attempt(lambda: self.choose(name)))
        for box in (self.level, self.window_width):
            box.native.editingFinished.connect(lambda: attempt(self._take_typed))

    def _image(self) -> Any:
        if not isinstance(layer := subject_layer(self._viewer), Image):
            raise ValueError("there is no image in sight to window; open or show one")
        return layer

    def _set(self, low: float, high: float) -> None:
        shared = list(self._image().contrast_limits)
        for layer in self._viewer.layers:
            if isinstance(layer, Image) and layer.visible and list(layer.contrast_limits) == shared:
                layer.contrast_limits = window_between(low, high)

    def choose(self, name: str) -> None:
        if name in WINDOWS_HU:
            self._set(*WINDOWS_HU[name])
        elif name in _FROM_VOXELS:
            volume = volume_of(self._image())
            self._worker.start(lambda progress: _FROM_VOXELS[name](volume), lambda ends: self._set(*ends))

    def drag(self, across: float, down: float) -> None:
        low, high = self._image().contrast_limits
        self._set(*dragged_window(low, high, across, down))

    def _take_typed(self) -> None:
        boxes = self.level.native, self.window_width.native
        # The boxes show rounded numbers, which must not become the window merely on leaving them.
        if any(box.isModified() for box in boxes):
            for box in boxes:
                box.setModified(False)
            level, width = _typed_number("level", self.level), _typed_number("width", self.window_width, 0)
            self._set(level - width / 2, level + width / 2)

    def show_window(self) -> None:
        layer = subject_layer(self._viewer)
        self.enabled = isinstance(layer, Image)
        if self.enabled:
            low, high = map(float, layer.contrast_limits)
            self.preset.value = next((name for name, ends in WINDOWS_HU.items() if ends == (low, high)), _OWN)
            for box, number in ((self.level, (low + high) / 2), (self.window_width, high - low)):
                if not box.native.isModified():
                    box.value = format_value(number)
                    # A number that is too long for the box then loses its last digits, and not its sign.
                    box.native.setCursorPosition(0)
