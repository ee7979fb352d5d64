"""What Warp, Resize, Filter and Compare modes share: a source layer, a live preview, Apply and Copy."""

from collections.abc import Callable
from typing import Any

from magicgui import widgets
from napari.layers import Labels
from qtpy.QtWidgets import QApplication

from napari_interp._gui.controls import column, is_voxels, layer_choice, row
from napari_interp._gui.dock import EXPECTED, Dock
from napari_interp._gui.forms.form import Form
from napari_interp._gui.layers import check_volume_layer
from napari_interp._gui.requests import Request
from napari_interp._gui.worker import Worker
from napari_interp._recipes.snippets import as_command, as_python


def is_image(layer: Any) -> bool:
    return is_voxels(layer) and not isinstance(layer, Labels)


class Operation(Dock):
    """Subclasses give `request`, `refresh`, `apply` and `drop_preview`."""

    def __init__(self, napari_viewer: Any, accepts: Callable[[Any], bool] = is_voxels) -> None:
        super().__init__(napari_viewer)
        self.source = layer_choice(self.viewer, accepts, label="layer", tooltip="The volume to work on.")
        self.live = widgets.CheckBox(
            text="live preview", value=True, tooltip="Compute the slice on screen whenever a control moves."
        )
        self.previewer = Worker(self.native, self.fail)
        self.workers.append(self.previewer)
        self.head = column(self.source)
        self.body.append(self.head)
        self.layer_choices.append(self.source)
        self.forms: list[Form] = []
        self._adjusting = False
        self._newest: Any = None

    def add_form(self, form: Form) -> None:
        self.forms.append(form)
        self.body.append(form)
        self.layer_choices += form.layer_choices

    def finish(self, *footer: Any) -> None:
        apply = self.action("Apply", "Compute the whole volume.", self.apply)
        python = self.action("Copy as Python", "Copy code that makes this result.", self.copy_python)
        command = self.action(
            "Copy as command", "Copy a shell command that makes this result.", self.copy_command
        )
        super().finish(row(self.live, apply, *footer), row(python, command))
        self._follow_selection(opening=True)
        self._source_changed()
        self.source.changed.connect(self._source_changed)
        self.live.changed.connect(lambda live: self.controls_changed() if live else self.drop_preview())
        for form in self.forms:
            form.changed.connect(self.controls_changed)
        self.listen(self.viewer.layers.selection.events.active, self._follow_selection)
        self.listen(self.viewer.dims.events.ndisplay, self._display_changed)

    def request(self) -> Request:
        raise NotImplementedError

    def refresh(self, preview: bool) -> None:
        """Plan again, and show the slice on screen if `preview`."""
        raise NotImplementedError

    def apply(self) -> None:
        raise NotImplementedError

    def drop_preview(self) -> None:
        raise NotImplementedError

    @property
    def previewing(self) -> bool:
        raise NotImplementedError

    def controls_changed(self) -> None:
        if not self._adjusting:
            self.attempt(lambda: self._refresh_or_stop(self.live.value))

    def _refresh_or_stop(self, preview: bool) -> None:
        try:
            self.refresh(preview)
        except EXPECTED:
            # An older preview that is still on its way would wipe the message.
            self.previewer.cancel()
            raise

    def _follow_selection(self, event: Any = None, opening: bool = False) -> None:
        """Labels that lie on an image are selected when they open, but the image is what is meant."""
        active = self.viewer.layers.selection.active
        if self.placing or self.previewing or active is None or active not in self.source.choices:
            return
        has_image = any(not isinstance(layer, Labels) for layer in self.source.choices)
        if not (isinstance(active, Labels) and has_image and (opening or active is self._newest)):
            self.source.value = active
        self._newest = None

    def layers_changed(self, event: Any = None) -> None:
        if event is not None and event.type == "inserted":
            self._newest = event.value
        super().layers_changed(event)

    def _source_changed(self) -> None:
        self.drop_preview()
        try:
            check_volume_layer(self.source.value)
        except ValueError:
            return
        self._adjusting = True
        for form in self.forms:
            form.source_changed(self.source.value)
        self._adjusting = False
        self.attempt(lambda: self._refresh_or_stop(preview=False))

    def _display_changed(self, event: Any) -> None:
        if self.previewing:
            self.say(
                "The preview shows slices only. Apply, to see the result in 3-D."
                * (self.viewer.dims.ndisplay == 3)
            )

    def undocked(self) -> None:
        super().undocked()
        self.drop_preview()

    def _copy(self, text: str, message: str) -> None:
        if clipboard := QApplication.clipboard():
            clipboard.setText(text)
        self.say(message)

    def copy_python(self) -> None:
        self._copy(as_python(self.request().step), "Copied the Python code.")

    def copy_command(self) -> None:
        text, unsaved = as_command(self.request().step)
        first = "".join(f" First save '{name}' as {file}." for name, file in unsaved.items())
        self._copy(text, f"Copied the command.{first}")
