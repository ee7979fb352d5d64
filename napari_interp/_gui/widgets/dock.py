"""What every widget has: a scrolling body, a message, progress with Cancel, and the frame notice."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui import widgets
from napari.utils import resize_dask_cache
from qtpy import PYSIDE6
from qtpy.QtCore import QTimer

from napari_interp._core.errors import EXPECTED, error_text
from napari_interp._core.threads import Progress
from napari_interp._gui.compat import canvas_widget, look_after_canvas
from napari_interp._gui.docks import find_widget
from napari_interp._gui.forms.kept import KeptControls
from napari_interp._gui.forms.scrolling import FormScroll
from napari_interp._gui.layers.colours import ERROR, WARNING
from napari_interp._gui.layers.placement import first_tilted, frame_of
from napari_interp._gui.layers.view import active_layer, keeping_slice, return_to
from napari_interp._gui.layers.volumes import data_of, is_transient, is_volume, is_voxels
from napari_interp._gui.preview.results import Result, add_with_masks
from napari_interp._gui.preview.snapshot import take_snapshots
from napari_interp._gui.qt.events import Flag, single_shot, when_destroyed, when_undocked
from napari_interp._gui.qt.layout import Column, button, fit_to_dock, row, set_text
from napari_interp._gui.qt.messages import Remark, message_label
from napari_interp._gui.qt.worker import POLL_MS, Worker
from napari_interp._gui.session import WidgetRecord, id_of, session_of
from napari_interp._gui.watching import MOVES, watch
from napari_interp._gui.widgets.outcome import Outcome
from napari_interp._io.errors import BadFileError
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.options import Settings

_FRAME_NOTICE = (
    "'{0}' is tilted against '{1}', so on napari's canvas the two do not overlay truly. "
    "Resample puts a copy of '{0}' on the other's grid."
)
_WIDTH = 340
_LONGEST_ERROR = 600
_CLICK_PIXELS = 3
_EDITS = ("data", "paint", "units", *MOVES)
"""The events of a layer that every widget takes for an edit."""
CONTENT_EVENTS = ("labels_update", "name", "features", "metadata")
"""The other events that change a layer's voxels or their meaning."""


