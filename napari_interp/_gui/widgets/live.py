"""What the operations' widgets and Compare modes share: a source layer, a live preview, Apply and Copy."""

from collections.abc import Callable, Mapping
from typing import Any

from magicgui import widgets
from napari.layers import Labels

from napari_interp._core.errors import EXPECTED
from napari_interp._gui.forms.controls import LayerChoice
from napari_interp._gui.forms.copying import CopyButtons
from napari_interp._gui.forms.form import Form
from napari_interp._gui.layers.view import active_layer
from napari_interp._gui.layers.volumes import is_drawn_in_3d, is_image, is_scalar_volume
from napari_interp._gui.preview.snapshot import Snapshot
from napari_interp._gui.qt.events import Flag
from napari_interp._gui.qt.layout import Column, labelled, row, set_text
from napari_interp._gui.qt.messages import message_label
from napari_interp._gui.session import id_of
from napari_interp._gui.widgets.dock import Dock


class LiveDock(Dock):
    """A widget whose result follows its controls. Subclasses give the methods that are not implemented."""

    def __init__(self, napari_viewer: Any, accepts: Callable[[Any], bool]) -> None:
        super().__init__(napari_viewer)
        self.source = LayerChoice(self.viewer, accepts, label="layer", tooltip="The volume to work on.")
        self.live = widgets.CheckBox(
            text="live preview", value=True, tooltip="Compute the slice on screen whenever a control moves."
        )
        self.previewer = self.add_worker(self._preview_failed)
        self.head = Column(labelled(self.source))
        self.body.append(self.head)
        self.layer_choices.append(self.source)
        self.forms: dict[str, Form] = {}
        """Each form, by the prefix of its controls' names in the session."""
        self._adjusting = Flag()
        """Whether the controls are being changed by the widget itself, and not by the user."""
        self._newest = ""
        """The id of the layer that was added last."""
        self.summary = message_label()

    def add_form(self, form: Form, prefix: str = "") -> None:
        self.forms[prefix] = form
        self.body.append(form)
        self.layer_choices += form.layer_choices

    def finish_live(self, own_controls: Mapping[str, Any], *footer: Any) -> None:
        """Finish the widget, and start `own_controls` and the forms from their values in the session."""
        apply = self.action("Apply", "Compute the whole volume.", self.apply)
        copying = CopyButtons(self, self.completed)
        self.finish(row(self.live, apply, *footer), copying, self.summary)
        self._restore(own_controls)
        self.source.changed.connect(self._source_changed)
        self.live.changed.connect(lambda live: self.controls_changed() if live else self.drop_preview())
        for form in self.forms.values():
            form.changed.connect(self.controls_changed)
        self._newest = id_of(active_layer(self.viewer))
        self.catch_up()

    def _restore(self, own_controls: Mapping[str, Any]) -> None:
        controls = {"live preview": self.live, **own_controls}
        fitted = ["mask"]  # A mask belongs to its scan.
        for prefix, form in self.forms.items():
            controls |= form.named_controls(prefix)
            fitted += form.fitted_names(prefix)
        self.kept.add_source("source layer", self.source, fitted)
        self._source_changed()
        with self._adjusting:
            self.kept.add(controls)

    def snapshots(self) -> list[Snapshot]:
        """What Apply would do, to the source and then to any mask."""
        raise NotImplementedError

    def completed(self, snapshot: Snapshot) -> Snapshot:
        """Return the source's snapshot with any setting that Apply would add. A worker calls this."""
        return snapshot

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
        if self._adjusting:
            self.later(self._follow_layers)
        else:
            self.attempt(lambda: self._refresh_or_stop(self.live.value))

    def _follow_layers(self) -> None:
        """Update the summary and any preview. Only the user's move of a control starts a preview."""
        if is_scalar_volume(self.source.value) and (self.previewing or not self.previewer.will_deliver):
            self._refresh_or_stop(self.previewing)

    def _preview_failed(self, error: Exception) -> None:
        """Show the error in place of the summary, which describes settings that are gone."""
        set_text(self.summary, "")
        self.fail(error)

    def _refresh_or_stop(self, preview: bool) -> None:
        try:
            self.refresh(preview)
        except EXPECTED:
            # An older preview that is still on its way would wipe the message.
            self.previewer.cancel()
            raise

    def layer_selected(self, layer: Any) -> None:
        """Make the selected layer the source, unless it is a mask that has just opened over an image."""
        is_new = id_of(layer) == self._newest
        if not is_new:
            self._newest = ""
        if self.previewing or layer not in self.source.choices:
            return
        if not (is_new and isinstance(layer, Labels) and any(map(is_image, self.source.choices))):
            self.source.value = layer

    def layer_edited(self, layer: Any) -> None:
        if any(choice.value is layer for choice in self.layer_choices):
            self.later(self._follow_layers)

    def layer_added(self, layer: Any) -> None:
        if not is_drawn_in_3d(layer):
            self._newest = id_of(layer)

    def layers_changed(self, event: Any = None) -> None:
        with self._adjusting:
            super().layers_changed(event)

    def _source_changed(self) -> None:
        if self._adjusting and self.previewing:
            # napari is in the middle of removing layers, and the preview may be among them.
            self.previewer.cancel()
            self.later(self._source_changed)
            return
        self.drop_preview()
        set_text(self.summary, "")
        if not self.message_lasts:
            self.say("")
        if is_scalar_volume(self.source.value):
            with self._adjusting:
                self.fit_controls(self.source.value)
            self.later(self._follow_layers)

    def fit_controls(self, source: Any) -> None:
        """Suit the controls to a new source."""
        for form in self.forms.values():
            form.source_changed(source)

    def undocked(self) -> None:
        super().undocked()
        self.drop_preview()
