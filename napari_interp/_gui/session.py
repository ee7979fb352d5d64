"""The one owner of all that the plugin knows about a viewer, beyond what napari holds itself.

A session is plain data, so it outlives the widgets and can be saved as a scene. It names layers by their
ids, and so keeps none alive. Its paths can name a patient, which is why they are in no layer's metadata.
What can be worked out again is no part of it: see `layers/caches.py`, and the panes' own pictures.
"""

import weakref
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napari_interp._align.alignment import SIDES, Alignment, Side, Swapped
from napari_interp._gui.compat import unproxied
from napari_interp._recipes.steps import Recipe
from napari_interp._render.planes.brush import Brush
from napari_interp._render.planes.crosshair import Crosshair
from napari_interp._render.planes.fusion import Fusion
from napari_interp._render.planes.marks import Mark

LayerId = str
"""napari's `unique_id` of a layer, as text. The id of no layer is empty."""


@dataclass
class LayerRecord:
    """How one layer came to be, and which others it belongs with."""

    recipe: Recipe | None = None
    source: LayerId = ""
    """The layer that this one was made from."""
    carried_with: LayerId = ""
    """For a mask, the scan that the same Apply made, or that the mask was started on."""
    masks_on_top: list[LayerId] = field(default_factory=list)
    """For a result, the masks that lie on top of it although they came first."""
    visits: tuple[LayerId, ...] = ()
    """For the mask of a later visit: the earlier visit's scan and mask, and then its own scan."""
    was_painted: bool = False
    has_unsaved_paint: bool = False
    has_unsaved_labels: bool = False
    """Whether a label has been added, named or recoloured since the layer was last saved."""
    is_unsaved: bool = False
    """Whether it is a result, or holds points or shapes that were edited, and has not been saved since."""
    checksum_in_scene: int | None = None
    """The checksum that it had when a scene last saved or opened it."""

    def note_saved(self) -> None:
        self.has_unsaved_paint = self.has_unsaved_labels = self.is_unsaved = False


@dataclass
class WidgetRecord:
    """What the user has set in one widget."""

    values: dict[str, Any] = field(default_factory=dict)
    """The value of each control, by name. A number is the text that was typed, and a layer its id."""
    chosen_masks: dict[LayerId, LayerId] = field(default_factory=dict)
    """For each source, the mask that the user chose to carry along with it, which may be none."""
    layers_seen: list[LayerId] = field(default_factory=list)
    """The viewer's layers when the widget last looked, so that it can catch up after being closed."""
    selection_seen: LayerId = ""


@dataclass
class PlanesRecord:
    """Where the three planes lie, and what has been drawn on them."""

    crosshair: Crosshair = field(default_factory=Crosshair)
    marks: list[Mark] = field(default_factory=list)
    """The rulers and regions. The one that was drawn or moved last comes last."""
    saved_marks: list[Mark] = field(default_factory=list)
    subject: LayerId = ""
    """The layer whose slices the crosshair keeps to."""
    sliders: tuple[float, ...] = ()
    """Where napari's sliders were when they last agreed with the crosshair."""

    def clear(self) -> None:
        self.crosshair.forget_volumes()
        self.marks.clear()
        self.saved_marks = []
        self.subject = ""


@dataclass
class BrushRecord:
    """The brush of the three panes. The label that it paints is napari's selected label of the mask."""

    mask: LayerId = ""
    brush: Brush = field(default_factory=Brush)


@dataclass
class AlignRecord:
    """The alignment in hand, and the one that each other pair of scans was left with."""

    scans: tuple[LayerId, ...] = ("", "")
    """The fixed and the moving scan."""
    alignment: Alignment = field(default_factory=Alignment)
    earlier: list[tuple[tuple[LayerId, ...], Alignment]] = field(default_factory=list)
    """The alignments that Undo goes back through, each after its scans, which Swap may have exchanged."""
    style: Fusion | Side = "blend"
    result: LayerId = ""
    """The layer that Apply made of the alignment in hand."""
    put_away: dict[tuple[LayerId, ...], Alignment] = field(default_factory=dict)
    points_in_files: set[tuple[float, ...]] = field(default_factory=set)
    """The landmarks that were read from a file or saved to one."""
    transforms_in_files: set[tuple[float, ...]] = field(default_factory=set)
    """The fingerprints of the alignments that were saved."""

    @property
    def alignments(self) -> dict[tuple[LayerId, ...], Alignment]:
        return {**self.put_away, self.scans: self.alignment}

    def note_saved(self, alignment: Alignment) -> None:
        """Count an alignment as saved, and with it the one that it is the inverse of."""
        self.transforms_in_files.add(alignment.fingerprint)
        if isinstance(alignment.origin, Swapped) and not alignment.is_dragged:
            self.note_saved(alignment.origin.forward)

    def is_saved(self, alignment: Alignment) -> bool:
        if not alignment.is_work or alignment.fingerprint in self.transforms_in_files:
            return True
        origin = alignment.origin
        return isinstance(origin, Swapped) and not alignment.is_dragged and self.is_saved(origin.forward)

    def placed_points(self) -> set[tuple[Side, tuple[float, ...]]]:
        pairs = [pair for alignment in (self.alignment, *self.put_away.values()) for pair in alignment.pairs]
        return {(side, tuple(getattr(pair, side))) for pair in pairs for side in SIDES if pair.has(side)}

    def count_unsaved_points(self) -> int:
        return sum(point not in self.points_in_files for _, point in self.placed_points())