class Dock(Column):
    """The base of every widget. It runs work off the GUI thread, and follows the viewer's layers."""

    minds_frames = True
    """Whether the widget says so when two visible layers cannot overlay truly on napari's canvas."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.viewer = napari_viewer
        look_after_canvas(napari_viewer)
        self._watcher, self.session = watch(napari_viewer), session_of(napari_viewer)
        self._is_first_opening = type(self).__name__ not in self.session.widgets
        self.record = self.session.widgets.setdefault(type(self).__name__, WidgetRecord())
        self.kept = KeptControls(self.record.values)
        self.margins = (4, 2, 4, 4)
        self.body, self.message = Column(), message_label()
        self.follow_up = Column(visible=False)
        """Buttons that go with the message. The next message hides them."""
        self._bar = widgets.ProgressBar(max=100)
        self._running = row(
            self._bar, button("Cancel", "Stop, and leave the layers as they are.", self.cancel), visible=False
        )
        self._notice = message_label()
        self._notice.native.setStyleSheet(f"color: {WARNING}")
        tooltip = "Make a copy of the upper layer on the lower one's grid, and hide the original."
        self._frames = Column(
            self._notice, self.action("Resample", tooltip, self._mend_frames), visible=False
        )
        self.worker = Worker(self.native, self.fail, self._show_progress)
        self._workers = [self.worker]
        self._timers: list[QTimer] = []
        self.outcome = Outcome(self)
        self.layer_choices: list[Any] = []
        self._disconnections: list[Callable[[], Any]] = []
        self._sources: list[Any] = []
        self._placing, self._is_released = Flag(), False
        self._point: tuple[float, ...] = ()
        self.message_lasts = False
        """Whether the message tells of something that happened, and not of the controls as they are."""
        self._due: dict[Callable[[], Any], None] = {}
        self._soon = single_shot(self.native, self._run_due)
        self._farewell = single_shot(self.native, self._delete_once_idle)

    def finish(self, *footer: Any, fills: Any = None) -> None:
        """Lay out the filled body, and start following the viewer.

        The footer follows the body closely, and stays in sight if that scrolls. `fills` is a part of the
        body, such as a long table, that takes the spare height while it shows.
        """
        # Messages come last, so that the buttons do not move away from the pointer when one appears.
        self.extend([*footer, self._running, self.message, self.follow_up, self._frames])
        fit_to_dock(self.body.native)
        self.body.margins = (0, 0, 4, 0)
        scroll = FormScroll(self.body.native, getattr(fills, "native", fills))
        scroll.setMinimumWidth(_WIDTH)
        self.native.layout().insertWidget(0, scroll, 1)
        self.native.layout().addStretch(0)
        self.say("")
        events = self.viewer.layers.events
        self.listen(events.removing, self._note_slice)
        self.listen(events.removed, self._after_removal)
        for emitter in (events.inserted, events.removed, events.reordered, events.renamed):
            self.listen(emitter, self.layers_changed)
        self.listen(events.inserted, self._after_insertion)
        self.listen(events, self._layer_event)
        self.listen(self.viewer.dims.events.ndisplay, lambda event: self._check_frames())
        self.listen(self.viewer.layers.selection.events.active, self._selection_changed)
        when_undocked(self.native, self.undocked)
        # A viewer that a script closes loses its canvas some time before its docks.
        for part in (self.native, canvas_widget(self.viewer) or self.native):
            when_destroyed(part, self._release)
        self.layers_changed()

    def catch_up(self) -> None:
        """Follow the new layers and the change of selection that came before the widget was opened."""
        seen = self.record.layers_seen
        # A widget with settings that has seen no layer has just made its choices from all of them.
        candidates = self.viewer.layers if seen or self._is_first_opening else ()
        missed = [layer for layer in candidates if id_of(layer) not in seen]
        for layer in missed:
            self.layer_added(layer)
            # napari selects each layer as it arrives, but our previews leave the selection alone.
            if not is_transient(layer):
                self.layer_selected(layer)
        if missed or self.record.selection_seen != id_of(active_layer(self.viewer)):
            self._selection_changed()
        self._note_seen()

    def _note_seen(self) -> None:
        self.record.layers_seen = list(map(id_of, self.viewer.layers))
        self.record.selection_seen = id_of(active_layer(self.viewer))

    def add_worker(self, failed: Callable[[Exception], None] | None = None, poll_ms: int = POLL_MS) -> Worker:
        """Return a new worker, which the widget waits for and cancels on closing."""
        self._workers.append(Worker(self.native, failed or self.fail, poll_ms=poll_ms))
        return self._workers[-1]

    def add_timer(self, action: Callable[[], Any]) -> QTimer:
        """Return a timer that attempts `action` once after each start, and is stopped on closing."""

        def fire() -> None:
            if not self._is_released:
                self.attempt(action)

        self._timers.append(single_shot(self.native, fire))
        return self._timers[-1]

    def listen(self, emitter: Any, callback: Callable[..., None]) -> None:
        emitter.connect(callback, position="last")
        self._disconnections.append(partial(emitter.disconnect, callback))

    def listen_for_clicks(self, clicked: Callable[[Any], None]) -> None:
        """Give `clicked` the event of each release on napari's canvas that ends no drag."""

        def pressed(viewer: Any, event: Any) -> Iterator[None]:
            start = np.array(event.pos)
            yield
            while event.type == "mouse_move":
                yield
            if np.abs(event.pos - start).max() < _CLICK_PIXELS:
                clicked(event)

        callbacks = self.viewer.mouse_drag_callbacks
        callbacks.append(pressed)
        self._disconnections.append(lambda: pressed in callbacks and callbacks.remove(pressed))

    def later(self, action: Callable[[], Any]) -> None:
        """Run an action once, after napari has finished with the events at hand."""
        self._due[action] = None
        self._soon.start(0)

    def _run_due(self) -> None:
        due, self._due = self._due, {}
        for action in due:
            self.attempt(action)

    def _release(self) -> None:
        """Stop all work and listening. Qt's objects may be gone by now, so none is touched."""
        self._is_released = True
        self._due.clear()
        for worker in self._workers:
            worker.cancel()
        while self._disconnections:
            self._disconnections.pop()()

    def undocked(self) -> None:
        self.kept.store()
        self._release()
        for timer in self._timers:
            timer.stop()
        if PYSIDE6:
            self._farewell.start(0)

    def _delete_once_idle(self) -> None:
        """Delete the closed widget, which PySide's signals would hide from the garbage collector."""
        if self.busy:
            self._farewell.start(POLL_MS)
        else:
            self.native.deleteLater()

    @property
    def busy(self) -> bool:
        is_waiting = bool(self._due) or any(timer.isActive() for timer in self._timers)
        return is_waiting or any(worker.busy for worker in self._workers)

    def say(self, text: str, colour: str = "", *, lasts: bool = False) -> None:
        # What is being measured belongs to the message that goes.
        self.outcome.measurer.cancel()
        self.message_lasts, self.follow_up.visible = lasts, False
        if text:
            self.message.native.setStyleSheet(f"color: {colour}" if colour else "")
        set_text(self.message, text)

    def say_with_notes(self, text: str, notes: Sequence[str], *, lasts: bool = False) -> None:
        """Say what was done, if anything, then what is wrong, and then any remarks."""
        problems = [note for note in notes if not isinstance(note, Remark)]
        remarks = [note for note in notes if isinstance(note, Remark)]
        self.say(" ".join([text, *problems, *remarks]).lstrip(), WARNING if problems else "", lasts=lasts)

    def add_to_message(self, text: str, colour: str = "") -> None:
        """Add a line to the message. With no colour, the message keeps the one that it has."""
        if colour:
            self.message.native.setStyleSheet(f"color: {colour}")
        set_text(self.message, f"{self.message.value}\n{text}")

    def fail(self, error: Exception) -> None:
        if not isinstance(error, EXPECTED):
            logging.getLogger("napari_interp").error("unexpected error in a widget", exc_info=error)
        text = error_text(error)
        if isinstance(error, BadFileError):
            # The file's folders would fill the two lines that show.
            path, colon, cause = text.partition(": ")
            text = Path(path).name + colon + cause
        self.say(text if len(text) < _LONGEST_ERROR else f"{text[:_LONGEST_ERROR]}…", ERROR)

    def attempt(self, action: Callable[[], Any]) -> None:
        try:
            action()
        except Exception as error:
            self.fail(error)

    def action(self, text: str, tooltip: str, action: Callable[[], Any]) -> Any:
        """A button whose errors become the widget's message."""
        return button(text, tooltip, lambda: self.attempt(action))

    def run(self, work: Callable[[Progress], Any], done: Callable[[Any], None], sources: Any = ()) -> None:
        """Replace whatever is running. Deleting one of the `sources` layers cancels the work."""
        self.worker.cancel()
        self._sources = [layer for layer in sources if layer is not None]
        self.say("")
        self.worker.start(work, done)
        self._show_progress(0)

    def cancel(self) -> None:
        if self.worker.cancel():
            self.say("Cancelled. No layer was changed.", lasts=True)

    def _show_progress(self, share: float | None) -> None:
        if (share is None) != self._running.native.isHidden():
            self._running.visible = share is not None
        self._bar.value = round(100 * min(share or 0, 1))
        if not self.worker.busy:
            self._sources = []

    @contextmanager
    def changing_layers(self) -> Iterator[None]:
        """Keep the slice on screen, and keep the widget's new layers from becoming its own source."""
        with self._placing, keeping_slice(self.viewer):
            yield

    @contextmanager
    def keeping_selection(self) -> Iterator[None]:
        """Add or remove layers that come and go, leaving the selection and all widgets' choices alone."""
        layers = self.viewer.layers
        selected = set(layers.selection)
        with self._watcher.is_transient_change:
            with self.changing_layers():
                yield
            kept = selected.intersection(layers)
            if kept and kept != set(layers.selection):
                layers.selection = kept

    def remove_layers(self, layers: Any) -> None:
        present = [layer for layer in layers if layer in list(self.viewer.layers)]
        batch = self.viewer.layers.batched_update() if len(present) > 1 else nullcontext()
        with self.keeping_selection(), batch:
            for layer in present:
                self.viewer.layers.remove(layer)

    def _after_insertion(self, event: Any) -> None:
        self._note_seen()
        self.layer_added(event.value)

    def layer_added(self, layer: Any) -> None:
        """Follow a layer that has entered the viewer. The widget's lists already offer it."""

    def _note_slice(self, event: Any) -> None:
        self._point = tuple(self.viewer.dims.point)

    def _after_removal(self, event: Any) -> None:
        layer = event.value
        return_to(self.viewer, self._point)
        if layer in self._sources and self.worker.cancel():
            self.say(f"'{layer.name}' was deleted, so the work on it was cancelled.", ERROR, lasts=True)
        if is_voxels(layer) and hasattr(data_of(layer), "dask"):
            # napari keeps the chunks of a layer that has gone, up to a quarter of the memory.
            resize_dask_cache().cache.clear()
        self.outcome.layer_removed(layer)
        self.layer_removed(layer)

    def layer_removed(self, layer: Any) -> None:
        """Let go of a layer that has left the viewer, or its voxels would stay in memory."""

    def _selection_changed(self, event: Any = None) -> None:
        self._note_seen()
        is_users = not (self._placing or self._watcher.is_transient_change)
        if is_users and (layer := active_layer(self.viewer)):
            self.layer_selected(layer)

    def layer_selected(self, layer: Any) -> None:
        """Follow the one layer that the user, or another widget's Apply, has selected."""

    def layer_edited(self, layer: Any) -> None:
        """Follow a change to a layer's voxels or to its place."""

    def reset_choices(self, *_: Any) -> None:
        """Ignore napari's call at each change of the layers, which would empty the other lists."""

    def layers_changed(self, event: Any = None) -> None:
        """Update every list of layers before any signals a change, since a handler may set another list."""
        before = [choice.value for choice in self.layer_choices]
        for choice, chosen in zip(self.layer_choices, before):
            with choice.changed.blocked():
                choice.reset_choices()
                if chosen in choice.choices:
                    choice.value = chosen
        changed = [choice for choice, chosen in zip(self.layer_choices, before) if choice.value is not chosen]
        for choice in changed:
            choice.changed.emit(choice.value)
        self._check_frames()

    def _layer_event(self, event: Any) -> None:
        if event.type == "visible":
            self._check_frames()
        elif event.type in _EDITS:
            self.layer_edited(event.sources[0])

    def _mismatch(self) -> tuple[Any, Any] | None:
        """A visible layer whose frame is not that of the lowest visible one, and that one."""
        shown = [
            layer for layer in filter(is_volume, self.viewer.layers) if is_voxels(layer) and layer.visible
        ]
        tilted = first_tilted(shown[1:], frame_of(shown[0])) if shown else None
        return None if tilted is None else (tilted, shown[0])

    def _check_frames(self) -> None:
        pair, planes = self._mismatch() if self.minds_frames else None, find_widget(self.viewer, "Planes")
        if pair and planes is not None and planes.in_3d.veils(pair[0]) and self.viewer.dims.ndisplay == 3:
            pair = None  # The 3-D pane draws each volume in its true place.
        self._frames.visible = pair is not None
        self._notice.value = _FRAME_NOTICE.format(*(layer.name for layer in pair)) if pair else ""

    def _mend_frames(self) -> None:
        if pair := self._mismatch():
            self.resample_layer(pair[0], {"like": pair[1]})

    def resample_layer(
        self, layer: Any, settings: Settings, then: Callable[[Any], Any] | None = None
    ) -> None:
        """Show a resampled copy of a layer in its place. `then` is given that copy."""
        (snapshot,) = take_snapshots(self.viewer, layer, OPERATIONS["resample"], settings)

        def done(result: Result) -> None:
            with self.changing_layers():
                (copy,) = add_with_masks(self.viewer, [result])
                layer.visible = False
            self.outcome.tell([result], [copy])
            if then:
                then(copy)

        self.run(snapshot.apply, done, (layer, settings.get("like")))