@dataclass
class Session:
    """The state of one viewer. A layer's records last until it is freed, since it may be put back."""

    layers: dict[LayerId, LayerRecord] = field(default_factory=dict)
    widgets: dict[str, WidgetRecord] = field(default_factory=dict)
    """The widgets' records, by the names of their classes."""
    planes: PlanesRecord = field(default_factory=PlanesRecord)
    brush: BrushRecord = field(default_factory=BrushRecord)
    align: AlignRecord = field(default_factory=AlignRecord)
    scenes: dict[str, Path] = field(default_factory=dict)
    """The scenes that were saved or opened, the latest last. Recovery data is found by their ids."""
    packed_scenes: set[Path] = field(default_factory=set)
    """Those that were packed for someone else, which an ordinary save must not propose to replace."""

    def record(self, layer: Any) -> LayerRecord:
        """Return a layer's record for writing, and start one if it has none."""
        return self.layers.setdefault(id_of(layer), LayerRecord())

    def forget(self, layer: LayerId) -> None:
        """Drop the records of a layer that has been freed. The garbage collector calls this at any time."""
        self.layers.pop(layer, None)
        for widget in list(self.widgets.values()):
            widget.chosen_masks.pop(layer, None)
        for scans in list(self.align.put_away):
            if layer in scans:
                self.align.put_away.pop(scans, None)
        for side, scan in zip(SIDES, self.align.scans):
            if scan == layer:
                self.align.alignment = self.align.alignment.without_side(side)


# These two only find things: a session by the `id` of its viewer, and a layer by its own id.
_sessions: dict[int, Session] = {}
_layers: "weakref.WeakValueDictionary[LayerId, Any]" = weakref.WeakValueDictionary()


def session_of(viewer: Any) -> Session:
    """Return a viewer's session, which is made at the first call and freed with the viewer."""
    viewer = unproxied(viewer)
    if id(viewer) not in _sessions:
        _sessions[id(viewer)] = Session()
        weakref.finalize(viewer, _sessions.pop, id(viewer))
    return _sessions[id(viewer)]


def id_of(layer: Any) -> LayerId:
    """Return the id of a layer or of None, which `layer_with` turns back."""
    if layer is None:
        return ""
    layer_id = str(layer.unique_id)
    if layer_id not in _layers:
        _layers[layer_id] = unproxied(layer)
        weakref.finalize(unproxied(layer), _forget, layer_id)
    return layer_id


def _forget(layer: LayerId) -> None:
    for session in list(_sessions.values()):
        session.forget(layer)


def layer_with(layer_id: LayerId) -> Any:
    """Return the layer with this id, or None if it has been freed. It may have left its viewer."""
    return _layers.get(layer_id)


def layers_in(viewer: Any, layer_ids: Collection[LayerId]) -> list[Any]:
    """Return those of a viewer's layers that have these ids, from the lowest up."""
    return [layer for layer in viewer.layers if id_of(layer) in layer_ids]


def record_of(layer: Any) -> LayerRecord:
    """Return a layer's record for reading, from the session that has one, or else an empty record."""
    layer_id = id_of(layer)
    for session in list(_sessions.values()):
        if layer_id in session.layers:
            return session.layers[layer_id]
    return LayerRecord()


def note_saved(data: Any) -> None:
    """Mark the work on this data as saved. napari gives a writer neither the layer nor its viewer."""
    saved = [layer_id for layer_id, layer in list(_layers.items()) if layer.data is data]
    for session in list(_sessions.values()):
        for layer_id in session.layers.keys() & saved:
            session.layers[layer_id].note_saved()
